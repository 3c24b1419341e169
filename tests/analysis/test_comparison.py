import json
import math
import random

import pytest

from evalrun.analysis.comparison import compare_baselines
from evalrun.records.metrics import PASS_RATE, MetricSpec
from evalrun.records.outcomes import Baseline, CellValues, Outcome, SuiteCases
from tests.support.noisy import NoisySystem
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


@pytest.mark.parametrize("baseline", ["baseline.json", "latest"])
def test_a_case_that_broke_by_an_edit_to_its_expectation_is_named(project, baseline):
    run_with(project, (), size=3)
    project.run("baseline", "latest")
    edited, kept, other = questions(3)
    project.suite([edited | {"expected": {"answerMustMention": ["Jonas"]}}, kept, other])
    project.recorded(answers("Marta", "no", "Marta"))
    outcome = project.results("--baseline", baseline)
    (cell,) = outcome.json["comparison"]["cells"]
    assert cell["broken"] == ["q0", "q1"]
    assert cell["edited"] == ["q0"]
    assert outcome.json["verdict"]["reason"].endswith("the expectation was edited for q0")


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


@pytest.mark.parametrize("tally", ["3/2", "1/0", "-1/2", "yes"])
def test_a_baseline_with_an_impossible_tally_is_refused(project, tally):
    cells = [{"suite": "s", "label": "default", "cases": {"q0": tally}}]
    project.write("b.json", {"formatVersion": 2, "kind": "baseline", "cells": cells})
    outcome = run_with(project, (), "--baseline", "b.json")
    assert outcome.code == 2
    assert f'case "q0" has "{tally}", not a tally' in outcome.text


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
    assert failure_rate(5, 10) > 0.8
