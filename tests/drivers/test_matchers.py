"""Matchers, and the score of one step."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from evalrun import TrialError
from evalrun.drivers.prompt import patterns
from evalrun.drivers.prompt.matchers import MISSING, MatcherSpec, mismatch
from evalrun.drivers.prompt.oracles import match_step
from evalrun.drivers.prompt.pairing import pair

SCALARS = st.none() | st.booleans() | st.integers(-99, 99) | st.floats(-9, 9) | st.text(max_size=3)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=2), inner), max_leaves=5
)


def matches(value, matcher, **arguments):
    written = {"matcher": matcher, **{key.rstrip("_"): given for key, given in arguments.items()}}
    return mismatch(MatcherSpec.model_validate(written).as_json(), value) is None


@pytest.mark.parametrize(
    ("matcher", "arguments", "good", "bad"),
    [
        ("exact", {"value_": 1}, [1, 1.0], [True, "1", [1], None, MISSING]),
        ("exact", {"value_": {"a": [True]}}, [{"a": [True]}], [{"a": [1]}, {"a": [True], "b": 1}]),
        ("exact", {"value_": None}, [None], [0, "", MISSING]),
        ("exact", {"value_": 1, "optional": True}, [1, None, MISSING], [2]),
        ("oneOf", {"values": [0, "a", [1]]}, [0.0, "a", [1.0]], [False, "A", 1]),
        ("contains", {"value_": "ell"}, ["hello", ["ell"]], ["HELLO", ["hello"], {"ell": 1}, 5]),
        ("contains", {"value_": 1}, [[2, 1.0]], [[True], "1"]),
        ("regex", {"pattern": "^a.c$", "flags": "gis"}, ["A\nC"], ["xabc", ["abc"]]),
        (
            "regex",
            {"pattern": r"^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$"},
            ["-".join("0" * n for n in (8, 4, 4, 4, 12))],
            [0],
        ),
        ("nonEmpty", {}, ["x", 0, False, [None]], ["", " ", [], {}, None, MISSING]),
        ("numericTolerance", {"value_": 1, "tolerance": 0.1}, [1.1, 0.9, 1], [1.11, True, "1", float("nan")]),
        ("typeOf", {"type": "number"}, [1, 1.5], [True, "1"]),
        ("typeOf", {"type": "integer"}, [1, 2.0], [1.5, True]),
        ("typeOf", {"type": "array"}, [[]], [{}, "[]"]),
        ("absent", {}, [MISSING, None], [0, "", False]),
    ],
)
def test_each_matcher(matcher, arguments, good, bad):
    assert [matches(value, matcher, **arguments) for value in (*good, *bad)] == [True] * len(good) + [False] * len(bad)


@given(VALUES)
def test_a_value_equals_itself_with_its_integers_as_floats(value):
    twin = json.loads(json.dumps(value), parse_int=float)
    assert matches(twin, "exact", value_=value)
    assert matches(twin, "oneOf", values=["other", value])
    assert not matches([twin], "exact", value_=value)


@given(VALUES, VALUES)
def test_equality_is_symmetric_and_keeps_to_one_json_type(first, second):
    types = ("string", "number", "boolean", "array", "object", "null")
    first_types, second_types = ([name for name in types if matches(v, "typeOf", type=name)] for v in (first, second))
    assert len(first_types) == 1
    assert matches(first, "exact", value_=second) == matches(second, "exact", value_=first)
    assert first_types == second_types or not matches(first, "exact", value_=second)


@given(st.integers(-999, 999), st.integers(-999, 999), st.integers(0, 999))
def test_a_tolerance_holds_to_the_cent(got, wanted, tolerance):
    is_near = matches(got / 100, "numericTolerance", value_=wanted / 100, tolerance=tolerance / 100)
    assert is_near == (abs(got - wanted) <= tolerance)


@pytest.mark.parametrize("pattern", ["(?:(?:a{999}){999}){999}", "a{999999999}", "(" * 30 + "a" + ")+" * 30])
def test_a_pattern_that_would_fill_memory_is_refused(pattern):
    with pytest.raises(ValueError, match="limit"):
        patterns.compile_pattern(pattern, "")


def test_a_pattern_that_runs_away_is_an_error(monkeypatch):
    monkeypatch.setattr(patterns, "MAX_REGEX_SECONDS", 0.01)
    with pytest.raises(TrialError, match="limit"):
        patterns.is_found("(a|aa)+$", "", "a" * 99 + "!")


@given(st.integers(1, 4), st.integers(0, 4), st.booleans(), st.data())
def test_pairing_is_as_good_as_trying_every_one(rows, columns, ordered, data):
    costs = [[data.draw(st.none() | st.integers(0, 3)) for _ in range(columns)] for _ in range(rows)]

    def is_allowed(pairs):
        taken = [pairs[row] for row in sorted(pairs)]
        in_order = not ordered or taken == sorted(taken)
        return len(set(taken)) == len(taken) and in_order and all(costs[r][c] is not None for r, c in pairs.items())

    def worth(pairs):
        return len(pairs), -sum(costs[row][column] for row, column in pairs.items())

    choices = itertools.product([None, *range(columns)], repeat=rows)
    every = [{row: column for row, column in enumerate(choice) if column is not None} for choice in choices]
    found = pair(costs, ordered=ordered)
    assert is_allowed(found)
    assert worth(found) == max(map(worth, filter(is_allowed, every)))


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
    got, problems = match_step(expected, chosen)
    assert got == approx(score)
    assert bool(problems) == (score < 1)


def test_dozens_of_calls_of_one_tool_are_paired():
    wanted = [("a", {"x": number, "y": 0}) for number in range(40)]
    calls = [("a", {"x": number, "y": 1}) for number in reversed(range(40))]
    assert match_step(expect(*wanted), step(*calls))[0] == approx(3.5 / 4)
