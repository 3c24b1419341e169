import json
from dataclasses import dataclass, field

import pytest

from evalrun.base.errors import TrialError
from evalrun.contracts.outputs import reported_steps
from evalrun.replies.answers import read_answer
from evalrun.runtime.log import Session
from tests.replies import wire
from tests.support.project import question
from tests.support.replies import new_log, returned, sent, streamed, yielded

ARGUMENTS = {"id": "A-1"}
LOOK = {"kind": "tool", "name": "look", "arguments": ARGUMENTS}
ANSWER = {"role": "assistant", "content": "Shipped."}


def user(text):
    return {"role": "user", "content": text}


def calls(name, call_id="c1", arguments=ARGUMENTS):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "content": None, "tool_calls": [{"id": call_id, "function": function}]}


def result(content, call_id="c1", **fields):
    return {"role": "tool", "tool_call_id": call_id, "content": content} | fields


def names(output):
    return [step["name"] for step in output["steps"]]


@pytest.mark.parametrize(
    "call",
    [
        LOOK,
        {"type": "tool", "name": "look", "input": ARGUMENTS},
        {"name": "look", "arguments": json.dumps(ARGUMENTS)},
        {"name": "look", "args": ARGUMENTS, "id": "c1", "type": "tool_call"},
        {"id": "c1", "type": "function", "function": {"name": "look", "arguments": json.dumps(ARGUMENTS)}},
        {"type": "tool_use", "id": "c1", "name": "look", "input": ARGUMENTS},
        {"functionCall": {"name": "look", "args": ARGUMENTS}},
        {"toolName": "look", "input": ARGUMENTS},
        {"tool": "look", "tool_input": ARGUMENTS},
        {"role": "assistant", "function_call": {"name": "look", "arguments": json.dumps(ARGUMENTS)}},
        {"type": "ai", "content": "", "additional_kwargs": calls("look")},
        {"role": "assistant", "blocks": [{"block_type": "tool_call", "tool_name": "look", "tool_kwargs": ARGUMENTS}]},
        {"_role": "assistant", "_content": [{"tool_call": {"tool_name": "look", "arguments": ARGUMENTS}}]},
        calls("look") | {"content": [{"type": "tool_use", "id": "c1", "name": "look", "input": {}}]},
    ],
)
def test_a_call_in_any_shape(call):
    assert sent({"answer": "x", "steps": [call]})["steps"] == [LOOK]


@pytest.mark.parametrize(
    ("messages", "outcome"),
    [
        ([calls("look"), result("found")], {"result": "found"}),
        ([calls("look"), result("boom", status="error")], {"error": "boom"}),
        ([calls("look"), {"role": "function", "name": "look", "content": "found"}], {"result": "found"}),
        ([calls("look"), user([{"type": "tool_result", "content": "boom", "is_error": True}])], {"error": "boom"}),
        (
            [calls("look"), {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {"n": 1}}}]}],
            {"result": {"n": 1}},
        ),
        (
            [
                calls("look"),
                user([{"toolResult": {"toolUseId": "c1", "content": [{"text": "no"}], "status": "error"}}]),
            ],
            {"error": "no"},
        ),
        (
            [
                calls("look"),
                {"kind": "request", "parts": [{"part_kind": "retry-prompt", "tool_name": "look", "content": "again"}]},
            ],
            {"error": "again"},
        ),
        (
            [
                calls("look"),
                {"kind": "request", "parts": [{"part_kind": "tool-return", "outcome": "retried", "content": "again"}]},
            ],
            {"error": "again"},
        ),
        ([{"type": "tool_call", "name": "look", "args": ARGUMENTS, "error": "boom"}], {"error": "boom"}),
        ([[{"tool": "look", "tool_input": ARGUMENTS, "log": ""}, "found"]], {"result": "found"}),
    ],
)
def test_a_calls_outcome_in_any_shape(messages, outcome):
    assert sent({"answer": "x", "steps": messages})["steps"] == [LOOK | outcome]


