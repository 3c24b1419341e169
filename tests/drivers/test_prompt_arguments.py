"""Calls against their tools' schemas."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalrun.drivers.prompt import validator
from evalrun.drivers.prompt.arguments import ArgumentChecker
from evalrun.drivers.prompt.schemas import TooCostly, UnusableSchema, is_surely_valid
from evalrun.scoring import matchers

WEATHER = {
    "type": "object",
    "properties": {"city": {"type": "string", "pattern": "^\\p{Lu}"}, "days": {"type": "integer", "maximum": 7}},
    "required": ["city"],
}
CHECKED = {"oracles": [{"type": "tool-arguments"}]}


def suite(project, replies, schema=WEATHER, **keys):
    cases = [
        {"id": f"c{number}", "input": {"systemPrompt": "Weather?"}, "expect": {"kind": "action"}}
        for number in range(len(replies))
    ]
    tools = [{"name": "weather.get", "parameters": schema}]
    project.write("suites/s/eval.json", {"decision": "prompt", "cases": cases, "tools": tools} | keys)
    project.recorded([{"id": f"c{number}", "reply": reply} for number, reply in enumerate(replies)])


def misfits(schema, arguments):
    return ArgumentChecker().misfits(schema, arguments)


def calls(arguments, name="weather_get"):
    return {"toolCalls": [{"name": name, "arguments": arguments}]}


REPLIES = [
    calls({"city": "Ålesund", "days": 2.0}),
    calls({"city": "Oslo", "units": "C"}),
    calls({"city": "Oslo", "days": "2"}),
    calls({}),
    calls({"city": "Oslo"}, "forecast"),
    calls('{"city": '),
    "It is sunny.",
]


def test_the_rate_is_there_without_the_check_and_fails_no_trial(project):
    suite(project, REPLIES)
    outcome = project.results()
    rate = outcome.cell()["metrics"]["validArgumentsRate"]
    assert rate["value"] == 1 / 6
    assert rate["n"] == 6
    assert outcome.statuses[:5] == ["passed"] * 5
    assert project.results("--min", "validArgumentsRate=0.5").code == 1


def test_the_check_names_what_does_not_fit(project):
    suite(project, REPLIES[:5], **CHECKED)
    results = project.results().results
    assert [result["reason"] for result in results] == [
        None,
        "tool-arguments: weather.get: 'units' is not among its parameters",
        "tool-arguments: weather.get: days '2' is not of type 'integer'",
        "tool-arguments: weather.get: 'city' is a required property",
        "tool-arguments: forecast is not an offered tool",
    ]
    assert results[1]["blame"] == "arguments"


def test_with_no_tools_listed_there_is_no_rate(project):
    suite(project, REPLIES[:1], tools=[])
    assert project.results().metric("validArgumentsRate") is None
    suite(project, REPLIES[:1], tools=[], **CHECKED)
    assert project.results().statuses == ["error"]


def test_a_remote_ref_is_never_fetched_and_never_passes_a_gate(project, serve):
    server = serve(lambda request: {"type": "string"})
    schema = {"properties": {"city": {"$ref": f"{server.url}/city.json"}}}
    suite(project, [calls({"city": "Oslo"}), calls({})], schema)
    outcome = project.results("--min", "validArgumentsRate=0.9")
    assert outcome.code == 1
    assert outcome.statuses == ["passed", "passed"]
    assert "leads nowhere" in outcome.cell()["warnings"][0]
    suite(project, [calls({"city": "Oslo"})], schema, **CHECKED)
    assert project.results().code == 3
    assert server.requests == []


def test_a_schema_that_keeps_running_out_of_time_is_given_up(project, monkeypatch):
    monkeypatch.setattr(validator, "MOST_SECONDS", 0.02)
    suite(project, [calls({})] * 4, doubling("allOf"), **CHECKED)
    reasons = [result["reason"] for result in project.results("--concurrency", "1").results]
    assert ["ran out of time 3 times" in reason for reason in reasons] == [False, False, False, True]


def test_validate_names_a_schema_that_is_none(project):
    suite(project, REPLIES[:1], {"type": "dict"})
    assert "the parameters of weather.get are no JSON Schema" in project.run("validate").text


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"properties": {"a": {}}, "additionalProperties": True}, {"b": 1}, None),
        ({"type": "object"}, {"b": 1}, None),
        ({"properties": {"a": {"properties": {}}}}, {"a": {"b": 1}}, {"b": 1}),
        ({"patternProperties": {"^x": {"type": "null"}}, "additionalProperties": False}, {"x1": None}, {"y": None}),
        ({"patternProperties": {"^x": {"type": "null"}}}, {"y": 1}, {"x": 1}),
        ({"additionalProperties": {"uniqueItems": True}}, {"a": [1, True, [1], {}]}, {"a": [{"b": 1}, {"b": 1.0}]}),
        ({"properties": {"a": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "null"}}}, {"a": None}, {"a": 1}),
        ({"properties": {"a": {"$ref": "#"}}, "required": []}, {"a": {"a": {}}}, {"b": 1}),
        (
            {"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"a": {"items": [{"type": "null"}]}}},
            {"a": [None, 1]},
            {"a": [1]},
        ),
    ],
)
def test_what_fits(schema, good, bad):
    assert misfits(schema, good) == []
    assert bad is None or misfits(schema, bad)


NAMES = st.sampled_from("ab")
VALUES = st.recursive(
    st.sampled_from([None, True, 1, 1.0, 1.5, "a", "b"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner),
    max_leaves=3,
)
OWN_KEYWORDS = {
    "type": st.sampled_from(["object", "array", "string", "boolean", "integer", "number", "null"]),
    "enum": st.lists(VALUES, min_size=1, max_size=2),
    "required": st.lists(NAMES, unique=True),
}
SCHEMAS = st.recursive(
    st.fixed_dictionaries({}, optional=OWN_KEYWORDS) | st.just({"maximum": 0}) | st.booleans(),
    lambda inner: st.fixed_dictionaries({"items": inner, "properties": st.dictionaries(NAMES, inner)}),
    max_leaves=3,
)


@given(SCHEMAS, st.lists(VALUES, min_size=4, max_size=4))
def test_the_shortcut_passes_nothing_that_the_validator_would_refuse(schema, values):
    from jsonschema import Draft202012Validator

    for value in values:
        assert Draft202012Validator(schema).is_valid(value) or not is_surely_valid(schema, value)


def doubling(keyword, **more):
    """Each level refers to the next twice."""
    levels = {f"d{n}": {keyword: [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    return {
        "$ref": "#/$defs/d0",
        "$defs": levels | {"d40": {"type": "object" if keyword == "allOf" else "null"}},
    } | more


SLOW = "^(a|aa)+\\1$"
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


@pytest.mark.parametrize(
    "schema",
    [
        doubling("allOf"),
        doubling("anyOf", **DRAFT_7),
        {"unevaluatedProperties": False} | doubling("allOf"),
        {"additionalProperties": {"pattern": SLOW}},
        {"additionalProperties": {"pattern": SLOW} | DRAFT_7},
        {"patternProperties": {SLOW: {}}},
        {"additionalProperties": False, "patternProperties": {SLOW: {}}},
    ],
)
def test_a_hostile_schema_runs_out_of_time(monkeypatch, schema):
    monkeypatch.setattr(validator, "MOST_SECONDS", 0.02)
    monkeypatch.setattr(matchers, "MAX_REGEX_SECONDS", 0.02)
    text = "a" * 80 + "!"
    with pytest.raises(TooCostly):
        misfits(schema, {text: text})


@pytest.mark.parametrize(
    "schema",
    [
        {"$ref": "#"},
        {"type": "dict"},
        {"required": "city"},
        {"properties": 7},
        {"properties": {"a": {"pattern": "("}}},
        {"properties": {"a": {"pattern": "(a{9999}){9999}"}}},
        {"unevaluatedProperties": False, "patternProperties": {SLOW: {}}},
    ],
)
def test_a_broken_schema_is_no_verdict(schema):
    with pytest.raises(UnusableSchema):
        misfits(schema, {"a": "x"})
