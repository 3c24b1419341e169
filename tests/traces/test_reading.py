import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalrun.base.errors import TrialError
from evalrun.traces import conventions
from evalrun.traces.otlp import spans_in_json
from evalrun.traces.reading import Trace
from tests.support.spans import agent, chat, export, flattened, span, tool

REFUND = ("c1", "refund", {"order": "A-1"})


def trace_of(spans, remote_parent=None):
    return Trace(spans_in_json(json.dumps(export(spans)).encode()), remote_parent)


def read(*roots):
    return trace_of(flattened(*roots))


def outline(trace):
    return [f"{step['kind']} {step['name']}" for step in trace.steps()]


def only(trace, kind):
    (step,) = [step for step in trace.steps() if step["kind"] == kind]
    return step


def inference(kind, name, attributes=None, *children, **options):
    return span(name, {"openinference.span.kind": kind} | (attributes or {}), *children, **options)


def in_node(path, said="Done.", **metadata):
    return chat(said, metadata={"langgraph_checkpoint_ns": path, **metadata})


def test_a_run_gives_its_question_answer_agent_and_timed_steps():
    billing = agent("billing", chat(calls=[REFUND]), tool("refund", {"order": "A-1"}), chat("Refunded."))
    trace = read(span("turn", {"session.id": "s1"}, agent("router", chat("billing")), billing))
    assert trace.question == "Refund A-1"
    assert trace.answer == "Refunded."
    assert trace.agent == "billing"
    assert trace.session == "s1"
    assert trace.latency_ms == 13
    assert outline(trace) == ["model gpt-4o", "handoff billing", "model gpt-4o", "tool refund", "model gpt-4o"]
    assert only(trace, "tool") == {
        "kind": "tool",
        "name": "refund",
        "arguments": {"order": "A-1"},
        "result": "done",
        "startMs": 8,
        "durationMs": 1,
    }


@pytest.mark.parametrize(
    ("attributes", "events"),
    [
        (
            {
                "openinference.span.kind": "LLM",
                "llm.model_name": "m",
                "llm.input_messages.0.message.role": "user",
                "llm.input_messages.0.message.contents.0.message_content.type": "text",
                "llm.input_messages.0.message.contents.0.message_content.text": "Hi",
                "llm.output_messages.0.message.role": "assistant",
                "llm.output_messages.0.message.content": "Hello",
                "llm.token_count.prompt": 7,
                "llm.token_count.completion": 2,
            },
            [],
        ),
        (
            {
                "llm.request.type": "chat",
                "gen_ai.request.model": "m",
                "gen_ai.prompt.2.role": "user",
                "gen_ai.prompt.2.content": "Earlier",
                "gen_ai.prompt.10.role": "user",
                "gen_ai.prompt.10.content": "Hi",
                "gen_ai.completion.0.content": "Hello",
                "gen_ai.usage.prompt_tokens": 7,
                "gen_ai.usage.completion_tokens": "2",
            },
            [],
        ),
        (
            {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 7, "gen_ai.usage.output_tokens": 2},
            [("gen_ai.user.message", {"content": "Hi"}), ("gen_ai.choice", {"message": {"content": "Hello"}})],
        ),
        (
            {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 7, "gen_ai.usage.output_tokens": 2},
            [
                ("gen_ai.content.prompt", {"gen_ai.prompt": json.dumps([{"role": "user", "content": "Hi"}])}),
                ("gen_ai.content.completion", {"gen_ai.completion": "Hello"}),
            ],
        ),
    ],
    ids=["openinference", "older openllmetry", "an event a message", "an event a side"],
)
def test_a_model_call_reads_alike_in_each_convention(attributes, events):
    trace = read(span("call", attributes, events=events))
    assert trace.question == "Hi"
    assert trace.answer == "Hello"
    assert only(trace, "model")["name"] == "m"
    assert only(trace, "model")["usage"] == {"inputTokens": 7, "outputTokens": 2}


@pytest.mark.parametrize(
    "recorded",
    [
        "A-1",
        "{'order': 'A-1'}",
        {"input_str": "{'order': 'A-1'}", "tags": [], "metadata": {}, "inputs": None, "kwargs": {}},
        {"input_str": "", "tags": [], "metadata": {}, "inputs": {"order": "A-1"}, "kwargs": {}},
        {"args": ["A-1"], "kwargs": {}},
        {"args": [], "kwargs": {"order": "A-1"}},
        "__REDACTED__",
    ],
)
def test_arguments_get_their_names_however_the_span_records_them(recorded):
    ran = inference("TOOL", "refund", {"input.value": recorded})
    assert only(read(agent("a", chat(calls=[REFUND]), ran, chat("Ok"))), "tool")["arguments"] == {"order": "A-1"}


