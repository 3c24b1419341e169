import subprocess

import pytest

import evalrun
from tests.support.project import answers, questions
from tests.support.sweeps import given


def git(project, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=project.root, check=True)


def test_latest_is_no_unjudged_run_once_a_judged_one_exists(project):
    def run(value, **flags):
        suite = {"questions": [{"input": f"Question {index}?"} for index in range(10)]}
        return evalrun.run(suite, target=lambda request: {"answer": "", "given": value}, metrics=given, **flags)

    run(0.9, no_gate=True)
    first = run(0.9, baseline="latest")
    assert first.exit_code == 0
    assert "stands in" in first.notes[0]
    run(0.1, no_gate=True)
    assert run(0.1, baseline="latest").exit_code == 1


def test_resume_sees_the_revision_of_settings_named_from_outside(project, monkeypatch, tmp_path_factory):
    project.suite(questions(2))
    project.recorded(answers("Marta"))
    git(project, "init", "-q")
    git(project, "commit", "-q", "--allow-empty", "-m", "c")
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    flags = ("suite", "--config", project.root / "evalrun.yaml", "--suites-dir", project.root / "suites")
    assert project.run(*flags).code == 3
    git(project, "commit", "-q", "--allow-empty", "-m", "c")
    assert "the git revision has changed" in project.run(*flags, "--resume", "latest").text


@pytest.mark.parametrize(
    "flags",
    [
        ["--no-gate"],
        ["--case", "q0"],
        ["--limit", "1", "--min", "passRate=0"],
        ["--ignore-check", "intent", "--min", "passRate=0"],
    ],
)
def test_latest_is_no_run_that_failed_or_covered_less(project, flags):
    project.suite(questions(4))
    project.recorded(answers(*["Marta"] * 4))
    good = project.results().json["runId"]
    project.recorded(answers("Marta", "no", "no", "no"))
    assert project.run("suite", *flags).code == 0
    outcome = project.results("--baseline", "latest", "--min", "passRate=0")
    assert outcome.code == 1
    assert outcome.json["comparison"]["baseline"] == f"run {good}"


def test_latest_serves_a_narrower_run_and_a_grown_suite(project):
    project.suite(questions(2))
    project.recorded(answers(*["Marta"] * 3))
    project.run("suite")
    assert project.run("suite", "--baseline", "latest", "--case", "q1").code == 0
    project.suite(questions(3))
    assert project.results("--baseline", "latest").json["comparison"]["cells"][0]["added"] == ["q2"]


@pytest.mark.parametrize("change", ["commit", "edit", "new file", "nothing"])
def test_resume_latest_starts_afresh_when_the_code_changed(project, change):
    project.suite(questions(2))
    project.recorded(answers("Marta", None))
    project.write("system.py", "old")
    git(project, "init", "-q")
    git(project, "add", ".")
    git(project, "commit", "-qm", "first")
    first = project.results("--csv", "trials.csv").json["runId"]
    project.write({"new file": "other.py", "nothing": "calls.log"}.get(change, "system.py"), "new")
    if change == "commit":
        git(project, "commit", "-qam", "second")
    outcome = project.results("--resume", "latest")
    assert outcome.results[0]["reused"] == (change == "nothing")
    assert ("starts afresh" in outcome.text) == (change != "nothing")
    named = project.results("--resume", first)
    assert named.results[0]["reused"]
    assert ("may not reflect" in named.text) == (change != "nothing")
