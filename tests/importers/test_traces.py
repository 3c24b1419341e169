import base64
import gzip
import json
import shlex

import pytest

from evalrun.base.errors import UsageError
from evalrun.importers import traces
from evalrun.importers.importing import import_suite
from evalrun.importers.source import Source
from evalrun.traces import otlp
from tests.support.spans import agent, chat, export, flattened, span, tool


def turn(number, asked, said, session="s1", error=None):
    work = agent("billing", tool("refund", {"order": "A-1"}), chat(said, prompt=asked))
    root = span("turn", {"session.id": session}, work, error=error)
    return flattened(root, trace=f"{number:032x}", start_ms=100 * number)


SPANS = turn(2, "Refund it", "Refunded.") + turn(1, "Where is A-1?", "Shipped.") + turn(3, "Hé", "Hi.", "s2")


def lines(*exports):
    return "".join(json.dumps(export(spans), ensure_ascii=False) + "\n" for spans in exports).encode()


def imported(project, content):
    return import_suite(Source(project.write("traces.json", content), print))


def in_base64(written):
    ids = [key for key in ("traceId", "spanId", "parentSpanId") if key in written]
    return written | {key: base64.b64encode(bytes.fromhex(written[key])).decode() for key in ids}


def test_the_folder_runs_as_printed_and_then_takes_expectations(project):
    project.write("traces.jsonl", lines(SPANS))
    printed = project.run("import", "traces.jsonl", "--to", "s").out
    command = shlex.split(next(line for line in printed.splitlines() if "--config" in line))[1:]
    outcome = project.run(*command, "--json", "-")
    assert outcome.code == 0
    first = outcome.results[0]
    assert first["output"]["answer"] == "Shipped."
    assert first["output"]["agent"] == "billing"
    assert first["usage"] == {"inputTokens": 100, "outputTokens": 10}
    assert first["durationMs"] == 7

    project.write(
        "s/questions.jsonl", [{"id": first["case"], "input": "x", "expected": {"forbiddenTools": ["refund"]}}]
    )
    command.remove("--no-gate")
    assert project.run(*command).code == 1


def test_earlier_traces_of_a_session_are_its_history(project):
    cases = imported(project, lines(SPANS)).cases.values()
    assert [case["input"] for case in cases] == ["Where is A-1?", "Refund it", "Hé"]
    earlier = [{"role": "user", "content": "Where is A-1?"}, {"role": "assistant", "content": "Shipped."}]
    assert [case.get("history") for case in cases] == [None, earlier, None]


def test_a_long_session_keeps_its_last_turns_and_says_so(project):
    suite = imported(project, lines(*(turn(number, f"q{number}", "a") for number in range(1, 23))))
    assert suite.cases[f"{22:032x}"]["history"][0]["content"] == "q2"
    assert "before the last 20" in suite.losses()[0]


@pytest.mark.parametrize(
    "content",
    [
        lines(SPANS[1::2], [], SPANS[::2], SPANS[:2]),
        lines(list(map(in_base64, SPANS))),
        json.dumps(export(SPANS), indent=0).encode(),
        "\n".join(json.dumps(export(part), indent=2) for part in (SPANS[:5], SPANS[5:])).encode(),
        b"[\n" + lines(SPANS[:5]).strip() + b",\n" + lines(SPANS[5:]) + b"]",
        b"\xef\xbb\xbf\r\n" + lines(SPANS[:5], SPANS[5:]).replace(b"\n", b"\r\n\r\n"),
        b'{"resourceMetrics": []}\n' + lines(SPANS),
        lines(SPANS).decode().encode("utf-16"),
        gzip.compress(lines(SPANS)),
    ],
    ids=["split", "base64", "one document", "documents", "a list", "Windows", "with metrics", "UTF-16", "gzip"],
)
def test_any_layout_gives_the_same_suite(project, content):
    assert imported(project, content) == imported(project, lines(SPANS))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines(SPANS) + lines(SPANS)[:-40], "line 2: is not valid JSON"),
        (lines(SPANS) + lines(SPANS)[:19] + b"\n" + lines(SPANS), "line 2: is not valid JSON"),
        (lines(SPANS) + b"\nexporting...\n" + lines(SPANS), "line 3: is not valid JSON"),
        (lines(SPANS) + b'{"resourceSpans": 3}', "line 2: is no OTLP export"),
        (lines(SPANS) + b'{"level": "info"}', "line 2: is no OTLP export"),
        (lines(SPANS, [SPANS[0] | {"spanId": "xyz"}]), 'line 2: .*the id "xyz"'),
        (lines(SPANS, [SPANS[0] | {"endTimeUnixNano": "noon"}]), "line 2: .*endTimeUnixNano"),
        (json.dumps(export([{"name": "x"}]), indent=1).encode(), "line 7: .*traceId"),
        (lines(SPANS[:1], SPANS).replace("é".encode(), b"\xe9"), "line 2: "),
        (gzip.compress(lines(*[SPANS] * 30))[:-9], r"line \d+: cannot be read"),
    ],
    ids=range(10),
)
def test_a_damaged_file_is_refused_with_its_line(project, content, message):
    with pytest.raises(UsageError, match=f"traces.json: {message}"):
        imported(project, content)


def test_a_large_document_that_is_damaged_is_refused_with_its_line(project, monkeypatch):
    monkeypatch.setattr(otlp, "MAX_REPLY_BYTES", 10)
    with pytest.raises(UsageError, match="line 3: is not valid JSON"):
        imported(project, '{"resourceSpans":\n[\n?\n]}')


def test_an_export_over_the_limit_is_refused(project, monkeypatch):
    monkeypatch.setattr(traces, "MAX_EXPORT_BYTES", 1000)
    with pytest.raises(UsageError, match="line 1: one export is over the limit"):
        imported(project, lines(SPANS))


def test_a_trace_that_failed_or_is_not_whole_is_an_error(project):
    suite = imported(project, lines(turn(1, "a", "b", error="no database"), turn(2, "a", "b")[:-1]))
    failed, partial = suite.outputs.values()
    assert failed["error"] == "no database"
    assert "answer" not in failed
    assert "only a part" in partial["error"]


def test_traces_that_make_no_case_are_listed(project):
    others = flattened(span("GET /health"), trace="1" * 32) + flattened(tool("refund"), trace="2" * 32)
    suite = imported(project, lines(SPANS, others))
    assert len(suite.cases) == 3
    unknown, unasked = suite.losses()
    assert "no span of a model" in unknown
    assert "capture of content" in unasked
