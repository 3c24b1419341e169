import signal
import time

import pytest

from tests.support.project import answers, question, questions, wait_until

PLUGINS = """
    import asyncio, pathlib
    import evalrun

    class Spec(evalrun.SuiteSpec):
        acts: list[str]

    class Acts(evalrun.Driver):
        name, request_kind, suite_model, oracles, cancellable = "acts", "question", Spec, {"done": 1.0}, False

        def load(self, spec, source):
            return evalrun.Content([evalrun.Case(id=act, input=act, expected={}) for act in spec.acts])

        async def setup(self, suite, services, log):
            if suite.cases[0].id == "no set-up":
                raise OSError("no database")
            return pathlib.Path("torn-down")

        async def run(self, suite, case, target, fixtures, log):
            pathlib.Path(case.id).touch()
            if case.id == "crash":
                raise SystemExit(0)
            if case.id == "nothing":
                raise evalrun.NothingToDecide("nothing to do")
            while case.id == "hang":
                try:
                    await asyncio.sleep(600)
                except asyncio.CancelledError:
                    pass
            return {"done": case.id == "pass"}

        async def teardown(self, fixtures):
            fixtures.touch()
            raise OSError("teardown trouble")

    class Done(evalrun.Oracle):
        name = "done"
        def check(self, case, output):
            return evalrun.Check(passed=output["done"])

    class Silent(evalrun.Target):
        name = "silent"
        async def respond(self, request, log):
            return {}

    def register(registry):
        for plugin in (Acts, Done, Silent):
            registry.add(plugin.kind, plugin.name, plugin)
"""


def acts(project, *names):
    project.write("own.py", PLUGINS)
    project.target({"plugins": ["own:register"]}, type="silent")
    project.write("suites/s/eval.json", {"decision": "acts", "acts": names})


def test_a_users_driver_runs_and_is_torn_down_whatever_happens(project):
    acts(project, "pass", "fail", "crash", "hang", "nothing")
    outcome = project.spawn("suite", "--timeout", "1s", "--json", "-")
    assert outcome.statuses == ["passed", "failed", "error", "timeout", "skipped"]
    assert (project.root / "torn-down").exists()
    assert "teardown failed: OSError: teardown trouble" in outcome.err


def test_a_failed_set_up_is_each_trials_error(project):
    acts(project, "no set-up", "pass")
    assert [result["reason"] for result in project.results().results] == ["set-up failed: OSError: no database"] * 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_what_finished_and_tears_down(project, number):
    acts(project, "pass", "hang", "fail")
    process = project.start("suite", "--concurrency", "1", "--json", "-")
    wait_until((project.root / "hang").exists)
    process.send_signal(number)
    outcome = project.finish(process)
    assert outcome.code == 130
    assert outcome.json["exitCode"] == 130
    assert outcome.statuses == ["passed", "skipped", "skipped"]
    assert (project.root / "torn-down").exists()
    assert "--resume" in outcome.err


@pytest.mark.parametrize(
    ("returned", "status", "reason"),
    [
        ("None", "passed", None),
        (
            "evalrun.Check(passed=len(output['answer']) <= self.config['most'], message='too long')",
            "failed",
            "own: too long",
        ),
        ("evalrun.Check(passed=False, advisory=True)", "passed", None),
        ("evalrun.Check(passed=True, score=float('nan'))", "error", "not a number from 0 to 1"),
        ("evalrun.Check(passed='no')", "error", "must return None, or a Check"),
        ("1 / 0", "error", "the oracle own raised ZeroDivisionError"),
    ],
)
def test_a_users_oracle(project, returned, status, reason):
    project.write(
        "own.py",
        f"""
        import evalrun
        class Own(evalrun.Oracle):
            name = "own"
            async def check(self, case, output):
                return {returned}
        """,
    )
    project.suite(questions(1), oracles=[{"type": "own", "config": {"most": 3}}])
    project.recorded(answers("Marta"), {"plugins": ["own:Own"]})
    (result,) = project.results().results
    assert result["status"] == status
    assert reason is None or reason in result["reason"]


