"""A real scheduler and two workers on loopback, each in a folder of its own."""

import asyncio
import os
import signal
import subprocess
import sys
import time

import pytest

from evalrun.engine.workers.cluster import Batches
from tests.support.project import question, questions
from tests.support.server import completion, free_port

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    from distributed import LocalCluster

    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as scheduler:
        address = scheduler.scheduler_address
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", "worker", address, "--no-nanny", "--nthreads", "2", *local]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        workers = [subprocess.Popen(command, cwd=tmp_path_factory.mktemp("node"), **quiet) for _ in range(2)]
        try:
            scheduler.wait_for_workers(2, timeout=60)
            yield address
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def run_twice(seconds_a_trial, orders):
    """The first wave shows what a trial takes. Returns the second's results, and the sizes of its batches."""
    sizes = []

    async def send(batch):
        sizes.append(len(batch))
        if b"fatal" in batch:
            raise ConnectionError
        return [order.upper() for order in batch], seconds_a_trial

    async def waves():
        batches = Batches(send, lambda: 4)
        await batches.run(b"first")
        sizes.clear()
        return await asyncio.gather(*map(batches.run, orders), return_exceptions=True)

    return asyncio.run(waves()), sizes


def test_only_quick_trials_travel_together():
    assert run_twice(0.001, [b"a", b"b"] * 4) == ([b"A", b"B"] * 4, [4, 4])
    assert run_twice(5.0, [b"a", b"b"]) == ([b"A", b"B"], [1, 1])


def test_a_trial_that_ends_its_batch_takes_no_other_with_it():
    (first, fatal, last), _ = run_twice(0.001, [b"a", b"fatal", b"b"])
    assert first == b"A"
    assert type(fatal) is ConnectionError
    assert last == b"B"


def verdicts(outcome):
    return [
        [result[key] for key in ("suite", "cell", "case", "status", "score", "reason")] for result in outcome.results
    ]


def test_verdicts_equal_the_local_runs(project, cluster):
    flags = ("--examples", "--suite", "suite03", "--suite", "routing")
    remote, local = project.results(*flags, "--scheduler", cluster), project.results(*flags)
    assert verdicts(remote) == verdicts(local)
    assert remote.code == local.code == 0


def test_the_engine_keeps_the_pace_the_budget_and_the_cache(project, cluster, serve, monkeypatch):
    monkeypatch.setenv("ONLY_HERE", "key-1234")
    arrivals = []
    server = serve(lambda request: arrivals.append(time.monotonic()) or completion("Marta"))
    prices = {"inputPricePerMillion": 1000, "outputPricePerMillion": 0}
    model = {"baseUrl": server.url, "model": "m", "apiKeyEnv": "ONLY_HERE", "requestsPerMinute": 300, "pricing": prices}
    project.write("evalrun.yaml", {"models": {"default": model}})
    cell = {"seedDetectorPlugin": "sd-symbolic", "kbPlugin": "kb-fast", "goalSolverPlugin": "gs-llm-fast"}
    project.suite([question(f"q{number}", f"Who keeps light {number}?") for number in range(12)], cells=[cell])
    assert project.run("suite", "--scheduler", cluster, "--cache", "--max-cost", "0.08").code == 3
    assert len(arrivals) == 8
    assert server.requests[0].headers["authorization"] == "Bearer key-1234"
    assert arrivals[-1] - arrivals[0] > 1.0
    assert sum(result["cached"] for result in project.results("--scheduler", cluster, "--cache-only").results) == 8


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc")
def test_code_reaches_workers_that_cannot_see_it(project, cluster):
    project.suite(questions(4))
    for answer in ("Marta", "Marta again"):
        project.write("helper.py", f"ANSWER = {answer!r}")
        project.write("conf.yaml", {"targets": {"t": {"type": "python", "call": "app:answer"}}, "defaultTarget": "t"})
        project.write(
            "app.py", "def answer(request):\n import helper\n return {'answer': helper.ANSWER, 'context': [__file__]}"
        )
        # This path is the project to the engine, and an empty folder to each worker.
        results = project.results("--config", "/proc/self/cwd/conf.yaml", "--scheduler", cluster).results
        assert {result["output"]["answer"] for result in results} == {answer}
        assert not any(result["output"]["context"][0].startswith(("/proc", str(project.root))) for result in results)


def test_an_unreachable_scheduler(project, monkeypatch):
    monkeypatch.setattr("evalrun.engine.workers.cluster._CONNECT_S", 0.3)
    project.suite(questions(1))
    outcome = project.run("suite", "--scheduler", f"tcp://127.0.0.1:{free_port()}")
    assert outcome.code == 2
    assert "no Dask scheduler answers" in outcome.text


def test_killing_a_worker_loses_and_doubles_nothing(project, cluster, serve):
    """Last, since it leaves the cluster one worker short."""
    workers = set()

    def kill_the_second(request):
        if request.path not in workers:
            workers.add(request.path)
            if len(workers) == 2:
                os.kill(int(request.path[1:]), signal.SIGKILL)
        return ""

    server = serve(kill_the_second)
    project.suite(questions(24))
    project.write(
        "conf/app.py",
        f"""
        import os, time, urllib.request
        def answer(request):
            urllib.request.urlopen("{server.url}/%d" % os.getppid()).close()
            time.sleep(0.2)
            return "Marta"
        """,
    )
    project.write("conf/evalrun.yaml", {"targets": {"t": {"type": "python", "call": "app:answer"}}})
    outcome = project.results("--config", "conf/evalrun.yaml", "--target", "t", "--scheduler", cluster)
    assert len(workers) == 2
    assert [(result["case"], result["status"]) for result in outcome.results] == [
        (f"q{n}", "passed") for n in range(24)
    ]
