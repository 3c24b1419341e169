"""Who answers a typed decision, and what they are sent."""

import pytest

from tests.drivers.decision_suites import (
    agreeable,
    asked,
    catalog,
    discovery,
    model_flags,
    options,
    point,
    routing,
)
from tests.support.server import Reply, completion

ANSWER = '{"route": {"a": 1}, "continues": 0.8}'
WRONG = '{"route": {"a": 1}, "continues": 0.1}'
MODEL = [{"label": "model"}]


def test_a_chat_model_gets_one_call_with_a_schema_and_the_trace_keeps_it(project, serve):
    server = serve(agreeable)
    routing(project, cells=[{"label": "model", "inputPricePer1M": 1, "outputPricePer1M": 2}])
    result = project.results(*model_flags(server)).results[0]
    (sent,) = (request.json for request in server.requests)
    assert asked(result)["state"] in sent["messages"][1]["content"]
    assert sent["response_format"]["json_schema"]["schema"]["required"] == ["route", "continues"]
    assert result["trace"][-1]["request"] == sent
    assert result["trace"][-1]["id"] == "call-1"
    assert result["status"] == "passed"
    assert result["costUsd"] == pytest.approx(20e-6)


@pytest.mark.parametrize("apply", [False, True])
def test_sampling_is_recorded_and_sent_only_when_asked_for(project, serve, apply):
    chat, service = serve(agreeable), serve(lambda request: {"answers": ANSWER})
    cell = {"temperature": 0, "seed": 7, "applySampling": apply}
    routing(project, cells=[{"label": name, "target": name, **cell} for name in ("builtin", "t")])
    project.target(type="http", url=service.url)
    outcome = project.results(*model_flags(chat))
    for sent in (chat.requests[0].json, service.requests[0].json["cell"]):
        assert sent.get("temperature") == (0 if apply else None)
        assert sent.get("seed") == (7 if apply else None)
    sampling = outcome.results[0]["output"]["sampling"]
    assert sampling["temperature"] == 0
    assert sampling["seed"] == 7
    assert sampling["applied"] == apply
    assert bool(sampling["reason"]) != apply


def answering(project, serve, completions, **keys):
    """A routing suite with a point for each completion, and the flags for a model that gives each point its own."""
    numbers = range(len(completions))
    routing(project, ["continue"] * len(completions), [point(f"p{n}", f"Message #{n}#") for n in numbers], **keys)
    return model_flags(serve(lambda request: next(completions[n] for n in numbers if b"#%d#" % n in request.body)))


def test_an_object_in_the_reasoning_is_not_the_answer(project, serve):
    replies = [
        f"<think>{WRONG}</think>{ANSWER}",
        f"<think>```json\n{WRONG}\n```</think>```json\n{ANSWER}\n```",
        f"{WRONG}</think>{ANSWER}",
    ]
    cells = [{"label": name, "target": name} for name in ("builtin", "t")]
    flags = answering(project, serve, [completion(reply) for reply in replies], cells=cells)
    project.recorded([{"id": f"p{n}", "answers": reply} for n, reply in enumerate(replies)])
    assert [result["output"]["answers"]["continues"] for result in project.results(*flags).results] == [0.8] * 6


def test_a_garbled_reply_is_an_error_with_the_reply_kept(project, serve):
    rows = [
        ("I think it continues.", "stop", "no JSON object"),
        ('{"route": {"a": 1}, "conti', "length", "cut off"),
        ('{"route": {"a": 1}}', "stop", '"continues" is not answered'),
        ('{"route": {"a": 0, "z": 0}, "continues": 1}', "stop", "sum to 0"),
        ('{"route": {"a": 1, "z": 1}, "continues": 1}', "stop", '"z" is an unknown agent'),
        ('{"route": "a", "continues": 1}', "stop", "not a map"),
        ('{"route": {"a": 1}, "continues": "yes"}', "stop", "not a number"),
    ]
    flags = answering(project, serve, [completion(reply, finish=finish) for reply, finish, _ in rows], cells=MODEL)
    outcome = project.results(*flags)
    assert outcome.code == 3
    for (reply, _, reason), result in zip(rows, outcome.results, strict=True):
        assert result["status"] == "error", reply
        assert result["score"] is None
        assert result["output"] == {"reply": reply}
        assert reason in result["reason"]


def test_the_decision_role_fails_over_unless_it_is_pinned(project, serve):
    down, up = serve(lambda request: Reply("down", 500)), serve(agreeable)
    models = {
        "decision": {"baseUrl": down.url, "model": "first", "fallbacks": ["spare"]},
        "spare": {"baseUrl": up.url, "model": "second"},
        "default": {"baseUrl": up.url, "model": "general"},
    }
    project.write("evalrun.yaml", {"models": models})
    cells = [{"label": "free"}, {"modelId": "first"}, {"modelId": "first", "failover": True}, {"modelId": "general"}]
    routing(project, cells=cells)
    outcome = project.results("--retries", "0")
    assert outcome.statuses == ["passed", "error", "passed", "passed"]
    ran = [(result["ran"]["model"], result["ran"]["failedOver"]) for result in outcome.results]
    assert ran == [("second", True), (None, False), ("second", True), ("general", False)]


def test_a_pin_answered_by_another_model_is_an_error(project, serve):
    routing(project, cells=[{"modelId": "m"}])
    result = project.results(*model_flags(serve(lambda request: completion(ANSWER, model="m-mini")))).results[0]
    assert result["status"] == "error"
    assert result["ran"]["failedOver"] is True


