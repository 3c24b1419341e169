import json
from contextlib import suppress
from random import Random

import pytest

from evalrun.base.errors import RetryableError, TrialError
from evalrun.contracts.chat import ToolCall
from evalrun.replies.protocols import read_chat_reply
from tests.replies import wire
from tests.support.replies import new_log, returned, sent, streamed, yielded

each_protocol = pytest.mark.parametrize("protocol", wire.ALL)
SEEDS = range(6)


def run_of(seed):
    return wire.random_run(Random(seed), tools=seed % 3)


def outcome(read, reply):
    log = new_log()
    output = read(reply, log)
    return output["answer"], output.get("steps"), output.get("agent"), log.usage


def tools_of(output):
    return [(step["name"], step["arguments"]) for step in output.get("steps", ()) if step["kind"] == "tool"]


@each_protocol
def test_a_stream_gives_the_final_answer_and_the_tools(protocol):
    for run in map(run_of, SEEDS):
        events, _ = protocol(run)
        output = streamed(events)
        assert output["answer"] == run[-1].text
        assert tools_of(output) == [(turn.tool, turn.arguments) for turn in run[:-1]]


@each_protocol
def test_a_stream_and_its_whole_reply_give_the_same_output_on_every_path(protocol):
    for run in map(run_of, SEEDS):
        if protocol is wire.dify and len(run) == 1:
            continue  # Its workflows may use tools unseen, so a stream with none does not report steps.
        events, whole = protocol(run[-1:] if protocol in wire.ONE_CALL else run)
        expected = outcome(sent, whole)
        assert outcome(returned, whole) == expected
        assert outcome(streamed, events) == expected
        assert outcome(yielded, events) == expected


@each_protocol
def test_an_empty_answer_is_blank_both_streamed_and_whole(protocol):
    events, whole = protocol([wire.Turn([""])])
    assert sent(whole)["answer"] == ""
    assert streamed(events)["answer"] == ""


@pytest.mark.parametrize("protocol", [wire.langgraph_messages, wire.langgraph_updates, wire.langchain_events])
def test_an_agents_empty_last_message_is_blank_both_streamed_and_whole(protocol):
    events, whole = protocol([wire.Turn(["Let me look."], "c1", "look", {"q": 1}, "seen"), wire.Turn([""])])
    assert sent(whole)["answer"] == ""
    assert streamed(events)["answer"] == ""


@each_protocol
def test_a_stream_that_is_cut_at_any_event_is_an_error(protocol):
    for run in map(run_of, range(3)):
        events, _ = protocol(run)
        # Bedrock's usage follows its closing event.
        needed = len(events) - (protocol is wire.bedrock)
        for length in range(1, needed):
            with pytest.raises(TrialError):
                streamed(events[:length])


@each_protocol
def test_a_reply_that_ends_with_a_tool_call_is_an_error_that_keeps_the_call(protocol):
    events, whole = protocol([wire.Turn(["Let me look."], "c1", "look", {"q": 1})])
    for read, reply in ((streamed, events), (sent, whole)):
        with pytest.raises(TrialError, match="tool") as raised:
            read(reply)
        assert tools_of(raised.value.output) == [("look", {"q": 1})]


@each_protocol
def test_a_cut_off_step_spoils_a_whole_stream(protocol):
    run = run_of(2)
    run[0].was_cut_off = True
    with pytest.raises(TrialError, match=r"cut off|failed"):
        streamed(protocol(run)[0])


@pytest.mark.parametrize("protocol", [*wire.ONE_CALL, wire.langgraph_messages, wire.pydantic_ai, wire.agents_sdk])
def test_usage_is_the_sum_over_the_model_calls(protocol):
    log = new_log()
    streamed(protocol(run_of(2))[0], log)
    assert log.usage.input_tokens == 300
    assert log.usage.output_tokens == 30