def test_parallel_calls_of_one_tool_keep_their_own_arguments():
    asked = chat(calls=[("c1", "get", {"n": 1}), ("c2", "get", {"n": 2})])
    ran = [inference("TOOL", "get", {"input.value": n, "output.value": f"got {n}"}) for n in "21"]
    steps = read(agent("a", asked, *ran, chat("Ok"))).steps()
    assert [(step["arguments"], step["result"]) for step in steps[1:-1]] == [({"n": 2}, "got 2"), ({"n": 1}, "got 1")]


def test_a_result_that_was_recorded_as_a_message_is_its_content():
    message = {"type": "tool", "data": {"content": "no such order", "tool_call_id": "c1", "status": "error"}}
    assert only(read(tool("refund", result={"output": message, "kwargs": {}})), "tool")["error"] == "no such order"


def test_tools_with_no_spans_are_read_from_the_messages():
    trace = read(span("turn", {}, chat(calls=[REFUND]), chat("Ok", results=[("c0", "old"), ("c1", "refunded")])))
    assert only(trace, "tool") == {"kind": "tool", "name": "refund", "arguments": REFUND[2], "result": "refunded"}


def test_a_structured_reply_is_no_call_of_a_tool():
    router = agent("router", chat(calls=[("c1", "Route", {"to": "billing"})]))
    trace = read(span("turn", {}, router, agent("billing", chat("Ok"))))
    assert outline(trace) == ["model gpt-4o", "handoff billing", "model gpt-4o"]
    unnamed = chat(calls=[("c1", "Route", {})], **{"gen_ai.system_instructions": "Pick an agent."})
    assert outline(read(span("turn", {}, unnamed, chat("Ok")))) == ["model gpt-4o", "model gpt-4o"]


def test_a_call_that_its_agent_waited_for_counts_though_its_span_and_result_are_lost():
    assert only(read(agent("billing", chat(calls=[REFUND]), chat("Ok"))), "tool")["name"] == "refund"


def test_a_call_that_the_run_stopped_at_was_tried_and_did_not_succeed():
    trace = read(agent("a", chat("Let me see.", calls=[REFUND])))
    assert trace.answer is None
    assert "does not show that it ran" in only(trace, "tool")["error"]


def test_calls_that_no_span_names_are_not_taken_for_none():
    silent = span("chat", {"gen_ai.operation.name": "chat", "gen_ai.response.finish_reasons": ["tool_calls"]})
    with pytest.raises(TrialError, match="capture of content"):
        read(silent).steps()


def test_a_call_that_two_instrumentations_see_counts_once():
    retriever = inference("RETRIEVER", "both", {}, inference("RETRIEVER", "words"), inference("RETRIEVER", "vectors"))
    trace = read(agent("a", inference("LLM", "Chat", {}, chat("Ok")), tool("get", {}, tool("get")), retriever))
    assert outline(trace) == ["model gpt-4o", "tool get", "retrieval both"]


@pytest.mark.parametrize(
    "attributes",
    [
        {"retrieval.documents.0.document.id": "a.md", "retrieval.documents.0.document.content": "Two years."},
        {"output.value": {"documents": [{"page_content": "Two years.", "metadata": {"source": "a.md"}}], "count": 1}},
        {"gen_ai.retrieval.documents": json.dumps([{"id": "a.md", "content": "Two years."}])},
    ],
)
def test_a_retrieval_has_its_query_and_passages(attributes):
    step = only(read(inference("RETRIEVER", "kb", attributes | {"input.value": "warranty"})), "retrieval")
    assert step["arguments"] == {"query": "warranty"}
    assert [(passage["id"], passage["text"]) for passage in step["result"]] == [("a.md", "Two years.")]


def test_passages_that_were_not_recorded_are_not_an_empty_list():
    assert "result" not in only(read(inference("RETRIEVER", "kb")), "retrieval")


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (in_node("billing:1"), "billing"),
        (in_node("billing:1|agent:2"), "billing"),
        (in_node("team:1|billing:2|1|call_model:3"), "billing"),
        (in_node("model:1", lc_agent_name="billing"), "billing"),
        (in_node("agent:1"), "graph"),
    ],
)
def test_a_graphs_agent_is_the_node_that_answered(call, name):
    assert read(agent("graph", in_node("router:0", "x"), call)).agent == name


