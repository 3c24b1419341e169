"""Checks on an agent's steps: verdicts, messages, metrics, blame and gates."""

import asyncio
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from evalrun.base.errors import Unreported
from evalrun.contracts.oracle import OracleContext
from evalrun.drivers.question_answering.questions import ExpectedSpec
from evalrun.drivers.question_answering.tool_calls import ToolCalls, blame_with_steps
from evalrun.records.suite import Case
from evalrun.records.trial import Check
from tests.support.project import question

REFUND = {"name": "refund", "arguments": {"order": "A-1"}}
TRANSFER = {"kind": "handoff", "name": "kb", "tool": "transfer_to_kb"}
FORBID = {"others": "forbid"}


def tool(name, result="ok", error=None, **arguments):
    step = {"kind": "tool", "name": name, "arguments": arguments, "result": result}
    return step | {"error": error} if error else step


def handoff(agent):
    return {"kind": "handoff", "name": agent}


def search(*texts):
    return {"kind": "retrieval", "name": "search", "result": [{"text": text} for text in texts]}


def case_with(expected):
    return Case(id="c", input="Refund A-1", expected=ExpectedSpec.model_validate(expected).filled())


def checked(expected, steps, config=None, **output):
    oracle = ToolCalls(OracleContext(config or {}, {}, services=None))
    return asyncio.run(oracle.check(case_with(expected), {"steps": steps, **output}))


@pytest.mark.parametrize(
    ("expected", "steps", "config"),
    [
        ({"tools": ["get", REFUND]}, [tool("refund", order="A-1", why="broken"), tool("get"), tool("log")], {}),
        ({"tools": ["refund", REFUND]}, [tool("refund", order="A-1"), tool("refund", order="A-2")], {}),
        ({"tools": [REFUND]}, [tool("refund", error="busy", order="A-1"), tool("refund", order="A-1")], FORBID),
        ({"tools": [REFUND]}, [tool("get_order"), tool("refund", order="A-1")], FORBID | {"ignore": ["get_*"]}),
        ({"tools": []}, [tool("refund", "Error: too late")], FORBID | {"failedWhen": "^Error"}),
        ({"tools": ["find"]}, [tool("find"), search("Text."), handoff("kb")], FORBID),
        ({"tools": ["search"]}, [search("Text.")], {}),
        ({"tools": ["a", "b"]}, [tool("b"), tool("a"), tool("c"), tool("b")], {"order": "listed"}),
        (
            {"tools": [{"name": "a", "arguments": {"n": {"matcher": "regex", "pattern": "^A"}}}]},
            [tool("a", n="A1")],
            {},
        ),
        ({"forbiddenTools": ["delete"]}, [tool("undelete")], FORBID),
        ({"maxSteps": 2}, [handoff("a"), tool("a"), {"kind": "model", "name": "m"}, search()], {}),
        ({"maxSteps": 0}, [TRANSFER], {}),
        ({"tools": ["transfer_to_kb"]}, [TRANSFER], {}),
        ({"tools": []}, [TRANSFER], FORBID),
    ],
)
def test_steps_that_pass(expected, steps, config):
    check = checked(expected, steps, config)
    assert check.message == ""
    assert check.passed


