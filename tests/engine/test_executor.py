"""Helper processes, which take a share of a run that keeps one core busy."""

import os

import pytest

from evalrun.engine import executor
from evalrun.engine.workers.pool import PoolExecutor
from evalrun.engine.workers.worker import WorkerExecutor
from tests.support.project import answers, questions
from tests.support.server import Reply

WHERE = """
    import os, evalrun
    class Where(evalrun.Oracle):
        name = "where"
        {state}
        def check(self, case, output):
            return evalrun.Check(passed=True, message=os.getpid())
"""


@pytest.fixture
def eager(monkeypatch):
    """Any run counts as heavy, and waits for its helper, however slow that is to start."""
    score_here = executor.LocalExecutor._score_here

    async def score_then_wait(self, *arguments):
        trial = await score_here(self, *arguments)
        if self._starting:
            await self._starting
        return trial

    monkeypatch.setattr(executor.LocalExecutor, "_score_here", score_then_wait)
    monkeypatch.setattr(executor, "usable_cores", lambda: 2)
    for name, value in {"SAMPLE_S": 0, "LEAST_BUSY_SHARE": 0, "LEAST_CPU_S_A_TRIAL": 0, "CPU_S_A_HELPER": 1e-9}.items():
        monkeypatch.setattr(executor, f"_{name}", value)


@pytest.mark.parametrize(("state", "scored_here"), [("", {True, False}), ("def setup(self): pass", {True})])
def test_scoring_is_shared_unless_an_oracle_keeps_state(project, eager, state, scored_here):
    project.write("own.py", WHERE.format(state=state))
    project.suite(questions(20), oracles=[{"type": "where"}])
    project.recorded(answers(*["Marta"] * 20), {"plugins": ["own:Where"]})
    outcome = project.results("--judge-concurrency", "2")
    assert outcome.statuses == ["passed"] * 20
    assert {result["checks"][-1]["message"] == str(os.getpid()) for result in outcome.results} == scored_here


def test_scoring_stays_beside_a_target_whose_state_a_check_may_read(project, eager):
    project.write("own.py", WHERE.format(state="") + "    def answer(request): return 'Marta'\n")
    project.suite(questions(20), oracles=[{"type": "where"}])
    project.target({"plugins": ["own:Where"]}, type="python", call="own:answer")
    outcome = project.results("--judge-concurrency", "2")
    assert {result["checks"][-1]["message"] for result in outcome.results} == {str(os.getpid())}


def test_calls_over_http_are_shared_and_each_is_made_once(project, eager, serve, monkeypatch):
    away = []
    call = WorkerExecutor.call

    async def noted_call(self, session, cell, case, repeat):
        away.append(case.id)
        return await call(self, session, cell, case, repeat)

    def reply(request):
        return {"answer": f"Marta {request.headers['x-key']}"} if request.json["caseId"] != "q19" else Reply("", 400)

    monkeypatch.setattr(WorkerExecutor, "call", noted_call)
    monkeypatch.setenv("API_KEY", "open-sesame-42")
    server = serve(reply)
    project.suite(questions(20))
    project.target(type="http", url=server.url, headers={"x-key": "${API_KEY}"})
    outcome = project.results("--concurrency", "2")
    assert 0 < len(away) < 20
    assert outcome.statuses == ["passed"] * 19 + ["error"]
    assert len(server.requests) == 20
    assert "open-sesame" not in outcome.text


def test_a_small_run_starts_no_process(project, monkeypatch):
    monkeypatch.setattr(PoolExecutor, "__init__", lambda *_, **__: pytest.fail("it started helpers"))
    project.suite(questions(50))
    project.recorded(answers(*["Marta"] * 50))
    assert project.run("suite").code == 0