@pytest.mark.parametrize(
    ("fields", "has_failed"),
    [
        *(({"status": status}, True) for status in ("ERROR", "failure", "timeout", "denied", 500)),
        ({"ok": False}, True),
        ({"result": {"isError": True, "content": [{"type": "text", "text": "boom"}]}}, True),
        ({"result": {"error": "boom"}}, True),
        *(({"status": status}, False) for status in ("OK", "completed", 200)),
        ({"result": {"error": None}}, False),
        ({"result": {"order": "A-1", "status": "failed"}}, False),
    ],
)
def test_a_step_says_that_it_failed_as_a_reply_does(fields, has_failed):
    (step,) = sent({"answer": "x", "steps": [LOOK | fields]})["steps"]
    assert ("error" in step) == has_failed


def test_streamed_calls_with_one_index_and_no_id_stay_apart():
    deltas = [{"tool_calls": [{"index": 0, "function": {"name": name, "arguments": "{}"}}]} for name in ("a", "b")]
    events = [{"choices": [{"delta": delta}]} for delta in [*deltas, {"content": "Done."}]]
    assert names(streamed([*events, "[DONE]"])) == ["a", "b"]


def test_a_result_is_the_next_one_with_its_calls_id():
    both = {"role": "assistant", "tool_calls": [*calls("a")["tool_calls"], *calls("b", "c2")["tool_calls"]]}
    messages = [both, result("for b", "c2"), result("for a"), calls("c"), calls("d"), result("for d"), ANSWER]
    steps = returned(messages)["steps"]
    assert {step["name"]: step.get("result") for step in steps} == {"a": "for a", "b": "for b", "c": None, "d": "for d"}


@pytest.mark.parametrize("wrapper", ["output", "value", "values"])
def test_a_graphs_state_may_be_wrapped(wrapper):
    reply = {wrapper: {"messages": [calls("look"), result("found"), ANSWER]}}
    assert sent(reply) == {"answer": "Shipped.", "steps": [LOOK | {"result": "found"}]}


def test_the_tools_that_geminis_sdk_ran_itself():
    _, reply = wire.gemini([wire.Turn(["Shipped."])])
    history = [
        {"role": "model", "parts": [{"function_call": {"name": "look", "args": ARGUMENTS}}]},
        {"role": "user", "parts": [{"function_response": {"name": "look", "response": {"n": 1}}}]},
    ]
    assert returned(reply | {"automatic_function_calling_history": history})["steps"][0] == LOOK | {"result": {"n": 1}}


def test_a_written_step_keeps_its_times_and_usage():
    step = {"kind": "model", "name": "m", "startMs": 2, "durationMs": 5.5, "usage": wire.CAMEL_USAGE, "turn": 2}
    log = new_log()
    assert sent({"answer": "x", "steps": [step, step]}, log)["steps"] == [step, step]
    assert log.usage.input_tokens == 200


def test_one_model_call_with_no_usage_leaves_the_total_unknown():
    log = new_log()
    sent({"answer": "x", "steps": [{"kind": "model", "usage": wire.USAGE}, {"kind": "model"}]}, log)
    assert log.usage is None


def test_a_total_beside_the_calls_counts_once():
    log = new_log()
    returned({"answer": "x", "steps": [{"kind": "model", "usage": wire.USAGE}], "usage": wire.USAGE}, log)
    assert log.usage.input_tokens == 100


@pytest.mark.parametrize(
    "reply",
    [{"answer": "x"}, {"answer": "x", "steps": None}, ANSWER, wire.chat([wire.Turn(["x"])])[1]],
)
def test_a_reply_that_could_hide_its_tools_reports_no_steps(reply):
    assert "steps" not in sent(reply)


@pytest.mark.parametrize(
    "reply", [{"answer": "x", "steps": []}, {"answer": "x", "tool_calls": []}, {"messages": [user("Hi"), ANSWER]}]
)
def test_a_reply_may_report_that_it_used_no_tool(reply):
    assert sent(reply)["steps"] == []


