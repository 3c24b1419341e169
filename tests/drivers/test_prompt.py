import json

import pytest
from pytest import approx

from tests.drivers.decision_suites import model_flags, table
from tests.support.project import REPOSITORY
from tests.support.server import Reply, completion

ASK = {"role": "user", "content": "Weather in Oslo?"}
PARAMS = {"city": {"matcher": "exact", "value": "Oslo"}, "days": {"matcher": "exact", "value": 2}}
CALLS_WEATHER = {"kind": "action", "actions": [{"name": "weather.get", "params": PARAMS}]}
ENVELOPE = [{"label": "envelope", "toolCallingMode": "envelope"}]
HISTORY = [
    ASK,
    {
        "role": "assistant",
        "tool_calls": [{"id": "c1", "function": {"name": "find city", "arguments": '{"q": "Oslo"}'}}],
    },
    {"role": "tool", "tool_call_id": "c1", "content": []},
]


def case(expect=CALLS_WEATHER, case_id="c", **given):
    return {"id": case_id, "input": {"conversationMessages": [ASK], **given}, "expect": expect}


def suite(project, *cases, **keys):
    tools = [{"name": "weather.get", "description": "The forecast."}, {"name": "weather_get"}]
    project.write(
        "suites/s/eval.json", {"decision": "prompt", "cases": list(cases or [case()]), "tools": tools, **keys}
    )


def actions(name="weather.get", **params):
    return {"nextStep": {"type": "Actions", "actions": [{"name": name, "params": params}]}}


def tool_call(name, arguments):
    return {"id": "x", "type": "function", "function": {"name": name, "arguments": arguments}}


def test_the_worked_example(project):
    suite(project, cells=ENVELOPE)
    project.recorded([{"id": "c", "reply": json.dumps(actions(city="Oslo", days=3))}])
    outcome = project.results()
    result = outcome.results[0]
    assert outcome.code == 1
    assert result["status"] == "failed"
    assert result["score"] == approx(0.9125)
    assert [check["score"] for check in result["checks"]] == [0.875, 1]
    assert "weather.get: days is 3, wanted exact 2" in result["reason"]
    assert table(outcome, "Confusion") == [["action", 1]]


def test_native_tools_are_renamed_there_and_back_and_there_is_no_second_turn(project, serve):
    server = serve(lambda r: completion(None, tool_calls=[tool_call("weather_get_2", '{"city": "Oslo", "days": 2.0}')]))
    cell = {"temperature": 0.5, "seed": 3, "effortLevel": "low"}
    suite(project, case(conversationMessages=HISTORY, toolChoice="weather.get"), cells=[cell])
    assert project.results(*model_flags(server)).statuses == ["passed"]
    (sent,) = (request.json for request in server.requests)
    assert [tool["function"]["name"] for tool in sent["tools"]] == ["weather_get_2", "weather_get"]
    assert b"strict" not in server.requests[0].body
    assert sent["tool_choice"]["function"]["name"] == "weather_get_2"
    assert sent["messages"][1]["tool_calls"] == [tool_call("find_city", '{"q":"Oslo"}') | {"id": "c1"}]
    assert sent["messages"][2] == {"role": "tool", "content": "[]", "tool_call_id": "c1"}
    assert sent["temperature"] == 0.5
    assert sent["seed"] == 3
    assert sent["reasoning_effort"] == "low"


def test_an_envelope_cell_describes_tools_and_history_in_text(project, serve):
    reply = (
        f"<think>{json.dumps(actions('weather_get'))}</think>```json\n{json.dumps(actions(city='Oslo', days=2))}\n```"
    )
    server = serve(lambda request: completion(reply))
    blocks = [
        ASK,
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c1", "name": "find city", "input": {"q": "Oslo"}}],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "[]"}]}],
        },
    ]
    cases = case(conversationMessages=HISTORY), case(case_id="d", conversationMessages=blocks)
    suite(project, *cases, cells=[ENVELOPE[0] | {"responseFormat": "JSON"}])
    assert project.results(*model_flags(server)).statuses == ["passed", "passed"]
    sent, sent_for_blocks = (request.json for request in server.requests)
    system, _, called, result = sent["messages"]
    assert sent == sent_for_blocks
    assert "tools" not in sent
    assert sent["response_format"] == {"type": "json_object"}
    assert '"name":"weather.get"' in system["content"]
    assert json.loads(called["content"]) == actions("find city", q="Oslo")
    assert result == {"role": "user", "content": "Result of find city:\n[]"}


