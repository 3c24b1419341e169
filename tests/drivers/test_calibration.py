import json

import pytest

from tests.drivers.decision_suites import discovered, discovery, routed, routing, table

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
