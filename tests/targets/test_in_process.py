import pytest

from tests.support.project import question, questions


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
    "raise KeyError('x')": "app:answer raised KeyError: 'x'",
    "raise TimeoutError": "raised TimeoutError",
    "raise SystemExit(0)": "SystemExit",
    "import asyncio; raise asyncio.CancelledError": "CancelledError",
}


@pytest.mark.parametrize("prefix", ["", "async "])
def test_what_a_function_may_return_or_raise(project, prefix):
    project.suite(questions(len(ENDINGS)))
    branches = [f" if request.case_id == 'q{number}':\n  {body}\n" for number, body in enumerate(ENDINGS)]
    project.python(f"{prefix}def answer(request):\n{''.join(branches)}")
    for result, (body, reason) in zip(project.results().results, ENDINGS.items(), strict=True):
        assert result["status"] == ("error" if reason else "passed"), body
        assert reason is None or reason in result["reason"]


def test_blocking_functions_run_at_the_same_time(project):
    project.suite(questions(40))
    project.python(
        """
        import threading
        everyone = threading.Barrier(40)
        def answer(request):
            everyone.wait(20)
            return "Marta"
        """
    )
    assert project.run("suite", "--concurrency", "40").code == 0


def test_async_functions_share_one_loop(project):
    project.suite(questions(20))
    project.python(
        """
        import asyncio
        lock = asyncio.Lock()
        async def answer(request):
            async with lock:
                await asyncio.sleep(0.001)
            return "Marta"
        """
    )
    assert project.run("suite").code == 0


@pytest.mark.parametrize(
    ("prefix", "hang"),
    [("", "time.sleep(600)"), ("async ", "time.sleep(600)"), ("async ", "await asyncio.to_thread(time.sleep, 600)")],
)
def test_a_hung_function_stalls_no_other_trial_and_the_process_still_exits(project, prefix, hang):
    project.suite(questions(4))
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
    outcome = project.spawn("suite", "--timeout", "1500ms", "--json", "-")
    assert outcome.code == 3
    assert outcome.statuses == ["timeout", "passed", "passed", "passed"]
    assert "more noise" in outcome.err


def test_no_object_is_scored_by_its_repr(project):
    project.suite(questions(5, contextMustNotMention=["ferry"], answerMustNotContain=["ferry"]))
    project.python(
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
        """
    )
    assert project.results().statuses == ["failed", "error", "error", "error", "error"]


def test_what_a_module_does_at_import_moves_no_report_and_holds_no_exit(project):
    project.suite(questions(1))
    project.python(
        """
        import os, threading
        os.chdir("suites")
        threading.Thread(target=threading.Event().wait).start()
        def answer(request): return "Marta"
        """
    )
    outcome = project.spawn("suite", "--csv", "out.csv", "--json", "/dev/stdout")
    assert outcome.code == 0
    assert outcome.statuses == ["passed"]
    assert {"out.csv", ".evalrun"} <= {path.name for path in project.root.iterdir()}