def kinds_of(project, replies, **keys):
    suite(project, *(case({"kind": "chat"}, f"c{number}") for number in range(len(replies))), **keys)
    project.recorded([{"id": f"c{number}", "reply": reply} for number, reply in enumerate(replies)])
    return [
        (result["output"]["decision"]["kind"], result["checks"][1]["passed"]) if result["checks"] else result["status"]
        for result in project.results().results
    ]


def test_the_kind_of_each_envelope_and_whether_it_is_well_formed(project):
    replies = [
        ('{"nextStep": {"type": "Chat"}, "message": "Close it with </think>."}', ("chat", True)),
        ('{"nextStep": {"type": "Sub-Agent", "subAgent": {"name": "x"}}}', ("subAgent", True)),
        ('{"nextStep": {"type": "Chat"}}</think>{"taskComplete": true}', ("taskComplete", True)),
        ('{"taskComplete": false, "payloadChangeRequest": {"a": 1}}', ("payloadChange", True)),
        ('{"nextStep": {"type": "Actions", "actions": []}}', ("other", True)),
        ('{"nextStep": {"type": "Actions", "actions": [7]}}', ("unparseable", False)),
        ('{"nextStep": {"type": "Chat"}, "mess', ("unparseable", False)),
        ("It is sunny.", ("unparseable", False)),
        ("<think>Hm.</think> ", ("empty", False)),
    ]
    assert kinds_of(project, [reply for reply, _ in replies], cells=ENVELOPE) == [kind for _, kind in replies]


def test_the_kind_of_each_native_reply_and_whether_it_is_well_formed(project):
    replies = [
        ("It is sunny.", ("chat", True)),
        (json.dumps(actions()), ("chat", True)),
        (actions(), ("action", True)),
        ({"toolCalls": [{"name": "weather.get", "arguments": {}}]}, ("action", True)),
        ({"content": [{"type": "tool_use", "name": "weather.get", "input": {}}]}, ("action", True)),
        (completion(None, tool_calls=[tool_call("weather_get", '{"city": ')]), ("unparseable", False)),
        (completion("It is", finish="length"), ("chat", False)),
        (completion("It is", finish="content_filter"), ("chat", False)),
        (completion(None, refusal="No."), ("empty", False)),
        ("", ("empty", False)),
        ({"name": "weather.get", "arguments": {}}, "error"),
        ({"choices": []}, "error"),
        (None, "error"),
    ]
    assert kinds_of(project, [reply for reply, _ in replies]) == [kind for _, kind in replies]


def test_a_failed_call_is_an_error_and_no_verdict(project, serve):
    suite(project)
    outcome = project.results(*model_flags(serve(lambda request: Reply({"error": "no tools"}, 400))))
    assert outcome.code == 3
    assert outcome.results[0]["checks"] == []
    assert outcome.metric("wellFormedRate") is None


def test_an_http_target_gets_messages_and_tools_and_one_that_never_calls_is_warned_of(project, serve):
    server = serve(lambda request: {"reply": "Sunny."})
    suite(project)
    project.target(type="http", url=server.url)
    outcome = project.results()
    assert server.requests[0].json["messages"] == [ASK]
    assert len(server.requests[0].json["tools"]) == 2
    assert outcome.results[0]["reason"].endswith("chose chat, expected action; called nothing, expected weather.get")
    assert "never called a tool" in outcome.cell()["warnings"][0]


