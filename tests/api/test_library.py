import asyncio
import gc
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import evalrun
from evalrun.base import secrets
from tests.support.project import answers, questions

SUITE = {"questions": questions(3)}


def marta(request):
    return "Marta" if request.case_id != "q2" else "It is <b>Jonas</b>"


@evalrun.metric(higher_is_better=False)
def words(case, output):
    return len(output["answer"].split())


def test_a_function_a_dict_and_a_metric(project, capfd):
    result = evalrun.run(suite=SUITE, target=marta, metrics=[words, "answerPassRate"], min={"passRate": 0.6})
    assert capfd.readouterr() == ("", "")
    assert result.exit_code == 0
    assert result.verdict.headline == "PASS"
    assert result.cells[0].label == "default"
    assert result.cells[0].metrics["words"].value == pytest.approx(5 / 3)
    assert [trial.values for trial in result.trials()] == [{"words": 1}, {"words": 1}, {"words": 3}]
    assert words(None, {"answer": "a b"}) == 2
    assert "66.7% 2/3" in str(result)
    result.assert_passed()


def test_the_flags_are_those_of_the_command(project):
    project.run("init")
    result = evalrun.run(
        suite="suite01", kb_plugin="kb-fast", limit=5, timeout="30s", no_gate=True, json=project.root / "r.json"
    )
    printed = project.results("--suite", "suite01", "--kb-plugin", "kb-fast", "--limit", "5", "--no-gate")
    assert [trial.status for trial in result.trials()] == printed.statuses
    assert evalrun.load_run("r.json").run_id == result.run_id
    assert evalrun.load_run("latest").run_id == printed.json["runId"]
    assert [cell.label for cell in evalrun.run("suite01", kb_plugin="kb-fast", dry_run=True).cells] == ["symbolic-fast"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kb_plugn": "x"}, 'Did you mean "kb_plugin"'),
        ({"limit": 0}, "limit: 0 will not do"),
        ({"concurrency": "many"}, "concurrency"),
        ({"metrics": ["wrods", words]}, 'Did you mean "words"'),
        ({"metrics": [3]}, "no plugin"),
        ({"min": {"passRate": 80}}, "Write 80% as 0.8"),
        ({"regression": "some"}, "regression"),
        ({"suite": {"questions": [{"id": "a", "inptu": "b"}]}}, "<suite>: questions[0]"),
        ({"suite": {"questions": [{"id": "a", "input": object()}]}}, "only what JSON can"),
        ({"scheduler": "local"}, "Name them in evalrun.yaml"),
    ],
)
def test_what_is_exit_2_raises(project, arguments, message):
    with pytest.raises(evalrun.UsageError) as raised:
        evalrun.run(**{"suite": SUITE, "target": marta} | arguments)
    assert message in str(raised.value)


def test_the_result_for_pytest_pandas_files_and_notebooks(project):
    suite = {"questions": [case | {"tags": ["a"]} for case in questions(3)], "matrix": {"params.k": [1, 2]}}
    result = evalrun.run(suite=suite | {"cells": [{"label": "<i>"}]}, target=marta, metrics=[words])
    with pytest.raises(AssertionError, match=r"(?s)FAIL: .*q2: answer-content: missing \"Marta\" \(got: It is"):
        result.assert_passed()
    frame = result.to_pandas()
    assert frame.groupby("params.k")["words"].sum().to_dict() == {1: 5, 2: 5}
    assert len(frame) == 9
    assert frame["tags"][0] == ["a"]
    assert frame["passRate"].sum() == 6
    result.write("r.html")
    result.write(project.root / "r.json")
    assert project.run("show", "r.json").code == 0
    with pytest.raises(evalrun.UsageError, match="tells no format"):
        result.write("r.docx")
    assert "<td>&lt;i&gt;</td>" in result._repr_html_()


def test_compare_takes_results_ids_and_files(project):
    good = evalrun.run(SUITE, target=lambda request: "Marta")
    bad = evalrun.run(SUITE, target=marta, json="bad.json")
    for after in (bad, bad.run_id, "bad.json"):
        compared = evalrun.compare(good, after)
        assert compared.exit_code == 1
        assert compared.cells[0].broken == ["q2"]
    assert evalrun.compare(good, bad, regression="significant").cells[0].metrics["passRate"].verdict == "inconclusive"
    assert evalrun.run(SUITE, target=marta, baseline=good).comparison.cells[0].broken == ["q2"]


