"""The score stage: its own limits, and checks that spoil only themselves."""

import threading

import pytest

from evalrun import Check
from evalrun.engine import schedule
from tests.support.project import answers, questions, wait_until
from tests.support.server import completion


def own_oracle(project, body, count=3, *, prefix="", **suite):
    """`body` is the inside of the oracle's class."""
    source = "import asyncio, os, time, evalrun\n" + prefix + '\nclass Own(evalrun.Oracle):\n    name = "own"\n'
    project.write("own.py", source + "".join(f"    {line}\n" for line in body.splitlines()))
    project.suite(questions(count), **{"oracles": [{"type": "own"}]} | suite)
    project.recorded(answers(*["Marta"] * count), {"plugins": ["own:Own"]})


def test_a_checks_time_is_not_the_calls(project):
    own_oracle(project, "def check(self, case, output):\n time.sleep(0.3)\n return evalrun.Check(passed=True)", 1)
    assert project.results("--timeout", "200ms").statuses == ["passed"]


@pytest.mark.parametrize(
    ("kind", "hang"),
    [
        ("def", "while True: pass"),
        ("def", "time.sleep(5)"),
        ("async def", "while True: pass"),
        ("async def", "time.sleep(5)"),
        ("async def", "await asyncio.sleep(600)"),
    ],
)
def test_a_check_that_never_ends_is_stopped_and_named(project, kind, hang):
    pause = "await asyncio.sleep(0.01 if case.id == 'q1' else 0.05)" if "async" in kind else "pass"
    body = f" {pause}\n if case.id == 'q1':\n  {hang}\n return evalrun.Check(passed=True)"
    own_oracle(project, f"{kind} check(self, case, output):\n{body}")
    outcome = project.results("--check-timeout", "400ms")
    assert outcome.statuses == ["passed", "error", "passed"]
    stopped = outcome.results[1]
    assert stopped["reason"] == "own gave no result within the --check-timeout of 0.4 s"
    assert stopped["failedStage"] == "score"
    assert [check["oracle"] for check in stopped["checks"]] == ["answer-content"]


def test_a_built_in_check_is_held_to_the_limit_too(project, monkeypatch):
    async def spin(self, case, output):
        while True:
            pass

    spin.__module__ = "evalrun.spin"
    monkeypatch.setattr("evalrun.drivers.question_answering.oracles.AnswerContent.check", spin)
    project.suite(questions(1))
    project.recorded(answers("Marta"))
    (result,) = project.results("--check-timeout", "100ms").results
    assert "answer-content gave no result" in result["reason"]


def test_the_check_of_a_huge_answer_holds_up_no_other_call(project, serve, monkeypatch):
    checking, answered = threading.Event(), threading.Event()

    async def check(self, case, output):
        if case.id == "q0":
            checking.set()
            return Check(passed=answered.wait(5))
        return Check(passed=True)

    def answer(request):
        if request.json["caseId"] == "q0":
            return "1/" * 100_000
        if request.json["caseId"] == "q2":
            answered.set()
        checking.wait(5)
        return "Marta"

    check.__module__ = "evalrun.slow"
    monkeypatch.setattr("evalrun.drivers.question_answering.oracles.AnswerContent.check", check)
    project.suite(questions(3))
    project.target(type="http", url=serve(answer).url)
    assert project.results("--concurrency", "2").statuses == ["passed"] * 3


def test_a_metric_that_raises_spoils_only_itself(project):
    project.write(
        "own.py",
        """
        import evalrun
        @evalrun.metric
        def fragile(case, output): return 1 / int(case.id[1])
        @evalrun.metric
        def number(case, output): return int(case.id[1])
        """,
    )
    project.suite(questions(3), metrics=["fragile", "number"])
    project.recorded(answers("Marta", "Marta", "Marta"), {"plugins": ["own:fragile", "own:number"]})
    outcome = project.results()
    assert outcome.code == 3
    assert outcome.statuses == ["error", "passed", "passed"]
    assert outcome.results[0]["values"] == {"number": 0}
    assert [error["oracle"] for error in outcome.results[0]["checkErrors"]] == ["fragile"]
    assert outcome.metric("number") == 1
    assert outcome.metric("fragile") == 0.75


def test_a_failed_call_names_its_stage(project):
    project.suite(questions(2))
    project.recorded(answers("Marta"))
    assert [result["failedStage"] for result in project.results().results] == [None, "call"]


LIFETIME = """\
def __init__(self, context):
 super().__init__(context)
 note("built")
def setup(self): note("setup")
async def teardown(self): note("teardown")
def check(self, case, output): return evalrun.Check(passed=True)"""
NOTE = "def note(word):\n    with open('notes', 'a') as notes: print(word, file=notes)"


