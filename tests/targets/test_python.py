"""What a Python target is given, and what it may give back."""

import pytest

from tests.support.project import question, questions


def plain_and_async(project, source, **spec):
    """Two cells, named for their functions. They share one process, which is the slow part of these tests."""
    project.write("app.py", source)
    targets = {name: {"type": "python", "call": f"app:{name}", **spec} for name in ("plain", "awaited")}
    project.write("evalrun.yaml", {"targets": targets})
    return [{"label": name, "target": name} for name in targets]


def in_process(project, source):
    project.write("app.py", source)
    project.target(type="python", call="app:answer", ownProcess=False)


def test_the_request_holds_the_cell_and_no_expectation(project):
    project.suite(
        [question()], story="A story.", cells=[{"label": "c", "kbPlugin": "mine", "params": {"k": 1}}], repeats=2
    )
    project.python(
        """
        def answer(request):
            request.cell.params["k"] += 1
            cell = request.cell
            seen = [request.story, cell.label, cell.kb_plugin, cell["params"]["k"], request.repeat]
            return {"answer": repr(request), "context": seen}
        """
    )
    outcome = project.results()
    assert [result["output"]["context"] for result in outcome.results] == [
        ["A story.", "c", "mine", "2", repeat] for repeat in "01"
    ]
    assert outcome.statuses == ["failed", "failed"]


ENDINGS = {
    "return 'Marta'": None,
    "import types; return types.SimpleNamespace(answer='Marta')": None,
    "import pydantic; return pydantic.create_model('M', answer=str)(answer='Marta')": None,
    "return None": "returned no answer",
    "raise KeyError('x')": "raised KeyError: 'x'",
    "raise TimeoutError": "raised TimeoutError",
    "raise SystemExit(0)": "SystemExit",
    "import asyncio; raise asyncio.CancelledError": "CancelledError",
}


def test_what_a_function_may_return_or_raise(project):
    branches = "".join(f" if request.case_id == 'q{number}':\n  {body}\n" for number, body in enumerate(ENDINGS))
    cells = plain_and_async(project, f"def plain(request):\n{branches}async def awaited(request):\n{branches}")
    project.suite(questions(len(ENDINGS)), cells=cells)
    for result, (body, reason) in zip(project.results().results, [*ENDINGS.items()] * 2, strict=True):
        assert result["status"] == ("error" if reason else "passed"), body
        assert reason is None or reason in result["reason"]


def test_calls_run_at_the_same_time(project):
    cells = plain_and_async(
        project,
        """
        import asyncio, threading
        threads, tasks = threading.Barrier(40), asyncio.Barrier(40)
        def plain(request):
            threads.wait(20)
            return "Marta"
        async def awaited(request):
            await tasks.wait()
            return "Marta"
        """,
    )
    project.suite(questions(40), cells=cells)
    assert project.run("suite", "--concurrency", "40", "--timeout", "20s").code == 0


def test_no_object_is_scored_by_its_repr(project):
    project.suite(questions(5, contextMustNotMention=["ferry"], answerMustNotContain=["ferry"]))
    in_process(
        project,
        """
        class Doc: text = "ferry"
        FIELDS = {
            "q0": {"context": (Doc(),)},
            "q1": {"context": [object()]},
            "q2": {"context": map(str, ["ferry"])},
            "q3": {"context": [b"ferry"]},
            "q4": {"answer": float("nan")},
        }
        def answer(request): return {"answer": "x", "context": []} | FIELDS[request.case_id]
        """,
    )
    assert project.results().statuses == ["failed", "error", "error", "error", "error"]


def test_a_module_that_changes_the_working_folder_moves_no_report(project):
    project.suite(questions(1))
    in_process(project, "import os\nos.chdir('suites')\ndef answer(request): return 'Marta'")
    assert project.run("suite", "--csv", "out.csv").code == 0
    assert {"out.csv", ".evalrun"} <= {path.name for path in project.root.iterdir()}


STREAMING = """
{prefix}def {name}(request):
    yield {{"context": ["A passage."]}}
    if request.case_id == "empty":
        return
    {pause}(0.02)
    yield "Mar"
    while request.case_id == "endless":
        yield "x" * 1_000_000
    {pause}(0.02)
    yield {{"whole": "ta"}}[request.case_id]
"""


@pytest.mark.parametrize("own_process", [True, False])
def test_a_generator_is_a_stream(project, own_process):
    plain = STREAMING.format(prefix="", name="plain", pause="time.sleep")
    awaited = STREAMING.format(prefix="async ", name="awaited", pause="await asyncio.sleep")
    cells = plain_and_async(project, f"import asyncio, time{plain}{awaited}", ownProcess=own_process)
    project.suite([question("whole"), question("broken"), question("empty"), question("endless")], cells=cells)
    results = project.results().results
    for whole, broken, empty, endless in (results[:4], results[4:]):
        assert whole["output"] == {"answer": "Marta", "context": ["A passage."]}
        assert 19 <= whole["firstTokenMs"] <= whole["durationMs"] - 19
        assert broken["status"] == "error"
        assert broken["output"] == {"reply": "Mar"}
        assert "no piece of answer" in empty["reason"]
        assert "over the limit of 16 MB" in endless["reason"]


def test_each_call_has_its_own_history_and_vars(project):
    case = question() | {"history": [{"role": "user", "content": "Hi"}], "vars": {"seen": []}}
    project.suite([case], repeats=2)
    in_process(
        project,
        """
        def answer(request):
            request.vars["seen"].append(1)
            request.history[0]["content"] += "!"
            return f"{request.vars} {request.messages[0]['content']}"
        """,
    )
    assert [result["output"]["answer"] for result in project.results().results] == ["{'seen': [1]} Hi!"] * 2
