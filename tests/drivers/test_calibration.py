import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from evalrun.stats.calibration import Platt, fit, out_of_fold, too_few
from tests.drivers.decision_suites import discovered, discovery, routed, routing, table


def test_the_worked_fit():
    stated = [0.95, 0.85, 0.65, 0.45, 0.65, 0.25, 0.15]
    assert fit([(value, index < 4) for index, value in enumerate(stated)]) == approx((0.6711, 0.0426), abs=1e-4)


@given(st.integers(0, 10_000))
def test_the_fit_agrees_with_scikit_learn(seed):
    from sklearn.calibration import _sigmoid_calibration

    random = np.random.default_rng(seed)
    stated = random.integers(0, 101, random.integers(30, 120)) / 100
    truths = random.random(len(stated)) < stated ** random.uniform(0.3, 3)
    truths[:2] = True, False
    clamped = np.clip(stated, 1e-6, 1 - 1e-6)
    a, b = _sigmoid_calibration(np.log(clamped / (1 - clamped)), truths.astype(int))
    assert fit(list(zip(stated.tolist(), truths.tolist(), strict=True))) == approx((-a, -b), abs=2e-3)


@pytest.mark.parametrize("stated", [(0.0, 1.0), (0.5, 0.5), (1.0, 1.0)])
def test_separable_or_constant_answers_get_a_finite_fit(stated):
    platt = fit([(stated[0], False)] * 15 + [(stated[1], True)] * 15)
    assert all(map(math.isfinite, platt))
    assert platt.apply(stated[1]) == approx(16 / 17 if stated[0] != stated[1] else 0.5, abs=1e-4)


def test_certainty_is_clamped():
    assert Platt(1, 0).apply(1) == approx(1 - 1e-6, abs=1e-12)
    assert Platt(1000, 0).apply(0) == 0


@pytest.mark.parametrize(("true", "false", "enough"), [(25, 5, True), (24, 5, False), (40, 4, False), (4, 40, False)])
def test_a_fit_needs_30_cases_and_5_a_class(true, false, enough):
    assert (too_few([(0.5, True)] * true + [(0.5, False)] * false) is None) == enough


def test_out_of_fold_a_sample_does_not_shape_its_own_value():
    others = [(0.8, True)] * 15 + [(0.2, False)] * 14
    calibrated = out_of_fold([(0.999, False), *others])
    assert len(calibrated) == 30
    assert calibrated[0][0] > fit([(0.999, False), *others]).apply(0.999)


LABELS = ["continue"] * 20 + ["switch"] * 10
# It ranks the cases perfectly, but is never sure enough of a switch for production.
TIMID = [
    routed(n, 0.9 if label == "continue" else 0.45, 0.1 if label == "continue" else 0.9, model="m")
    for n, label in enumerate(LABELS)
]


def switches(outcome):
    return sum(result["output"]["wouldSwitch"] for result in outcome.results)


def test_calibrate_then_name_the_file_then_rescore(project):
    routing(project, LABELS)
    project.recorded(TIMID)
    raw = project.results()
    assert switches(raw) == 0
    assert raw.results[0]["output"]["calibrated"] is False
    assert "judged on raw values" in raw.cell()["warnings"][-1]
    (_, _, _, raw_brier, *_), (_, _, _, calibrated_brier, *_) = table(raw, "Calibration")
    assert calibrated_brier < raw_brier

    assert project.run("calibrate", "latest", "-o", "suites/s/fit.json").code == 0
    (entry,) = json.loads((project.root / "suites/s/fit.json").read_text())["calibrations"]
    assert entry["question"] == "continues"
    assert entry["model"] == "m"
    assert entry["cases"] == 30
    routing(project, LABELS, calibrationFile="fit.json", policy={"requireCalibration": True})
    (project.root / "outputs.jsonl").unlink()
    rescored = project.run("rescore", "latest", "--json", "-")
    assert switches(rescored) == 10
    assert rescored.results[0]["output"]["calibrated"] is True
    assert rescored.metric("brier") == raw.metric("brier")


def calibrations(project, *entries):
    project.write(
        "suites/s/fit.json", {"calibrations": [{"question": q, "model": m, "A": 1, "B": b} for q, m, b in entries]}
    )


@pytest.mark.parametrize("required", [False, True])
def test_a_calibration_is_for_the_exact_model_and_may_be_required(project, required):
    routing(project, ["switch"], calibrationFile="fit.json", policy={"requireCalibration": required})
    calibrations(project, ("continues", "m", 9))
    project.recorded([routed(0, 0.1, 0.9, model="m-2026-01-01")])
    assert switches(project.results()) == (not required)


def test_discovery_needs_both_questions_calibrated_when_that_is_required(project):
    discovery(project, calibrationFile="fit.json", policy={"requireCalibration": True})
    project.recorded([discovered(0, "a", 0.95, 0.6, model="m")])
    calibrations(project, ("anyApplies", "m", 2))
    half = project.results()
    assert not half.results[0]["output"]["wouldInject"]
    assert "with no calibration of agent for m, it never acts (requireCalibration)" in half.cell()["warnings"]
    calibrations(project, ("anyApplies", "m", 2), ("agent", "m", 0))
    assert project.results().results[0]["output"]["wouldInject"]


def test_repeats_are_not_cases_and_too_few_write_nothing(project):
    routing(project, LABELS[15:], repeats=3)
    project.recorded(TIMID)
    project.results()
    outcome = project.run("calibrate", "latest")
    assert outcome.code == 2
    assert (project.root / "calibration.json").exists() is False
    assert "there are 15" in outcome.text


def test_cells_of_one_model_are_pooled_with_a_note_unless_one_is_picked(project):
    routing(project, LABELS, matrix={"stateLayout": ["production", "structured"]})
    project.recorded(TIMID)
    project.results()
    assert "pools the cells production, structured" in project.run("calibrate", "latest").text
    assert "pools" not in project.run("calibrate", "latest", "--combo", "structured").text
    assert 'Did you mean "structured"?' in project.run("calibrate", "latest", "--combo", "structure").text


def test_a_question_calibrated_twice_is_refused(project):
    routing(project, calibrationFile="fit.json")
    calibrations(project, ("continues", "m", 0), ("continues", "m", 1))
    outcome = project.run("suite")
    assert outcome.code == 2
    assert "calibrated twice" in outcome.text
