"""Expected values, and pairing them with calls."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalrun import TrialError
from evalrun.scoring import matchers
from evalrun.scoring.matchers import MISSING, differences, ignoring_case, read_expected
from evalrun.scoring.pairing import pair

SCALARS = st.none() | st.booleans() | st.integers(-99, 99) | st.floats(-9, 9) | st.text(max_size=3)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=2), inner), max_leaves=5
)


def matches(value, matcher, **arguments):
    written = {"matcher": matcher, **{key.rstrip("_"): given for key, given in arguments.items()}}
    return not differences(read_expected(written), value, "x")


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
def test_equality_is_symmetric_keeps_to_one_json_type_and_holds_for_a_plain_value(first, second):
    types = ("string", "number", "boolean", "array", "object", "null")
    first_types, second_types = ([name for name in types if matches(v, "typeOf", type=name)] for v in (first, second))
    assert len(first_types) == 1
    assert matches(first, "exact", value_=second) == matches(second, "exact", value_=first)
    assert differences(first, first, "x") == []
    if matches(second, "exact", value_=first):
        assert first_types == second_types
        assert differences(first, second, "x") == []


@given(st.integers(-999, 999), st.integers(-999, 999), st.integers(0, 999))
def test_a_tolerance_holds_to_the_cent(got, wanted, tolerance):
    is_near = matches(got / 100, "numericTolerance", value_=wanted / 100, tolerance=tolerance / 100)
    assert is_near == (abs(got - wanted) <= tolerance)


@pytest.mark.parametrize("pattern", ["(?:(?:a{999}){999}){999}", "a{999999999}", "(" * 30 + "a" + ")+" * 30])
def test_a_pattern_that_would_fill_memory_is_refused(pattern):
    with pytest.raises(ValueError, match="limit"):
        matchers.compile_pattern(pattern, "")


def test_a_pattern_that_runs_away_is_an_error(monkeypatch):
    monkeypatch.setattr(matchers, "MAX_REGEX_SECONDS", 0.01)
    with pytest.raises(TrialError, match="limit"):
        matchers.is_found("(a|aa)+$", "", "a" * 99 + "!")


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


@pytest.mark.parametrize(
    ("expected", "value", "found"),
    [
        ("A-1", "A-1", []),
        ("A-1", "a-1", ['x is "a-1", wanted "A-1"']),
        (1, True, ["x is true, wanted 1"]),
        (None, MISSING, ["x is missing, wanted null"]),
        ({"to": {"city": "Ely"}}, {"to": {"city": "Ely", "zip": 1}, "more": 2}, []),
        ({"to": {"city": "Ely"}}, {"to": {}}, ['x.to.city is missing, wanted "Ely"']),
        ({"to": {}}, {"to": "Ely"}, ['x.to is "Ely", wanted {}']),
        ([{"n": 1}, 2], [{"n": 1.0, "more": 0}, 2], []),
        ([1, 2], [2, 1], ["x[0] is 2, wanted 1", "x[1] is 1, wanted 2"]),
        ([1], [1, 2], ["x has 2 items, wanted 1"]),
        ([{"n": {"matcher": "nonEmpty"}}], [{"n": ""}], ['x[0].n is "", wanted nonEmpty']),
    ],
)
def test_a_plain_value_is_exact_but_for_the_keys_that_it_does_not_list(expected, value, found):
    assert differences(read_expected(expected), value, "x") == found


def test_a_nested_matcher_is_checked_when_it_is_read():
    with pytest.raises(ValueError, match="exact takes value"):
        read_expected({"to": [{"matcher": "exact"}]})


def test_case_is_ignored_at_any_depth_unless_a_matcher_says_otherwise():
    expected = ignoring_case({"to": ["ely", {"matcher": "exact", "value": "ely", "ignoreCase": False}]})
    assert differences(expected, {"to": ["Ely", "Ely"]}, "x") == ['x.to[1] is "Ely", wanted exact "ely"']
