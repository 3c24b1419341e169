import itertools
import json
import random

import numpy as np
import pytest

import evalrun
from evalrun.analysis.cells import SuiteMeasurer
from evalrun.analysis.race import Elimination
from evalrun.drivers.question_answering.driver import QuestionAnsweringDriver
from evalrun.records.suite import Case
from evalrun.records.trial import TrialSummary
from evalrun.stats.betting import Bets
from tests.support.project import answers, questions
from tests.support.sweeps import SUITE, number, performance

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
    assert close["counts"]["skipped"] == 0
    assert close["gates"][1]["outcome"] == "failed"
    assert outcome.code == 0
    skipped = sum(result["skipReason"] == "outraced" for result in outcome.results)
    assert race["trialsSaved"] == skipped
    assert race["trialsRun"] == 4 * SIZE - skipped
    assert race["secondsSaved"] == pytest.approx(skipped / 100)
    assert "race: 3 of 4 cells are left" in outcome.err
    assert "partial: outraced by" in outcome.text
    assert [cell["label"] for cell in json.loads(project.run("baseline", "latest", "-o", "-").out)["cells"]] == [
        "best",
        "close",
    ]
    rescored = project.run("rescore", "latest", "--min", "passRate=0.88", "--json", "-")
    assert rescored.code == 0
    assert stops(rescored) == stops(outcome)
    assert project.run("suite", "--race", "--min", "passRate=0.99").code == 1


def test_a_cell_that_errs_or_fails_another_gate_stops_no_other(project):
    slow = answers(*outcomes(1.0), latencyMs=900)
    prepare(project, slow=slow, fair=0.5)
    assert list(stops(project.results("--race"))) == ["fair"]
    outcome = project.results("--race", "--max", "latencyP50Ms=100", "--min", "passRate=0.3")
    assert stops(outcome) == {}
    assert outcome.json["suites"][0]["recommendation"]["cell"] == "fair"
    assert outcome.code == 0
    prepare(project, erring=slow[::2], fair=0.2)
    outcome = project.results("--race")
    assert stops(outcome) == {}
    assert outcome.code == 3


def test_a_race_that_runs_out_of_money_resumes_to_the_same_result(project):
    spent = {"model": "gpt-4o-mini", "usage": {"inputTokens": 1_000_000, "outputTokens": 0}}
    prepare(
        project,
        **{label: answers(*outcomes(chance), **spent) for label, chance in (("a", 0.3), ("b", 0.9), ("c", 0.7))},
    )
    whole = project.results("--race", "--no-gate")
    assert project.run("suite", "--race", "--max-cost", "9").code == 3
    resumed = project.results("--race", "--no-gate", "--resume", "latest")
    assert stops(resumed) == stops(whole)
    assert resumed.statuses == whole.statuses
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
    assert outcome.code == 2
    assert reason in outcome.text


@pytest.mark.parametrize("rivals", [[0.7], [0.699] * 7, [0.69, 0.68, 0.6, 0.5, 0.3]])
def test_the_best_cell_survives_however_often_the_race_looks(rivals):
    draw, chances, runs, lost = np.random.default_rng(4), np.array([0.7, *rivals]), 80, 0
    cells = list(range(len(chances)))
    for _ in range(runs):
        bets = Bets(len(cells))
        for scores in draw.random((15, 30, len(cells))) < chances:
            bets.settle(cells, scores)
            if bets.beaten_by(0, cells[1:]) is not None:
                lost += 1
                break
    assert lost / runs <= 0.05


def test_what_a_race_stopped_cannot_pass_a_baseline_or_lose_on_another_objective(project):
    project.suite(questions(40), matrix={"params.k": [1, 2]})
    project.python("def answer(request): return 'Marta'")
    project.run("suite", "--json", "whole.json")
    project.python("def answer(request): return 'Marta' if request.cell.params['k'] == 2 else 'no'")
    raced = project.run("suite", "--race", "--json", "race.json")
    assert raced.code == 0
    assert "40 trials, the best" in raced.text
    compared = project.run("compare", "whole.json", "race.json")
    assert compared.code == 3
    assert "the race stopped s / k=1" in compared.text
    for flags, why in ((["--baseline", "whole.json"], "was a race"), (["--objective", "score"], "raced on passRate")):
        outcome = project.run("rescore", "race.json", *flags)
        assert outcome.code == 2
        assert why in outcome.text


def test_a_race_with_values_alone_is_run_on_the_first_column(project):
    project.suite([{"input": f"Question {index}?"} for index in range(40)], matrix={"params.k": [0, 1]})
    source = """
        import evalrun

        def answer(request):
            return {"answer": "", "k": request.cell.params["k"]}

        @evalrun.metric(range=(0, 1))
        def m(case, output):
            return output["extra"]["k"]
    """
    project.python(source, {"plugins": ["app:m"]})
    for command in (["suite", "--race", "--metric", "m"], ["rescore", "latest"]):
        outcome = project.run(*command, "--min", "m=0.9", "--json", "-")
        assert outcome.code == 0
        assert outcome.cell("k=0")["outraced"]["by"] == "k=1"


def test_a_cell_that_fails_its_own_gate_on_the_objective_stops_no_other(project):
    def system(request):
        return "Marta" if number(request.input) < request.cell.params["passes"] else "no"

    cells = [
        {"label": "strict", "params": {"passes": 30}, "gate": {"passRate": {"min": 0.99}}},
        {"label": "lax", "params": {"passes": 8}, "gate": {"passRate": {"min": 0.1}}},
    ]
    result = evalrun.run({"cells": cells, "questions": questions(40)}, target=system, race=True)
    assert result.exit_code == 0
    assert result.suites[0].recommendation.cell == "lax"


def race_in_turn(lots, chances, draw, size):
    """The cells, and how many cases each ran."""
    cells = {label: performance(label, [1]).cell for label in chances}
    cases = {str(number): Case(id=str(number), input="", expected={}) for number in range(size)}
    race = Elimination(SuiteMeasurer(SUITE, QuestionAnsweringDriver(), cases), list(cells.values()))
    ran = {label: [] for label in cells}
    for lot in lots:
        for next_cases in race.rounds([cells[label] for label in lot]):
            for cell, case in itertools.product(race.running, next_cases):
                status = "passed" if draw.random() < chances[cell.label] else "failed"
                race.add(TrialSummary(suite="s", cell=cell.label, case=case.id, repeat=0, status=status))
                ran[cell.label].append(case.id)
    return cells, ran


def test_later_cells_race_against_the_results_of_earlier_ones_in_the_same_order():
    cells, ran = race_in_turn(["a", "b", "cd"], {"a": 0.8, "b": 0.2, "c": 0.95, "d": 0.3}, random.Random(0), 200)
    assert [label for label, cell in cells.items() if cell.outraced] == ["b", "d"]
    assert cells["b"].outraced.by == "a"
    assert ran["b"] == ran["a"][: cells["b"].outraced.after_cases]
    assert ran["c"] == ran["a"]


def test_the_best_cell_survives_when_it_comes_last():
    draw, chances = random.Random(0), {"a": 0.7, "b": 0.7, "c": 0.7, "d": 0.701}
    lost = sum(bool(race_in_turn(["ab", "c", "d"], chances, draw, 100)[0]["d"].outraced) for _ in range(60))
    assert lost <= 3


@pytest.mark.parametrize(("size", "warns"), [(40, True), (120, False)])
def test_a_race_says_beforehand_when_few_cases_will_save_little(project, size, warns):
    prepare(project, questions(size), a=0.9, b=0.9)
    assert ("--race will save little" in project.run("suite", "--race", "--dry-run").text) == warns