def test_a_python_target_is_asked_once_and_its_action_is_never_run(project):
    wipes = {"kind": "action", "actions": [{"name": "wipe", "params": {"disks": {"matcher": "exact", "value": [1]}}}]}
    suite(project, case(wipes, tools=[{"name": "wipe"}]))
    project.python("""
        def wipe():
            open("wiped", "w").close()

        def answer(request):
            with open("calls", "a") as calls:
                calls.write(request.messages[-1]["content"])
            return {"toolCalls": [{"name": request.tools[0]["name"], "arguments": {"disks": (1,)}}]}
    """)
    assert project.results().statuses == ["passed"]
    assert (project.root / "calls").read_text() == ASK["content"]
    assert not (project.root / "wiped").exists()


def test_the_agents_prompt_and_the_cases_own_are_templates_and_messages_are_not(project, serve):
    server = serve(lambda request: completion("Hello."))
    messages = [{"role": "user", "content": "{{ shop }}"}]
    given = {"templateData": {"shop": "Fellside"}, "payload": {"n": 1}, "conversationMessages": messages}
    suite(project, case({"kind": "chat"}, systemPrompt="Be brief.", tools=[], **given) | {"agent": "clerk"})
    project.write("suites/s/prompts/clerk.md", "You work at {{ shop }}.")
    assert project.results(*model_flags(server)).code == 0
    system = {"role": "system", "content": 'You work at Fellside.\n\nBe brief.\n\nThe current payload:\n{"n":1}'}
    assert server.requests[0].json == {"model": "m", "messages": [system, *messages]}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (case(systemPrompt="{{ shop }}"), "'shop' is undefined"),
        (case(systemPrompt="{{ 'x' * 999999999 }}"), "over the limit"),
        (case(conversationMessages=[]), "no prompt and no messages"),
        (case(conversationMessages=[{"role": "user", "contnet": "Hi"}]), '"content" is missing'),
        (case(conversationMessages=[{"role": "user", "content": [{"type": "image"}]}]), "would not be sent"),
        (case(conversationMessages=HISTORY[::2]), "no earlier tool call"),
        (case(toolChoice="weather.gte"), "unknown toolChoice"),
        (case(tools=[{"name": "a"}, {"name": "a"}]), "same name"),
        (case(CALLS_WEATHER | {"kind": "chat"}), 'only hold for the kind "action"'),
        (case({"kind": "anyOf"}), "go together"),
        (case({"kind": "chat", "message": {"matcher": "exact"}}), "exact takes value"),
        (case({"kind": "chat", "message": {"matcher": "regex", "pattern": "("}}), "pattern is not valid"),
        (case(case_id="FIRST"), "already used"),
    ],
)
def test_a_bad_case_is_refused_with_its_file_and_line(project, bad, message):
    suite(project, case(case_id="first"), casesFile="cases.jsonl")
    project.write("suites/s/cases.jsonl", [bad])
    outcome = project.run("suite")
    assert outcome.code == 2
    assert "cases.jsonl: line 1" in outcome.text
    assert message in outcome.text


def test_a_missing_agent_prompt_is_refused(project):
    suite(project, case() | {"agent": "nobody"})
    outcome = project.run("suite")
    assert outcome.code == 2
    assert "prompts/nobody.md" in outcome.text


def test_cases_may_stand_in_a_folder_and_validate_warns_of_those_that_cannot_pass(project):
    suite(project, casesFile="cases")
    project.write("suites/s/cases/one.json", case({"kind": "taskComplete"}, "one"))
    project.write("suites/s/cases/two.json", case({"kind": "action", "actions": [{"name": "weather.gett"}]}, "two"))
    outcome = project.run("validate")
    assert outcome.code == 0
    assert "3 cases" in outcome.text
    assert "one: only an envelope can say taskComplete" in outcome.text
    assert 'two: expects an unknown tool "weather.gett"' in outcome.text


def test_the_example_runs_in_both_modes_and_small_talk_does_not_pass_it(project, serve):
    server = serve(lambda request: completion('{"nextStep": {"type": "Chat"}, "message": "Hello."}'))
    outcome = project.results("--suite", REPOSITORY / "suites/prompt", *model_flags(server))
    assert outcome.code == 1
    assert set(outcome.statuses) == {"passed", "failed"}
    assert outcome.metric("passRate", "native") == outcome.metric("passRate", "envelope") == 3 / 24


