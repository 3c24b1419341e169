import json

import numpy
import pytest

import evalrun
from tests.support.project import answers, questions
from tests.support.sweeps import SWEEP, constant, number, right


def prepare(project, *texts, **keys):
    project.suite(questions(len(texts)), **keys)
    project.recorded(answers(*texts))


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("", 3),
        ("--no-gate", 3),
        ("--max errorRate=0.2", 1),
        ("--max errorRate=0.2 --min passRate=0.85", 1),
        ("--max errorRate=0.2 --min answerPassRate=0.85", 1),
        ("--max errorRate=0.1 --min passRate=0.8", 0),
        ("--max errorRate=0.09 --min passRate=0.8", 3),
    ],
)
def test_an_error_is_never_a_score(project, flags, code):
    prepare(project, *["Marta"] * 8, "no", None)
    outcome = project.results(*flags.split())
    assert outcome.code == code
    assert outcome.json["exitCode"] == code
    assert outcome.cell()["counts"] == {"passed": 8, "failed": 1, "error": 1, "timeout": 0, "skipped": 0}
    assert outcome.metric("passRate") == 8 / 9
    assert "8/9" in outcome.text


def test_a_gate_holds_for_each_cell_by_itself(project):
    prepare(
        project,
        *["Marta"] * 5,
        cells=[{"label": label} for label in ("good", "weak", "fine")],
        gate={"passRate": {"min": 0.6}},
    )
    project.recorded([*answers(*["Marta"] * 5), *answers("no", "no", "no", cell="weak")])
    outcome = project.run("suite")
    assert outcome.code == 1
    assert outcome.out.splitlines()[-1] == "FAIL: s / weak: passRate is 40%, under the minimum of 60%"


def test_flags_beat_the_cell_which_beats_the_suite_metric_by_metric(project):
    cell = {"label": "c", "gate": {"passRate": {"min": 0.5}}}
    prepare(project, "Marta", "no", cells=[cell], gate={"passRate": {"min": 0.9}, "score": {"min": 0.1}})
    outcome = project.results()
    assert outcome.code == 0
    assert outcome.cell()["gate"] == {"passRate": {"min": 0.5}, "score": {"min": 0.1}}
    assert "passRate >= 0.5" in outcome.json["verdict"]["reason"]
    assert project.results("--min", "passRate=0.51").code == 1
    assert project.results("--min", "passRate=0.5000000001").code == 0


def test_a_limit_that_is_not_on_quality_still_wants_every_trial_to_pass(project):
    project.suite(questions(2))
    project.recorded(answers("Marta", "no", latencyMs=5))
    assert project.run("suite", "--max", "latencyP95Ms=100").code == 1
    assert project.run("suite", "--no-gate").code == 0


def test_must_pass_holds_under_any_limits(project):
    first, second = questions(2)
    project.suite([first, second | {"mustPass": True}])
    project.recorded(answers("Marta", "no"))
    outcome = project.run("suite", "--min", "passRate=0")
    assert outcome.code == 1
    assert "mustPass did not hold for q1" in outcome.text


@pytest.mark.parametrize("limit", ["costUsd=1", "latencyP95Ms=1000", "contextF1=1"])
def test_unknown_is_never_zero(project, limit):
    prepare(project, "Marta")
    outcome = project.results("--max", limit)
    assert outcome.code == 3
    assert outcome.metric(limit.partition("=")[0]) is None


def test_a_total_that_lacks_a_part_is_unknown(project):
    project.suite(questions(2))
    usage = {"inputTokens": 1000, "outputTokens": 10}
    project.recorded(answers("Marta", "Marta", usage=usage, model="gpt-4o-mini"))
    assert project.results().metric("costUsd") == pytest.approx(2 * 0.000156)
    project.recorded([*answers("Marta", usage=usage, model="gpt-4o-mini"), *answers(None, "Marta")])
    outcome = project.results()
    assert outcome.metric("inputTokens") is None
    assert outcome.metric("costUsd") is None


def test_latency_percentiles(project):
    project.suite(questions(4))
    project.recorded(
        [line | {"latencyMs": ms} for line, ms in zip(answers(*["Marta"] * 4), (100, 200, 300, 1000), strict=True)]
    )
    outcome = project.results()
    assert outcome.metric("latencyP50Ms") == 250
    assert outcome.metric("latencyP95Ms") == pytest.approx(895)


def test_a_must_pass_case_with_no_score_is_not_green(project):
    first, second = questions(2)
    project.suite([first, second | {"mustPass": True, "expected": {"contextMustMention": ["Marta"]}}])
    project.recorded(answers("Marta", "Marta"))
    assert project.run("suite", "--ignore-check", "context-recall").code == 3


