"""Metrics, baselines, races and errors, where one meets another."""

import random
import subprocess
import sys
from decimal import Decimal

import numpy
import pytest

import evalrun
from evalrun.stats import paired
from tests.support.project import answers, questions

SWEEP = {"matrix": {"params.k": [1, 2]}, "questions": questions(40)}


def right(request):
    return "Marta"


def number(text):
    return int(text.split()[1][:-1])


def constant(value, **declared):
    return evalrun.metric(**{"name": "m", **declared})(lambda case, output: value)


@evalrun.metric(range=(0, 1))
def given(case, output):
    return output["extra"]["given"]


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
    assert (outcome.code, "the repeats differ (1 and 10)" in outcome.text) == (0, True)


@pytest.mark.parametrize("declared", [{"range": (0, 1)}, {}, {"higher_is_better": False}])
def test_a_cell_gains_nothing_by_erring_on_the_hard_cases(project, declared):
    def system(request):
        is_hard, is_second = number(request.input) < 15, request.cell.params["k"] == 2
        if is_hard and is_second:
            raise RuntimeError("too hard")
        return {"answer": "Marta", "given": 0.2 if is_hard else 0.8 if is_second else 0.9}

    sign = 1 if declared.get("higher_is_better", True) else -1
    objective = evalrun.metric(name="m", **declared)(lambda case, output: sign * given(case, output))
    result = evalrun.run(SWEEP, target=system, objective=objective, max={"errorRate": 0.5})
    assert result.suites[0].recommendation.cell == "k=1"
    assert [spec.name for spec in result.suites[0].headline_metrics] == ["answerPassRate", "m"]


def test_a_cell_that_leads_only_by_its_missing_values_is_not_called_measurably_better(project):
    def system(request):
        values = {1: (0.2, 0.9), 2: (None, 0.8)}[request.cell.params["k"]]
        return {"answer": "Marta", "given": values[number(request.input) >= 15], "other": 1}

    objective = evalrun.metric(name="m")(lambda case, output: output["extra"].get("given"))
    reason = evalrun.run(SWEEP, target=system, objective=objective).suites[0].recommendation.reason
    assert reason.endswith("But on the cases for which both have a value, it is behind k=1")


def test_what_a_race_stopped_cannot_pass_a_baseline_or_lose_on_another_objective(project):
    project.suite(questions(40), matrix={"params.k": [1, 2]})
    project.python("def answer(request): return 'Marta'")
    project.run("suite", "--json", "whole.json")
    project.python("def answer(request): return 'Marta' if request.cell.params['k'] == 2 else 'no'")
    raced = project.run("suite", "--race", "--json", "race.json")
    assert (raced.code, "40 trials, the best" in raced.text) == (0, True)
    compared = project.run("compare", "whole.json", "race.json")
    assert (compared.code, "the race stopped s / k=1" in compared.text) == (3, True)
    for flags, why in ((["--baseline", "whole.json"], "was a race"), (["--objective", "score"], "raced on passRate")):
        outcome = project.run("rescore", "race.json", *flags)
        assert (outcome.code, why in outcome.text) == (2, True)


def test_latest_is_no_unjudged_run_once_a_judged_one_exists(project):
    def run(value, **flags):
        suite = {"questions": [{"input": f"Question {index}?"} for index in range(10)]}
        return evalrun.run(suite, target=lambda request: {"answer": "", "given": value}, metrics=given, **flags)

    run(0.9, no_gate=True)
    first = run(0.9, baseline="latest")
    assert (first.exit_code, "stands in" in first.notes[0]) == (0, True)
    run(0.1, no_gate=True)
    assert run(0.1, baseline="latest").exit_code == 1


def test_a_metric_that_the_baseline_lacks_is_named(project):
    before, after = (evalrun.run(SWEEP, target=right, metrics=metrics) for metrics in ([], [constant(1)]))
    assert evalrun.compare(before, after).notes == ["The baseline has no values of m, so a change there is not seen."]


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"unit": "words"}, 'unknown unit "words"'),
        ({"higher_is_better": 0}, "higherIsBetter"),
        ({"range": (5, 1)}, "lowest first"),
        ({"unit": "rate", "range": (0, 100)}, "a rate runs from 0 to 1"),
        ({"name": "score"}, "already a metric"),
        ({"name": "context_f1"}, "already a metric"),
    ],
)
def test_an_unsound_declaration_is_refused_before_it_reaches_the_store(project, declared, message):
    with pytest.raises(evalrun.UsageError, match=message):
        evalrun.run(SWEEP, target=right, metrics=[constant(1, **declared)])
    assert not (project.root / ".evalrun").exists()


