"""The hybrid mode, and the other keys that suites from MemberJunction use."""

import json

import pytest

from tests.drivers.decision_suites import model_flags
from tests.drivers.test_prompt import ASK, actions, case, kinds_of, suite, tool_call
from tests.support.server import completion

HYBRID = [{"label": "hybrid", "toolCallingMode": "hybrid"}]


def test_a_hybrid_cell_sends_native_tools_and_asks_for_the_other_steps_in_an_envelope(project, serve):
    beside = json.dumps({"payloadChangeRequest": {"city": "Oslo"}})
    server = serve(lambda request: completion(beside, tool_calls=[tool_call("weather_get_2", "{}")]))
    expect = {"kind": "action", "actions": [{"name": "weather.get"}], "payload": {"city": {"matcher": "nonEmpty"}}}
    suite(project, case(expect), cells=HYBRID)
    assert project.results(*model_flags(server)).statuses == ["passed"]
    sent = server.requests[0].json
    assert len(sent["tools"]) == 2
    assert '"Sub-Agent"' in sent["messages"][0]["content"]
    assert '"Actions"' not in sent["messages"][0]["content"]


def test_the_kind_of_each_hybrid_reply(project):
    replies = [
        ('{"nextStep": {"type": "Sub-Agent", "subAgent": {"name": "x"}}}', ("subAgent", True)),
        ('Done.\n```json\n{"taskComplete": true}\n```', ("taskComplete", True)),
        ({"content": '{"payloadChangeRequest": {"a": 1}}'}, ("payloadChange", True)),
        (json.dumps(actions()), ("action", True)),
        ("It is sunny.", ("chat", True)),
        ('Send {"city": "Oslo"} to it.', ("chat", True)),
        ('{"taskComplete": tr', ("unparseable", False)),
        ("", ("empty", False)),
        ({"content": "It is", "finish_reason": "error"}, "error"),
    ]
    assert kinds_of(project, [reply for reply, _ in replies], cells=HYBRID) == [kind for _, kind in replies]


def test_a_hybrid_cell_can_pass_a_case_that_needs_an_envelope(project):
    suite(project, case({"kind": "taskComplete"}), cells=HYBRID)
    assert "cannot pass" not in project.run("validate").text


def test_a_matrix_file_gives_cells_and_repeats(project):
    project.write("suites/s/m.json", {"suiteName": "Ours", "reps": 2, "cells": [{"label": "native"}, *HYBRID]})
    suite(project, case({"kind": "taskComplete"}), matrixFile="m.json")
    project.recorded([{"id": "c", "reply": '{"taskComplete": true}'}])
    assert project.results().statuses == ["failed", "failed", "passed", "passed"]


def test_current_payload_places_the_payload(project, serve):
    server = serve(lambda request: completion("Hello."))
    suite(project, case({"kind": "chat"}, systemPrompt="Now: {{ _CURRENT_PAYLOAD }}", payload={"n": 1}))
    project.results(*model_flags(server))
    assert server.requests[0].json["messages"][0]["content"] == 'Now: {"n":1}'


@pytest.mark.parametrize(
    ("in_suite", "in_matcher", "status"),
    [(None, None, "failed"), (None, True, "passed"), (True, None, "passed"), (True, False, "failed")],
)
def test_ignore_case_on_a_matcher_or_the_suite(project, in_suite, in_matcher, status):
    matchers = [
        {"matcher": "contains", "value": "STRASSE"},
        {"matcher": "exact", "value": "hauptstraße"},
        {"matcher": "oneOf", "values": [1, "HAUPTSTRASSE"]},
        {"matcher": "regex", "pattern": "^haupt"},
    ]
    cases = []
    for number, matcher in enumerate(matchers):
        action = {"name": "weather.get", "params": {"street": matcher | {"ignoreCase": in_matcher}}}
        cases.append(case({"kind": "anyOf", "anyOf": [{"kind": "action", "actions": [action]}]}, f"c{number}"))
    suite(project, *cases, ignoreCase=in_suite)
    project.recorded([{"id": f"c{number}", "reply": actions(street="Hauptstraße")} for number in range(4)])
    assert project.results().statuses == [status] * 4


@pytest.mark.parametrize(
    "written", [{"thoughtSignature": "s"}, {"extra_content": {"google": {"thought_signature": "s"}}}]
)
def test_a_thought_signature_stays_with_its_call(project, serve, written):
    server = serve(lambda request: {"reply": "Sunny."})
    called = {"role": "assistant", "toolCalls": [tool_call("weather.get", "{}") | written]}
    suite(project, case(conversationMessages=[ASK, called, {"role": "tool", "content": "Sun"}]))
    project.target(type="http", url=server.url)
    project.results()
    (call,) = server.requests[0].json["messages"][1]["tool_calls"]
    assert call["extra_content"] == {"google": {"thought_signature": "s"}}
