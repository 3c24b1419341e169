import math

import numpy as np
import pytest
from pytest import approx

from evalrun import Case, NothingToDecide, build_routing_decision
from evalrun.drivers.routing.driver import RoutingDriver
from evalrun.drivers.routing.oracle import LabelRule
from evalrun.drivers.routing.scorecard import Likelihoods, summarise
from evalrun.records.trial import TrialSummary
from tests.drivers.decision_suites import asked, catalog, options, point, routed, routing, spoke, table, user

WORKED_LABELS = ["continue"] * 4 + ["switch"] * 3
WORKED = [0.95, 0.85, 0.65, 0.45, 0.65, 0.25, 0.15]


def test_the_worked_example(project):
    routing(project, WORKED_LABELS)
    project.recorded([routed(number, value) for number, value in enumerate(WORKED)])
    outcome = project.results()
    wanted = {"accuracy": 0.714286, "balancedAccuracy": 0.708333, "switchRecall": 0.666667}
    wanted |= {"auc": 0.875, "brier": 0.136786, "ece": 0.207143}
    assert {name: outcome.metric(name) for name in wanted} == approx(wanted, abs=1e-6)
    assert outcome.code == 1
    assert outcome.cell()["metrics"]["accuracy"]["chance"] == approx(4 / 7)
    assert table(outcome, "Confusion") == [["continue", 3, 1], ["switch", 1, 2]]
    sweep = {threshold: rates for threshold, *rates in table(outcome, "Threshold")}
    assert sweep[0.3] == approx([6 / 7, 0.8, 1, 1, 2 / 3])
    assert outcome.metric("onTimeRate") is None
    assert outcome.metric("agreement") is None


