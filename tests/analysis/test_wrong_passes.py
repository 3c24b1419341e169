"""Ways in which a broken system once exited 0, or a flag destroyed a file."""

import shutil
import subprocess

import pytest

from tests.support.project import answers, questions

LAX = {"passRate": {"min": 0}}


def test_suites_and_store_stand_beside_settings_found_above(project, monkeypatch):
    project.suite(questions(1))
    project.recorded(answers("no"))
    monkeypatch.chdir(project.root / "suites")
    outcome = project.results()
    assert (outcome.code, outcome.cell()["target"]) == (1, "t")
    assert not (project.root / "suites/.evalrun").exists()
    assert outcome.json["runId"] in project.run("runs").out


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
    assert (outcome.code, outcome.json["comparison"]["baseline"]) == (1, f"run {good}")


def test_latest_serves_a_narrower_run_and_a_grown_suite(project):
    project.suite(questions(2))
    project.recorded(answers(*["Marta"] * 3))
    project.run("suite")
    assert project.run("suite", "--baseline", "latest", "--case", "q1").code == 0
    project.suite(questions(3))
    assert project.results("--baseline", "latest").json["comparison"]["cells"][0]["added"] == ["q2"]


@pytest.mark.parametrize("change", ["commit", "edit", "new file", "nothing"])
def test_resume_latest_starts_afresh_when_the_code_changed(project, change):
    def git(*arguments):
        subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments], check=True)

    project.suite(questions(2))
    project.recorded(answers("Marta", None))
    project.write("system.py", "old")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "first")
    first = project.results("--csv", "trials.csv").json["runId"]
    project.write({"new file": "other.py", "nothing": "calls.log"}.get(change, "system.py"), "new")
    if change == "commit":
        git("commit", "-qam", "second")
    outcome = project.results("--resume", "latest")
    assert (outcome.results[0]["reused"], "starts afresh" in outcome.text) == (change == "nothing", change != "nothing")
    named = project.results("--resume", first)
    assert (named.results[0]["reused"], "may not reflect" in named.text) == (True, change != "nothing")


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
        project.suite(questions(2), name, gate=LAX, cells=[{"label": "x"}, {"label": "y"}])
    project.recorded(answers("Marta", "Marta"))
    project.run("suite")
    project.run("baseline", "latest")
    for flags in (["--suite", "a"], ["--combo", "x"], ["--case", "q0"]):
        assert project.run("suite", "--baseline", "baseline.json", *flags).code == 0
    shutil.move(project.root / "suites/b", project.root / "suites/renamed")
    for flags in ([], ["--combo", "x"]):
        outcome = project.run("suite", "--baseline", "baseline.json", *flags)
        assert (outcome.code, "the baseline scored b / x, b / y, which this run lacks" in outcome.text) == (3, True)
    assert project.run("compare", "baseline.json", "latest").code == 3
    project.suite(questions(2), "a", gate=LAX, cells=[{"label": "x"}])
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
    assert (outcome.code, "(q1, q2, q3" in outcome.text) == (3, True)


@pytest.mark.parametrize(
    "command",
    [
        "suite --baseline b.json --json b.json",
        "suite --json app.py",
        "suite --html evalrun.yaml",
        "suite --csv .evalrun/evalrun.db",
        "suite --suite s --csv suites/other/q.csv",
        "baseline latest -o suites/s/eval.json",
        "baseline latest -o suites/s/story.nl",
        "baseline latest -o outputs.jsonl",
        "compare latest b.json --json b.json",
        "report r.json --csv r.json",
        "history --json .evalrun/evalrun.db",
    ],
)
def test_no_output_replaces_an_input(project, command):
    project.suite(questions(1))
    project.recorded(answers("Marta"))
    project.run("suite", "--json", "r.json")
    project.run("baseline", "latest", "-o", "b.json")
    project.write("app.py", "x = 1")
    project.write("suites/other/eval.json", {"questionsFile": "q.csv"})
    project.write("suites/other/q.csv", "id,input,answerMustMention\na,Who?,Marta\n")
    project.write("suites/other/story.nl", "Marta.")
    victim = project.root / command.split()[-1]
    before = victim.read_bytes()
    outcome = project.run(*command.split())
    assert (outcome.code, "Name another file" in outcome.text, victim.read_bytes()) == (2, True, before)


def test_reports_and_baselines_may_be_written_again(project):
    project.suite(questions(1))
    project.recorded(answers("Marta"))
    for _ in range(2):
        assert project.run("suite", "--json", "r.json", "--csv", "suites/s/trials.csv").code == 0
        assert project.run("suite", "--resume", "r.json", "--json", "r.json").code == 0
        assert project.run("baseline", "latest").code == 0


def test_each_failing_cell_is_named_with_its_own_gate(project):
    project.suite(questions(1), cells=[{"label": label} for label in ("weak", "slow", "slower")])
    project.recorded([*answers("no", cell="weak", latencyMs=1), *answers("Marta", latencyMs=90)])
    reason = project.results("--min", "passRate=1", "--max", "latencyP50Ms=50").json["verdict"]["reason"]
    assert reason == (
        "s / weak: passRate is 0%, under the minimum of 100% | "
        "s / slow: latencyP50Ms is 90ms, over the maximum of 50ms (also s / slower)"
    )


def test_errors_are_counted_by_cause_whatever_their_ids(project):
    project.suite(questions(9))
    project.python(
        """
        def answer(request):
            number = int(request.case_id[1:])
            raise RuntimeError(f"request 9f{number}a failed at 12:00:0{number}" if number < 6 else "no disk")
        """
    )
    outcome = project.results()
    assert (list(outcome.cell()["errors"].values()), outcome.cell()["errorCauses"]) == ([6, 3], 2)
    assert "3 × app:answer raised RuntimeError: no disk" in outcome.json["verdict"]["reason"]