@pytest.mark.parametrize(
    ("expected", "steps", "config", "message"),
    [
        ({"tools": [REFUND]}, [], {}, "never called refund"),
        ({"tools": [REFUND]}, [tool("get"), tool("get")], {}, "never called refund"),
        ({"tools": [REFUND]}, [tool("refunds")], {}, "never called refund (the nearest call is refunds)"),
        ({"tools": [REFUND]}, [tool("refund", order="A-2")], FORBID, 'refund: order is "A-2", wanted "A-1"'),
        (
            {"tools": [{"name": "a", "arguments": {"x": 1, "to": [{"y": 2}]}}]},
            [tool("a", x=0, to=[{"y": 0}]), tool("a", x=1, to=[{"y": 3}])],
            {},
            "a: to[0].y is 3, wanted 2",
        ),
        ({"tools": [REFUND]}, [tool("refund", error="busy", order="A-1")], {}, "refund failed (busy)"),
        ({"tools": ["refund"]}, [tool("refund", "Error: no")], {"failedWhen": "^Error"}, "refund failed (Error: no)"),
        (
            {"tools": [REFUND]},
            [tool("refund") | {"arguments": '{"or'}],
            {},
            'refund: its arguments are no object: {"or',
        ),
        ({"forbiddenTools": ["transfer_*"]}, [TRANSFER], {}, "called transfer_to_kb, which is forbidden"),
        ({"tools": []}, [search() | {"tool": "search"}], FORBID, "called search, which is not expected"),
        ({"tools": ["a", "a"]}, [tool("a")], {}, "called a 1 time, wanted 2"),
        ({"tools": ["a"]}, [tool("a"), tool("a")], FORBID, "called a, which is not expected"),
        ({"tools": []}, [tool("a", n=1)], FORBID, 'called a {"n":1}, which is not expected'),
        (
            {"tools": ["a", "b"]},
            [tool("b"), tool("a")],
            {"order": "listed"},
            "called b before a, against the listed order",
        ),
        (
            {"forbiddenTools": ["delete_*"]},
            [tool("Delete_x", error="denied")],
            {},
            "called Delete_x, which is forbidden",
        ),
        ({"maxSteps": 1}, [tool("a", error="busy"), search()], {}, "took 2 steps, over the maximum of 1"),
        ({"maxSteps": 0}, [tool("a")], {}, "took 1 step, over the maximum of 0"),
    ],
)
def test_steps_that_fail_and_why(expected, steps, config, message):
    check = checked(expected, steps, config)
    assert check.message == message
    assert not check.passed


@given(st.lists(st.sampled_from("ab"), max_size=3), st.lists(st.sampled_from("abc"), max_size=4), st.booleans())
def test_the_verdict_is_that_of_trying_every_choice_of_calls(wanted, called, listed):
    choices = itertools.combinations if listed else itertools.permutations
    holds = tuple(wanted) in choices(called, len(wanted))
    config = {"order": "listed" if listed else "any"}
    steps = [tool(name) for name in called]
    assert checked({"tools": wanted}, steps, config).passed == holds
    assert checked({"tools": wanted}, steps, config | FORBID).passed == (holds and len(called) == len(wanted))


def test_the_agent_is_checked_without_steps_and_however_its_name_is_spaced():
    assert checked({"agent": "Billing Agent"}, None, agent="billing_agent").passed
    assert checked({"agent": "billing"}, None, agent="kb").message == "kb answered, wanted billing"


@pytest.mark.parametrize(
    ("expected", "steps", "missing"),
    [
        ({"tools": []}, None, "steps"),
        ({"forbiddenTools": ["a"]}, None, "steps"),
        ({"maxSteps": 3}, None, "steps"),
        ({"agent": "billing"}, [tool("a")], "agent"),
        ({"tools": [REFUND]}, [{"kind": "tool", "name": "refund"}], "arguments"),
    ],
)
def test_what_was_not_reported_is_an_error(expected, steps, missing):
    with pytest.raises(Unreported, match=f'"{missing}"'):
        checked(expected, steps)


def test_a_value_of_steps_that_means_something_else_is_not_read():
    with pytest.raises(Unreported, match="a count"):
        checked({"maxSteps": 3}, 2, unreported={"steps": "a count"})


def test_the_worked_values():
    steps = [tool("get"), tool("a"), tool("b", error="busy"), tool("x"), tool("y"), search(), handoff("kb")]
    values = checked({"tools": ["a", "b"]}, steps, {"ignore": ["get"]}).values
    assert values == approx({"toolRecall": 1 / 2, "toolPrecision": 1 / 3, "toolErrorRate": 1 / 5, "steps": 6})


def test_a_share_of_no_calls_has_no_value():
    values = checked({"tools": []}, []).values
    assert values == {"toolRecall": None, "toolPrecision": None, "toolErrorRate": None, "steps": 0}


BILLING = {"agent": "billing", "forbiddenTools": ["delete"]}


