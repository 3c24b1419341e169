import csv
import json
import os
import pty
import subprocess
import tracemalloc
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import evalrun
from tests.support.project import answers, question, questions

HOSTILE = '=cmd(1) <script>alert(1)</script> a|b [/INST] [bold]x[/bold] ![i](y) \x1b]0;t\x07 \x00 "q" :smile:\n# h'


@pytest.fixture
def mixed(project):
    project.suite([question("q0"), question("q1"), question("q2")], cells=[{"label": "a|[b]"}], title="[red]t")
    project.recorded(answers("Marta", HOSTILE))
    return project


def test_the_terminal_prints_an_answer_as_text(mixed):
    for command in (["suite", "--verbose"], ["show", "latest", "--case", "q1"]):
        outcome = mixed.run(*command)
        assert "[/INST] [bold]x[/bold]" in outcome.text
        assert ":smile:" in outcome.text
        assert "\\x1b]0;t\\x07" in outcome.text
        assert not {"\x1b", "\x07", "\x00"} & set(outcome.out)


def test_a_terminal_gets_a_bar_and_ci_gets_plain_lines(mixed):
    assert "\x1b" not in mixed.run("suite").err
    controller, terminal = pty.openpty()
    mixed.spawn("suite", stderr=terminal, env={"CI": "", "TERM": "xterm"})
    assert "━" in os.read(controller, 65536).decode()
    os.close(terminal)
    os.close(controller)


def test_a_closed_pipe_does_not_change_the_verdict(project):
    project.suite(questions(1))
    project.recorded(answers("Marta"))
    process = project.start("suite", stderr=subprocess.DEVNULL)
    process.stdout.close()
    assert process.wait(60) == 0


def test_junit(mixed):
    root = ElementTree.fromstring(mixed.run("suite", "--junit", "-").out.encode())
    cases = {case.get("name"): case for case in root.iter("testcase")}
    assert list(cases) == ["q0", "q1", "q2", "gate: measured", "gate: every trial passes"]
    assert [root.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["5", "2", "2", "0"]
    failure = cases["q1"].find("failure")
    assert failure.get("message") == 'q1: answer-content: missing "Marta"'
    assert "<script>alert(1)</script>" in failure.text
    assert cases["q2"].find("error") is not None


def test_csv(mixed):
    mixed.run("suite", "--csv", "out/r.csv")
    with (mixed.root / "out/r.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["status"], row["score"]) for row in rows] == [("passed", "1.0"), ("failed", "0.0"), ("error", "")]
    assert rows[1]["answer"] == "'" + HOSTILE.replace("\x1b", "\\x1b").replace("\x07", "\\x07").replace("\x00", "\\x00")


def test_csv_and_pandas_have_the_same_columns_and_keep_the_released_ones_first(project):
    project.suite(questions(1), cells=[{"label": "a", "params": {"topK": 3}}])
    group = evalrun.metric(name="group")(lambda case, output: 0.5)
    result = evalrun.run("suites/s", target=lambda request: "Marta", metric=[group], csv="r.csv")
    with (project.root / "r.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    frame = result.to_pandas()
    released = "suite cell case repeat status score reason blame input answer output model durationMs inputTokens"
    released += " outputTokens costUsd cached reused firstTokenMs tags"
    assert list(row)[:20] == released.split()
    assert set(row) == set(frame.columns) - {"values.group"}
    assert row["params.topK"] == "3"
    assert row["group"] == "0.5"
    assert frame["values.group"][0] == 0.5


def test_a_metric_that_evalrun_adds_moves_no_column_that_the_user_asked_for(project):
    project.suite(questions(1), "a", matrix={"params.k": [1, 2]}, metrics=["tokenF1"])
    project.suite(questions(1), "b", metrics=["exactMatch"])
    project.recorded(answers("Marta", context=["Marta"]))
    columns = project.run("suite", "--csv", "-").out.splitlines()[0].split(",")
    assert columns.index("contextWords") > max(map(columns.index, ["tokenF1", "passRate", "exactMatch"]))


def test_markdown_is_appended_to_the_step_summary(mixed, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary := mixed.write("summary.md", "earlier step\n")))
    written = mixed.run("suite", "--markdown", "-").out
    assert summary.read_text() == "earlier step\n" + written
    page = MarkdownIt("js-default", {"html": True}).render(written)
    assert "<td>a|[b]</td>" in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt; a|b [/INST]" in page
    assert "<img" not in page


def test_json_is_strict_and_has_the_contracts_keys(mixed):
    results = json.loads(mixed.results().out, parse_constant=pytest.fail)
    assert results.keys() >= {
        "formatVersion",
        "runId",
        "startedAt",
        "evalrunVersion",
        "exitCode",
        "gitRevision",
        "selection",
    }
    assert results["cases"][0].keys() >= {"suite", "id", "input", "expected", "tags", "mustPass"}
    assert results["cells"][0].keys() >= {"suite", "label", "decision", "config", "gate", "flaky", "counts", "metrics"}
    assert results["cells"][0]["metrics"]["passRate"].keys() >= {"value", "n", "cases", "low", "high"}
    keys = "suite cell case repeat status score reason blame checks output ran trace"
    keys += " durationMs usage costUsd cached reused"
    assert all(result.keys() >= set(keys.split()) for result in results["results"])


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="it needs /dev/full")
def test_a_report_that_cannot_be_written_is_exit_3(project):
    project.suite(questions(1))
    project.recorded(answers("Marta"))
    outcome = project.results("--csv", "/dev/full")
    assert outcome.code == 3
    assert outcome.json["exitCode"] == 3
    assert "No space left" in outcome.text


def test_a_file_is_replaced_whole_or_not_at_all(mixed):
    source = """
        import evalrun
        class Half(evalrun.ReportFormat):
            name = "half"
            def write(self, results, stream):
                stream.write("half")
                raise OSError(28, "No space")
    """
    mixed.write("own.py", source)
    mixed.recorded(answers("Marta"), {"plugins": ["own:Half"]})
    earlier = mixed.write("out/report.txt", "earlier")
    assert "No space" in mixed.run("suite", "--format", "half=out/report.txt").text
    assert earlier.read_text() == "earlier"
    assert list(earlier.parent.iterdir()) == [earlier]


def test_no_step_holds_all_the_replies(project):
    """A bound on what is held, not a measurement: 24 MB of replies must pass through far less."""
    project.suite(questions(240))
    project.python("def answer(request): return 'no ' + request.case_id + 'x' * 100_000")
    formats = [word for name in ("json", "junit", "markdown", "csv", "html") for word in (f"--{name}", f"r.{name}")]
    project.run("suite", "--limit", "2", *formats)
    tracemalloc.start()
    try:
        assert project.run("suite", *formats).code == 1
        assert project.run("show", "r.json").code == 0
        assert tracemalloc.get_traced_memory()[1] < 12_000_000
    finally:
        tracemalloc.stop()


def test_closed_streams_do_not_change_the_verdict(project):
    project.suite(questions(1))
    project.recorded(answers("Marta"))
    assert project.spawn("suite", preexec_fn=lambda: os.closerange(1, 3)).code == 0
