import json
import random

import numpy as np
import pytest

from evalrun.stats.betting import Bets
from tests.support.project import answers, questions

SIZE = 120


def outcomes(chance):
    draw = random.Random(1)
    return ["Marta" if draw.random() < chance else "no" for _ in range(SIZE)]


def prepare(project, cases=None, suite=None, **cells):
    """Each cell is given as its chance of passing, or as its recorded lines."""
    cells = cells or {"poor": 0.2, "best": 0.9, "close": 0.85, "fair": 0.6}
    project.suite(cases or questions(SIZE), cells=[{"label": label} for label in cells], **(suite or {}))
    lines = [
        line | {"cell": label}
        for label, given in cells.items()
        for line in (answers(*outcomes(given), latencyMs=10) if isinstance(given, float) else given)
    ]
    project.recorded(lines)


def stops(outcome):
    return {cell["label"]: cell["outraced"] for cell in outcome.json["cells"] if cell["outraced"]}


def test_losers_stop_early_and_the_winner_gives_the_verdict(project):
    prepare(project)
    outcome = project.results("--race", "--min", "passRate=0.88", "--html", "r.html")
    assert list(stops(outcome)) == ["poor", "fair"]
    assert stops(outcome)["poor"]["afterCases"] < stops(outcome)["fair"]["afterCases"] < SIZE
    poor, close, race = outcome.cell("poor"), outcome.cell("close"), outcome.json["suites"][0]["race"]
    assert [gate["name"] for gate in poor["gates"]] == ["measured"]
    assert (close["counts"]["skipped"], close["gates"][1]["outcome"], outcome.code) == (0, "failed", 0)
    skipped = sum(result["skipReason"] == "outraced" for result in outcome.results)
    assert (race["trialsSaved"], race["trialsRun"], race["secondsSaved"]) == (
        skipped,
        4 * SIZE - skipped,
        pytest.approx(skipped / 100),
    )
    assert "race: 3 of 4 cells are left" in outcome.err
    assert "partial: outraced by" in outcome.text
    assert [cell["label"] for cell in json.loads(project.run("baseline", "latest", "-o", "-").out)["cells"]] == [
        "best",
        "close",
    ]
    rescored = project.run("rescore", "latest", "--min", "passRate=0.88", "--json", "-")
    assert (rescored.code, stops(rescored)) == (0, stops(outcome))
    assert project.run("suite", "--race", "--min", "passRate=0.99").code == 1


def test_a_cell_that_errs_or_fails_another_gate_stops_no_other(project):
    slow = answers(*outcomes(1.0), latencyMs=900)
    prepare(project, slow=slow, fair=0.5)
    assert list(stops(project.results("--race"))) == ["fair"]
    outcome = project.results("--race", "--max", "latencyP50Ms=100", "--min", "passRate=0.3")
    assert (stops(outcome), outcome.json["suites"][0]["recommendation"]["cell"], outcome.code) == ({}, "fair", 0)
    prepare(project, erring=slow[::2], fair=0.2)
    outcome = project.results("--race")
    assert (stops(outcome), outcome.code) == ({}, 3)


def test_a_race_that_runs_out_of_money_resumes_to_the_same_result(project):
    spent = {"model": "gpt-4o-mini", "usage": {"inputTokens": 1_000_000, "outputTokens": 0}}
    prepare(
        project,
        **{label: answers(*outcomes(chance), **spent) for label, chance in (("a", 0.3), ("b", 0.9), ("c", 0.7))},
    )
    whole = project.results("--race", "--no-gate")
    assert project.run("suite", "--race", "--max-cost", "9").code == 3
    resumed = project.results("--race", "--no-gate", "--resume", "latest")
    assert (stops(resumed), resumed.statuses) == (stops(whole), whole.statuses)
    assert sum(result["reused"] for result in resumed.results) == 60
    assert resumed.json["suites"][0]["race"]["costSavedUsd"] > 0


def test_groups_and_repeats_run_whole(project):
    cases = [case | {"group": f"g{number // 3}"} for number, case in enumerate(questions(SIZE))]
    prepare(project, cases, {"repeats": 2}, poor=0.1, best=0.95)
    outcome = project.results("--race", "--no-gate")
    ran = [one["case"] for one in outcome.results if one["cell"] == "poor" and one["status"] != "skipped"]
    assert len(ran) == 2 * stops(outcome)["poor"]["afterCases"] == 6 * len({int(case[1:]) // 3 for case in ran})


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--shard 1/2", "--shard needs all"),
        ("--baseline latest", "--baseline needs all"),
        ("--objective latencyP50Ms", "no value for each case"),
        ("--objective words", "is unbounded"),
        ("--combo best", "nothing to race"),
    ],
)
def test_a_race_that_cannot_be_run_is_refused(project, flags, reason):
    prepare(project)
    project.write("own.py", "import evalrun\n@evalrun.metric\ndef words(case, output): return 2")
    project.target({"plugins": ["own:words"]}, type="recorded", file="outputs.jsonl")
    outcome = project.run("suite", "--race", *flags.split())
    assert (outcome.code, reason in outcome.text) == (2, True)


@pytest.mark.parametrize("rivals", [[0.7], [0.699] * 7, [0.69, 0.68, 0.6, 0.5, 0.3]])
def test_the_best_cell_survives_however_often_the_race_looks(rivals):
    draw, chances, runs, lost = np.random.default_rng(4), np.array([0.7, *rivals]), 150, 0
    cells = list(range(len(chances)))
    for _ in range(runs):
        bets = Bets(len(cells))
        for scores in draw.random((25, 20, len(cells))) < chances:
            bets.settle(cells, scores)
            if bets.beaten_by(0, cells[1:]) is not None:
                lost += 1
                break
    assert lost / runs <= 0.05
