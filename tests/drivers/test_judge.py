import pytest

from tests.support.project import answers, question
from tests.support.server import completion

PRICES = {"inputPricePerMillion": 1000, "outputPricePerMillion": 0}


def judged(project, server, rubric="Names the keeper"):
    project.suite([question("q0", rubric=rubric)])
    project.recorded(answers("Marta"), {"models": {"judge": {"baseUrl": server.url, "model": "m", "pricing": PRICES}}})


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (completion('{"reason": "ok", "pass": true}'), "passed"),
        (completion('<think>{"pass": true}</think>{"reason": "no", "pass": false}'), "failed"),
        (completion("Looks good!"), "error"),
        (completion('{"pass": "maybe"}'), "error"),
        (completion('{"pass": true}', finish="length"), "error"),
    ],
)
def test_verdicts(project, serve, reply, status):
    judged(project, server := serve(lambda request: reply))
    outcome = project.results()
    assert outcome.statuses == [status]
    assert (outcome.metric("judgeCostUsd"), outcome.metric("costUsd")) == (pytest.approx(0.01), None)
    assert "Names the keeper" in server.requests[0].body.decode()


def test_a_verdict_is_kept_while_its_rubric_is_unchanged(project, serve):
    judged(project, server := serve(lambda request: completion('{"reason": "ok", "pass": true}')))
    first = project.results().json["runId"]
    assert project.run("rescore", first).code == 0
    judged(project, server, "Is polite")
    stale = project.run("rescore", first)
    assert (stale.code, len(server.requests)) == (3, 1)
    assert "rescore makes no call" in stale.text
    resumed = project.results("--resume", "latest")
    assert (resumed.code, resumed.results[0]["reused"], len(server.requests)) == (0, True, 2)


def test_rubrics_with_no_judge_are_not_green(project):
    project.suite([question("q0", rubric="Is right")])
    project.recorded(answers("Marta"))
    outcome = project.run("suite")
    assert outcome.code == 3
    assert "judge needs a model" in outcome.text


def test_tolerated_errors_count_against_a_check_that_the_suite_adds(project, serve):
    judged(project, serve(lambda request: completion('{"reason": "ok", "pass": true}')))
    cases = [question(case, contextMustNotMention=["x"]) for case in ("q0", "q1")]
    project.suite(
        cases, oracles=[{"type": "llm-judge", "config": {"rubric": "Is right"}}], ignoreChecks=["context-precision"]
    )
    assert project.run("suite", "--max", "errorRate=0.5", "--min", "answerPassRate=0.9").code == 1
