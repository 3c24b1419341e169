import math
import random

import pytest

from evalrun.analysis.comparison import compare_baselines
from evalrun.records.metrics import MetricSpec
from evalrun.records.outcomes import Baseline, CellValues, SuiteCases
from evalrun.stats import paired
from tests.support.comparisons import run_with, sides
from tests.support.noisy import NoisySystem
from tests.support.project import answers, questions


def test_the_verdict_is_corrected_for_the_cells_that_changed():
    passing, failing = ({f"q{number}": (passed, 1) for number in range(5)} for passed in (1, 0))
    slipped = passing | {"q0": (0, 1)}
    beside_a_steady_cell = compare_baselines(*sides({"a": passing, "b": passing}, {"a": failing, "b": passing}))
    assert [cell.verdict for cell in beside_a_steady_cell.cells] == ["worse", "same"]
    beside_a_noisy_cell = compare_baselines(*sides({"a": passing, "b": passing}, {"a": failing, "b": slipped}))
    assert [cell.verdict for cell in beside_a_noisy_cell.cells] == ["inconclusive", "inconclusive"]


@pytest.mark.parametrize("baseline", ["baseline.json", "latest"])
def test_a_few_cases_that_collapse_over_many_repeats_are_significant(project, baseline):
    run_with(project, (), "--repeats", 20, size=12)
    project.run("baseline", "latest")
    outcome = run_with(project, (1, 2), "--repeats", 20, "--baseline", baseline, "--regression", "significant", size=12)
    assert outcome.code == 1
    passes = outcome.json["comparison"]["cells"][0]["metrics"]["passRate"]
    assert passes["pValue"] == 0.5
    assert passes["oneSidedPValue"] == pytest.approx(1 / math.comb(40, 20) ** 2)
    assert "p =" not in outcome.json["verdict"]["reason"]


@pytest.mark.parametrize("group_size", [1, 5])
def test_five_of_forty_cases_that_collapse_among_flaky_ones_are_worse(group_size):
    draw = random.Random(1)

    def run(first_five):
        flaky = {str(case): (sum(draw.random() < 0.8 for _ in range(20)), 20) for case in range(5, 40)}
        return {"c": {str(case): (first_five, 20) for case in range(5)} | flaky}

    before, after = sides(run(20), run(0))
    after.suites["s"].groups = {str(case): str(case // group_size) for case in range(40)}
    assert compare_baselines(before, after).cells[0].verdict == "worse"


def test_only_a_pass_under_the_lax_rule_says_what_it_could_have_missed(project):
    run_with(project, (), size=100)
    assert "missed" not in run_with(project, (), "--baseline", "latest", size=100).json["verdict"]["reason"]
    lax = run_with(project, (3,), "--baseline", "latest", "--regression", "significant", size=100)
    assert lax.json["verdict"]["reason"].endswith(
        "a drop of up to 7.6 points in passRate could have been missed; "
        "--repeats 3, here and in the baseline, would halve that"
    )
    assert "could have been missed" in project.run("compare", "latest", "latest", "--regression", "significant").text


@pytest.mark.parametrize(
    ("design", "power"),
    [
        ({"repeats": (1, 1)}, 0.55),
        ({"repeats": (3, 3)}, 0.88),
        ({"repeats": (3, 3), "cells": 5}, 0.85),
        ({"repeats": (3, 3), "baseline": "old file"}, 0.88),
    ],
)
def test_a_drop_of_ten_points_is_caught(design, power):
    assert NoisySystem(metrics=2, **design).share_failing(0.1, runs=40) >= power


@pytest.mark.parametrize(
    "design",
    [
        {"repeats": (1, 1), "metrics": 3},
        {"repeats": (3, 3), "cells": 2},
        {"repeats": (1, 8)},
        {"repeats": (8, 1)},
        {"repeats": (3, 3), "group_size": 4},
        {"repeats": (1, 4), "group_size": 4},
        {"repeats": (2, 4), "metrics": 2, "baseline": "old file"},
    ],
)
def test_an_unchanged_noisy_system_seldom_fails(design):
    assert NoisySystem(**{"cases": 40, "metrics": 1} | design).share_failing(0, runs=200) <= 0.05


def test_the_drop_that_could_be_missed_is_caught_four_times_in_five_and_more_repeats_halve_it():
    spots = [NoisySystem(metrics=1, seed=seed).compare(0).cells[0].blind_spot for seed in range(9)]
    spot = sorted(spots, key=lambda spot: spot.drop)[4]
    assert 0.75 <= NoisySystem(metrics=1).share_failing(spot.drop, runs=100) <= 0.95
    repeated = NoisySystem(metrics=1, repeats=(spot.repeats_to_halve,) * 2)
    assert repeated.share_failing(spot.drop / 2, runs=100) >= 0.75


def test_a_baseline_file_keeps_every_repeat_and_so_gives_the_verdicts_of_its_run():
    from_run, from_file = (NoisySystem(30, (3, 2), metrics=3, baseline=kind).compare(0.1) for kind in ("run", "file"))
    for name, result in from_run.cells[0].metrics.items():
        assert from_file.cells[0].metrics[name].one_sided_p_value == pytest.approx(result.one_sided_p_value)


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

    assert failure_rate(0, 40) <= 0.05
    assert failure_rate(5, 3) == 1


@pytest.mark.parametrize("repeats", [(1, 10), (10, 1), (3, 15)])
@pytest.mark.parametrize("cases", [20, 60])
def test_other_repeats_are_seldom_a_significant_change(repeats, cases):
    rng = random.Random(0)

    def change():
        before, after = (sum(rng.random() < 0.95 for _ in range(count)) / count for count in repeats)
        return after - before

    alarms = sum(paired.across_runs([change() for _ in range(cases)], 1, repeats) < 0.05 for _ in range(200))
    assert alarms <= 10


@pytest.mark.parametrize("baseline", ["baseline.json", "latest"])
def test_rare_failures_that_more_repeats_reveal_are_no_regression(project, baseline):
    project.suite(questions(12))
    project.recorded(answers(*["Marta"] * 12))
    project.run("suite")
    project.run("baseline", "latest")
    flags = ("suite", "--baseline", baseline, "--regression", "significant", "--repeats", 10)
    project.recorded(answers(*["no"] * 12))
    assert project.run(*flags).code == 1
    project.recorded([*answers(*["Marta"] * 12), *answers(*["no"] * 8, repeat=3)])
    outcome = project.run(*flags)
    assert outcome.code == 0
    assert "the repeats differ (1 and 10)" in outcome.text


def test_a_metric_that_mirrors_the_objective_does_not_share_its_part_of_the_false_alarms():
    before, after = sides(*({"c": {str(case): (passed, 1) for case in range(5)}} for passed in (0, 1)))
    after.suites["s"].metrics["mirror"] = MetricSpec(name="mirror")
    for side, value in ((before, 1), (after, 0)):
        side.cells["s", "c"].by_metric["mirror"] = dict.fromkeys("01234", value)
    metrics = compare_baselines(before, after).cells[0].metrics
    assert metrics["passRate"].verdict == "better"
    assert metrics["mirror"].verdict == "inconclusive"