def test_an_http_target_gets_the_state_the_questions_and_the_raw_point(project, serve):
    server = serve(lambda request: {"answers": {"continues": 0.2, "route": {"a": 0.1, "someone-else": 0.9}}})
    routing(project, ["switch"], [point(extra={"deep": [1.5]})])
    project.target(type="http", url=server.url)
    result = project.results().results[0]
    sent = server.requests[0].json
    assert result["status"] == "passed"
    assert sent["point"] == point(extra={"deep": [1.5]})
    assert sent["state"] == asked(result)["state"]
    assert sent["questions"] == asked(result)["questions"]
    assert b"switch" not in server.requests[0].body


def test_a_python_target_decides(project):
    discovery(project, ["c"])
    project.python("""
        def answer(request):
            last = request.questions["agent"]["options"][-1]["value"]
            return {"answers": {"agent": {last: 3}, "anyApplies": len(request.state) + len(request.point)}}
    """)
    result = project.results().results[0]
    assert result["status"] == "passed"
    assert result["output"]["answers"]["anyApplies"] == 1


def test_prompt_name_picks_a_file_that_may_place_the_state(project, serve):
    server = serve(agreeable)
    routing(project, cells=[{"promptName": "Terse", "stateLayout": "structured"}, {"label": "plain"}])
    project.write("suites/s/prompts/Terse.md", "{% for t in state.recent_conversation %}[{{ t.speaker }}]{% endfor %}")
    project.write("suites/s/prompts/Default Decision.md", "Our own default.")
    assert project.results(*model_flags(server), "--concurrency", "1").code == 0
    sent = {
        request.json["messages"][0]["content"]: request.json["messages"][1]["content"] for request in server.requests
    }
    assert "# State" not in sent["[User][A]"]
    assert "# State" in sent["Our own default."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "Mine.md"),
        (" ", "is empty"),
        ("{{ stat }}", '"stat" is undefined'),
        ("{{ state.previous_agent }}", "stateLayout"),
    ],
)
def test_a_missing_or_broken_prompt_is_found_before_any_call(project, serve, text, message):
    server = serve(agreeable)
    routing(project, cells=[{"promptName": "Mine"}])
    if text:
        project.write("suites/s/prompts/Mine.md", text)
    outcome = project.run("suite", *model_flags(server))
    assert outcome.code == 2
    assert server.requests == []
    assert message in outcome.text


def with_builder(project, source, decision="conversation-routing", **settings):
    project.write("mine.py", source)
    project.write("evalrun.yaml", {"builders": {decision: "mine:build"}, **settings})


def test_a_replaced_builder_sets_the_state_and_the_questions(project):
    oracle = {"type": "decision-label-match", "config": {"question": "leaves", "positiveLabel": "switch"}}
    routing(project, ["switch", "switch"], oracles=[oracle])
    project.write("outputs.jsonl", [{"id": "p0", "answers": {"leaves": 0.8, "urgency": {"low": 1, "high": 3}}}])
    source = """
        def build(point):
            levels = [{"value": name, "description": name} for name in ("low", "mid", "high")]
            questions = {
                "leaves": {"type": "likelihood", "text": "Leaves?"},
                "urgency": {"type": "score", "text": "How urgent?", "options": levels},
            }
            return {"state": point["id"].upper(), "questions": questions} if point["id"] == "p0" else None
    """
    with_builder(project, source, targets={"t": {"type": "recorded", "file": "outputs.jsonl"}}, defaultTarget="t")
    outcome = project.results()
    assert outcome.statuses == ["passed", "skipped"]
    assert outcome.metric("switchRecall") == 1
    assert asked(outcome.results[0])["state"] == "P0"
    assert outcome.results[0]["output"]["picks"]["urgency"] == {"value": "high", "confidence": 0.75, "score": 1.5}


def test_a_builder_that_wraps_the_public_one_offers_the_same_agents(project):
    discovery(project, agents=catalog({"ID": "d", "Description": "x", "AllowedUsers": ["dana"]}), user="dana")
    source = """
        from evalrun import build_discovery_decision

        async def build(point, agents, cell):
            return build_discovery_decision(point, agents, cell)
    """
    with_builder(project, source, "agent-discovery")
    assert options(project.results("--combo", "word-overlap").results[0], "agent") == ["a", "b", "c", "d"]


def test_a_builders_fault_is_an_error_trial(project):
    routing(project, ["continue"] * 4)
    source = """
        def build(point):
            return {
                "p1": "text",
                "p2": {"state": "", "questions": {"route": {"type": "choice", "text": ""}}},
                "p3": {"state": "", "questions": {"other": {"type": "likelihood", "text": ""}}},
            }[point["id"]]
    """
    with_builder(project, source)
    outcome = project.results("--combo", "word-overlap")
    assert outcome.statuses == ["error"] * 4
    raised, not_a_decision, no_options, no_likelihood = (result["reason"] for result in outcome.results)
    assert "the builder mine:build raised KeyError" in raised
    assert "must return a Decision" in not_a_decision
    assert "two or more options" in no_options
    assert 'no likelihood "continues"' in no_likelihood


@pytest.mark.parametrize("source", ["build = 3", "def build(): pass", "def build(a, b, c, d): pass"])
def test_a_builder_that_cannot_be_called_is_bad_usage(project, source):
    routing(project)
    with_builder(project, source)
    outcome = project.run("suite")
    assert outcome.code == 2
    assert "builders.conversation-routing" in outcome.text
