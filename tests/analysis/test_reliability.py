"""pass^K and pass@K."""

import random

import pytest
from pytest import approx

from evalrun.analysis.values import chances_over_tries
from evalrun.records.metrics import metric_over_repeats
from evalrun.records.outcomes import Outcome
from tests.support.project import questions


def repeated(project, passes, **keys):
    """By cell, a text for each case with a letter for each repeat: y passes, n fails and e errs."""
    (first, *_) = passes.values()
    project.suite(questions(len(first)), repeats=len(first[0]), cells=[{"label": cell} for cell in passes], **keys)
    lines = []
    for cell, cases in passes.items():
        for number, repeats in enumerate(cases):
            for repeat, letter in enumerate(repeats):
                answer = {"y": "Marta", "n": "Jonas", "e": None}[letter]
                lines.append({"id": f"q{number}", "cell": cell, "repeat": repeat, "answer": answer})
    project.recorded(lines)


@pytest.mark.parametrize(("name", "truth"), [("pass^3", 0.7**3), ("pass@3", 1 - 0.3**3)])
def test_the_estimates_are_unbiased(name, truth):
    draw = random.Random(1).random
    outcomes = [(str(case), Outcome(sum(draw() < 0.7 for _ in range(4)), 4)) for case in range(20_000)]
    chances = chances_over_tries(metric_over_repeats(name), outcomes)
    # Cubing each case's own rate would give 0.44 and 0.91.
    assert sum(chances.values()) / len(chances) == approx(truth, abs=0.01)


def test_the_worked_example(project):
    repeated(project, {"a": ["yyyy", "yynn", "nnnn"]}, metrics=["pass^2", "pass@2", "pass^1"])
    outcome = project.results()
    assert outcome.metric("pass^2") == approx((1 + 1 / 6) / 3)
    assert outcome.metric("pass@2") == approx((1 + 5 / 6) / 3)
    assert outcome.metric("pass^1") == outcome.metric("passRate")
    assert project.results("--min", "pass@2=0.6").code == 0
    assert project.results("--min", "pass^2=0.6").code == 1


def test_as_the_objective_it_prefers_the_steady_cell(project):
    repeated(project, {"flaky": ["yyn", "yny", "nyy"], "steady": ["yyy", "nnn", "nnn"]})
    assert project.results().json["suites"][0]["recommendation"]["cell"] == "flaky"
    assert project.results("--objective", "pass^3").json["suites"][0]["recommendation"]["cell"] == "steady"


def test_an_error_is_no_verdict_but_counts_as_a_failure_in_a_gate(project):
    repeated(project, {"a": ["yy", "yy", "ye"]})
    outcome = project.results("--max", "errorRate=0.5", "--min", "pass^2=0.9")
    assert outcome.metric("pass^2") == 1
    assert outcome.code == 1


def test_a_baseline_compares_it(project):
    repeated(project, {"a": ["yy"] * 12}, metrics=["pass^2"])
    project.run("suite")
    project.run("baseline", "latest", "-o", "baseline.json")
    repeated(project, {"a": ["yn"] * 12}, metrics=["pass^2"])
    (compared,) = project.results("--baseline", "baseline.json").json["comparison"]["cells"]
    assert compared["metrics"]["pass^2"]["verdict"] == "worse"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--metric", "pass^3"), "pass^3 needs 3 repeats"),
        (("--min", "pass@2=0.5", "--repeats", "1"), "pass@2 needs 2 repeats"),
        (("--objective", "pass^0"), "pass^K"),
    ],
)
def test_a_k_that_the_repeats_cannot_give_is_refused(project, flags, message):
    repeated(project, {"a": ["yy"]})
    outcome = project.run("suite", *flags)
    assert outcome.code == 2
    assert message in outcome.text
