import sqlite3
import threading
import time
from contextlib import closing

import pytest

from tests.support.project import answers, question, questions, wait_until
from tests.support.server import Reply


def asked(server, since):
    return sorted(request.json["input"] for request in server.requests[since:])


def test_after_kill_9_only_unfinished_and_changed_work_is_called(project, serve):
    release = threading.Event()
    server = serve(lambda request: {"answer": "Marta"} if request.number < 4 or release.wait(60) else None)
    project.suite(cases := questions(6))
    project.target(type="http", url=server.url)
    process = project.start("suite", "--concurrency", "1")
    wait_until(lambda: project.stored_trials() == 4 and len(server.requests) == 5)
    process.kill()
    process.wait()
    release.set()
    assert "unfinished" in project.run("runs").out
    assert "did not finish" in project.run("show", "latest").text

    project.suite([question("q0", "Reworded?"), question("q1", "Question 1?", answerMustMention=["Jonas"]), *cases[2:]])
    outcome = project.results("--resume", "latest")
    assert asked(server, 5) == ["Question 4?", "Question 5?", "Reworded?"]
    assert outcome.statuses == ["passed", "failed", "passed", "passed", "passed", "passed"]
    assert [result["reused"] for result in outcome.results] == [False, True, True, True, False, False]

    project.results("--resume", "latest")
    assert len(asked(server, 8)) == 6


def test_a_resumed_run_that_is_killed_at_once_loses_nothing(project, serve):
    server = serve(lambda request: Reply("", 400) if request.number == 0 else {"answer": "Marta"})
    project.suite(questions(3))
    project.target(type="http", url=server.url)
    project.run("suite")
    project.run("suite", "--resume", "latest")
    with closing(sqlite3.connect(".evalrun/evalrun.db")) as store, store:
        store.execute("DELETE FROM trials WHERE run = 2")
        store.execute(
            "UPDATE runs SET record = CAST(json_set(CAST(record AS TEXT), '$.exitCode', NULL) AS BLOB) WHERE number = 2"
        )
    assert sum(result["reused"] for result in project.results("--resume", "latest").results) == 2


@pytest.mark.parametrize(
    ("story", "cell", "target", "reused"),
    [
        ("Same.", {"gate": {"passRate": {"min": 0}}}, {"requestsPerMinute": 6000}, True),
        ("Changed.", {}, {}, False),
        ("Same.", {"params": {"k": 2}}, {}, False),
        ("Same.", {}, {"body": {"q": "{{input}}"}}, False),
    ],
)
def test_what_makes_a_trial_stale(project, serve, story, cell, target, reused):
    server = serve(lambda request: {"answer": "Marta"})
    project.suite(questions(1), story="Same.", cells=[{"label": "c"}])
    project.target(type="http", url=server.url)
    project.run("suite", "--json", "first.json")
    project.suite(questions(1), story=story, cells=[{"label": "c"} | cell])
    project.target(type="http", url=server.url, **target)
    assert project.results("--resume", "first.json").results[0]["reused"] == reused


def test_rescore_makes_no_call_and_needs_no_target(project):
    project.suite(questions(3))
    project.recorded(answers("Jonas", "Jonas", "Jonas", latencyMs=5))
    first = project.results("--limit", "2")
    (project.root / "outputs.jsonl").unlink()
    project.suite(questions(3, answerMustMention=["Jonas"]))
    outcome = project.run("rescore", "latest", "--json", "-")
    assert first.code == 1
    assert outcome.code == 0
    assert outcome.statuses == ["passed", "passed"]
    replayed = project.run("rescore", "latest", "--max", "latencyP95Ms=100")
    assert replayed.code == 3
    assert "measure no latency" in replayed.text


def test_rescore_keeps_errors_and_cannot_vouch_for_a_changed_question(project):
    project.suite(questions(3))
    project.recorded(answers("Marta", "Marta"))
    project.run("suite")
    project.suite([question("q0", "Reworded?"), *questions(3)[1:]])
    outcome = project.run("rescore", "latest", "--json", "-", "--max", "errorRate=1")
    assert outcome.code == 3
    assert outcome.statuses == ["skipped", "passed", "error"]


@pytest.mark.parametrize(("variable", "reused"), [("INDEX", False), ("PASS", True)])
def test_a_changed_variable_is_a_changed_target_unless_it_is_a_credential(
    project, serve, monkeypatch, variable, reused
):
    project.suite(questions(1))
    url = serve(lambda request: {"answer": "Marta"}).url
    project.target(type="http", url=url, body={"index": "${INDEX}"}, headers={"Authorization": "${PASS}"})
    monkeypatch.setenv("INDEX", "first")
    monkeypatch.setenv("PASS", "first-pass")
    project.run("suite", "--json", "first.json")
    monkeypatch.setenv(variable, "second")
    assert project.results("--resume", "first.json").results[0]["reused"] == reused


def test_an_output_with_a_secret_taken_out_is_not_scored_again(project, serve, monkeypatch):
    monkeypatch.setenv("KEY", "open-sesame")
    project.suite(questions(1, answerMustNotContain=["open-sesame"]))
    project.target(type="http", url=serve(lambda request: request.headers["x-key"]).url, headers={"X-Key": "${KEY}"})
    assert project.run("suite", "--json", "first.json").code == 1
    assert project.run("suite", "--resume", "first.json").code == 1
    assert project.run("rescore", "first.json").code == 3


def test_a_few_quick_fresh_trials_do_not_pass_a_latency_gate(project, serve):
    def slow_at_first(request):
        if request.number < 3:
            time.sleep(0.3)
        return Reply("", 400) if request.number == 3 else {"answer": "Marta"}

    project.suite(questions(4), gate={"latencyP50Ms": {"max": 250}})
    project.target(type="http", url=serve(slow_at_first).url)
    assert [project.run("suite", "--resume", "latest").code for _ in range(2)] == [3, 1]


def test_a_rescore_leaves_the_rest_to_resume(project):
    project.suite(questions(2))
    project.recorded(answers("Marta", "Marta", "Marta"))
    project.run("suite")
    project.suite(questions(3))
    assert project.run("rescore", "latest").code == 3
    assert [result["reused"] for result in project.results("--resume", "latest").results] == [True, True, False]


def test_a_field_that_was_not_reported_is_asked_for_again(project, serve):
    server = serve(lambda request: {"answer": "Marta", "context": ["Marta"] if request.number else None})
    project.suite(questions(1, contextMustMention=["Marta"]))
    project.target(type="http", url=server.url, context="context")
    assert [project.run("suite", "--resume", "latest").code for _ in range(2)] == [3, 0]