def test_the_graphs_own_output_says_what_the_answer_was_and_so_whose():
    messages = [("human", "Where is it?"), ("ai", "Shipped."), ("human", "Refund it"), ("ai", "Refunded.")]
    ends = {"input.value": {"messages": messages[:3]}, "output.value": {"messages": messages}}
    trace = read(inference("CHAIN", "graph", ends, in_node("billing:1", "Refunded."), in_node("title:2", "A refund")))
    assert trace.question == "Refund it"
    assert trace.answer == "Refunded."
    assert trace.agent == "billing"


def test_an_agent_within_a_tool_does_not_take_over():
    trace = read(agent("boss", chat("x"), tool("ask", {}, agent("expert", chat("Yes."))), chat("Yes.")))
    assert trace.agent == "boss"
    assert "handoff expert" not in outline(trace)


def test_a_tool_that_hands_over_is_the_handoff():
    asked = chat(calls=[("c1", "transfer_to_billing", {})])
    first = agent("triage", asked, inference("TOOL", "handoff to billing"))
    trace = read(span("turn", {}, first, agent("billing", chat("Ok", results=[("c1", "{}")]))))
    assert outline(trace) == ["model gpt-4o", "handoff billing", "model gpt-4o"]
    assert only(trace, "handoff")["tool"] == "transfer_to_billing"


def test_only_an_error_that_ended_the_run_is_the_traces():
    failed = tool("get", error="KeyError('x')Traceback (most recent call last):\n  File …")
    recovered = read(agent("a", failed, chat("Sorry.")))
    assert recovered.error is None
    assert only(recovered, "tool")["error"] == "KeyError('x')"
    crashed = read(span("turn", {}, agent("router", chat("orders")), agent("orders", failed, error="KeyError")))
    assert crashed.error == "KeyError"
    assert crashed.answer is None


def test_a_trace_is_whole_only_with_every_parent():
    spans = flattened(span("turn", {}, agent("a", chat("Ok")), agent("b", chat("Ok"))), parent="0f" * 8)
    assert trace_of(spans + spans, "0f" * 8).is_whole
    assert not trace_of(spans[:-1], "0f" * 8).is_whole
    assert not trace_of(spans[:1] + spans[2:], "0f" * 8).is_whole


def test_spans_that_are_each_others_parents_are_no_whole_trace():
    first, second = flattened(chat("a"), chat("b"))
    cycle = [first | {"parentSpanId": second["spanId"]}, second | {"parentSpanId": first["spanId"]}]
    assert not trace_of([*cycle, *flattened(chat("c"))]).is_whole


KEYS = st.sampled_from(["messages", "role", "content", "args", "kwargs", "inputs", "documents", "metadata", "type"])
VALUES = st.recursive(
    st.none() | st.integers(-1, 9) | st.sampled_from(["", "tool", "user", "{'", "{", "|"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)
NAMES = [name + "0.content" * name.endswith(".") for names in conventions._ATTRIBUTES.values() for name in names]


@given(st.dictionaries(st.sampled_from([*NAMES, "metadata", "events"]), VALUES, min_size=3))
def test_any_value_under_any_name_is_read_or_refused(attributes):
    kinds = [inference(kind, "x", attributes) for kind in ("LLM", "TOOL", "RETRIEVER", "LLM")]
    trace = read(inference("AGENT", "x", attributes, *kinds))
    for text in (trace.question, trace.answer, trace.agent, trace.session, trace.error):
        assert isinstance(text, str | None)
    with suppress(TrialError):
        assert trace.steps()


def test_a_call_whose_spans_were_lost_is_known_from_the_next_prompt():
    def called(key, name):
        call = {"id": key, "type": "function", "function": {"name": name, "arguments": '{"user": "u1"}'}}
        return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": key, "content": "ok"}]

    asked = {"role": "user", "content": "Close it"}
    prompt = [asked, *called("c0", "earlier_turn"), asked, *called("c1", "look"), *called("c2", "delete")]
    last = chat("Done.", **{"gen_ai.input.messages": json.dumps(prompt)})
    steps = read(agent("billing", tool("look"), last)).steps()
    assert [step["name"] for step in steps] == ["look", "delete", "gpt-4o"]
    assert steps[1] == {"kind": "tool", "name": "delete", "arguments": {"user": "u1"}, "result": "ok"}
