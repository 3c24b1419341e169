import itertools
import json
import threading
import time
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalrun.base.errors import TrialError
from evalrun.records.cell_config import CellConfig
from evalrun.runtime.log import TrialLog
from tests.support.project import question, questions
from tests.support.replies import received, streamed, yielded
from tests.support.server import Reply

SSE = {"content-type": "text/event-stream"}
ANSWER = "In Tromsø,\u2028 42"
ASSISTANT = {"role": "assistant", "content": "Marta"}
FIRST, SECOND = "In Tromsø,\u2028", " 42"


def events(*values, end="\n"):
    data = (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in values)
    return "".join(f"data: {one}{end}{end}" for one in data)


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def chunk(text=None, finish=None, **delta):
    return {"choices": [{"index": 0, "delta": {"content": text, **delta}, "finish_reason": finish}]}


STREAMS = {
    "own": (events({"answer": FIRST}, {"answer": SECOND}, end="\r\n"), {}),
    "no last break": (": ping\n\n" + events({"answer": FIRST}, {"answer": SECOND}).rstrip(), {}),
    "text": (events(FIRST, SECOND, "[DONE]", "late"), {}),
    "named": (
        f'event: ping\ndata: x\n\nevent: reasoning\ndata: {{"t": "x"}}\n\nevent: t\ndata: {ANSWER}\n\n',
        {"answer": "t"},
    ),
    "repeated": (lines({"t": FIRST}, {"t": ANSWER}), {"answer": "t", "stream": {"join": "last"}}),
    "whole at the end": (events({"answer": FIRST}, {"answer": SECOND}, {"type": "done", "answer": ANSWER}), {}),
    "openai": (events(chunk(reasoning_content="x"), chunk(FIRST), chunk(SECOND, "stop"), "[DONE]"), {}),
    "ollama": (
        lines({"response": FIRST, "done": False}, {"response": SECOND, "done": True, "done_reason": "stop"}),
        {},
    ),
    "anthropic": (
        events(
            {"type": "message_start"},
            {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "x"}},
            {"type": "content_block_delta", "delta": {"type": "text_delta", "text": ANSWER}},
            {"type": "message_stop"},
        ),
        {},
    ),
    "older ai sdk": (f'f:{{}}\ng:"x"\n0:"{FIRST}"\n0:"{SECOND}"\nd:{{"finishReason":"stop"}}\n', {}),
    "ai sdk": (
        events(
            {"type": "start-step"},
            {"type": "text-delta", "delta": "x"},
            {"type": "reset-step"},
            {"type": "reasoning-delta", "delta": "x"},
            {"type": "text-delta", "delta": ANSWER},
            {"type": "finish"},
        ),
        {"answer": "delta"},
    ),
    "reasoning across pieces": (events({"answer": "<thi"}, {"answer": "nk>x</think>"}, {"answer": ANSWER}), {}),
}
LABELS = st.sampled_from(["text/event-stream", "text/plain; Charset=UTF-8", "application/json", "application/x-ndjson"])


def cut(body, places):
    edges = [0, *sorted(place % (len(body) + 1) for place in places), len(body)]
    return [body[start:end] for start, end in itertools.pairwise(edges)]


def outcome(chunks, label, **settings):
    try:
        return received(chunks, label, **settings)
    except TrialError:
        return "error"


@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.parametrize("label", ["text/event-stream", "text/plain", "application/json"])
def test_each_protocol_under_any_label_byte_by_byte(name, label):
    text, settings = STREAMS[name]
    body = b"\xef\xbb\xbf" + text.encode()
    for chunks in ([body], cut(body, range(len(body)))):
        log = TrialLog(CellConfig())
        assert received(chunks, label, log, **settings)["answer"] == ANSWER
        assert log.first_token_ms is not None


@given(
    st.sampled_from(sorted(STREAMS)), LABELS, st.lists(st.integers(0, 999)), st.integers(0, 999), st.binary(max_size=3)
)
def test_cuts_between_chunks_change_nothing_even_in_a_damaged_stream(name, label, places, place, noise):
    text, settings = STREAMS[name]
    before, after = cut(text.encode(), [place])
    for body in (before, before + noise + after):
        assert outcome(cut(body, places), label, **settings) == outcome([body], label, **settings)


