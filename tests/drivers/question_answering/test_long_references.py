"""A reference too long for the rules gets completeness, or a judge's verdict, and never passes unseen."""

import pytest

from evalrun.scoring.reference import grading
from tests.support.project import answers, question
from tests.support.server import completion

FIRST = "Unused items can be returned to any branch within thirty days of delivery."
LONG = f"{FIRST} Refunds reach the original card after five working days. Postage is paid by the customer."
OWN_METRIC = "import evalrun\n@evalrun.metric\ndef completeness(case, output):\n    return 0.125\n"


def set_up(project, said=FIRST, settings=None, expected=None, **suite):
    """A long reference beside a short one, whose answer passes."""
    long = question("q0", "What is the policy?", answer=LONG, **expected or {}) | {"tags": ["policy"]}
    project.suite([long, question("q1", answer="Marta")], **suite)
    project.recorded(answers(said, "Marta"), settings)


def configured(**config):
    return [{"type": "reference-answer", "config": config}]


def test_it_gets_completeness_and_no_verdict(project):
    set_up(project)
    outcome = project.results("--no-gate")
    assert outcome.code == 0
    assert "NOT GATED: 1 cell measured; no limit was missed" in outcome.text
    assert outcome.statuses == ["measured", "passed"]
    assert outcome.results[0]["values"] == {"completeness": pytest.approx(0.45, abs=0.15), "answerWords": 13}
    (check,) = outcome.results[0]["checks"]
    assert check["details"]["parts"][-1] == {
        "text": "Postage is paid by the customer.",
        "given": 0,
        "missing": ["postage", "paid", "customer"],
    }


def test_what_a_single_sentence_lacks_is_told_in_words(project):
    project.suite([question("q0", "What is the policy?", answer="Postage is paid by the customer.")])
    project.recorded(answers("Postage is paid."))
    outcome = project.results("--no-gate", "--metric", "completeness")
    messages = {check["oracle"]: check["message"] for check in outcome.results[0]["checks"]}
    assert messages["completeness"].endswith("of the reference, without customer")


@pytest.mark.parametrize(
    ("expected", "flags"),
    [({}, []), ({"answerMustMention": ["branch"]}, ["--min", "passRate=0.5"]), ({}, ["--max", "completeness=1"])],
)
def test_it_never_passes_unseen(project, expected, flags):
    set_up(project, expected=expected)
    outcome = project.run("suite", *flags)
    assert outcome.code == 3
    assert "covers the completeness of 1 case (q0). Add --min completeness=VALUE" in outcome.text
    assert "Completeness" in outcome.text
    assert "words" in outcome.text


@pytest.mark.parametrize(
    ("suite", "code"),
    [
        ({"gate": {"completeness": {"min": 0.5}}}, 0),
        ({"gate": {"completeness": {"min": 0.9}}}, 1),
        ({"tagGates": {"policy": {"completeness": {"min": 0.2}}}}, 0),
        ({"oracles": configured(passAt=0.3)}, 0),
        ({"oracles": configured(passAt=0.8)}, 1),
    ],
)
def test_what_covers_it(project, suite, code):
    set_up(project, **suite)
    assert project.run("suite").code == code
    assert "exit 3" not in project.run("validate").text


def test_the_advice_of_a_sweep_does_not_overlook_it(project):
    set_up(project, cells=[{"label": "a"}, {"label": "b"}])
    printed = project.run("suite", "--no-gate").text
    assert "The pass rate does not count completeness. To choose by that, pass --objective completeness" in printed
    limits = printed.partition("To set one, pass ")[2].partition(", or add")[0]
    assert project.run("suite", *limits.split()).code == 0
    assert "does not count" not in project.run("suite", "--objective", "completeness").text


def test_a_user_may_switch_the_check_off(project):
    set_up(project, expected={"answerMustMention": ["branch"]})
    assert project.run("suite", "--ignore-check", "reference-answer").code == 0


def test_a_baseline_covers_it(project):
    set_up(project)
    project.run("suite", "--no-gate", "--json", "before.json")
    assert project.run("suite", "--baseline", "before.json").code == 0


def test_validate_says_so_beforehand(project):
    set_up(project)
    assert "the reference is long in 1 case" in project.run("validate").text


@pytest.mark.parametrize(("entry", "status", "calls"), [("judge", "failed", 1), ("default", "measured", 0)])
def test_only_a_model_named_judge_is_asked(project, serve, entry, status, calls):
    server = serve(lambda request: completion('{"reason": "no postage", "pass": false}'))
    set_up(project, settings={"models": {entry: {"baseUrl": server.url, "model": "m"}}})
    assert project.results().statuses == [status, "passed"]
    assert len(server.requests) == calls


def test_an_answer_is_graded_once(project, serve, monkeypatch):
    server = serve(lambda request: completion('{"reason": "ok", "pass": true}'))
    project.suite([question("q0", answer="The keeper is Marta.")], oracles=configured(judge="unsure"))
    project.recorded(answers("Marta, as always"), {"models": {"judge": {"baseUrl": server.url, "model": "m"}}})
    read, answer = [], grading.Answer
    monkeypatch.setattr(grading, "Answer", lambda text, *rest: read.append(text) or answer(text, *rest))
    assert project.results().statuses == ["passed"]
    assert len(server.requests) == 1
    assert read == ["Marta, as always"]


def test_a_users_own_completeness_keeps_its_name(project):
    project.write("own.py", OWN_METRIC)
    set_up(project, settings={"plugins": ["own:completeness"]})
    assert "completeness" not in project.results().cell()["metrics"]
    assert project.results("--metric", "completeness").metric("completeness") == 0.125
