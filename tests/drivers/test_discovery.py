import time

import pytest

from evalrun import NothingToDecide, build_discovery_decision
from tests.drivers.decision_suites import (
    AGENTS,
    agreeable,
    asked,
    catalog,
    discovered,
    discovery,
    model_flags,
    options,
    table,
)
from tests.support.server import Reply

MANY = [{"ID": f"n{number}", "Name": f"N{number}", "Description": f"topic{number}"} for number in range(30)]


def embeddings(request):
    """A text is near another when both name the same topic."""
    rows = [[float(f"topic{n}" in text.split()) for n in range(30)] + [0.1] for text in request.json["input"]]
    return {"data": [{"index": index, "embedding": row} for index, row in enumerate(rows)]}


def with_embeddings(project, server, name="e", **settings):
    project.write(
        "evalrun.yaml", {"embeddings": {"provider": "openai", "baseUrl": server.url, "model": name}, **settings}
    )


def test_the_worked_example(project):
    discovery(project, ["a", "a", "a", "a", "chat", "direct"])
    answers = [("a", 0.9, 0.9), ("b", 0.9, 0.86), ("a", 0.95, 0.95), ("a", 0.6, 0.9), ("a", 0.9, 0.9), ("a", 0.9, 0.2)]
    project.recorded([discovered(n, *given, latencyMs=1501 if n == 2 else 1500) for n, given in enumerate(answers)])
    outcome = project.results()
    wanted = {"top1Accuracy": 0.75, "coverage": 0.5, "injectionPrecision": 0.5, "falseInjectionRate": 0.5}
    wanted |= {"falseInjectionRateChat": 1, "falseInjectionRateDirect": 0, "falseInjectionRateWorkflow": None}
    wanted |= {"onTimeRate": 5 / 6, "notOfferedRate": 0}
    assert {name: outcome.metric(name) for name in wanted} == wanted
    assert outcome.statuses == ["passed", "failed", "passed", "passed", "failed", "passed"]
    assert outcome.results[2]["output"]["late"] is True
    assert outcome.results[2]["output"]["wouldInject"] is False
    sweep = {threshold: rates for threshold, *rates in table(outcome, "Threshold")}
    assert sweep[0.5] == [0.75, 2 / 3, 0.5]
    assert sweep[0.95] == [0, None, 0]
    assert table(outcome, "Commonest") == [["a", "b", 1]]


def test_a_cell_that_never_injects_or_wins_by_a_tie_is_warned_of(project):
    discovery(project, ["a", "chat"])
    project.recorded([{"id": f"p{n}", "answers": {"agent": {"a": 1, "b": 1}, "anyApplies": 1}} for n in (0, 1)])
    outcome = project.run("suite")
    assert outcome.code == 0
    assert "passes every none label for free" in outcome.text
    assert "1 of 1 picks on agent labels were ties" in outcome.text


def test_options_are_the_agents_that_the_user_may_run(project):
    more = [
        {"ID": "off", "Description": "x", "Status": "Disabled"},
        {"ID": "child", "Description": "x", "ParentID": "a"},
        {"ID": "mute", "Description": " "},
        {"ID": "theirs", "Description": "x", "AllowedUsers": ["omar"]},
        {"ID": "mine", "Description": "x", "AllowedUsers": ["DANA"], "Status": "", "ParentID": None},
        {"id": "respelt-child", "description": "x", "parentId": "a"},
        {"Id": "respelt-theirs", "description": "x", "allowedUsers": ["omar"]},
    ]
    discovery(project, ["theirs"], [f"  {'x' * 9000}"], catalog(*more), user="dana")
    outcome = project.results("--combo", "word-overlap")
    result = outcome.results[0]
    assert options(result, "agent") == ["a", "b", "c", "mine"]
    assert asked(result)["state"] == "x" * 8000
    assert outcome.metric("notOfferedRate") == 1
    assert result["blame"] == "options"


@pytest.mark.parametrize("text", [" \n", "@billing refund it", "ask @Travel Policy.", '@"Travel" go', "请@Billing退款"])
def test_a_blank_request_or_a_mention_is_not_decided(text):
    with pytest.raises(NothingToDecide):
        build_discovery_decision({"request": text}, catalog())


@pytest.mark.parametrize("text", ["@Boss help", "mail jo@billing.example", "@Billings", "meet @ noon"])
def test_other_at_signs_are_no_mention(text):
    assert build_discovery_decision({"request": text}, catalog()).state == text


@pytest.mark.parametrize(("text", "agents"), [("", AGENTS), ("@Travel go", AGENTS), ("Refund it.", AGENTS[:3])])
def test_a_skip_makes_no_call(project, serve, text, agents):
    server = serve(agreeable)
    discovery(project, requests=[text], agents=catalog(agents=agents))
    outcome = project.results(*model_flags(server), "--combo", "decision-model")
    assert outcome.results[0]["skipReason"] == "nothingToDecide"
    assert server.requests == []


def test_other_fields_of_a_point_are_passed_over(project):
    discovery(project)
    project.write("suites/s/corpus.jsonl", [{"id": "p0", "request": "A refund.", "history": "no", "previous_agent": 7}])
    assert project.results("--combo", "word-overlap").statuses == ["passed"]


