"""A Python target from its import to its exit: its set-up, its identity, and its stopping at any point."""

import os
import random
import sys

import pytest

from tests.support.processes import wait_until_gone
from tests.support.project import questions

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it uses signals and /proc")

STOPPING = """
    import asyncio, atexit, ctypes, os, signal, sys, time
    with open("ids", "a") as ids:
        ids.write(f"{{os.getpid()}} ")
    def reach(point):
        if point == {point!r}:
            {way}
    reach("import")
    if os.path.exists("was-called"):
        reach("second import")
    atexit.register(reach, "exit")
    def prepare(cell): reach("setup")
    def clear(cell): reach("teardown")
    async def answer(request):
        open("was-called", "w")
        if request.case_id == {case!r}:
            reach("call")
            if {point!r} == "second import":
                os._exit(1)
            asyncio.get_running_loop().call_soon(reach, "between calls")
        yield "Marta"
        if request.case_id == {case!r}:
            reach("stream")
"""
WAYS = [
    "time.sleep(600)",
    "ctypes.PyDLL(None).sleep(600)",
    "os.kill(os.getpid(), signal.SIGSTOP)",
    "os.kill(os.getpid(), signal.SIGKILL)",
    "os._exit(0)",
    "ctypes.CDLL(None).exit(0)",
]
# Each point, with the exit codes that are honest and the most of the three trials that it may cost.
POINTS = {
    "import": ({2}, 3),
    "setup": ({3}, 3),
    "call": ({3}, 1),
    "stream": ({3}, 1),
    "between calls": ({0, 3}, 1),
    "second import": ({3}, 3),
    "teardown": ({0}, 0),
    "exit": ({0}, 0),
}


def stops():
    """A seeded way and case for each point. With EVALRUN_EVERY_STOP set, every way."""
    draw = random.Random(7)
    for point in POINTS:
        for way in WAYS if os.environ.get("EVALRUN_EVERY_STOP") else [draw.choice(WAYS)]:
            yield point, way, draw.choice(["q0", "q1"])


@pytest.mark.parametrize(("point", "way", "case"), list(stops()))
def test_a_target_that_stops_anywhere_ends_the_run_honestly_and_leaves_nothing(project, monkeypatch, point, way, case):
    monkeypatch.setattr("evalrun.targets.calling.supervisor._SLOWEST_START_S", 1.0)
    monkeypatch.setattr("evalrun.targets.calling.supervisor._BLOCKED_S", 0.1)
    monkeypatch.setattr("evalrun.runtime.child._EXIT_S", 0.2)
    project.write("ids", "")
    project.suite(questions(3))
    project.write("app.py", STOPPING.format(point=point, way=way, case=case))
    hooks = {"setup": "app:prepare", "teardown": "app:clear", "setupTimeout": "1s"}
    ready_timeout = {"import": "1s", "second import": "3s"}.get(point, "60s")
    project.target(type="python", call="app:answer", readyTimeout=ready_timeout, **hooks)

    outcome = project.results("--timeout", "400ms", "--concurrency", "1")

    codes, most_lost = POINTS[point]
    assert outcome.code in codes, outcome.text
    if outcome.code != 2:
        assert "failed" not in outcome.statuses
        assert outcome.statuses.count("passed") >= 3 - most_lost
    wait_until_gone(*(project.root / "ids").read_text().split())


INDEXED = """
    import os
    index = {}
    def note(text):
        with open("events", "a") as events:
            events.write(text + " ")
    async def build(cell):
        note(f"build{cell['params']['chunk']}")
        index["chunk"] = 100 // cell["params"]["chunk"] and cell["params"]["chunk"]
        return object()
    def clear(cell):
        note("clear")
        index.clear()
    def answer(request):
        if request.case_id == "crash":
            os._exit(1)
        return "Marta" if index["chunk"] == request.cell["params"]["chunk"] else "another index"
"""


@pytest.mark.parametrize("own_process", [True, False])
def test_functions_set_each_cell_up_where_the_target_lives(project, own_process):
    project.suite(questions(2), matrix={"params.chunk": [1, 0, 2]})
    project.write("app.py", INDEXED)
    project.target(type="python", call="app:answer", setup="app:build", teardown="app:clear", ownProcess=own_process)
    outcome = project.results()
    assert outcome.statuses == ["passed", "passed", "error", "error", "passed", "passed"]
    assert "set-up failed: app:build raised ZeroDivisionError" in outcome.results[2]["reason"]
    assert (project.root / "events").read_text() == "build1 clear build0 clear build2 clear "


def test_a_new_process_is_set_up_before_its_first_call(project):
    first, second = questions(2)
    project.suite([first | {"id": "crash"}, second], matrix={"params.chunk": [1]})
    project.write("app.py", INDEXED)
    project.target(type="python", call="app:answer", setup="app:build", teardown="app:clear")
    assert project.results("--concurrency", "1").statuses == ["error", "passed"]
    assert (project.root / "events").read_text() == "build1 build1 clear "

    refused = project.run("suite", "--scheduler", "local")
    assert refused.code == 2
    assert "Write it as a command" in refused.text


@pytest.mark.parametrize(
    ("edited", "is_reused"), [("app.py", False), ("lib/names.py", False), ("late.py", False), ("plot.py", True)]
)
def test_a_run_is_resumed_only_while_the_code_that_the_target_imports_is_the_same(project, edited, is_reused):
    project.suite(questions(2))
    project.write("lib/names.py", "KEEPER = 'Marta'\n")
    project.write("late.py", "def check(case): assert case == 'q0'\n")
    project.write("plot.py", "")
    project.write(
        "app.py",
        """
        from lib.names import KEEPER
        def answer(request):
            import late
            late.check(request.case_id)
            return KEEPER
        """,
    )
    project.target(type="python", call="app:answer", ownProcess=edited == "app.py")
    assert project.results().statuses == ["passed", "error"]
    with (project.root / edited).open("a") as file:
        file.write("# Edited.\n")
    assert project.results("--resume", "latest").results[0]["reused"] == is_reused