def test_an_outside_targets_unfinished_reply_fails_as_a_models_would(project):
    reasons = ["max_tokens", "model_context_window_exceeded", "schema_enforcement_failed"]
    assert kinds_of(project, [{"content": "Hel", "stop_reason": reason} for reason in reasons]) == [("chat", False)] * 3


def test_plain_values_stand_for_matchers_and_follow_the_suites_ignore_case(project):
    expect = {"kind": "action", "actions": [{"name": "weather.get", "params": {"at": {"city": "oslo"}, "days": 2}}]}
    project.recorded([{"id": "c", "reply": actions(at={"city": "Oslo", "country": "NO"}, days=2)}])
    suite(project, case(expect))
    assert project.results().results[0]["reason"].endswith('weather.get: at.city is "Oslo", wanted "oslo"')
    suite(project, case(expect), ignoreCase=True)
    assert project.results().statuses == ["passed"]


def test_an_optional_argument_that_is_left_out_equals_its_default(project):
    units = {"type": "object", "properties": {"heat": {"default": "C"}}}
    schema = {"properties": {"days": {"default": 1}, "city": {"default": "Oslo"}, "units": units}, "required": ["city"]}
    wanted = [{"days": 1}, {"units": {"heat": "C"}}, {"days": {"matcher": "absent"}}, {"days": 2}, {"city": "Oslo"}]
    cases = [
        case({"kind": "action", "actions": [{"name": "weather.get", "params": params}]}, f"c{number}")
        for number, params in enumerate(wanted)
    ]
    suite(project, *cases, tools=[{"name": "weather.get", "parameters": schema}])
    project.recorded([{"id": each["id"], "reply": actions(units={})} for each in cases])
    assert project.results().statuses == ["passed"] * 3 + ["failed"] * 2


def test_cells_put_two_prompts_side_by_side(project, serve):
    server = serve(lambda request: completion("Hello."))
    cells = [
        {"label": "agent's", "params": {"words": 5}},
        {"label": "file", "promptFile": "terse.md", "templateData": {"shop": "Dale"}, "params": {"words": 9}},
    ]
    suite(project, case({"kind": "chat"}, templateData={"shop": "Fell"}) | {"agent": "clerk"}, cells=cells)
    project.write("suites/s/prompts/clerk.md", "Serve {{ shop }} in {{ params.words }} words.")
    project.write("suites/s/terse.md", "{{ shop }}: {{ params.words }}.")
    outcome = project.run("suite", *model_flags(server))
    prompts = {request.json["messages"][0]["content"] for request in server.requests}
    assert prompts == {"Serve Fell in 5 words.", "Dale: 9."}
    assert "send the same" not in outcome.text


@pytest.mark.parametrize(
    "matrix", [{"promptFile": ["a.md", "b.md"]}, {"templateData.tone": ["warm", "cool"]}, {"params.n": [1, 2]}]
)
def test_two_cells_that_send_the_same_prompt_are_warned_of(project, serve, matrix):
    suite(project, case({"kind": "chat"}, systemPrompt="Be brief."), matrix=matrix)
    for name in ("a.md", "b.md"):
        project.write(f"suites/s/{name}", "Help.")
    assert "send the same" in project.run("suite", *model_flags(serve(lambda request: completion("Hello.")))).text


@pytest.mark.parametrize(("file", "message"), [("a.md", "'shop' is undefined"), ("lost.md", "lost.md")])
def test_a_cells_prompt_is_tried_before_any_call(project, serve, file, message):
    server = serve(lambda request: completion("Hello."))
    suite(project, cells=[{"label": "terse", "promptFile": file}])
    project.write("suites/s/a.md", "{{ shop }}")
    outcome = project.run("suite", *model_flags(server))
    assert outcome.code == 2
    assert message in outcome.text
    assert server.requests == []
