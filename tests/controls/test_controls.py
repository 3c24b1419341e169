import pytest

from tests.support.project import question
from tests.support.server import Reply, completion

KEEPERS = ["Marta", "Jonas", "Ines", "Piet"]


def lighthouse(project, expected, *, settings=None, output=None, **suite):
    """Runs a suite on a system that is right. `expected` makes a case's expectation from its keeper."""
    cases = [question(name, f"Who keeps light {n}?", **expected(name)) for n, name in enumerate(KEEPERS)]
    project.suite(cases, **suite)
    lines = [{"id": name, "answer": name, "context": [f"{name} keeps it. It is tall."]} for name in KEEPERS]
    project.recorded([line | (output(line["id"]) if output else {}) for line in lines], settings)
    return project.run("suite", "--no-gate")


def controls(project, *flags):
    outcome = project.run("controls", "latest", "--json", "-", *flags)
    return outcome, {control["name"]: control for control in outcome.json["controls"]}


def missed(by_name):
    return [name for name, control in by_name.items() if control["caught"] is False]


def test_a_tight_suite_catches_them_all_and_leaves_no_run(project):
    lighthouse(
        project,
        lambda name: {"answerMustMention": [name], "answerMustNotContain": ["tall"], "contextMustMention": [name]},
    )
    (project.root / "outputs.jsonl").unlink()
    runs = project.run("runs").out
    outcome, by_name = controls(project)
    assert outcome.code == 0
    assert list(by_name) == ["blank", "refuse", "echo", "paste", "other-answer", "other-passages"]
    assert all(control["by"] == ["every trial passes"] for control in by_name.values())
    assert project.run("runs").out == runs


def test_a_hole_is_exit_1_with_its_remedy_until_it_is_accepted(project):
    lighthouse(project, lambda name: {"answerMustMention": [name]})
    outcome, by_name = controls(project)
    assert outcome.code == 1
    assert missed(by_name) == ["paste", "other-passages"]
    assert "Give cases expected documents" in outcome.text
    assert controls(project, "--skip", "paste", "--skip", "other-passages")[0].code == 0


def test_a_suite_can_say_which_it_accepts(project):
    lighthouse(project, lambda name: {"answerMustMention": [name]}, skipControls=["paste", "other-passages"])
    outcome, _ = controls(project)
    assert outcome.code == 0
    assert "accepted where not caught: paste, other-passages" in outcome.text


def test_the_gate_that_it_suggests_catches_it(project):
    both = lambda name: {"answerMustMention": [name], "contextMustMention": [name]}  # noqa: E731
    lighthouse(project, both, gate={"contextPassRate": {"min": 0.9}})
    _, by_name = controls(project)
    assert by_name["blank"]["remedy"].endswith("--min answerPassRate=0.5")
    _, by_name = controls(project, "--min", "answerPassRate=0.5")
    assert by_name["blank"]["by"] == ["answerPassRate >= 0.5"]


def test_a_baseline_is_a_gate(project):
    lighthouse(project, lambda name: {"answerMustMention": [name]}, gate={"passRate": {"min": 0}})
    assert "blank" in missed(controls(project)[1])
    assert controls(project, "--baseline", "latest")[1]["blank"]["by"] == ["no case broken since the baseline"]


def test_a_gate_that_fails_anyway_catches_nothing(project):
    lighthouse(project, lambda name: {"answerMustMention": ["Marta"]})
    assert controls(project)[1]["other-passages"]["caught"] is False


def test_gates_that_the_real_outputs_fail_are_no_pass(project):
    def output(name):
        return {"answer": "Olaf"} if name == "Piet" else {}

    lighthouse(project, lambda name: {"answerMustMention": [name]}, output=output)
    skipped = ("--skip", "paste,other-passages")
    outcome, _ = controls(project, *skipped)
    assert outcome.code == 3
    assert "the real outputs of latest fail these gates too" in outcome.text
    assert controls(project, *skipped, "--min", "passRate=0.7")[0].code == 0


def test_cases_that_pass_on_no_answer_are_listed(project):
    expected = {
        "Marta": {"answerMustNotContain": ["Jonas"]},
        "Jonas": {"answerMustMention": ["light"]},
        "Ines": {"unanswerable": True},
        "Piet": {"answerMustMention": ["Piet"]},
    }
    lighthouse(project, expected.get)
    _, by_name = controls(project)
    assert by_name["refuse"]["passingCases"] == ["Marta"]
    assert by_name["echo"]["passingCases"] == ["Marta", "Jonas"]


@pytest.mark.parametrize(("expects_them", "caught"), [(True, True), (False, False)])
def test_tools_and_agents(project, expects_them, caught):
    def expected(name):
        return {"tools": ["look_up"], "agent": name} if expects_them else {"answerMustMention": [name]}

    lighthouse(project, expected, output=lambda name: {"steps": [{"kind": "tool", "name": "look_up"}], "agent": name})
    _, by_name = controls(project)
    assert by_name["no-tools"]["caught"] is caught
    assert by_name["constant"]["caught"] is caught


def test_a_judge_is_asked_only_on_request_and_its_fault_catches_nothing(project, serve):
    def verdict(request):
        if is_down:
            return Reply("", 400)
        passed = any(f'"answer":"{name}"' in request.json["messages"][-1]["content"] for name in KEEPERS)
        return completion(f'{{"reason": "so", "pass": {str(passed).lower()}}}')

    is_down, judge = False, serve(verdict)
    settings = {"models": {"judge": {"baseUrl": judge.url, "model": "m"}}}
    lighthouse(project, lambda name: {"rubric": "It is a name.", "contextMustMention": [name]}, settings=settings)
    outcome, by_name = controls(project)
    assert len(judge.requests) == len(KEEPERS)
    assert outcome.code == 3
    assert "--ask-judges" in outcome.text
    assert by_name["echo"]["caught"] is None
    assert by_name["other-passages"]["caught"] is True
    assert controls(project, "--ask-judges")[1]["echo"]["caught"] is True
    is_down = True
    assert controls(project, "--ask-judges")[1]["echo"]["caught"] is None


@pytest.mark.parametrize("suite", ["routing", "discovery"])
def test_a_constant_decision_is_caught_in_the_examples(project, suite):
    project.run("suite", "--examples", "--suite", suite)
    outcome, by_name = controls(project)
    assert outcome.code == 0
    assert by_name["constant"]["caught"] is True


def test_a_run_with_no_gate_or_no_outputs_is_not_exit_0(project):
    lighthouse(project, lambda name: {"answer": name}, metrics=["groundedness"], ignoreChecks=["reference-answer"])
    outcome = project.run("controls", "latest")
    assert outcome.code == 3
    assert "has no gate" in outcome.text
    project.python("def answer(request): raise OSError")
    project.run("suite")
    outcome = project.run("controls", "latest")
    assert outcome.code == 3
    assert "no stored outputs" in outcome.text


def test_an_unknown_control_gets_the_nearest_name(project):
    outcome = project.run("controls", "latest", "--skip", "ecko")
    assert outcome.code == 2
    assert 'Did you mean "echo"?' in outcome.text
