"""The score of the step that a reply chose."""

import pytest
from pytest import approx

from evalrun.drivers.prompt.oracles import match_decision


def step(*calls, kind="action", **fields):
    actions = [{"name": name, "params": params} for name, params in calls]
    return {"kind": kind, "actions": actions, "subAgents": [], "message": "", "payloadChange": None} | fields


def exactly(value):
    return {"matcher": "exact", "value": value}


def expect(*calls, **keys):
    actions = [{"name": name, "params": {key: exactly(v) for key, v in params.items()}} for name, params in calls]
    return {"kind": "action", "actions": actions, **keys}


A1, A2, B = ("a", {"x": 1}), ("a", {"x": 2}), ("b", {})
CHANGE = {"updateElements": {"plan": {"steps": ["go"]}}, "removeElements": {"owner": "x"}}


@pytest.mark.parametrize(
    ("expected", "chosen", "score"),
    [
        (expect(A1, A2), step(A2, A1), 1),
        (expect(A1, A2, ordered=True), step(A2, A1), 3 / 4),
        (expect(A1, A1), step(A1), 2.5 / 4),
        (expect(A1), step(A1, B), 3 / 4),
        (expect(A1, allowAdditionalActions=True), step(A2, B, A1), 1),
        (expect(B, A1, ordered=True, allowAdditionalActions=True), step(A1, B, A2), 3 / 4),
        (expect(A1, allowAdditionalActions=True, forbiddenActions=["B"]), step(A1, B), 3 / 4),
        (expect(("a", {"to.city": "Ely"})), step(("a", {"to": {"city": "Ely"}})), 1),
        (expect(A1), step(kind="chat"), 1 / 4),
        ({"kind": "chat"}, step(A1), 1 / 2),
        ({"kind": "chat", "message": exactly("Hi")}, step(kind="chat", message="Ho"), 2 / 3),
        ({"kind": "subAgent", "subAgents": ["x"]}, step(kind="subAgent", subAgents=["y"]), 2 / 3),
        (expect(payload={"plan.steps[0]": exactly("go")}), step(payloadChange=CHANGE), 1),
        (expect(payload={"owner": exactly("x")}), step(payloadChange=CHANGE), 2 / 3),
        (expect(forbiddenPayloadPaths=["owner"]), step(payloadChange=CHANGE), 1 / 2),
        ({"kind": "anyOf", "anyOf": [{"kind": "chat"}, expect(A1)]}, step(A1), 1),
        ({"kind": "anyOf", "anyOf": [{"kind": "chat"}, expect(A1)]}, step(A2), 3 / 4),
        ({"kind": "anyOf", "anyOf": [{"kind": "action"}], "forbiddenActions": ["a"]}, step(A1), 1 / 2),
    ],
)
def test_a_step_scores_the_mean_of_the_parts_that_apply(expected, chosen, score):
    got, problems = match_decision(expected, chosen)
    assert got == approx(score)
    assert bool(problems) == (score < 1)


@pytest.mark.parametrize(
    ("change", "is_forbidden"),
    [
        ({"order": {"lines": [{"price": 1}]}}, True),
        ({"order": None}, True),
        ({"updateElements": {"order": {"lines": "none"}}}, True),
        ({"removeElements": {"order": "__DELETE__"}}, True),
        ({"removeElements": ["order"]}, True),
        ({"removeElements": ["order.lines[0].price"]}, True),
        ({"updateElements": {"order": {"lines": [{"count": 2}]}}}, False),
        ({"removeElements": {"order": {"note": "__DELETE__"}}}, False),
        ({"removeElements": ["orders", "order.note"]}, False),
        (None, False),
    ],
)
def test_a_forbidden_path_is_lost_with_the_object_that_holds_it(change, is_forbidden):
    _, problems = match_decision(expect(forbiddenPayloadPaths=["order.lines[0].price"]), step(payloadChange=change))
    assert problems == (["forbidden: payload order.lines[0].price"] if is_forbidden else [])


def test_dozens_of_calls_of_one_tool_are_paired():
    wanted = [("a", {"x": number, "y": 0}) for number in range(40)]
    calls = [("a", {"x": number, "y": 1}) for number in reversed(range(40))]
    assert match_decision(expect(*wanted), step(*calls))[0] == approx(3.5 / 4)