@pytest.mark.parametrize(
    "source",
    [
        "def target(request): return 'NAME'",
        "def target(request): return ['NAME', 'b', 'c'][0]",
        "def target(request): return next(word for word in ('Marta', 'Jonas') if word in {'NAME', 'b'})",
        "def target(request): return (lambda: 'NAME')()",
        "def target(request, name='NAME'): return name",
        "def target(request, *, name='NAME', calls=[]): calls.append(1); return name",
        "import functools; target = functools.partial(lambda request, name: name, name='NAME')",
        "class Desk:\n def __call__(self, request): return 'NAME'\ntarget = Desk()",
    ],
)
def test_resume_notices_an_edit_to_a_notebooks_function(project, source):
    def defined(name):
        exec(source.replace("NAME", name), cell := {"__name__": "__main__"})
        return cell["target"]

    target = defined("Marta")
    first = evalrun.run(SUITE, target=target)
    assert next(evalrun.run(SUITE, target=target, resume=first).trials()).reused
    assert evalrun.run(SUITE, target=defined("Jonas"), resume=first).exit_code == 1


def test_a_method_may_be_a_metric_and_a_limits_key(project):
    class Scorer:
        def one(self, case, output):
            return 1

    scorer = Scorer()
    assert evalrun.run(SUITE, target=marta, metrics=[scorer.one], min={scorer.one: 1}).exit_code == 0


def test_it_runs_inside_a_loop_and_off_the_main_thread(project):
    async def inside():
        loop = asyncio.get_running_loop()

        async def target(request):
            return "Marta" if asyncio.get_running_loop() is loop else "another loop"

        together = await asyncio.gather(evalrun.arun(SUITE, target=target), evalrun.arun(SUITE, target=marta))
        return [result.exit_code for result in (*together, evalrun.run(SUITE, target=marta))]

    assert asyncio.run(inside()) == [0, 1, 1]
    with ThreadPoolExecutor() as pool:
        assert pool.submit(evalrun.run, SUITE, target=marta).result().exit_code == 1


def test_cancelling_arun_stores_what_finished(project):
    async def cancelled():
        stuck = asyncio.Event()

        async def target(request):
            if request.case_id == "q1":
                stuck.set()
                await asyncio.sleep(60)
            return "Marta"

        task = asyncio.create_task(evalrun.arun(SUITE, target=target, concurrency=1))
        await stuck.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancelled())
    stored = evalrun.load_run("latest")
    assert stored.exit_code == 130
    assert [trial.status for trial in stored.trials()] == ["passed", "skipped", "skipped"]


def test_two_projects_with_the_same_module_names_leave_nothing_behind(project, monkeypatch):
    def state():
        return {
            "search path": list(sys.path),
            "output": (sys.stdout, os.fstat(1).st_ino),
            "handlers": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
            "collector": (gc.get_threshold(), gc.isenabled(), gc.get_freeze_count() > 0),
            "modules": {"app", "helper", "checks"} & sys.modules.keys(),
            "environment": dict(os.environ),
        }

    monkeypatch.setenv("MY_API_KEY", "sk-0123456789abcdefXYZ")
    gc.freeze()
    found = []
    try:
        for name, size in (("one", 1), ("two", 2)):
            project.write(f"{name}/helper.py", f"SIZE = {size}")
            project.write(f"{name}/app.py", "def answer(request):\n import helper\n return 'Marta ' * helper.SIZE")
            project.write(
                f"{name}/checks.py",
                "import evalrun\n@evalrun.metric\ndef size(case, output):\n import helper\n return helper.SIZE",
            )
            project.write(f"{name}/.env", f"ONLY_{name}=1")
            settings = {
                "targets": {"t": {"type": "python", "call": "app:answer"}},
                "defaultTarget": "t",
                "plugins": ["checks:size"],
            }
            before = state()
            result = evalrun.run(SUITE, config=project.write(f"{name}/evalrun.yaml", settings), metrics=["size", words])
            assert state() == before
            found.append([result.cells[0].metrics[metric].value for metric in ("size", "words")])
    finally:
        gc.unfreeze()
    assert found == [[1, 1], [2, 2]]
    assert secrets.redact("sk-0123456789abcdefXYZ") == "sk-0123456789abcdefXYZ"


def test_notes_are_kept_and_printing_is_asked_for(project, capfd):
    project.suite(questions(1))
    project.recorded(answers("Marta"))
    result = evalrun.run(case=["q0", "q9"], quiet=False)
    assert result.notes == ['--case "q9" matches nothing.']
    assert "PASS" in capfd.readouterr().out