@pytest.mark.parametrize("protocol", [*wire.ONE_CALL, wire.responses, wire.anthropic])
def test_a_prompt_case_reads_a_call_alike_from_a_stream_and_a_whole_reply(protocol):
    events, whole = protocol([wire.Turn(["Let me look."], "c1", "look", {"q": 1})])
    for output in (streamed(events, kind="prompt"), sent(whole, kind="prompt")):
        reply = read_chat_reply(output["reply"])
        assert reply.text == "Let me look."
        assert reply.tool_calls == (ToolCall(name="look", arguments={"q": 1}),)


@each_protocol
def test_a_damaged_reply_gives_an_answer_or_a_trial_error(protocol):
    random = Random(0)

    def damaged(value):
        if random.random() < 0.04:
            return random.choice([None, 7, "x", [], [[]], {}, {"a": []}, True, [{"text": 1}]])
        if isinstance(value, dict):
            return {key: damaged(item) for key, item in value.items() if random.random() > 0.03}
        return type(value)(map(damaged, value)) if isinstance(value, list | tuple) else value

    events, whole = protocol(run_of(1))
    for _ in range(25):
        with suppress(TrialError):
            assert isinstance(yielded([damaged(event) for event in events]).get("answer", ""), str)
        with suppress(TrialError):
            assert isinstance(returned(damaged(whole)).get("answer", ""), str)


@pytest.mark.parametrize(
    ("protocol", "path"),
    [
        (wire.chat, "choices[0].delta.content"),
        (wire.responses, "delta"),
        (wire.anthropic, "delta.text"),
        (wire.gemini, "candidates[0].content.parts"),
        (wire.ollama, "message.content"),
        (wire.ai_sdk, "delta"),
        (wire.dify, "answer"),
        (wire.langgraph_messages, "messages[0].content"),
    ],
)
def test_a_path_of_the_targets_own_gives_only_the_final_answer_too(protocol, path):
    run = run_of(2)
    assert streamed(protocol(run)[0], answer=path)["answer"] == run[-1].text


def test_a_path_to_what_was_said_before_a_tool_does_not_make_it_the_answer():
    run = run_of(1)
    assert sent(wire.responses(run)[1], answer="output[0].content[0].text")["answer"] == run[-1].text
    with pytest.raises(TrialError, match="ends with a tool call"):
        sent(wire.chat(run[:1])[1], answer="choices[0].message.content")
    path = "choices[0].message.tool_calls[0].function.arguments"
    assert json.loads(sent(wire.chat(run[:1])[1], answer=path)["answer"]) == run[0].arguments


def test_an_answer_that_is_withdrawn_is_replaced():
    events = [{"event": "message", "answer": "Marta"}, {"event": "message_replace", "answer": "I cannot say."}]
    events = [event | {"task_id": "t"} for event in [*events, {"event": "message_end"}]]
    assert streamed(events)["answer"] == "I cannot say."


def test_geminis_parts_are_the_text_as_sent():
    parts = [{"text": "Mar"}, {"executableCode": {"code": "1"}}, {"inlineData": {"data": "AA"}}, {"text": "ta"}]
    reply = {"candidates": [{"content": {"parts": [*parts, {"thoughtSignature": "s"}]}, "finishReason": "STOP"}]}
    assert sent(reply)["answer"] == "Marta"
    assert streamed([reply])["answer"] == "Marta"
    assert sent(reply, answer="candidates[0].content.parts")["answer"] == "Marta"


@pytest.mark.parametrize("settings", [{}, {"answer": "candidates[0].content.parts"}])
def test_parts_that_are_all_text_join_with_nothing_between(settings):
    reply = {"candidates": [{"content": {"parts": [{"text": "Mar"}, {"text": "ta"}]}, "finishReason": "STOP"}]}
    assert sent(reply, **settings)["answer"] == "Marta"
    assert streamed([reply], **settings)["answer"] == "Marta"


@pytest.mark.parametrize("chunk", ['"Marta"', {"content": "Marta", "type": "AIMessageChunk"}, {"answer": "Marta"}])
def test_langserve_must_send_its_end(chunk):
    events = [("metadata", {"run_id": "r"}), ("data", chunk)]
    assert streamed([*events, ("end", "")])["answer"] == "Marta"
    with pytest.raises(TrialError, match="broke off"):
        streamed(events)