def test_a_limit_on_a_users_own_time_does_not_excuse_wrong_answers(project):
    limit = {constant(3, unit="ms"): 5}
    assert evalrun.run(SWEEP, target=lambda request: "no", max=limit, limit=numpy.int64(3)).exit_code == 1
    assert evalrun.run({"questions": [{"input": "Who?"}]}, target=right, max=limit).exit_code == 0


def test_a_tags_gate_is_check_enough_for_a_case(project):
    suite = {"questions": [{"input": "Who?", "tags": ["a"]}], "tagGates": {"a": {"m": {"max": 2}}}}
    assert evalrun.run(suite, target=right, plugins=constant(3)).exit_code == 1


def test_each_failing_cell_is_named_with_its_own_gate(project):
    project.suite(questions(1), cells=[{"label": label} for label in ("weak", "slow", "slower")])
    project.recorded([*answers("no", cell="weak", latencyMs=1), *answers("Marta", latencyMs=90)])
    reason = project.results("--min", "passRate=1", "--max", "latencyP50Ms=50").json["verdict"]["reason"]
    assert reason == (
        "s / weak: passRate is 0%, under the minimum of 100% | "
        "s / slow: latencyP50Ms is 90ms, over the maximum of 50ms (also s / slower)"
    )


def test_a_must_pass_case_that_errs_within_the_tolerance_is_exit_1(project):
    first, second = questions(2)
    project.suite([first, second | {"mustPass": True}])
    project.recorded(answers("Marta"))
    outcome = project.results("--max", "errorRate=0.5", "--min", "passRate=0")
    assert outcome.code == 1
    assert "mustPass did not hold for q1" in outcome.json["verdict"]["reason"]


@pytest.mark.parametrize(("limit", "code"), [("0.3", 0), ("0.2999", 1)])
def test_a_value_exactly_at_the_maximum_passes(project, limit, code):
    assert evalrun.run(SWEEP, target=right, max={constant(0.1 + 0.2): float(limit)}).exit_code == code


def test_gates_say_their_kind_metric_and_tag_also_in_a_run_stored_without_them(project):
    first, second = questions(2)
    cases = [first | {"tags": ["a: b"]}, second | {"mustPass": True}]
    project.suite(cases, tagGates={"a: b": {"score": {"min": 0.5, "max": 1}}})
    project.recorded(answers("Marta", "Marta", latencyMs=1))
    project.run("suite")
    results = project.results("--max", "latencyP50Ms=1e6", "--baseline", "latest").json
    gates = results["cells"][0]["gates"]
    expected = [(gate.pop("kind"), gate.pop("metric"), gate.pop("tag")) for gate in gates]
    assert expected == [
        ("measured", None, None),
        ("limit", "latencyP50Ms", None),
        ("limit", "score", "a: b"),
        ("allPass", None, None),
        ("mustPass", None, None),
        ("regression", None, None),
    ]
    project.write("old.json", json.dumps(results | {"formatVersion": 2}))
    reopened = project.run("report", "old.json", "--json", "-").cell()["gates"]
    assert [(gate["kind"], gate["metric"], gate["tag"]) for gate in reopened] == expected


@pytest.mark.parametrize(("valued", "conditional", "code"), [(4, False, 3), (5, False, 0), (1, True, 0)])
@pytest.mark.parametrize("expected", [{}, {"answerMustMention": ["Marta"]}])
def test_a_gate_must_rest_on_half_of_its_cases(project, valued, conditional, code, expected):
    @evalrun.metric(conditional=conditional)
    def seldom(case, output):
        return 1 if number(case.input) < valued else None

    suite = {"questions": [case | {"expected": expected} for case in questions(10)]}
    result = evalrun.run(suite, target=right, min={seldom: 1})
    assert result.exit_code == code
    assert ("has a value for only 4 of the 10 cases" in result.verdict.reason) == (code == 3)


def test_refusals_do_not_leave_a_gate_on_groundedness_to_one_answer(project):
    project.suite([{"id": f"q{number}", "input": "Who keeps it?"} for number in range(6)])
    project.recorded(answers("Marta keeps it.", *["I don't know."] * 5, context=["Marta keeps it."]))
    assert project.run("suite", "--min", "groundedness=0.9").code == 3


def test_a_gate_does_not_apply_to_the_cases_that_lack_what_its_metric_needs(project):
    project.suite([*questions(1, answer="Marta"), *questions(6)[1:]])
    project.recorded(answers(*["Marta"] * 6))
    assert project.run("suite", "--min", "exactMatch=1").code == 0


def test_a_good_verdict_names_the_suites_that_a_filter_left_unrun(project):
    for name, label in (("a", "x"), ("b", "y"), ("c", "y")):
        project.suite(questions(1), name, cells=[{"label": label}])
    project.recorded(answers("Marta"))
    outcome = project.results("--combo", "x")
    assert outcome.code == 0
    assert outcome.json["verdict"]["reason"].endswith("b, c did not run: nothing there matches the filters")
    assert "did not run" not in project.results("--suite", "a").json["verdict"]["reason"]