@pytest.mark.parametrize(
    ("keys", "model", "cap"), [({}, {}, 25), ({"policy": {"optionCap": 9}}, {}, 9), ({}, {"optionCap": 4}, 4)]
)
def test_above_the_cap_semantic_search_narrows_the_options(project, serve, keys, model, cap):
    search, chat = serve(embeddings), serve(agreeable)
    discovery(project, ["n28", "n29"], ["about topic28", "about topic29"], catalog(agents=MANY), **keys)
    with_embeddings(project, search, models={"decision": {"baseUrl": chat.url, "model": "m", **model}})
    outcome = project.results("--combo", "decision-model")
    assert outcome.statuses == ["passed", "passed"]
    assert [len(options(result, "agent")) for result in outcome.results] == [cap, cap]
    assert [len(request.json["input"]) for request in search.requests] == [30, 1, 1]


def test_other_embeddings_make_narrowed_trials_stale(project, serve):
    search = serve(embeddings)
    discovery(project, ["n28"], ["about topic28"], catalog(agents=MANY), cells=[{"modelId": "word-overlap"}])
    with_embeddings(project, search)
    first = project.results().json["runId"]
    assert project.results("--resume", first).results[0]["reused"]
    with_embeddings(project, search, "another")
    assert not project.results("--resume", first).results[0]["reused"]


@pytest.mark.parametrize(
    "keys",
    [
        {"target": "builtin"},
        {"target": "t", "policy": {"optionCap": 25}},
        {"cells": [{"target": "t", "optionCap": 29}]},
    ],
)
def test_a_cap_that_cannot_be_met_is_refused_before_any_call(project, serve, keys):
    server = serve(agreeable)
    discovery(project, ["n0"], agents=catalog(agents=MANY), **keys)
    project.write("evalrun.yaml", {"targets": {"t": {"type": "http", "url": server.url}}})
    outcome = project.run("suite", *model_flags(server))
    assert outcome.code == 2
    assert server.requests == []
    assert "30 agents are over the option cap" in outcome.text
    assert "needs embeddings" in outcome.text


def test_the_default_cap_does_not_bind_a_users_own_target(project, serve):
    search, router = serve(embeddings), serve(lambda request: {"answers": "n29"})
    discovery(project, ["n29"], agents=catalog(agents=MANY), target="t")
    with_embeddings(project, search, targets={"t": {"type": "http", "url": router.url}})
    result = project.results().results[0]
    assert result["status"] == "passed"
    assert len(options(result, "agent")) == 30
    assert search.requests == []


def test_with_no_embeddings_word_overlap_is_offered_every_agent(project):
    discovery(project, ["n29"], ["topic29"], catalog(agents=MANY))
    assert project.results("--combo", "word-overlap").statuses == ["passed"]


def test_a_broken_embeddings_endpoint_spares_the_cells_that_do_not_search(project, serve):
    discovery(project)
    with_embeddings(project, serve(lambda request: Reply("no", 400)))
    assert project.results().statuses == ["skipped", "passed", "error"]


def test_the_deadline_counts_the_search_and_a_late_call_runs_to_its_end(project, serve):
    def slow(request):
        time.sleep(0.1)
        return embeddings(request)

    discovery(project, ["n3"], ["topic3"], catalog(agents=MANY), policy={"timeoutMs": 20, "minConfidence": 0})
    with_embeddings(project, serve(slow))
    result = project.results("--combo", "word-overlap").results[0]
    assert result["status"] == "passed"
    assert result["output"]["late"] is True
    assert result["output"]["wouldInject"] is False


def test_the_baseline_makes_no_decision_call(project, serve):
    search, chat = serve(embeddings), serve(agreeable)
    policy = {"requireCalibration": True, "timeoutMs": "1m"}
    discovery(project, ["n20", "chat"], ["topic20", "hello"], catalog(agents=MANY), policy=policy)
    with_embeddings(project, search)
    outcome = project.results(*model_flags(chat), "--combo", "semantic-search")
    hit, miss = (result["output"] for result in outcome.results)
    assert outcome.code == 0
    assert chat.requests == []
    assert len(hit["matches"]) == 15
    assert hit["pick"] == "n20"
    assert hit["wouldInject"] is True
    assert miss["wouldInject"] is False
    assert 0.1 in [row[0] for row in table(outcome, "Threshold")]


def test_reference_cells_are_gated_only_when_no_other_cell_was_scored(project, serve):
    discovery(project, requests=["Flights and hotels."])
    alone = project.results()
    assert alone.statuses == ["skipped", "failed", "skipped"]
    assert alone.code == 1
    beside_a_model = project.results(*model_flags(serve(agreeable)))
    assert beside_a_model.statuses == ["passed", "failed", "skipped"]
    assert beside_a_model.code == 0
    discovery(project, requests=["Flights and hotels."], cells=[{"label": "model"}, {"modelId": "word-overlap"}])
    assert project.results(*model_flags(serve(agreeable))).code == 1