@pytest.mark.parametrize(
    "steps",
    [
        [LOOK, {"did": "delete_account"}],
        [{"role": "assistant", "tool_calls": [{"action": "delete_account"}]}],
        [{"role": "assistant", "tool_calls": [{"name": "refund", "payload": {"amount": 400}}]}],
        [result("deleted")],
    ],
)
def test_steps_with_one_in_an_unknown_shape_are_unreported_and_the_answer_stands(steps):
    output = sent({"answer": "x", "steps": steps})
    assert output["answer"] == "x"
    assert "steps" not in output
    assert output["unreported"]["steps"]


@pytest.mark.parametrize(
    "fields",
    [
        {"steps": 3, "agent": {"os": "linux"}},
        {"steps": ["Preheat the oven", "Bake"], "agent": 7},
        {"steps": [{"title": "Preheat", "minutes": 10}]},
        {"steps": [{"name": "retrieve", "ms": 3}]},
        {"steps": [{"role": "planner", "content": "Look it up"}, {"type": "reasoning", "content": "Hm"}]},
        {"steps": {"retrieve": 3}, "type": "api_call"},
    ],
)
def test_steps_and_agent_that_mean_something_else_are_left_alone(fields):
    assert sent({"answer": "x"} | fields) == {"answer": "x", "extra": fields}


def test_what_is_read_by_its_own_name_stays_in_extra():
    fields = {"steps": [LOOK], "agent": "billing"}
    assert sent({"answer": "x"} | fields) == {"answer": "x", "extra": fields} | fields


def test_a_target_of_the_users_own_keeps_its_own_steps():
    output = read_answer({"answer": "x", "steps": 3})
    assert output == {"answer": "x", "steps": 3}
    assert reported_steps(output) is None
    assert read_answer({"steps": [calls("look")]}) == {"steps": [LOOK]}


def test_paths_find_the_steps_and_the_agent():
    reply = {"answer": "x", "debug": {"used": ["look", LOOK], "by": {"name": "billing"}}}
    output = sent(reply, steps="debug.used", agent="debug.by")
    assert output == {"answer": "x", "steps": [{"kind": "tool", "name": "look"}, LOOK], "agent": "billing"}
    assert sent({"answer": "x"}, steps="used")["unreported"] == {"steps": 'nothing at the path "used"'}


def test_a_path_that_finds_nothing_names_the_keys_that_were_not_read():
    why = sent({"answer": "x", "actions": [LOOK]}, steps="action")["unreported"]["steps"]
    assert why.endswith("unread keys are actions")


def test_a_conversation_under_steps_need_not_end_with_an_answer():
    messages = [user("Hi"), calls("look"), result("found")]
    assert "answer" not in returned({"messages": messages}, steps="messages")
    assert returned({"steps": [*messages, ANSWER, user("Bye")]})["answer"] == "Shipped."
    with pytest.raises(TrialError, match="the tool's"):
        returned({"messages": messages})


@pytest.mark.parametrize(("turn", "asked"), [(1, "Refund it"), (2, "Refund it"), (2, "Refund"), (2, "other words")])
def test_earlier_turns_that_an_agent_returns_again_are_left_out(turn, asked):
    log = new_log()
    log.question, log.session = asked, Session("s", ["Where?", asked], turn=turn)
    earlier = [user("Where?"), calls("look"), result("found"), ANSWER]
    messages = [*earlier, user("Refund it"), calls("refund"), result("done"), ANSWER]
    assert names(returned({"messages": messages}, log)) == ["refund"]


def test_a_users_message_in_the_middle_of_a_run_hides_no_step():
    log = new_log()
    log.question = "Refund it"
    messages = [user("Refund it"), calls("delete"), result("done"), user("Critic: be brief"), ANSWER]
    assert names(returned(messages, log)) == ["delete"]


@pytest.mark.parametrize("said", ['{"assistant": "billing"}', "Successfully transferred to billing"])
def test_a_handoff_names_the_agent(said):
    output = returned([calls("transfer_to_billing", arguments={}), result(said), ANSWER])
    assert output["steps"] == [{"kind": "handoff", "name": "billing", "tool": "transfer_to_billing", "arguments": {}}]
    assert output["agent"] == "billing"


