"""A cell's own set-up and teardown."""

import signal
import socket
import sys

import pytest

from tests.support.processes import wait_until_gone
from tests.support.project import answers, questions, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="its commands are shell scripts")


def script(source, *arguments):
    return ["sh", "-c", source, "script", *arguments]


REINDEX = script('echo "$1" > index; echo "setup $1" >> log', "{{params.chunk}}")
DROP = script('rm -f index; echo "teardown $1" >> log', "{{params.chunk}}")


def log(project):
    return (project.root / "log").read_text().splitlines()


def one_index(project, serve, **spec):
    """A service that answers rightly from the index 200 alone, and says which index it used."""

    def reply(request):
        index = (project.root / "index").read_text().strip()
        return {"answer": "Marta" if index == "200" else "Jonas", "context": [index]}

    server = serve(reply)
    keys = {"body": {"q": "{{input}}", "k": "{{params.k}}"}, "context": "context", "setup": REINDEX, "teardown": DROP}
    project.target(type="http", url=server.url, **keys | spec)
    return server


def answered_from_their_own_index(outcome):
    ran = [result for result in outcome.results if result["output"]]
    return bool(ran) and all(f"chunk={result['output']['context'][0]}" in result["cell"] for result in ran)


def test_each_set_up_runs_once_for_all_cells_and_suites_that_share_it(project, serve):
    one_index(project, serve)
    for name in ("a", "b"):
        project.suite(questions(5), name, matrix={"params.k": [1, 2], "params.chunk": [200, 400]})
    outcome = project.results()
    assert log(project) == ["setup 200", "teardown 200", "setup 400", "teardown 400"]
    assert answered_from_their_own_index(outcome)
    assert all(cell["setupMs"] > 0 for cell in outcome.json["cells"])
    assert "send the same requests" not in outcome.text


def test_later_cells_race_against_the_results_of_earlier_ones(project, serve):
    one_index(project, serve)
    project.suite(questions(60), matrix={"params.chunk": [200, 400, 800]})
    outcome = project.results("--race")
    assert [line for line in log(project) if "setup" in line] == ["setup 200", "setup 400", "setup 800"]
    assert answered_from_their_own_index(outcome)
    assert [bool(cell["outraced"]) for cell in outcome.json["cells"]] == [False, True, True]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("exit 7", "sh exited with code 7: no such collection"),
        ("sleep 600", "sh did not end within the setupTimeout of 1 s: no such collection"),
    ],
)
def test_a_failed_set_up_spoils_its_own_cells_and_is_torn_down(project, fault, reason):
    project.write("outputs.jsonl", answers("Marta"))
    setup = script(f'if [ "$1" = 200 ]; then echo no such collection; {fault}; fi', "{{params.chunk}}")
    project.target(type="recorded", file="outputs.jsonl", setup=setup, teardown=DROP, setupTimeout="1s")
    project.suite(questions(1), matrix={"params.chunk": [200, 400]})
    outcome = project.results()
    assert outcome.code == 3
    assert [result["reason"] for result in outcome.results] == [f"set-up failed: {reason}", None]
    assert log(project) == ["teardown 200", "teardown 400"]


def test_a_resumed_run_makes_only_the_set_ups_that_it_needs(project, serve):
    one_index(project, serve)
    project.suite(questions(2), matrix={"params.chunk": [200]})
    project.run("suite", "--json", "first.json")
    project.suite(questions(2), matrix={"params.chunk": [200, 400]})
    project.run("suite", "--resume", "first.json")
    assert log(project) == ["setup 200", "teardown 200", "setup 400", "teardown 400"]


def test_ctrl_c_during_a_set_up_ends_it_and_tears_down(project, serve):
    one_index(project, serve, setup=script("echo $$ > pid.new; mv pid.new pid; sleep 600"))
    project.suite(questions(1), matrix={"params.chunk": [200]})
    process = project.start("suite")
    wait_until((project.root / "pid").exists)
    process.send_signal(signal.SIGINT)
    assert project.finish(process).code == 130
    assert log(project) == ["teardown 200"]
    wait_until_gone((project.root / "pid").read_text())


def test_a_value_stays_one_word(project, serve):
    one_index(project, serve)
    project.suite(questions(1), matrix={"params.chunk": ["a b; $(touch ran) ${HOME} {{label}}"]})
    project.run("suite")
    assert log(project)[0] == "setup a b; $(touch ran) ${HOME} {{label}}"


@pytest.mark.parametrize(
    ("setup", "said"),
    [
        (["true", "{{params.chunks}}"], 'Did you mean "params.chunk"?'),
        (["true", "{{input}}"], 'unknown placeholder "input"'),
        (["{{params.chunk}}"], "a suite must not choose the program"),
        ("./reindex.sh 200", "setup"),
    ],
)
def test_a_bad_set_up_is_found_before_any_call(project, serve, setup, said):
    one_index(project, serve, setup=setup)
    project.suite(questions(1), matrix={"params.chunk": [200]})
    outcome = project.run("suite")
    assert outcome.code == 2
    assert said in outcome.text


def test_a_server_is_started_for_each_value_of_its_placeholders(project):
    project.write(
        "server.py",
        """
        import http.server, sys
        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"  # A connection to the last server stays in the pool.
            def do_POST(self):
                self.rfile.read(int(self.headers["content-length"]))
                self.send_response(200)
                self.send_header("content-type", "text/plain")
                self.send_header("content-length", "5")
                self.end_headers()
                self.wfile.write(sys.argv[2].encode())
        http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
        """,
    )
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    start = [sys.executable, "-S", "server.py", port, "{{params.name}}"]
    project.target(type="http", url=f"http://127.0.0.1:{port}/", start=start, retries=0)
    project.suite(questions(1), matrix={"params.name": ["Marta", "Jonas"]})
    assert project.results().statuses == ["passed", "failed"]


def test_a_plugins_own_setup_key_is_left_to_it(project):
    project.write(
        "own.py",
        """
        import evalrun
        class Spec(evalrun.TargetSpec):
            setup: list[str] | None = None
        class Own(evalrun.Target):
            name, spec_model = "own", Spec
            async def respond(self, request, log):
                return {"answer": self.spec.setup[0]}
        """,
    )
    project.target({"plugins": ["own:Own"]}, type="own", setup=["Marta"])
    project.suite(questions(1))
    assert project.results().statuses == ["passed"]