_FRAGMENTS = st.sampled_from(
    [b"data:", b"event: error", b"\n", b"\r", b"0:", b'"', b"{", b"}", b'"answer":', b"[DONE]"]
)


@given(st.lists(_FRAGMENTS | st.binary(max_size=6), max_size=20), LABELS | st.just("text/plain; charset=utf-16"))
def test_arbitrary_bytes_give_text_or_a_trial_error(chunks, label):
    with suppress(TrialError):
        assert isinstance(received(chunks, label)["answer"], str)


@pytest.mark.parametrize("name", ["openai", "ollama", "anthropic", "older ai sdk", "ai sdk"])
def test_no_beginning_of_a_stream_that_has_a_closing_event_passes_for_an_answer(name):
    text, settings = STREAMS[name]
    for length in range(len("data: {"), len(text)):
        read = outcome([text[:length].encode()], "text/plain", **settings)
        assert read == "error" or read["answer"] == ANSWER, text[:length]


@pytest.mark.parametrize(
    ("text", "settings", "reason"),
    [
        (events({"answer": "a"}) + "event: error\ndata: db down\n\n", {}, "db down"),
        (events({"answer": "a"}, {"type": "error", "errorText": "db down"}), {}, "db down"),
        (lines({"answer": "a"}, {"error": "db down"}), {}, "db down"),
        ('0:"a"\n3:"db down"\n', {}, "db down"),
        *(
            (events({"answer": "a"}, {"event": name, "message": "db down"}), {}, "db down")
            for name in ("stream_error", "response.error", "RunError", "thread.run.failed")
        ),
        (events(chunk("a", "length"), "[DONE]"), {}, "cut off"),
        (events(chunk("Let me look.", "tool_calls"), "[DONE]"), {}, "ends with a tool call"),
        (events({"answer": "a"}) + 'data: {"answ', {}, "broke off inside an event"),
        (events({"answer": "a"}, "[DONE]"), {"stream": {"end": "last"}}, "broke off before its closing event"),
        (events({"token": "a"}, {"token": "b"}, "done"), {}, 'no piece of answer at the path "answer"'),
        (events("{'answer': 'a'}"), {}, "not readable JSON"),
        (": ping\n\n", {}, "no piece of answer"),
    ],
)
def test_broken_streams(text, settings, reason):
    with pytest.raises(TrialError, match=reason):
        received([text.encode()], "text/plain", **settings)


@pytest.mark.parametrize("text", ["data: five rows", "id: 42\nname: Marta\n", "0:30 is the time", ":) Marta\n\nBye"])
def test_prose_is_no_stream(text):
    assert received([text.encode()], "text/plain")["answer"] == text


def test_other_paths_take_the_last_event_that_has_them():
    text = (
        'event: sources\ndata: [{"id": "old"}]\n\nevent: sources\ndata: [{"id": "new"}]\n\n'
        + events({"answer": "a", "sources": [], "usage": {"input_tokens": 9, "output_tokens": 1}})
        + events({"usage": {"output_tokens": 4}, "route": "faq"})
    )
    log = TrialLog(CellConfig())
    output = received([text.encode()], "text/event-stream", log, context="sources", usage="usage")
    assert [hit["id"] for hit in output["passages"]] == ["new"]
    assert output["extra"] == {"route": "faq"}
    assert log.usage.input_tokens == 9
    assert log.usage.output_tokens == 4