@pytest.mark.parametrize(
    ("expected", "steps", "stage", "blame"),
    [
        (BILLING, [handoff("kb"), tool("delete")], "retrieval", "route"),
        (BILLING, [tool("delete"), handoff("kb")], "answer", "tool"),
        (BILLING, [handoff("kb"), handoff("billing"), tool("delete"), handoff("kb")], "answer", "tool"),
        ({"tools": ["refund"]}, [search("Off the point.")], "retrieval", "retrieval"),
        ({"tools": ["refund"]}, [tool("refund", error="busy"), search()], "retrieval", "tool"),
        ({}, [tool("find", error="crashed")], "retrieval", "tool"),
        ({}, [tool("find", error="crashed")], "unknown", "tool"),
        ({}, [tool("log", error="crashed"), search("Marta.")], "answer", "answer"),
        ({}, [tool("find", error="busy"), tool("find", [])], "retrieval", "retrieval"),
        ({}, [handoff("kb"), search()], "retrieval", "retrieval"),
        ({}, [handoff("smalltalk")], "retrieval", "route"),
        ({"agent": "kb"}, [handoff("kb")], "retrieval", "tool"),
        ({}, [handoff("billing"), tool("get_invoice")], "retrieval", "unknown"),
        ({"tools": ["refund"]}, [], "suite", "suite"),
    ],
)
def test_blame_goes_to_the_first_step_that_went_wrong(expected, steps, stage, blame):
    handoffs = [step["name"] for step in steps if step["kind"] == "handoff"]
    context = [passage["text"] for step in steps if step["kind"] == "retrieval" for passage in step["result"]]
    output = {"steps": steps, "context": context, "agent": handoffs[-1] if handoffs else None}
    checks = [Check(passed=False, category="ANS")]
    if expected:
        checks.append(checked(expected, steps, agent=output["agent"]))
        checks[-1].category = "TOOL"
    assert blame_with_steps(stage, case_with(expected), output, checks) == blame


def two_agents(project, **keys):
    """`rash` gives more right answers than `careful`, but deletes an account."""
    cases = [question(f"q{number}", answerMustMention=["Marta"], forbiddenTools=["delete"]) for number in range(4)]
    project.suite(cases, cells=[{"label": "rash"}, {"label": "careful"}], **keys)
    lines = [{"id": case["id"], "answer": "Marta", "steps": []} for case in cases]
    lines.append({"id": "q0", "cell": "rash", "answer": "Marta", "steps": [tool("delete")]})
    lines += [{"id": case, "cell": "careful", "answer": "Jonas", "steps": []} for case in ("q0", "q1")]
    project.recorded(lines)


def test_tool_checks_have_a_column_of_their_own_outside_the_answer_pass_rate(project):
    two_agents(project)
    outcome = project.results()
    assert outcome.metric("answerPassRate", "rash") == 1
    assert outcome.metric("toolPassRate", "rash") == 0.75
    assert outcome.metric("passRate", "rash") == 0.75
    assert outcome.metric("steps", "rash") == 0.25
    assert outcome.cell("rash")["blame"] == {"tool": 1}
    columns = [spec["name"] for spec in outcome.json["suites"][0]["metrics"] if spec["headline"]]
    assert columns == ["answerPassRate", "toolPassRate"]


@pytest.mark.parametrize("flags", [(), ("--min", "answerPassRate=0.5"), ("--objective", "answerPassRate")])
def test_a_cell_that_fails_a_tool_check_neither_passes_nor_is_recommended(project, flags):
    two_agents(project)
    outcome = project.results(*flags)
    assert outcome.code == 1
    assert outcome.json["suites"][0]["recommendation"]["cell"] == "careful"


@pytest.mark.parametrize("limit", ["toolPassRate=0.7", "passRate=0.5", "pass^1=0.5"])
def test_a_limit_that_covers_tool_checks_allows_for_their_failures(project, limit):
    two_agents(project)
    assert project.results("--min", limit).code == 0