@pytest.mark.xdist_group("sklearn")
@pytest.mark.parametrize("seed", range(5))
def test_the_metrics_agree_with_scikit_learn(seed):
    from sklearn import metrics as reference

    random = np.random.default_rng(seed)
    stated = random.integers(0, 21, random.integers(2, 50)) / 20
    truths = random.random(len(stated)) < 0.6
    truths[:2] = True, False
    cases, trials = {}, []
    for number, (value, truth) in enumerate(zip(stated.tolist(), truths.tolist(), strict=True)):
        cases[str(number)] = Case(id=str(number), input=point(), expected={"label": "continue" if truth else "switch"})
        facts = {"model": "m", "late": False, "uncalibrated": [], "switches": False}
        facts["samples"] = {"continues": [value, truth]}
        trials.append(TrialSummary(suite="s", cell="c", case=str(number), repeat=0, status="passed", facts=facts))
    card = summarise(Likelihoods(LabelRule(), cases, trials), RoutingDriver.policy, {}, cases)

    bins = np.minimum(np.round(stated * 20) // 2, 9)
    wanted = {
        "accuracy": reference.accuracy_score(truths, stated >= 0.5),
        "balancedAccuracy": reference.balanced_accuracy_score(truths, stated >= 0.5),
        "switchRecall": reference.recall_score(~truths, stated < 0.5),
        "auc": reference.roc_auc_score(truths, stated),
        "brier": reference.brier_score_loss(truths, stated),
        "ece": sum(abs((truths - stated)[bins == held].sum()) for held in range(10)) / len(stated),
    }
    assert {name: card.metrics[name].value for name in wanted} == approx(wanted)
    sweep = next(table for table in card.tables if table.title == "Threshold sweep")
    for threshold, _, *rates in sweep.rows[::3]:
        precision, recall, *_ = reference.precision_recall_fscore_support(
            truths, stated >= threshold, labels=[True, False], zero_division=np.nan
        )
        got = [math.nan if rate is None else rate for rate in rates]
        assert got == approx([precision[0], recall[0], precision[1], recall[1]], nan_ok=True)


def test_the_worked_latencies(project):
    routing(project, ["continue"] * 4)
    project.recorded([routed(number, 0.9, latencyMs=ms) for number, ms in enumerate([100, 200, 300, 1000])])
    outcome = project.results()
    assert [outcome.metric(name) for name in ("latencyP50Ms", "latencyP95Ms", "onTimeRate")] == approx([250, 895, 0.75])
    assert outcome.metric("auc") is None
    assert outcome.metric("switchRecall") is None


def test_metrics_are_over_the_mean_of_a_cases_repeats(project):
    routing(project, ["continue", "switch"], repeats=3)
    project.recorded([*(routed(0, value, repeat=n) for n, value in enumerate([1, 0.4, 0.4])), routed(1, 0.1)])
    outcome = project.results()
    assert outcome.metric("accuracy") == 1
    assert outcome.metric("brier") == approx((0.4**2 + 0.1**2) / 2)
    assert outcome.metric("agreement") == approx((2 / 3 + 1) / 2)
    assert outcome.cell()["flaky"] == ["p0"]


def test_productions_verdict_needs_a_sure_pick_a_low_likelihood_and_an_answer_in_time(project):
    cases = [(0.3, 0.7, 350), (0.31, 0.9, 10), (0.1, 0.69, 10), (0.1, 0.1, 10), (0.1, 0.9, 351)]
    routing(project, ["switch"] * 5)
    project.recorded([routed(n, continues, leaves, latencyMs=ms) for n, (continues, leaves, ms) in enumerate(cases)])
    outcome = project.results()
    assert [result["output"]["verdict"] for result in outcome.results] == ["switch"] + ["stay"] * 4
    assert outcome.statuses == ["passed"] * 5
    assert table(outcome, "Production") == [
        ["as in production", 0.2, 1, 0, 4],
        ["if never late", 0.4, 2, 0, 3],
        ["always continuing", 0, 0, 0, 5],
    ]
    routing(project, ["switch"] * 5, policy={"timeoutMs": "1s", "minConfidence": 0.6})
    rescored = project.run("rescore", "latest", "--json", "-")
    assert [result["output"]["wouldSwitch"] for result in rescored.results] == [True, True, True, False, True]


def test_the_oracles_threshold_moves_checks_and_metrics_alike(project):
    routing(project, ["continue", "switch"], oracles=[{"type": "decision-label-match", "config": {"threshold": 0.7}}])
    project.recorded([routed(0, 0.7), routed(1, 0.6)])
    outcome = project.results()
    assert outcome.code == 0
    assert outcome.metric("accuracy") == 1


def test_an_ambiguous_point_is_called_and_stored_but_not_scored(project):
    routing(project, ["continue", "ambiguous"])
    project.recorded([routed(0, 0.9), routed(1, 0.2)])
    outcome = project.results()
    assert outcome.code == 0
    assert outcome.cell()["metrics"]["accuracy"]["n"] == 1
    assert outcome.results[1]["skipReason"] == "advisory"
    assert outcome.results[1]["output"]["answers"]["continues"] == 0.2
    assert project.results("--case", "p1").code == 3


def test_an_error_is_no_score_and_counts_against_a_gate_that_tolerates_it(project):
    routing(project, ["continue", "switch", "switch"])
    project.recorded([routed(0, 0.9), routed(1, 0.1)])
    outcome = project.results("--max", "errorRate=0.5", "--min", "balancedAccuracy=0.8")
    assert outcome.metric("balancedAccuracy") == 1
    assert outcome.code == 1
    assert project.results().code == 3


def test_with_nothing_to_decide_there_is_no_call(project, serve):
    server = serve(lambda request: {})
    points = [
        point("no history", history=[]),
        point("another spoke", history=[user("Hi"), spoke("b")]),
        point("the manager spoke", history=[spoke("boss")], previous_agent={"id": "boss"}),
        point("disabled", history=[spoke("old")], previous_agent={"id": "old"}),
        point("own row", history=[spoke("a") | {"id": "OWN ROW"}]),
    ]
    routing(project, ["continue"] * 5, points, agents=catalog({"ID": "old", "Status": "Disabled"}))
    project.target(type="http", url=server.url)
    outcome = project.results()
    assert [result["skipReason"] for result in outcome.results] == ["nothingToDecide"] * 5
    assert outcome.code == 3
    routing(project, policy={"minOptions": 3})
    assert project.results().results[0]["skipReason"] == "nothingToDecide"
    assert server.requests == []


def test_both_state_layouts(project):
    history = [user(f"turn {number}") for number in range(7)] + [spoke("a", "x" * 200), user("y" * 1200)]
    cells = [{"label": name, "modelId": "word-overlap", "stateLayout": name} for name in ("production", "structured")]
    routing(project, points=[point(message="y" * 1200, history=history)], cells=cells)
    text, structured = (asked(result)["state"] for result in project.results().results)
    assert structured == {
        "previous_agent": {"name": "Billing", "description": "Invoices and refunds."},
        "recent_conversation": [
            *({"speaker": "User", "message": f"turn {number}"} for number in range(2, 7)),
            {"speaker": "A", "message": "x" * 150},
        ],
        "previous_agent_artifacts": [],
        "latest_user_message": "y" * 1000,
    }
    assert (
        f"conversation:\nUser: turn 2\nUser: turn 3\nUser: turn 4\nUser: turn 5\nUser: turn 6\nA: {'x' * 150}\n" in text
    )
    assert text.endswith("\n" + "y" * 1000)


def test_participants_are_the_active_speakers_newest_first_then_someone_else(project):
    history = [spoke("b"), spoke("old"), spoke("unlisted"), spoke("boss"), spoke("B"), spoke(" A ")]
    routing(project, points=[point(history=history)], agents=catalog({"ID": "old", "Status": "Disabled"}))
    result = project.results("--combo", "word-overlap").results[0]
    assert options(result, "route") == ["a", "b", "unlisted", "boss"]
    assert list(asked(result)["questions"]) == ["route", "continues"]


def test_the_public_builder():
    versions = [{"versionId": f"v{number}", "versionNumber": number} for number in range(25)]
    decision = build_routing_decision(point(artifacts=[{"artifactName": "Plan", "versions": versions}]))
    assert [option.value for option in decision.questions["route"].options] == ["a", "someone-else"]
    assert [option.value for option in decision.questions["artifact"].options] == [
        *(f"v{n}" for n in range(20)),
        "none",
    ]
    with pytest.raises(NothingToDecide):
        build_routing_decision(point(history=[]))


def test_word_overlap_stays_on_shared_words_and_leaves_on_new_ones(project):
    points = [point("p0", "Refund that invoice."), point("p1", "Book a hotel near Lisbon airport.")]
    routing(project, ["continue", "switch"], points)
    outcome = project.results("--combo", "word-overlap")
    assert outcome.statuses == ["passed", "passed"]
    assert outcome.results[0]["ran"]["model"] == "word-overlap"


def destinations(project, labelled_and_picked):
    """Each point follows turns of the agents b and then a. Of the catalog, c and d have not spoken."""
    points = [point(f"p{n}", history=[spoke("b"), spoke("a")]) for n in range(len(labelled_and_picked))]
    routing(project, ["switch"] * len(points), points, agents=catalog({"ID": "d"}))
    labels, lines = [], []
    for number, (wanted, picked) in enumerate(labelled_and_picked):
        labels.append({"id": f"p{number}", "label": "switch", "agentId": wanted})
        lines.append({"id": f"p{number}", "answers": {"value": picked, "confidence": 0.9}})
    project.write("suites/s/labels.jsonl", labels)
    project.recorded(lines)


def test_a_switch_must_go_to_the_labelled_agent(project):
    destinations(project, [("b", "b"), ("Travel Policy", "C"), ("b", "c"), ("c", "b"), ("c", "d"), ("b", "none")])
    outcome = project.results()
    assert outcome.statuses == ["passed"] * 2 + ["failed"] * 4
    assert outcome.results[4]["reason"] == "destination-match: labelled c; picked d"
    assert outcome.metric("destinationAccuracy") == approx(2 / 6)
    assert outcome.metric("accuracy") == 1
    assert "is not checked" not in outcome.text
    assert project.run("rescore", "latest", "--ignore-check", "destination-match").code == 0


def test_an_agent_that_was_not_on_offer_is_not_held_against_a_router(project):
    destinations(project, [("c", "someone-else"), ("unlisted", "b"), (None, "b")])
    outcome = project.results()
    assert outcome.statuses == ["passed"] * 3
    assert outcome.metric("destinationAccuracy") is None
    assert "1 label is not in the catalog or the conversation, so it is not checked: unlisted" in outcome.text
