import json
import random

import pytest

from evalrun.analysis.comparison import compare_baselines
from evalrun.analysis.gates import regression_gate
from evalrun.records.metrics import PASS_RATE, MetricSpec
from evalrun.records.outcomes import Baseline, CellValues, Outcome, SuiteCases
from tests.support.project import answers, questions


def run_with(project, failing, *flags, size=10):
    project.suite(questions(size))
    project.recorded(answers(*("no" if number in failing else "Marta" for number in range(size))))
    return project.results(*flags)


def test_two_of_ten_break(project):
    run_with(project, ())
    outcome = run_with(project, (3, 7), "--baseline", "latest")
    (cell,) = outcome.json["comparison"]["cells"]
    assert (cell["broken"], cell["pValue"], cell["verdict"], cell["delta"]) == (["q3", "q7"], 0.5, "inconclusive", -0.2)
    assert outcome.code == 1
    assert "too few cases" in outcome.text
    # `latest` is the latest run that exited 0, so the failing run above is passed over.
    assert run_with(project, (3, 7), "--baseline", "latest").code == 1
    assert run_with(project, (3, 7), "--baseline", "latest", "--regression", "significant").code == 0
    worse = run_with(project, range(9), "--baseline", "latest", "--regression", "significant")
    assert (worse.code, worse.json["comparison"]["cells"][0]["verdict"]) == (1, "worse")


def test_a_baseline_covers_known_failures_and_not_new_cases(project):
    run_with(project, (1, 2), size=4)
    assert project.run("baseline", "latest").code == 0
    written = (project.root / "baseline.json").read_text()
    assert json.loads(written)["cells"][0]["cases"] == {"q0": "1/1", "q1": "0/1", "q2": "0/1", "q3": "1/1"}

    fixed = run_with(project, (1,), "--baseline", "baseline.json", size=3)
    (cell,) = fixed.json["comparison"]["cells"]
    assert (fixed.code, cell["fixed"], cell["removed"]) == (0, ["q2"], ["q3"])
    added = run_with(project, (1, 2, 4), "--baseline", "baseline.json", size=5)
    assert (added.code, added.json["comparison"]["cells"][0]["added"]) == (1, ["q4"])

    run_with(project, (1, 2), size=4)
    assert project.run("baseline", "latest", "-o", "-").out == written


def test_a_baseline_that_shares_no_case_is_refused(project):
    project.write(
        "other.json",
        {"formatVersion": 1, "kind": "baseline", "cells": [{"suite": "s", "label": "default", "cases": {"x": "1/1"}}]},
    )
    outcome = run_with(project, (), "--baseline", "other.json")
    assert outcome.code == 2
    assert "shares no case" in outcome.text


def test_a_cell_that_the_baseline_scored_may_not_be_skipped(project):
    project.suite(questions(1))
    cells = [{"suite": "s", "label": "llm-fast-balanced", "cases": {"q0": "1/1"}}]
    project.write("b.json", {"formatVersion": 1, "kind": "baseline", "cells": cells})
    outcome = project.run("suite", "--baseline", "b.json", "--no-gate")
    assert outcome.code == 3
    assert "though the baseline scored it" in outcome.text


def test_compare_two_runs(project):
    first, second = (run_with(project, failing).json["runId"] for failing in ((), (2,)))
    outcome = project.run("compare", first[:6], second, "--json", "-")
    assert (outcome.code, outcome.json["comparison"]["cells"][0]["broken"]) == (1, ["q2"])
    assert project.run("compare", second, first).code == 0
    assert "same: none of 10 cases changed" in project.run("compare", first, first).text
    project.recorded(answers(*["Marta"] * 9))
    project.results()
    assert project.run("compare", first, "latest").code == 3


