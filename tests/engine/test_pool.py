"""--scheduler local"""

import os
import signal
import sys

import pytest

from tests.support.project import question, questions, wait_until
from tests.support.server import completion

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it uses signals")

LOCAL = ("--scheduler", "local")


def test_it_ends_cleanly_on_ctrl_c_and_resumes(project):
    project.suite(questions(3))
    project.python(
        """
        import os, pathlib, time
        def answer(request):
            if request.case_id == "q2" and not os.path.exists("hanging"):
                pathlib.Path("hanging").touch()
                time.sleep(600)
            return "Marta"
        """
    )
    process = project.start("suite", *LOCAL, "--json", "-", "--concurrency", "1", start_new_session=True)
    wait_until((project.root / "hanging").exists)
    os.killpg(process.pid, signal.SIGINT)
    outcome = project.finish(process)
    assert outcome.code == 130
    assert outcome.statuses == ["passed", "passed", "skipped"]
    resumed = project.results(*LOCAL, "--concurrency", "1", "--resume", "latest")
    assert resumed.code == 0
    assert [result["reused"] for result in resumed.results] == [True, True, False]


def test_a_worker_that_dies_loses_and_doubles_nothing(project):
    project.suite(questions(16), metrics=["fatal"])
    project.write(
        "checks.py",
        """
        import os, evalrun
        @evalrun.metric()
        def fatal(case, output):
            return os._exit(1) if case.id == "q13" else 1
        """,
    )
    project.python(
        """
        import os
        def answer(request):
            if request.case_id == "q2" and not os.path.exists("killed"):
                os.mkdir("killed")
                os.kill(os.getppid(), 9)
            return "Marta"
        """,
        {"plugins": ["checks:fatal"]},
    )
    outcome = project.results(*LOCAL, "--concurrency", "4")
    assert [(result["case"], result["status"]) for result in outcome.results] == [
        (f"q{number}", "error" if number == 13 else "passed") for number in range(16)
    ]
    assert "its worker ended, with exit code 1" in outcome.results[13]["reason"]


def test_the_engine_keeps_the_budget_and_the_cache(project, serve):
    server = serve(lambda request: completion("Marta"))
    prices = {"inputPricePerMillion": 1000, "outputPricePerMillion": 0}
    model = {"baseUrl": server.url, "model": "m", "requestsPerMinute": 6000, "pricing": prices}
    project.write("evalrun.yaml", {"models": {"default": model}})
    cell = {"seedDetectorPlugin": "sd-symbolic", "kbPlugin": "kb-fast", "goalSolverPlugin": "gs-llm-fast"}
    project.suite([question(f"q{number}", f"Who keeps light {number}?") for number in range(12)], cells=[cell])
    flags = (*LOCAL, "--concurrency", "2")
    assert project.run("suite", *flags, "--cache", "--max-cost", "0.08").code == 3
    assert len(server.requests) == 8
    replayed = project.results(*LOCAL, "--concurrency", "1", "--cache-only")
    assert sum(result["cached"] for result in replayed.results) == 8


def test_a_worker_that_falls_silent_is_replaced(project, monkeypatch):
    monkeypatch.setattr("evalrun.engine.workers.pool._LEAST_SILENCE_S", 3)
    project.suite([question()])
    project.python(
        """
        import os, signal
        def answer(request):
            if not os.path.exists("stopped"):
                os.mkdir("stopped")
                os.kill(os.getppid(), signal.SIGSTOP)
            return "Marta"
        """
    )
    outcome = project.results(*LOCAL, "--concurrency", "1", "--timeout", "2s", "--check-timeout", "2s")
    assert outcome.statuses == ["passed"]
    assert "a trial is run again" in outcome.text