def test_a_stream_may_come_as_one_array():
    run = run_of(0)
    assert sent(wire.gemini(run)[0])["answer"] == run[0].text
    assert sent([{"a": {"text": "Mar"}}, {"a": {"text": "ta"}}], answer="a.text")["answer"] == "Marta"
    with pytest.raises(TrialError, match="nothing at the path"):
        sent([{"answer": "Marta", "score": 0.2}, {"answer": "Jonas", "score": 0.8}])


def test_only_the_last_message_of_a_graph_is_its_answer():
    def pair(text, node):
        return {"type": "AIMessageChunk", "content": text}, {"langgraph_node": node}

    assert yielded([pair("billing", "router"), pair("Mar", "say"), pair("ta", "say")])["answer"] == "Marta"


def test_a_generator_may_yield_words_of_its_own_around_a_models_chunks():
    events, _ = wire.chat([wire.Turn(["Mar", "ta"])])
    assert yielded(["It is ", *events, "."])["answer"] == "It is Marta."


@pytest.mark.parametrize(
    ("call", "result"),
    [
        ({"type": "tool_call", "name": "look", "args": {"q": 1}}, {"type": "tool_result", "result": "Jonas"}),
        (("tool_start", {"tool": "look", "input": {"q": 1}}), ("tool_end", {"tool": "look", "output": "Jonas"})),
        (
            {"type": "tool_use", "data": {"id": "1", "name": "look", "input": {"q": 1}}},
            {"type": "tool_result", "data": {"id": "1", "content": "Jonas"}},
        ),
    ],
)
def test_a_services_own_tool_events(call, result):
    output = streamed([{"answer": "Is it Marta?"}, call, result, {"answer": "Jonas"}])
    assert output["answer"] == "Jonas"
    assert output["steps"] == [{"kind": "tool", "name": "look", "arguments": {"q": 1}, "result": "Jonas"}]


def test_a_stream_is_not_retried_once_a_tool_was_called():
    events, _ = wire.ai_sdk([wire.Turn([], "c1", "refund", {}, "done"), wire.Turn(["Done."])])
    with pytest.raises(RetryableError):
        streamed(events[:2])
    with pytest.raises(TrialError) as raised:
        streamed(events[:5])
    assert not isinstance(raised.value, RetryableError)


def gemini(*parts, finish=None):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, "finishReason": finish}]}


@pytest.mark.parametrize("items", ["[]", "[*]", "[?text]"])
def test_a_path_to_the_texts_of_a_messages_parts_gives_the_text_as_sent(items):
    reply, path = gemini({"text": "Mar"}, {"text": "ta"}, finish="STOP"), f"candidates[0].content.parts{items}.text"
    assert sent(reply, answer=path)["answer"] == "Marta"
    assert streamed([reply], answer=path)["answer"] == "Marta"


def test_a_path_that_fits_a_thought_gives_the_answer():
    thought, text = {"text": "Is it Jonas?", "thought": True}, {"text": "Marta"}
    path = "candidates[0].content.parts[0].text"
    assert sent(gemini(thought, text, finish="STOP"), answer=path)["answer"] == "Marta"
    assert streamed([gemini(thought), gemini(text, finish="STOP")], answer=path)["answer"] == "Marta"


@pytest.mark.parametrize(
    "body",
    [
        {"content": "", "tool_call": {"name": "look", "arguments": {"q": 1}}},
        {"content": [{"type": "invocation", "name": "look", "input": {"q": 1}}]},
    ],
)
def test_a_call_under_a_rare_name_does_not_pass_for_none(body):
    assert read_chat_reply({"role": "assistant", **body}).tool_calls == (ToolCall(name="look", arguments={"q": 1}),)


def test_an_array_of_events_may_split_a_character():
    assert sent([{"answer": "\ud83d"}, {"answer": "\ude00"}])["answer"] == "😀"
