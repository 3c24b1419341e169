import json
import shutil

import pytest

import evalrun
from evalrun.analysis.comparison import compare_baselines
from tests.support.comparisons import run_with, sides
from tests.support.project import answers, questions
from tests.support.sweeps import SWEEP, constant, right


def test_two_of_ten_break(project):
    run_with(project, ())
    outcome = run_with(project, (3, 7), "--baseline", "latest")
    (cell,) = outcome.json["comparison"]["cells"]
    assert cell["broken"] == ["q3", "q7"]
    assert cell["pValue"] == 0.5
    assert cell["verdict"] == "inconclusive"
    assert cell["delta"] == -0.2
    assert outcome.code == 1
    assert "too few cases" in outcome.text
    # `latest` is the latest run that exited 0, so the failing run above is passed over.
    assert run_with(project, (3, 7), "--baseline", "latest").code == 1
    assert run_with(project, (3, 7), "--baseline", "latest", "--regression", "significant").code == 0
    worse = run_with(project, range(9), "--baseline", "latest", "--regression", "significant")
    assert worse.code == 1
    assert worse.json["comparison"]["cells"][0]["verdict"] == "worse"


def test_a_baseline_covers_known_failures_and_not_new_cases(project):
    run_with(project, (1, 2), size=4)
    assert project.run("baseline", "latest").code == 0
    written = (project.root / "baseline.json").read_text()
    assert json.loads(written)["cells"][0]["cases"] == {"q0": "1/1", "q1": "0/1", "q2": "0/1", "q3": "1/1"}

    fixed = run_with(project, (1,), "--baseline", "baseline.json", size=3)
    (cell,) = fixed.json["comparison"]["cells"]
    assert fixed.code == 0
    assert cell["fixed"] == ["q2"]
    assert cell["removed"] == ["q3"]
    added = run_with(project, (1, 2, 4), "--baseline", "baseline.json", size=5)
    assert added.code == 1
    assert added.json["comparison"]["cells"][0]["added"] == ["q4"]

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
    assert outcome.code == 1
    assert outcome.json["comparison"]["cells"][0]["broken"] == ["q2"]
    assert project.run("compare", second, first).code == 0
    assert "same: none of 10 cases changed" in project.run("compare", first, first).text
    project.recorded(answers(*["Marta"] * 9))
    project.results()
    assert project.run("compare", first, "latest").code == 3


def test_compare_two_cells_of_one_run(project):
    project.suite(questions(8), cells=[{"label": "old"}, {"label": "new"}])
    project.recorded([*answers(*["no"] * 8, cell="old"), *answers(*["Marta"] * 8, cell="new")])
    project.results()
    outcome = project.run("compare", "latest", "--cell", "old", "--cell", "new", "--json", "-")
    (cell,) = outcome.json["comparison"]["cells"]
    assert cell["label"] == "new"
    assert cell["against"] == "old"
    assert cell["verdict"] == "better"
    assert cell["pValue"] == 2 / 2**8
    assert project.run("compare", "latest", "--cell", "old", "--cell", "nwe").code == 2


def test_with_repeats_a_case_breaks_when_it_always_passed_and_now_mostly_fails():
    before = {"broken": (3, 3), "slipped": (3, 3), "was flaky": (2, 3), "fixed": (0, 3)}
    after = {"broken": (1, 3), "slipped": (2, 3), "was flaky": (0, 3), "fixed": (2, 3)}
    (cell,) = compare_baselines(*sides({"c": before}, {"c": after})).cells
    assert cell.broken == ["broken"]
    assert cell.fixed == ["fixed"]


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


@pytest.mark.parametrize("tally", ["3/2", "1/0", "-1/2", "yes"])
def test_a_baseline_with_an_impossible_tally_is_refused(project, tally):
    cells = [{"suite": "s", "label": "default", "cases": {"q0": tally}}]
    project.write("b.json", {"formatVersion": 2, "kind": "baseline", "cells": cells})
    outcome = run_with(project, (), "--baseline", "b.json")
    assert outcome.code == 2
    assert f'case "q0" has "{tally}", not a tally' in outcome.text


def test_a_metric_that_the_baseline_lacks_is_named(project):
    before, after = (evalrun.run(SWEEP, target=right, metrics=metrics) for metrics in ([], [constant(1)]))
    assert evalrun.compare(before, after).notes == ["The baseline has no values of m, so a change there is not seen."]


@pytest.mark.parametrize(("cases", "repeats", "code"), [(5, 3, 1), (1, 15, 1), (1, 3, 0)])
def test_flaky_cases_that_now_never_pass_are_broken_unless_chance_explains_it(project, cases, repeats, code):
    project.suite(questions(cases), repeats=3)
    project.recorded([*answers(*["Marta"] * cases), *answers(*["no"] * cases, repeat=2)])
    project.run("suite")
    project.run("baseline", "latest")
    project.recorded(answers(*["no"] * cases))
    assert project.run("suite", "--baseline", "baseline.json", "--repeats", repeats).code == code


def test_a_renamed_suite_or_cell_is_named_unless_a_filter_left_it_out(project):
    for name in "ab":
        project.suite(questions(2), name, gate={"passRate": {"min": 0}}, cells=[{"label": "x"}, {"label": "y"}])
    project.recorded(answers("Marta", "Marta"))
    project.run("suite")
    project.run("baseline", "latest")
    for flags in (["--suite", "a"], ["--combo", "x"], ["--case", "q0"]):
        assert project.run("suite", "--baseline", "baseline.json", *flags).code == 0
    shutil.move(project.root / "suites/b", project.root / "suites/renamed")
    for flags in ([], ["--combo", "x"]):
        outcome = project.run("suite", "--baseline", "baseline.json", *flags)
        assert outcome.code == 3
        assert "the baseline scored b / x, b / y, which this run lacks" in outcome.text
    assert project.run("compare", "baseline.json", "latest").code == 3
    project.suite(questions(2), "a", gate={"passRate": {"min": 0}}, cells=[{"label": "x"}])
    assert "scored a / y" in project.run("suite", "--baseline", "baseline.json", "--suite", "a").text


@pytest.mark.parametrize("gives", ["evalrun.Check(passed=True)", "{'depth': 1}"])
def test_cases_or_values_that_are_no_longer_scored_are_named(project, gives):
    source = f"""
        import evalrun
        class Own(evalrun.Oracle):
            name = "own"
            metrics = (evalrun.MetricSpec(name="depth"),)
            def check(self, case, output):
                return {gives} if output["answer"] == "Marta" else None
    """
    project.write("own.py", source)
    cases = [{"id": f"q{number}", "input": "Who?"} for number in range(5)]
    project.suite(cases if "Check" in gives else questions(5), oracles=[{"type": "own"}])
    project.recorded(answers(*["Marta"] * 5), {"plugins": ["own:Own"]})
    project.run("suite")
    project.recorded(answers("Marta", *["Marta Holm"] * 4), {"plugins": ["own:Own"]})
    outcome = project.run("suite", "--baseline", "latest")
    assert outcome.code == 3
    assert "(q1, q2, q3" in outcome.text
