"""Corpora, labels, catalogs and matrix files."""

import json

import pytest

from tests.drivers.decision_suites import AGENTS, catalog, discovery, point, routed, routing, user
from tests.support.project import REPOSITORY

LABEL = {"id": "p0", "label": "continue"}


@pytest.mark.parametrize(
    ("file", "second_line", "message"),
    [
        ("corpus", '{"id": "p1", ', "is not valid JSON"),
        ("corpus", "7", "must be an object"),
        ("corpus", {"id": "p1", "previous_agent": {"id": "a"}}, '"latest_message" is missing'),
        ("corpus", point("P0"), "already used"),
        ("corpus", point("p1", history=[{"role": "Robot"}]), 'must be "User" or "AI"'),
        ("corpus", point("p1", history=[user("Hi", agentId="a")]), '"agentId" is spelt "agent_id"'),
        ("labels", {"id": "p1", "label": "swich"}, 'Did you mean "switch"?'),
        ("labels", {"label": "switch"}, '"id" is missing'),
        ("labels", {"id": "P0", "label": "switch"}, "conflicts with that at"),
    ],
)
def test_a_bad_line_is_refused_with_its_file_and_line(project, file, second_line, message):
    routing(project)
    lines = [point() if file == "corpus" else LABEL, second_line]
    project.write(f"suites/s/{file}.jsonl", "\n".join(x if isinstance(x, str) else json.dumps(x) for x in lines))
    outcome = project.run("suite")
    assert outcome.code == 2
    assert f"{file}.jsonl: line 2" in outcome.text
    assert message in outcome.text


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ({"label": "agent"}, '"agentId" is missing'),
        ({"label": "agent", "agentId": "bos"}, 'Did you mean "boss"?'),
        ({"label": "none", "kind": "idle"}, 'must be "chat"'),
    ],
)
def test_a_bad_discovery_label_is_refused(project, label, message):
    discovery(project)
    project.write("suites/s/labels.jsonl", [{"id": "p0", **label}])
    outcome = project.run("suite")
    assert outcome.code == 2
    assert "labels.jsonl: line 1" in outcome.text
    assert message in outcome.text


@pytest.mark.parametrize("agents", [None, AGENTS, catalog({"ID": "A"}), {"agents": [{"Name": "No id"}]}])
def test_discovery_needs_a_sound_catalog(project, agents):
    discovery(project)
    path = project.write("suites/s/agents.json", agents)
    if agents is None:
        path.unlink()
    outcome = project.run("suite")
    assert outcome.code == 2
    assert "agents.json" in outcome.text


def test_a_manager_that_is_no_agent_is_warned_of(project):
    discovery(project, agents=catalog() | {"conversation_manager_id": "bos"})
    assert '"bos" is the ID of no agent' in project.run("validate").text


def test_labels_come_from_the_chosen_source_and_strays_are_counted(project):
    routing(project, ["continue"] * 3, [point("p0"), point(7), point("bare")], labelSource="review")
    labels = [
        {"id": "P0", "label": "switch", "source": "construction"},
        {"id": "P0", "label": "continue", "source": "Review", "note": {"any": ["thing"]}},
        {"id": "p0", "label": "continue", "source": "review"},
        {"id": "7", "label": "switch"},
        {"id": "bare", "label": "switch", "Source": "construction"},
        {"id": "gone", "label": "switch", "source": "review"},
    ]
    project.write("suites/s/labels.jsonl", labels)
    outcome = project.results()
    assert {case["id"]: case["expected"]["label"] for case in outcome.json["cases"]} == {
        "p0": "continue",
        "7": "switch",
    }
    assert "1 unlabelled point" in outcome.text
    assert "1 orphan label" in outcome.text


def test_a_source_with_no_labels_is_refused(project):
    routing(project)
    project.write("suites/s/labels.jsonl", [LABEL | {"source": "review"}])
    outcome = project.run("suite")
    assert outcome.code == 2
    assert 'no point has a label from "construction"' in outcome.text


def test_a_matrix_file_gives_title_repeats_cells_and_oracles(project):
    strict = {"type": "decision-label-match", "config": {"threshold": 0.95}}
    cells = [{"label": "x"}, {"label": "y", "stateLayout": "structured"}]
    project.write(
        "suites/s/m.json", {"suiteName": "Ours", "reps": 2, "cells": cells, "oracles": [strict], "pinnedAt": "May"}
    )
    project.recorded([routed(0, 0.9)])
    routing(project, matrixFile="m.json")
    outcome = project.results()
    assert [(r["cell"], r["status"]) for r in outcome.results] == [("x", "failed")] * 2 + [("y", "failed")] * 2
    assert outcome.json["suites"][0]["title"] == "Ours"
    routing(project, matrixFile="m.json", repeats=1, oracles=[{"type": "decision-label-match"}])
    assert project.results().statuses == ["passed", "passed"]


def test_keys_of_the_other_driver_do_not_pass_in_silence(project):
    routing(project, policy={"similarityFloor": 0.2})
    assert '"similarityFloor" has no effect' in project.run("validate").text
    routing(project, cells=[{"baseline": "semantic-search"}])
    assert project.run("validate").code == 2


def test_the_examples_pass_with_no_model_and_can_be_calibrated(project):
    chosen = ["--suites-dir", REPOSITORY / "suites", "--suite", "routing", "--suite", "discovery", "--suite", "prompt"]
    checked = project.run("validate", *chosen)
    assert checked.code == 0
    assert checked.err == ""
    assert project.results(*chosen).code == 0
    fitted = project.run("calibrate", "latest", "-o", "-").json["calibrations"]
    assert [entry["question"] for entry in fitted] == ["agent", "anyApplies", "continues"]
