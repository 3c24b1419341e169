"""What may end the command's process, and with which exit code."""

import signal
import sys
import threading

import pytest

from evalrun.cli.main import run
from tests.support.project import answers, questions, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it uses signals and the C library")


@pytest.mark.parametrize(
    ("leaving", "code"),
    [("libc.exit(0)", 3), ("libc['__cxa_atexit'](libc['_exit'], None, None)", 1)],
    ids=["during the run", "after the verdict"],
)
def test_native_code_in_a_metric_cannot_choose_the_exit_code(project, leaving, code):
    project.suite(questions(1), metrics=["length"])
    project.write(
        "own.py",
        f"""
        import ctypes, evalrun
        libc = ctypes.CDLL(None)
        @evalrun.metric
        def length(case, output):
            {leaving}
            return 1
        """,
    )
    project.recorded(answers("Jonas"), {"plugins": ["own:length"]})
    outcome = project.spawn("suite")
    assert outcome.code == code
    assert ("the run has no verdict" in outcome.err) == (code == 3)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_termination_ends_a_draft_as_ctrl_c_does(project, serve, number):
    released = threading.Event()
    model = serve(lambda request: released.wait(60))
    project.write("docs/lights.md", "Marta keeps the north light, and has done so for many years. " * 10)
    default_signals = lambda: signal.signal(number, signal.SIG_DFL)  # noqa: E731
    process = project.start(
        "draft", "docs", "--to", "suites/new", "--model", "m", "--base-url", model.url, preexec_fn=default_signals
    )
    wait_until(lambda: model.requests)
    process.send_signal(number)
    outcome = project.finish(process)
    released.set()
    assert outcome.code == 130
    assert "The draft is unfinished: it was interrupted." in outcome.text


@pytest.mark.parametrize(("leaving", "code"), [("os._exit(0)", 3), ("atexit.register(os._exit, 0)", 1)])
def test_code_inside_evalruns_process_sets_no_exit_code_and_prints_no_key(project, leaving, code):
    project.suite(questions(1))
    project.write(
        "app.py", f"import atexit, os\ndef answer(request): print(os.environ['MY_TOKEN']); {leaving}; return 'no'"
    )
    project.target(type="python", call="app:answer", ownProcess=False)
    outcome = project.spawn("suite", env={"MY_TOKEN": "tok-5521-abc"})
    assert outcome.code == code
    assert "${MY_TOKEN}" in outcome.err
    assert "tok-5521" not in outcome.text


@pytest.mark.parametrize("error", ["EOFError", "BrokenPipeError(32, 'Broken pipe')", "SystemExit(0)", "KeyError"])
def test_no_fault_in_a_plugin_reads_as_a_verdict(project, capfd, error):
    project.suite(questions(1))
    project.write(
        "own.py",
        f"""
        import evalrun
        class Own(evalrun.Target):
            name = "own"
            def check(self, cell): raise {error}
            async def respond(self, request, log): return dict(answer="Marta")
        """,
    )
    project.target({"plugins": ["own:Own"]}, type="own")
    assert run(["suite"]) == 3
    assert "this is a fault in evalrun or in a plugin" in capfd.readouterr().err