def test_a_tool_that_is_only_named_like_a_handoff_stays_a_tool():
    output = returned([calls("transfer_to_savings"), result("Transfer successful"), ANSWER])
    assert output["steps"][0]["kind"] == "tool"
    assert "agent" not in output


def test_the_context_is_what_the_searches_returned_unless_it_is_given():
    documents = [{"page_content": "north", "metadata": {"source": "a.md"}}]
    messages = [calls("search"), result("north", artifact=documents), ANSWER]
    output = returned(messages, documentId="metadata.source")
    assert output["steps"][0]["kind"] == "retrieval"
    assert output["steps"][0]["result"] == output["passages"]
    assert [(hit["id"], hit["text"]) for hit in output["passages"]] == [("a.md", "north")]

    searches = [{"kind": "retrieval", "result": found} for found in (["a", "b"], [], ["c"])]
    assert returned({"answer": "x", "steps": searches})["context"] == ["a", "b", "c"]
    assert returned({"answer": "x", "steps": searches, "context": ["d"]})["context"] == ["d"]
    assert "context" not in returned({"answer": "x", "steps": [{"kind": "retrieval", "error": "down"}]})


def test_a_stream_may_report_its_steps_one_by_one_or_all_so_far():
    other = {"kind": "tool", "name": "refund"}
    assert names(yielded([LOOK, "x", other])) == ["look", "refund"]
    assert names(streamed([{"steps": [LOOK]}, {"answer": "x"}, {"steps": [other]}])) == ["look", "refund"]
    assert names(streamed([{"steps": [LOOK]}, {"answer": "x", "steps": [LOOK, other]}])) == ["look", "refund"]


def test_a_sessions_id_is_found_in_a_reply_or_in_any_event():
    for read, reply in ((sent, {"answer": "x", "thread": 7}), (streamed, [{"thread": 7}, {"answer": "x"}])):
        log = new_log()
        log.session = Session(None, ["Hi", "Bye"])
        read(reply, log, session="thread")
        assert log.session.id == 7


@dataclass
class Agent:
    name: str
    instructions: str = ""
    model: str = "m"
    handoffs: list = field(default_factory=list)


@dataclass
class RunResult:
    new_items: list
    final_output: object
    last_agent = property(lambda self: self.new_items[-1]["agent"])


@dataclass
class AgentRunResult:
    output: object
    _messages: list

    def new_messages(self):
        return self._messages


def test_a_result_whose_agents_point_to_each_other():
    triage, billing = Agent("triage"), Agent("billing")
    triage.handoffs, billing.handoffs = [billing], [triage]
    call = {"type": "function_call", "call_id": "c1", "name": "ask_billing", "arguments": "{}"}
    handed_over = {"type": "function_call_output", "call_id": "c1", "output": ""}
    items = [{"agent": triage, "raw_item": call}, {"agent": triage, "raw_item": handed_over, "target_agent": billing}]
    output = returned(RunResult([*items, {"agent": billing, "raw_item": ANSWER}], {"refunded": True}))
    assert output["answer"] == '{"refunded":true}'
    assert output["agent"] == "billing"
    assert [step["kind"] for step in output["steps"]] == ["handoff"]


def test_the_tool_that_takes_a_structured_answer_is_no_step():
    messages = [calls("look"), result("found"), calls("final_result"), result("Final result processed.")]
    output = returned(AgentRunResult({"status": "shipped"}, messages))
    assert output["answer"] == '{"status":"shipped"}'
    assert names(output) == ["look"]


def test_each_model_call_of_an_agent_is_priced_by_its_own_model(project):
    usage = {"input_tokens": 1_000_000, "output_tokens": 0}
    steps = [{"kind": "model", "name": name, "usage": usage} for name in ("gpt-4o", "gpt-4o-mini")]
    project.suite([question("q", answerMustMention=["Marta"])])
    project.write("outputs.jsonl", json.dumps({"id": "q", "answer": "Marta", "steps": steps}))
    project.target(type="recorded", file="outputs.jsonl")
    (trial,) = project.results().results
    assert [step["usage"]["costUsd"] for step in trial["output"]["steps"]] == [2.5, 0.15]
    assert trial["costUsd"] == pytest.approx(2.65)