def test_a_baseline_allows_for_the_failures_that_it_holds(project):
    two_agents(project)
    earlier = project.results().json["runId"]
    assert project.results("--baseline", earlier).code == 0


def test_unreported_steps_spoil_the_tool_check_alone_and_say_the_remedy(project):
    project.suite([question(answerMustMention=["Marta"], forbiddenTools=["delete"])])
    project.recorded([{"id": "q1", "answer": "Marta"}])
    outcome = project.results()
    assert outcome.code == 3
    assert '"steps" to its path' in outcome.results[0]["reason"]
    assert outcome.metric("toolPassRate") is None
    assert project.results("--ignore-check", "tool-calls").code == 0


def test_steps_are_measured_on_request_where_no_case_checks_them(project):
    project.suite([question()])
    project.recorded([{"id": "q1", "answer": "Marta", "steps": [tool("a"), tool("b", error="busy")]}])
    assert "steps" not in project.results().cell()["metrics"]
    outcome = project.results("--max", "steps=1", "--metric", "toolErrorRate")
    assert outcome.code == 1
    assert outcome.metric("toolErrorRate") == 0.5
    project.recorded([{"id": "q1", "answer": "Marta"}])
    assert project.results("--max", "steps=1").code == 3


def test_a_users_own_oracle_and_metric_keep_their_names(project):
    project.write(
        "own.py",
        """
        import evalrun

        class Own(evalrun.Oracle):
            name = "tool-calls"

            def check(self, case, output):
                return evalrun.Check(passed=True, score=0.5)

        @evalrun.metric
        def steps(case, output):
            return 7
        """,
    )
    lines = [{"id": "q1", "answer": "Marta", "steps": [tool("a")]}]
    project.suite([{"id": "q1", "input": "Who?"}], oracles=[{"type": "tool-calls"}])
    project.recorded(lines, {"plugins": ["own:Own"]})
    assert project.results().metric("tool-calls") == 0.5
    project.suite([question(tools=["a"])], metrics=["steps"])
    project.recorded(lines, {"plugins": ["own:steps"]})
    assert project.results().metric("steps") == 7


@pytest.mark.parametrize(
    ("expected", "config", "message"),
    [
        ({"tools": [{"name": "a", "args": {}}]}, {}, 'unknown key "args"'),
        ({"tools": [{"name": "a", "arguments": {"n": {"matcher": "exact"}}}]}, {}, "exact takes value"),
        ({"maxSteps": -1}, {}, "maxSteps"),
        ({"forbiddenTools": []}, {}, "has no check"),
        ({"tools": ["a"]}, {"failedWhen": "("}, "pattern is not valid"),
        ({"tools": ["a"]}, {"others": "deny"}, "forbid"),
    ],
)
def test_a_bad_expectation_or_config_is_refused(project, expected, config, message):
    project.suite([question(**expected)], oracles=[{"type": "tool-calls", "config": config}])
    outcome = project.run("validate")
    assert outcome.code == 2
    assert message in outcome.text


def test_an_empty_list_of_tools_that_could_never_fail_is_warned_of(project):
    project.suite([question(tools=[])])
    assert "holds whatever is called" in project.run("validate").text


def test_a_plugin_targets_own_steps_stay_as_they_are_and_are_not_read(project):
    own = [["think", "say"], [{"name": "plan", "ms": 3}], 7]
    project.write(
        "own.py",
        f"""
        import evalrun
        class Own(evalrun.Target):
            name = "own"
            async def respond(self, request, log):
                return {{"answer": request.case_id, "context": [], "steps": {own}[request.repeat]}}
        """,
    )
    project.suite([question("Marta"), question("Jonas", contextMustMention=["Marta"])], gate={"passRate": {"min": 0.5}})
    project.target({"plugins": ["own:Own"]}, type="own")
    outcome = project.results("--repeats", len(own))
    assert outcome.statuses == ["passed"] * 3 + ["failed"] * 3
    for steps, result in zip(own, outcome.results, strict=False):
        assert result["output"] == {"answer": "Marta", "context": [], "steps": steps}
    assert project.run("controls", "latest").code == 0