@pytest.mark.parametrize(
    ("sent", "settings", "answer"),
    [
        ([{"answer": "Mar"}, {"answer": "ta\n"}, {"answer": "Marta"}], {}, "Marta"),
        ([{"answer": "Yes"}, {"answer": "Yes", "sources": []}], {}, "Yes"),
        ([{"answer": "Yes", "type": "token"}, {"answer": "Yes", "type": "final_result"}], {}, "Yes"),
        ([{"answer": "Yes", "last": False}, {"answer": "Yes", "last": True}], {"stream": {"end": "last"}}, "Yes"),
        ([chunk("Mar"), chunk("ta"), chunk("Marta", "stop")], {}, "Marta"),
        ([chunk("Mar"), chunk("Marta", "stop")], {"stream": {"join": "last"}}, "Marta"),
        ([chunk("Marta"), {"choices": [], "done": True}], {}, "Marta"),
        ([{"answer": "Marta"}, {"type": "tool_result", "result": "x"}], {}, "Marta"),
        ([{"answer": "Jonas?"}, {"type": "tool_result", "result": "x"}, {"answer": "Marta"}], {}, "Marta"),
        ([{"t": "Marta"}, {"messages": [{"role": "tool", "content": "x"}, ASSISTANT]}], {"answer": "t"}, "Marta"),
        ([{"answer": "20", "sources": []}, {"answer": "20"}], {}, "2020"),
        ([{"answer": "Mar"}, {"type": "tool_error"}, {"type": "final_result", "answer": "ta"}], {}, "Marta"),
    ],
)
def test_the_whole_answer_counts_once_and_no_piece_is_lost(sent, settings, answer):
    assert received([events(*sent).encode()], "text/event-stream", **settings)["answer"] == answer


@pytest.mark.parametrize(
    ("sent", "answer"),
    [
        (["She said ", '"yes"', " to ", "{}", " and ", "[]"], 'She said "yes" to {} and []'),
        (['"yes"', ", she said"], '"yes", she said'),
        (['"She said "', '"\\"yes\\""', "{}"], 'She said "yes"'),
        ([{"answer": "Hi \ud83d"}, {"answer": "\ude00"}], "Hi 😀"),
        (['"Hi \\ud83d"', '"\\ude00"', '"\\ude00"'], "Hi 😀\ufffd"),
    ],
)
def test_the_text_is_as_it_was_sent(sent, answer):
    assert streamed(sent)["answer"] == answer


@pytest.mark.parametrize(
    "sent",
    [
        ["Send ", '{"a": 1}', " to it."],
        ["Send", ' {"a":1}', "."],
        ["Send ", '{"type": "order"} ', "now"],
        ["Pick ", '["a", "b"]', " or ", '[{"c": 1}]', "."],
    ],
)
def test_json_that_stands_as_a_word_in_plain_text_is_text(sent):
    assert streamed(sent)["answer"] == "".join(sent)


@pytest.mark.parametrize(
    ("sent", "answer"),
    [
        ([{"route": "faq"}, " It is", " Marta", {"route": "faq"}], " It is Marta"),
        (["It is ", "Marta ", {"route": "faq"}], "It is Marta "),
        (["It is ", {"route": "faq"}, "Marta"], "It is Marta"),
        (["It is", {"route": "faq"}, " Marta"], "It is Marta"),
        (["It is ", ("status", {"route": "faq"}), " Marta"], "It is  Marta"),
        (["It is ", {"context": ["a"], "route": "faq"}, " Marta"], "It is  Marta"),
    ],
)
def test_other_json_among_plain_text_is_an_event(sent, answer):
    output = streamed(sent, context="context")
    assert output["answer"] == answer
    assert output["extra"] == {"route": "faq"}


def test_a_generator_may_yield_a_character_in_halves():
    assert yielded(["\ud83d", "\ude00"])["answer"] == "😀"


def test_the_ai_sdks_sources_are_gathered():
    sources = [{"type": "source-url", "sourceId": name} for name in "ab"]
    text = events(*sources, {"type": "text-delta", "delta": "x"})
    output = received([text.encode()], "text/event-stream", context="sources", documentId="sourceId")
    assert [hit["id"] for hit in output["passages"]] == ["a", "b"]


def aim(project, server):
    project.suite(questions(1))
    project.target(type="http", url=server.url)


@pytest.mark.parametrize(
    ("label", "first", "rest"),
    [
        ("text/event-stream", events({"answer": "Mar"}), events({"answer": "ta"})),
        ("text/plain", lines({"answer": "Mar"}), lines({"answer": "ta"})),
        ("text/plain", "Mar", "ta"),
    ],
)
def test_the_first_token_is_timed_when_it_comes(project, serve, label, first, rest):
    def body():
        yield first.encode()
        time.sleep(0.3)
        yield rest.encode()

    aim(project, serve(lambda request: Reply(body(), headers={"content-type": label})))
    outcome = project.results()
    (trial,) = outcome.results
    assert trial["status"] == "passed"
    assert outcome.metric("firstTokenP50Ms") == pytest.approx(trial["firstTokenMs"], 0.1)
    assert trial["firstTokenMs"] < trial["durationMs"] - 100


