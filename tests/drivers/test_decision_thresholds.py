"""What production would do, and the threshold that best meets the gates."""

import numpy as np
from pytest import approx

from evalrun.drivers.decisions.thresholds import Candidate, Rate, Sweep, Threshold
from evalrun.records.limits import Limit
from evalrun.records.metrics import Scorecard
from tests.drivers.decision_suites import discovery, point, routed, routing, table

LABELS = ["continue"] * 10 + ["switch"] * 10


def test_a_router_that_never_switches_is_warned_of_and_fails_its_gate_and_baseline(project):
    routing(project, LABELS)
    project.recorded([routed(n, 0.9, 0.1) if n < 10 else routed(n, 0.1, 0.9) for n in range(20)])
    sound = project.results()
    assert sound.metric("productionSwitchRecall") == 1
    assert sound.metric("productionFalseSwitchRate") == 0
    assert "production would make" not in sound.text
    project.run("baseline", "latest", "-o", "baseline.json")

    project.recorded([routed(n, 0.9 if n < 10 else 0.1, leaves=0) for n in range(20)])
    stuck = project.results()
    assert stuck.code == 0
    assert stuck.metric("switchRecall") == 1
    assert stuck.metric("productionSwitchRecall") == 0
    assert "would make 0 of 10 switches, though switchRecall counts 10: mostly, route names the prev" in stuck.text
    assert project.results("--min", "productionSwitchRecall=0.5").code == 1
    compared = project.results("--baseline", "baseline.json", "--regression", "significant")
    verdict = compared.json["comparison"]["cells"][0]["metrics"]["productionSwitchRecall"]["verdict"]
    assert compared.code == 1
    assert verdict == "worse"


def test_routing_names_the_min_confidence_that_meets_its_gates(project):
    gate = {"productionSwitchRecall": {"min": 0.9}, "productionFalseSwitchRate": {"max": 0.1}}
    routing(project, LABELS, gate=gate)
    sureness = [0.51 + n / 1000 for n in range(10)] + [0.6 + n / 1000 for n in range(10)]
    project.recorded([routed(n, 1 - sure, sure) for n, sure in enumerate(sureness)])
    outcome = project.results()
    in_use, best, held_out = table(outcome, "The policy.minConfidence")
    assert outcome.code == 1
    assert in_use == [0.7, "in use", 0, 0, "missed"]
    assert best == [0.6, "best, on these cases", 1, 0, "met"]
    assert held_out[-1] == "met"
    assert "policy.minConfidence 0.6 would meet the gates" in outcome.text
    assert len({row[1] for row in table(outcome, "Sweep of minConfidence")}) > 3
    routing(project, LABELS, gate=gate, policy={"minConfidence": best[0]})
    assert project.run("rescore", "latest").code == 0


def test_gates_that_no_threshold_meets_are_said_to_be_so(project):
    discovery(project, ["a", "chat"] * 10, gate={"coverage": {"min": 0.9}, "falseInjectionRate": {"max": 0.1}})
    project.recorded([{"id": f"p{n}", "answers": {"a": 0.3 + n / 100}} for n in range(20)])
    assert "no policy.minConfidence meets the gates" in project.results().text


def test_a_conversation_is_one_group(project):
    points = [point(f"p{n}", conversation_id=n // 4) for n in range(40)]
    routing(project, ["continue", "switch"] * 20, points)
    project.recorded([routed(n, 0.9 if (n % 2 == 0) != (n < 12) else 0.1) for n in range(40)])
    grouped = project.results()
    routing(project, ["continue", "switch"] * 20)
    alone = project.results()
    assert grouped.json["cases"][5]["group"] == "1"
    for name in ("accuracy", "balancedAccuracy", "auc", "brier", "ece"):
        wide, narrow = (outcome.cell()["metrics"][name] for outcome in (grouped, alone))
        assert wide["high"] - wide["low"] > 1.2 * (narrow["high"] - narrow["low"])


def test_a_failure_shows_the_calibrated_confidence_that_decided(project):
    discovery(project, ["chat"], calibrationFile="fit.json")
    project.write("suites/s/fit.json", {"calibrations": [{"question": "agent", "model": "t", "A": 1, "B": 3}]})
    project.recorded([{"id": "p0", "answers": {"value": "a", "confidence": 0.4}}])
    assert project.results().results[0]["reason"].endswith("would inject a (0.93 calibrated, 0.40 as stated)")


def test_held_out_folds_do_not_flatter_a_router_that_guesses():
    def accuracy(tally):
        return (tally.acted("yes") + tally.held("no")) / tally.total("yes", "no")

    threshold = Threshold("Sweep", "threshold", 0.5, [Rate(accuracy, "accuracy", "accuracy")], accuracy)
    random, figures = np.random.default_rng(0), []
    for _ in range(60):
        guesses = [Candidate(str(n), ("yes", "no")[n % 2], random.random()) for n in range(40)]
        Sweep(threshold, guesses, {}).add_to(card := Scorecard({}), {"accuracy": Limit(min=0.9)})
        figures.append([row[2] for row in card.tables[-1].rows[1:]])
    on_these_cases, held_out = np.mean(figures, axis=0)
    assert on_these_cases > 0.56
    assert held_out == approx(0.5, abs=0.03)
