"""A Python target in its own process: crashes, hangs, and what a script may count on."""

import os
import signal
import sys

import pytest

from tests.support.processes import wait_until_gone
from tests.support.project import questions, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it uses signals and /proc")

SEGFAULT = "ctypes.string_at(0)"
KILL = "os.kill(os.getpid(), 9)"


def errors(outcome):
    return {result["case"]: result["reason"] for result in outcome.results if result["status"] != "passed"}


@pytest.mark.parametrize(
    ("prefix", "pause", "crash", "how"),
    [
        ("", "time.sleep", "os._exit(0)", "exit code 0"),
        ("", "time.sleep", KILL, "signal SIGKILL"),
        ("async ", "await asyncio.sleep", SEGFAULT, "signal SIGSEGV"),
    ],
)
def test_a_crash_costs_its_own_trial_and_no_other(project, prefix, pause, crash, how):
    project.suite(questions(12))
    project.python(
        f"""
        import asyncio, ctypes, os, time
        {prefix}def answer(request):
            {pause}(0.01)
            if request.case_id == "q8":
                {crash}
            {pause}(0.02)
            return "Marta"
        """
    )
    outcome = project.results()
    assert outcome.code == 3
    assert errors(outcome) == {"q8": f"app:answer ended its process, with {how}"}


@pytest.mark.parametrize("crash", [SEGFAULT, KILL])
def test_a_crash_that_does_not_recur_is_still_an_error(project, crash):
    project.suite(questions(4))
    project.python(
        f"""
        import ctypes, os, threading
        is_first_life, everyone = not os.path.exists("crashed"), threading.Barrier(4)
        def answer(request):
            if is_first_life:
                everyone.wait()
                if request.case_id == "q1":
                    open("crashed", "w")
                    {crash}
                threading.Event().wait()
            return "Marta"
        """
    )
    outcome = project.results()
    assert outcome.code == 3
    assert len(errors(outcome)) == 1
    if crash == SEGFAULT:
        assert 'app.py", line 8' in outcome.results[1]["trace"][-1]["outcome"]


@pytest.mark.parametrize(
    ("source", "message"),
    [("import os; os._exit(0)", "ended its process, with exit code 0"), ("1 / 0", "ZeroDivisionError")],
)
def test_an_import_that_fails_is_bad_usage(project, source, message):
    project.suite(questions(1))
    project.python(source)
    outcome = project.run("suite")
    assert outcome.code == 2
    assert message in outcome.text


@pytest.mark.parametrize(
    ("prefix", "hang"),
    [("", "time.sleep(600)"), ("async ", "time.sleep(600)"), ("async ", "await asyncio.to_thread(time.sleep, 600)")],
)
def test_a_hung_function_stalls_no_other_trial_and_its_prints_spoil_no_report(project, monkeypatch, prefix, hang):
    monkeypatch.setattr("evalrun.targets.calling.supervisor._BLOCKED_S", 0.1)
    monkeypatch.setattr("evalrun.runtime.child._EXIT_S", 0.2)
    hanging, *others = questions(4)
    project.suite([hanging | {"maxExecutionTimeMs": 200}, *others], maxExecutionTimeMs=2000)
    project.python(
        f"""
        import asyncio, os, time
        print("imported")
        {prefix}def answer(request):
            print("noise"); os.write(1, b"more noise")
            if request.case_id == "q0":
                {hang}
            return "Marta"
        """
    )
    outcome = project.results()
    assert outcome.code == 3
    assert outcome.statuses == ["timeout", "passed", "passed", "passed"]
    assert "more noise" in outcome.err


def test_a_module_that_cannot_be_imported_again_ends_the_remaining_trials(project):
    project.suite(questions(3))
    project.python("import os\nos.mkdir('once')\ndef answer(request): os._exit(1)")
    reasons = errors(project.results("--concurrency", "1"))
    assert ["FileExistsError" in reason for reason in reasons.values()] == [False, True, True]


def test_nothing_that_the_function_leaves_changes_the_exit_or_outlives_it(project):
    project.suite(questions(1))
    project.python(
        """
        import atexit, multiprocessing, os, pathlib, subprocess, sys, threading, time
        atexit.register(os._exit, 0)
        atexit.register(pathlib.Path("flushed").touch)
        def answer(request):
            left = [subprocess.Popen(["sleep", "600"]), multiprocessing.Process(target=time.sleep, args=[600])]
            left[1].start()
            threading.Thread(target=time.sleep, args=[600], daemon=False).start()
            sys.stdout.close(); os.close(1)
            return " ".join(str(process.pid) for process in left)
        """
    )
    outcome = project.spawn("suite", "--json", "-")
    assert outcome.code == 1
    assert outcome.statuses == ["failed"]
    assert (project.root / "flushed").exists()
    wait_until_gone(*outcome.results[0]["output"]["answer"].split())