def test_compare_two_cells_of_one_run(project):
    project.suite(questions(8), cells=[{"label": "old"}, {"label": "new"}])
    project.recorded([*answers(*["no"] * 8, cell="old"), *answers(*["Marta"] * 8, cell="new")])
    project.results()
    (cell,) = project.run("compare", "latest", "--cell", "old", "--cell", "new", "--json", "-").json["comparison"][
        "cells"
    ]
    assert (cell["label"], cell["against"], cell["verdict"], cell["pValue"]) == ("new", "old", "better", 2 / 2**8)
    assert project.run("compare", "latest", "--cell", "old", "--cell", "nwe").code == 2


def sides(*runs):
    suites = {"s": SuiteCases(set(), {"passRate": PASS_RATE})}

    def values(cell):
        return CellValues({case: Outcome(*tally) for case, tally in cell.items()})

    return [Baseline("", {("s", label): values(cell) for label, cell in run.items()}, suites) for run in runs]


def test_with_repeats_a_case_breaks_when_it_always_passed_and_now_mostly_fails():
    before = {"broken": (3, 3), "slipped": (3, 3), "was flaky": (2, 3), "fixed": (0, 3)}
    after = {"broken": (1, 3), "slipped": (2, 3), "was flaky": (0, 3), "fixed": (2, 3)}
    (cell,) = compare_baselines(*sides({"c": before}, {"c": after})).cells
    assert (cell.broken, cell.fixed) == (["broken"], ["fixed"])


def test_the_verdict_is_corrected_for_the_number_of_cells():
    passing, failing = ({f"q{number}": (passed, 1) for number in range(6)} for passed in (1, 0))
    assert compare_baselines(*sides({"a": passing}, {"a": failing})).cells[0].verdict == "worse"
    two = compare_baselines(*sides({"a": passing, "b": passing}, {"a": failing, "b": passing}))
    assert [cell.verdict for cell in two.cells] == ["inconclusive", "same"]


@pytest.mark.parametrize(("cells", "repeats"), [(1, 1), (4, 1), (3, 3)])
def test_an_unchanged_noisy_system_seldom_fails(cells, repeats):
    draw = random.Random(7)
    chances = [draw.uniform(0.3, 1) for _ in range(60)]

    def run(handicap=0.0):
        return {
            str(cell): {
                str(case): (sum(draw.random() < chance - handicap for _ in range(repeats)), repeats)
                for case, chance in enumerate(chances)
            }
            for cell in range(cells)
        }

    def failure_rate(handicap, runs):
        comparisons = (compare_baselines(*sides(run(), run(handicap))) for _ in range(runs))
        return (
            sum(any(regression_gate(cell, "significant").outcome == "failed" for cell in c.cells) for c in comparisons)
            / runs
        )

    assert failure_rate(0, 400) <= 0.05
    assert failure_rate(0.35, 40) > 0.8


@pytest.mark.parametrize("group_size", [1, 5])
def test_an_unchanged_system_seldom_fails_on_any_of_many_metrics(group_size):
    draw, cases = random.Random(11), [str(number) for number in range(50)]
    specs = {name: MetricSpec(name=name, unbounded=True, higher_is_better=name < "c") for name in "abcde"}
    suites = {"s": SuiteCases(set(cases), specs, {case: str(int(case) // group_size) for case in cases})}

    def values(shift):
        luck = [draw.gauss(0, 1) for _ in cases]
        return {case: shift + luck[int(case) // group_size] + draw.expovariate(2) for case in cases}

    def run(shift=0.0):
        cells = {
            ("s", label): CellValues({}, {name: values(shift * (name == "e")) for name in specs}) for label in "xy"
        }
        return Baseline("", cells, suites)

    def failure_rate(shift, runs):
        comparisons = (compare_baselines(run(), run(shift)) for _ in range(runs))
        return sum(any(cell.verdict == "worse" for cell in one.cells) for one in comparisons) / runs

    assert failure_rate(0, 100) <= 0.05
    assert failure_rate(5, 10) > 0.8