@pytest.mark.parametrize(
    ("sent", "status", "requests"),
    [
        (events({"status": "searching"}), "passed", 2),
        (events({"error": {"type": "overloaded_error"}}), "passed", 2),
        (events({"answer": "Marta"}), "error", 1),
        (events({"answer": "Marta"}, {"error": {"type": "overloaded_error"}}), "error", 1),
    ],
)
def test_a_stream_is_retried_only_before_its_first_piece(project, serve, sent, status, requests):
    broken = Reply(iter([sent.encode()]), headers=SSE | {"content-length": 999})
    aim(project, server := serve(lambda request: {"answer": "Marta"} if request.number else broken))
    assert project.results().statuses == [status]
    assert len(server.requests) == requests


def test_a_stream_ends_at_done_and_within_the_limits(project, serve):
    over = threading.Event()

    def held_open(*values):
        yield events(*values).encode()
        over.wait(30)

    bodies = {
        "q0": held_open({"answer": "Marta"}, "[DONE]"),
        "q1": held_open({"answer": "Marta"}),
        "q2": itertools.repeat(events({"answer": "Marta" * 100_000}).encode()),
    }
    aim(project, serve(lambda request: Reply(bodies[request.json["caseId"]], headers=SSE)))
    project.suite([case | {"maxExecutionTimeMs": 500 if case["id"] == "q1" else 20_000} for case in questions(3)])
    outcome = project.results()
    over.set()
    assert outcome.statuses == ["passed", "timeout", "error"]
    assert "over the limit of 16 MB" in outcome.results[2]["reason"]


def test_a_stream_that_repeats_itself_gets_the_remedy(project, serve):
    sent = events({"answer": "Mar"}, {"answer": "Marta"}, {"answer": "Marta does"})
    aim(project, serve(lambda request: Reply(sent.encode(), headers=SSE)))
    assert "stream: {join: last}" in project.results().text


def test_a_retrievers_stream_needs_no_answer_unless_the_case_checks_one(project):
    project.suite([question("ranked", documents=["a"]), question("answered", answerMustNotContain=["Oslo"])])
    project.write("app.py", "def answer(request):\n    yield {'context': [{'id': 'a'}]}")
    project.target(type="python", call="app:answer", ownProcess=False)
    outcome = project.results()
    assert outcome.statuses == ["passed", "error"]
    assert "no piece of answer" in outcome.results[1]["reason"]


def test_frames_from_python_are_read_as_frames(project):
    pieces = [events({"answer": "Mar"}), events({"answer": "ta"}, "[DONE]")]
    replies = {
        "q0": pieces,
        "q1": "".join(pieces),
        "q2": [lines({"answer": "Mar"}), lines({"answer": "ta"})],
        "q3": [events({"answer": "Marta"}), "event: error\ndata: db down\n\n"],
        "q4": ['{"a":', ' 1}\n{"b": ', 2, "}"],
    }
    project.suite(questions(5))
    project.python(f"""
        def answer(request):
            reply = {replies!r}[request.case_id]
            return reply if isinstance(reply, str) else iter(reply)
        """)
    results = project.results().results
    assert [trial["output"].get("answer") for trial in results] == [*["Marta"] * 3, None, '{"a": 1}\n{"b": 2}']
    assert "db down" in results[3]["reason"]


def test_empty_pieces_are_a_blank_answer():
    assert streamed([{"text": ""}], answer="text")["answer"] == ""
    assert yielded([""])["answer"] == ""


@pytest.mark.parametrize("outcome", [{"result": "Jonas"}, {"error": "db down"}])
def test_a_step_among_the_events_ends_what_was_said_on_the_way(outcome):
    step = {"kind": "tool", "name": "look", **outcome}
    assert yielded(["Is it Marta? ", step, "Jonas"]) == {"answer": "Jonas", "steps": [step]}
