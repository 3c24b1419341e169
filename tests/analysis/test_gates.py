import pytest

from tests.support.project import answers, questions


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
    assert (outcome.code, outcome.json["exitCode"]) == (code, code)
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
    assert (outcome.code, outcome.cell()["gate"]) == (0, {"passRate": {"min": 0.5}, "score": {"min": 0.1}})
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
    assert (outcome.code, outcome.metric(limit.partition("=")[0])) == (3, None)


def test_a_total_that_lacks_a_part_is_unknown(project):
    project.suite(questions(2))
    usage = {"inputTokens": 1000, "outputTokens": 10}
    project.recorded(answers("Marta", "Marta", usage=usage, model="gpt-4o-mini"))
    assert project.results().metric("costUsd") == pytest.approx(2 * 0.000156)
    project.recorded([*answers("Marta", usage=usage, model="gpt-4o-mini"), *answers(None, "Marta")])
    outcome = project.results()
    assert (outcome.metric("inputTokens"), outcome.metric("costUsd")) == (None, None)


def test_latency_percentiles(project):
    project.suite(questions(4))
    project.recorded(
        [line | {"latencyMs": ms} for line, ms in zip(answers(*["Marta"] * 4), (100, 200, 300, 1000), strict=True)]
    )
    outcome = project.results()
    assert (outcome.metric("latencyP50Ms"), outcome.metric("latencyP95Ms")) == pytest.approx((250, 895))


def test_a_must_pass_case_with_no_score_is_not_green(project):
    first, second = questions(2)
    project.suite([first, second | {"mustPass": True, "expected": {"contextMustMention": ["Marta"]}}])
    project.recorded(answers("Marta", "Marta"))
    assert project.run("suite", "--ignore-check", "context-recall").code == 3