@pytest.mark.parametrize(
    ("number", "flags"), [(signal.SIGINT, []), (signal.SIGKILL, []), (signal.SIGKILL, ["--scheduler", "local"])]
)
def test_nothing_is_left_when_evalrun_is_stopped(project, number, flags):
    project.suite(questions(1))
    project.python(
        """
        import ctypes, os, subprocess
        def answer(request):
            child = subprocess.Popen(["sleep", "600"])
            os.symlink(f"{os.getpid()} {os.getppid()} {child.pid}", "running")
            ctypes.PyDLL(None).sleep(600)  # It keeps the GIL, so no thread can notice anything.
        """
    )
    process = project.start("suite", "--concurrency", "1", *flags)
    wait_until((project.root / "running").is_symlink)
    process.send_signal(number)
    assert project.finish(process).code == (130 if number == signal.SIGINT else -9)
    wait_until_gone(*str((project.root / "running").readlink()).split())


def test_one_at_a_time_it_is_a_script(project, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["evalrun", "suite", "--no-such-flag"])
    project.suite(questions(2), name="a")
    project.suite(questions(2), name="b")
    project.write(".env", "KEEPER=Marta")
    project.write(
        "src/app.py",
        """
        import argparse, asyncio, itertools, os, signal, sqlite3
        argparse.ArgumentParser().parse_args()
        database, count, keeper = sqlite3.connect(":memory:"), itertools.count(), os.environ["KEEPER"]
        print("imported")
        def answer(request):
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            asyncio.get_event_loop().run_until_complete(asyncio.sleep(0))
            return database.execute("select ?", [f"{keeper} {next(count)}"]).fetchone()[0]
        """,
    )
    project.target(type="python", call="src/app.py:answer")
    outcome = project.results("--concurrency", "1")
    assert [result["output"]["answer"] for result in outcome.results] == [f"Marta {n}" for n in range(4)]
    assert outcome.err.count("imported") == 1
    assert "KEEPER" not in os.environ


def test_files_of_one_name_in_two_folders_stay_apart(project):
    project.suite(questions(1), cells=[{"label": name, "target": name} for name in ("v1", "v2")])
    for name in ("v1", "v2"):
        project.write(f"{name}/app.py", f"def answer(request): return '{name}'")
    project.write(
        "evalrun.yaml", {"targets": {n: {"type": "python", "call": f"{n}/app.py:answer"} for n in ("v1", "v2")}}
    )
    assert [result["output"]["answer"] for result in project.results().results] == ["v1", "v2"]


@pytest.mark.parametrize(("own_process", "loop_at_import"), [(True, "asyncio.get_event_loop()"), (False, "")])
def test_an_async_function_keeps_its_loop_from_import_and_past_a_blocking_step(project, own_process, loop_at_import):
    project.suite(questions(12))
    project.write(
        "app.py",
        f"""
        import asyncio, time
        loops = set([{loop_at_import}])
        async def answer(request):
            loops.add(asyncio.get_running_loop())
            if request.case_id == "q0":
                time.sleep(0.4)
            return "Marta" if len(loops) == 1 else "another loop"
        """,
    )
    project.target(type="python", call="app:answer", ownProcess=own_process)
    outcome = project.results()
    assert outcome.code == 0
    first, second = (result["durationMs"] for result in outcome.results[:2])
    assert second < 400 <= first


def test_an_oracle_in_the_targets_module_still_shares_its_state(project):
    project.suite(questions(2), oracles=[{"type": "was-asked"}])
    project.python(
        """
        from evalrun import Check, Oracle
        asked = []
        def answer(request):
            asked.append(request.case_id)
            return "Marta"
        class WasAsked(Oracle):
            name = "was-asked"
            def check(self, case, output): return Check(passed=case.id in asked)
        """,
        {"plugins": ["app:WasAsked"]},
    )
    outcome = project.run("suite")
    assert outcome.code == 0
    assert "ownProcess" in outcome.text


@pytest.mark.parametrize(("concurrency", "warned"), [("8", True), ("1", False)])
def test_calls_that_wait_for_each_others_cpu_time_get_a_warning(project, concurrency, warned):
    project.suite(questions(8))
    # The function sets the process's CPU clock running, so the result does not depend on the machine's load.
    project.python(
        f"""
        import threading, time
        time.process_time, everyone = time.perf_counter, threading.Barrier({concurrency})
        def answer(request):
            everyone.wait()
            time.sleep(0.03)
            return "Marta"
        """
    )
    outcome = project.run("suite", "--concurrency", concurrency)
    assert ("For its real latency, use --concurrency 1" in outcome.text) == warned