def test_entry_points_register_plugins_and_a_second_registration_does_not_win(project, monkeypatch):
    project.write("site/own-1.dist-info/METADATA", "Name: own\nVersion: 1\n")
    project.write("site/own-1.dist-info/entry_points.txt", "[evalrun.plugins]\nown = own:Own\n")
    project.write(
        "site/own.py",
        "import evalrun\nclass Own(evalrun.Oracle):\n 'Mine.'\n name = 'mine'\nclass Twin(Own): name = 'intent'",
    )
    monkeypatch.syspath_prepend(project.root / "site")
    assert "oracle mine Mine." in project.run("plugins").text
    project.write("evalrun.yaml", "plugins: ['own:Twin']")
    assert 'two oracle plugins are called "intent"' in project.run("plugins").text


@pytest.mark.parametrize(
    ("flags", "cell", "case", "limit"),
    [(["--timeout", "10ms"], 20, 30, 0.01), ([], "20ms", 30, 0.02), ([], None, 30, 0.03), ([], None, None, 0.04)],
)
def test_the_first_time_limit_found_holds(project, flags, cell, case, limit):
    project.suite(
        [question() | {"maxExecutionTimeMs": case}], cells=[{"maxExecutionTime": cell}], maxExecutionTimeMs=40
    )
    project.write("app.py", "import asyncio\nasync def answer(request): await asyncio.sleep(600)")
    project.target(type="python", call="app:answer", ownProcess=False)
    assert f"time limit of {limit} s" in project.results(*flags).results[0]["reason"]


def test_concurrency_is_a_ceiling_and_delay_spaces_starts(project):
    project.suite(questions(9, answerMustMention=[["1", "2", "3"]]))
    project.python(
        """
        import asyncio
        running = set()
        async def answer(request):
            running.add(request.case_id)
            await asyncio.sleep(0.03)
            count = len(running)
            running.remove(request.case_id)
            return str(count)
        """
    )
    assert project.run("suite", "--concurrency", "3").code == 0
    started = time.monotonic()
    project.run("suite", "--delay", "50ms")
    assert time.monotonic() - started >= 0.39


def test_a_call_does_not_wait_for_all_the_others_to_begin_before_its_request_leaves(project):
    project.write(
        "own.py",
        """
        import asyncio, evalrun
        class Counting(evalrun.Target):
            name, begun = "counting", 0
            async def respond(self, request, log):
                self.begun += 1
                before = self.begun
                await asyncio.sleep(0)
                return {"answer": str(self.begun - before)}
        """,
    )
    project.suite(questions(64))
    project.target({"plugins": ["own:Counting"]}, type="counting")
    begun_meanwhile = [int(result["output"]["answer"]) for result in project.results("--concurrency", "64").results]
    assert max(begun_meanwhile) < 16


def test_results_do_not_depend_on_concurrency(project):
    def decided(concurrency):
        results = project.results("--examples", "--suite", "suite01", "--concurrency", concurrency).results
        return [[result[key] for key in ("cell", "case", "status", "output", "ran")] for result in results]

    assert decided(1) == decided(50)


def test_a_dry_run_calls_and_stores_nothing(project):
    project.suite(questions(3), repeats=2)
    project.python("import pathlib\ndef answer(request): pathlib.Path('called').touch()")
    outcome = project.run("suite", "--dry-run")
    assert outcome.code == 0
    assert "6 trials would run" in outcome.text
    assert not {"called", ".evalrun"} & {path.name for path in project.root.iterdir()}


def test_a_driver_with_no_metrics_of_its_own_still_gets_columns(project):
    acts(project, "pass")
    assert "| Cell | Pass rate | Score |" in project.run("suite", "--markdown", "-").out