def test_a_decimal_is_a_value_and_the_largest_float_an_error(project):
    assert evalrun.run(SWEEP, target=right, metrics=constant(Decimal("0.5"))).cells[0].metrics["m"].value == 0.5
    assert (
        "m gave 1.79769e+308" in evalrun.run(SWEEP, target=right, metrics=constant(sys.float_info.max)).verdict.reason
    )


def test_a_limit_on_a_users_own_time_does_not_excuse_wrong_answers(project):
    limit = {constant(3, unit="ms"): 5}
    assert evalrun.run(SWEEP, target=lambda request: "no", max=limit, limit=numpy.int64(3)).exit_code == 1
    assert evalrun.run({"questions": [{"input": "Who?"}]}, target=right, max=limit).exit_code == 0


def test_a_tags_gate_is_check_enough_for_a_case(project):
    suite = {"questions": [{"input": "Who?", "tags": ["a"]}], "tagGates": {"a": {"m": {"max": 2}}}}
    assert evalrun.run(suite, target=right, plugins=constant(3)).exit_code == 1


@pytest.mark.parametrize(
    ("value", "higher", "hint"), [(104, False, "--max m=110,"), (1289, True, "--min m=1200,"), (-1.21, True, "m=-1.3,")]
)
def test_the_suggested_gate_is_one_that_the_cell_meets(project, value, higher, hint):
    assert hint in str(evalrun.run(SWEEP, target=right, objective=constant(value, higher_is_better=higher)))


def test_a_first_run_does_not_write_a_report_over_its_store(project):
    with pytest.raises(evalrun.UsageError, match="is a database"):
        evalrun.run(SWEEP, target=right, csv=".evalrun/evalrun.db")
    with pytest.raises(evalrun.UsageError, match="a dry run"):
        evalrun.run(SWEEP, target=right, dry_run=True).write("report.html")


def test_resume_sees_the_revision_of_settings_named_from_outside(project, monkeypatch, tmp_path_factory):
    def commit():
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run(["git", *identity, "commit", "-q", "--allow-empty", "-m", "c"], cwd=project.root, check=True)

    project.suite(questions(2))
    project.recorded(answers("Marta"))
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    commit()
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    flags = ("suite", "--config", project.root / "evalrun.yaml", "--suites-dir", project.root / "suites")
    assert project.run(*flags).code == 3
    commit()
    assert "the git revision has changed" in project.run(*flags, "--resume", "latest").text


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
        assert (outcome.code, outcome.cell("k=0")["outraced"]["by"]) == (0, "k=1")


def test_a_cell_that_fails_its_own_gate_on_the_objective_stops_no_other(project):
    def system(request):
        return "Marta" if number(request.input) < request.cell.params["passes"] else "no"

    cells = [
        {"label": "strict", "params": {"passes": 30}, "gate": {"passRate": {"min": 0.99}}},
        {"label": "lax", "params": {"passes": 8}, "gate": {"passRate": {"min": 0.1}}},
    ]
    result = evalrun.run({"cells": cells, "questions": questions(40)}, target=system, race=True)
    assert (result.exit_code, result.suites[0].recommendation.cell) == (0, "lax")


@pytest.mark.parametrize("documents", ["docs", "./docs/", '"docs/**/*.md"'])
def test_a_command_that_reads_no_suite_replaces_none_of_its_files(project, documents):
    project.write("suites/s/eval.yaml", f"documents: {documents}  # not notes.md\nquestionsFile: my tests.jsonl\n")
    inputs = {"docs/a/b/c/light.md": "Marta keeps the north light.", "my tests.jsonl": questions(1)}
    files = [project.write(f"suites/s/{name}", content) for name, content in inputs.items()]
    project.run("suite", "--kb-plugin", "kb-fast")
    for file in files:
        outcome = project.run("report", "latest", "--markdown", file)
        assert (outcome.code, "is an input of eval.yaml" in outcome.text) == (2, True)
    assert (
        project.run("report", "latest", "--markdown", project.write("suites/s/notes.md", "## evalrun: PASS")).code == 0
    )