@pytest.mark.parametrize(
    ("command", "notes"),
    [(["suite"], ["built", "setup", "teardown"]), (["suite", "--dry-run"], ["built"]), (["validate"], ["built"])],
)
def test_an_oracle_lives_once_for_all_cells_and_loads_only_for_a_run(project, command, notes):
    own_oracle(project, LIFETIME, prefix=NOTE, matrix={"params.k": [1, 2, 3]})
    assert project.run(*command).code == 0
    assert (project.root / "notes").read_text().split() == notes


@pytest.mark.parametrize(
    ("setup", "code", "said"),
    [
        ("raise OSError('no weights')", 3, "its set-up failed: OSError: no weights"),
        ("time.sleep(5)", 3, "its set-up did not end within 0.5 s"),
        ("raise evalrun.UsageError('install it')", 2, "the oracle own: install it"),
    ],
)
def test_an_oracle_that_cannot_be_set_up(project, setup, code, said):
    own_oracle(project, f"def setup(self): {setup}\ndef check(self, case, output): pass")
    outcome = project.run("suite", "--check-timeout", "50ms")
    assert outcome.code == code
    assert said in outcome.text


def test_a_method_of_the_oracles_own_called_setup_is_left_alone(project):
    own_oracle(project, "def setup(self, path): pass\ndef check(self, case, output): pass")
    assert project.run("suite").code == 0


def test_a_helper_of_the_oracles_own_called_check_batch_is_left_alone(project):
    body = """\
batch_size = None
def check_batch(self, answers, references): return answers == references
def check(self, case, output): return evalrun.Check(passed=self.check_batch([output["answer"]], ["Marta"]))"""
    own_oracle(project, body, 1)
    assert project.results().statuses == ["passed"]


def test_batches_are_filled_and_a_bad_output_spoils_only_itself(project):
    body = """\
batch_size = 4
def check_batch(self, cases, outputs):
 note(len(cases))
 return [evalrun.Check(passed=1 / (int(case.id[1]) - 5) < 0) for case in cases]"""
    own_oracle(project, body, 8, prefix=NOTE)
    assert project.results().statuses == ["passed"] * 5 + ["error", "failed", "failed"]
    assert max(map(int, (project.root / "notes").read_text().split())) == 4


def judged(project, serve, verdict, count):
    target, judge = serve(lambda request: {"answer": "Marta"}), serve(verdict)
    project.suite(questions(count, rubric="It names the keeper."))
    project.target({"models": {"judge": {"baseUrl": judge.url, "model": "m"}}}, type="http", url=target.url)
    return target, judge


PASS = completion('{"reason": "it does", "pass": true}')


def test_a_run_killed_while_judging_resumes_with_no_call(project, serve):
    release = threading.Event()
    target, judge = judged(project, serve, lambda request: release.wait(60) and PASS, 6)
    process = project.start("suite", "--concurrency", "1", "--judge-concurrency", "2")
    wait_until(lambda: project.stored_trials() == 6 and len(judge.requests) >= 2)
    assert len(judge.requests) == 2
    process.kill()
    process.wait()
    release.set()
    assert project.results("--resume", "latest").statuses == ["passed"] * 6
    assert len(target.requests) == 6


def test_a_full_backlog_holds_calls_and_loses_nothing(project, serve, monkeypatch):
    monkeypatch.setattr(schedule, "_MOST_BACKLOG_BYTES", 1)
    leads = []

    def verdict(request):
        leads.append(len(target.requests) - request.number)
        return PASS

    target, _ = judged(project, serve, verdict, 8)
    assert project.results("--concurrency", "1").statuses == ["passed"] * 8
    assert max(leads) <= 2


def test_an_async_check_may_use_the_runs_connections(project, serve):
    server = serve(lambda request: {"answer": "Marta"})
    body = f"""\
async def check(self, case, output):
 return evalrun.Check(passed=await self.context.services.endpoint("own").probe("GET", "{server.url}", {{}}, 20))"""
    own_oracle(project, body, 1)
    project.target({"plugins": ["own:Own"]}, type="http", url=server.url)
    assert project.results().statuses == ["passed"]


def test_an_async_check_shares_the_loop_of_a_plugin_target_within_its_limit(project):
    target = """\
class Plugin(evalrun.Target):
    name = "plugin"
    async def respond(self, request, log):
        Plugin.loop = asyncio.get_running_loop()
        return {"answer": "Marta"}"""
    body = """\
async def check(self, case, output):
 await asyncio.sleep(600 if case.id == "q1" else 0)
 return evalrun.Check(passed=asyncio.get_running_loop() is Plugin.loop)"""
    own_oracle(project, body, 2, prefix=target)
    project.target({"plugins": ["own:Own", "own:Plugin"]}, type="plugin")
    outcome = project.results("--check-timeout", "200ms")
    assert outcome.statuses == ["passed", "error"]
    assert "within the --check-timeout" in outcome.results[1]["reason"]
