"""A program as the target."""

import json
import signal
import sys

import pytest

from tests.support.processes import wait_until_gone
from tests.support.project import question, questions, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it uses sh and /proc")


def program(project, script, *arguments, **spec):
    project.write("agent.sh", script)
    project.target(type="command", run=["sh", "agent.sh", *arguments], **spec)


def test_the_request_is_json_on_standard_input_and_arguments_meet_no_shell(project):
    text = "$(touch hacked); `touch hacked` 'é' ${HOME} {{caseId}}"
    project.suite([question(text=text)])
    project.write(".env", "KEEPER=Marta")
    program(project, 'cat /dev/stdin > request.json; printf %s "$1" > argument; echo $KEEPER', "{{input}}")
    (trial,) = project.results().results
    assert trial["output"] == {"answer": "Marta"}
    assert json.loads((project.root / "request.json").read_bytes())["input"] == text
    assert (project.root / "argument").read_text(encoding="utf-8") == text
    assert not (project.root / "hacked").exists()


def test_what_a_program_may_print_and_how_it_may_end(project):
    scripts = [
        ("""echo '{"answer": "Marta", "context": ["north"]}'; echo chatter >&2""", None),
        (r"printf 'data: Mar\n\ndata: ta\n\ndata: [DONE]\n\n'", None),
        ("echo Marta; echo 'Error: no index' >&2; exit 4", "sh ended with exit code 4: Error: no index"),
        (r"printf 'data: Marta\n\ndata: [DONE]\n\n'; exit 1", "exit code 1"),
        ("echo Marta; kill -9 $$", "signal SIGKILL"),
        ("echo", "printed no reply"),
        ("""echo '{"answer": "Marta"'""", "JSON"),
        ("""echo '{"error": "Marta is out"}'""", "Marta is out"),
        ("""echo Loading; echo '{"answer": "Marta"}'""", "Print logs to standard error"),
        ("""echo Marta; echo '{"answer": "Jonas"}'; echo Done""", "Print logs to standard error"),
        (r"""printf 'Marta\n{"a": 1}\n{"answer": "Jonas"}\nDone'""", "Print logs to standard error"),
        (r"""printf 'Marta\n{\n "answer": "Jonas"\n}\nDone'""", "Print logs to standard error"),
        (r"""printf 'Marta sends:\n```json\n{"answer": 1}\n```'""", None),
        ("yes Marta-Marta-Marta-Marta", "over the limit of 16 MB"),
    ]
    project.suite(questions(len(scripts)), story="Unread. " * 20_000)
    for number, (script, _) in enumerate(scripts):
        project.write(f"q{number}.sh", script)
    project.target(type="command", run=["sh", "{{caseId}}.sh"])
    for trial, (script, reason) in zip(project.results().results, scripts, strict=True):
        assert trial["status"] == ("error" if reason else "passed"), script
        assert reason is None or reason in trial["reason"]


@pytest.mark.parametrize(("ending", "limit", "status"), [("wait", "500ms", "timeout"), ("echo Marta", "1m", "passed")])
def test_nothing_outlives_its_trial(project, ending, limit, status):
    project.suite(questions(1))
    program(project, f"sleep 600 & echo $$ $! > ids; {ending}")
    assert project.results("--timeout", limit).statuses == [status]
    wait_until_gone(*(project.root / "ids").read_text().split())


def test_nothing_outlives_a_killed_run(project):
    project.suite(questions(1))
    # Reading the request first waits until evalrun has finished starting it.
    program(project, 'cat > /dev/null; sleep 600 & ln -s "$$ $!" running; wait')
    process = project.start("suite")
    wait_until((project.root / "running").is_symlink)
    process.send_signal(signal.SIGKILL)
    wait_until_gone(*str((project.root / "running").readlink()).split())


def test_a_changed_script_is_not_resumed(project):
    project.suite(questions(2))
    program(project, 'test "$1" = q0 && echo Marta', "{{caseId}}")
    assert project.results().statuses == ["passed", "error"]
    project.write("agent.sh", "echo Jonas")
    assert project.results("--resume", "latest").statuses == ["failed", "failed"]


@pytest.mark.parametrize(
    ("run", "problem"),
    [
        (["no-such-program"], 'no program "no-such-program"'),
        (["{{input}}"], "must not choose the program"),
        (["sh", "{{inptu}}"], 'Did you mean "input"'),
        ("node agent.js", "list"),
    ],
)
def test_a_command_that_cannot_work_is_refused_before_any_call(project, run, problem):
    project.suite(questions(1))
    project.target(type="command", run=run)
    outcome = project.run("suite")
    assert outcome.code == 2
    assert problem in outcome.text
