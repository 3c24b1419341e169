"""Cases with turns: what is sent, what is judged, and what is never sent twice."""

import csv
import itertools
import time
from collections import Counter

import pytest

from tests.support.project import question
from tests.support.server import Reply, completion

WHERE = {"input": "Where is order A-7?", "expected": {"answerMustMention": ["shipped"]}}
REFUND = {"input": "Refund it please", "expected": {"answerMustMention": ["refunded"]}}
THANKS = {"input": "Thanks"}
SESSION = {"id": "refund", "turns": [WHERE, REFUND]}
REPLIES = {WHERE["input"]: "It has shipped.", REFUND["input"]: "It is refunded.", "Thanks": "Any time."}
AT_ONCE = {"retry-after-ms": 1}


def shop(request):
    return {"answer": REPLIES[request.json["input"]]}


def aim(project, server, *cases, **spec):
    project.suite(list(cases or [SESSION]), story=None)
    project.target(type="http", url=server.url, **spec)


def test_each_turn_is_sent_with_the_systems_own_answers_and_the_trials_own_id(project, serve):
    aim(project, server := serve(shop))
    outcome = project.results("--repeats", "2", "--concurrency", "1")
    assert outcome.statuses == ["passed", "passed"]
    first, second, third, fourth = (request.json for request in server.requests)
    assert first["history"] == []
    assert [message["content"] for message in second["messages"]] == [
        WHERE["input"],
        "It has shipped.",
        REFUND["input"],
    ]
    assert first["sessionId"] == second["sessionId"] != third["sessionId"] == fourth["sessionId"]
    assert outcome.results[0]["output"] == {
        "answer": "It is refunded.",
        "turns": [{"input": turn["input"], "answer": REPLIES[turn["input"]]} for turn in (WHERE, REFUND)],
    }
    project.run("suite")
    assert server.requests[-1].json["sessionId"] not in (first["sessionId"], third["sessionId"])


def test_the_first_failing_turn_is_named_and_later_turns_are_still_sent(project, serve):
    wrong = {"expected": {"answerMustMention": ["lost"]}}
    aim(project, server := serve(shop), {"turns": [WHERE, REFUND | wrong, THANKS | wrong]})
    (trial,) = project.results().results
    assert trial["status"] == "failed"
    assert trial["reason"].startswith("turn 2: ")
    assert [(check["turn"], check["passed"]) for check in trial["checks"]] == [(1, True), (2, False), (3, False)]
    assert len(server.requests) == 3


@pytest.mark.parametrize(("fault", "status"), [(Reply("", 500), "error"), (None, "timeout")])
def test_a_fault_ends_the_session_which_is_resumed_whole(project, serve, fault, status):
    def handler(request):
        if request.number == 1:
            return fault or Reply(time.sleep(0.02) or b" " for _ in itertools.count())
        return shop(request)

    aim(project, server := serve(handler), {"id": "s", "turns": [WHERE, REFUND, THANKS]})
    (trial,) = project.results("--timeout", "1s").results
    assert trial["status"] == status
    assert trial["reason"].startswith("turn 2: ")
    assert trial["output"]["turns"][0]["answer"] == "It has shipped."
    assert len(server.requests) == 2
    assert project.results("--resume", "latest").statuses == ["passed"]
    assert [request.json["input"] for request in server.requests[2:]] == list(REPLIES)


def test_an_edit_to_an_earlier_turn_asks_again_only_if_it_changes_what_is_sent(project, serve):
    aim(project, server := serve(shop))
    run_id = project.results().json["runId"]
    aim(project, server, SESSION | {"turns": [WHERE | {"expected": {"answerMustMention": ["lost"]}}, REFUND]})
    assert project.results("--resume", run_id).statuses == ["failed"]
    assert len(server.requests) == 2
    aim(project, server, SESSION | {"turns": [THANKS, REFUND]})
    assert project.results("--resume", run_id).statuses == ["passed"]
    assert len(server.requests) == 4


def test_a_server_that_gives_out_the_id_gets_its_latest_back(project, serve):
    server = serve(lambda request: shop(request) | {"meta": {"thread": f"t{request.number}"}})
    body = {"input": "{{input}}", "thread": "{{sessionId}}"}
    aim(project, server, {"turns": [WHERE, REFUND, THANKS]}, body=body, session="meta.thread")
    assert project.results().statuses == ["passed"]
    assert [request.json["thread"] for request in server.requests] == [None, "t0", "t1"]

    aim(project, server, body=body, session="meta.conversation")
    assert 'no session id at the path "meta.conversation"' in project.results().results[0]["reason"]


def test_a_function_that_returns_its_whole_thread_has_each_turns_steps_once(project):
    turns = [
        {"input": "get_order", "expected": {"tools": ["get_order"]}},
        {"input": "refund", "expected": {"tools": ["refund"], "forbiddenTools": ["get_order"]}},
    ]
    project.suite([{"turns": turns}], story=None, repeats=2)
    project.python(
        """
        threads = {}
        def answer(request):
            call = {"id": "1", "type": "function", "function": {"name": request.input, "arguments": "{}"}}
            thread = threads.setdefault(request.session_id, [])
            thread.append({"role": "user", "content": request.input})
            thread.append({"role": "assistant", "content": None, "tool_calls": [call]})
            thread.append({"role": "tool", "tool_call_id": "1", "content": "ok"})
            thread.append({"role": "assistant", "content": f"{len(thread) + 1} messages"})
            return thread
        """
    )
    for trial in project.results().results:
        assert trial["status"] == "passed"
        assert trial["output"]["answer"] == "8 messages"
        tools = [(step["name"], step["turn"]) for step in trial["output"]["steps"] if step["kind"] == "tool"]
        assert tools == [("get_order", 1), ("refund", 2)]


def test_values_are_means_over_the_turns_that_have_them(project):
    turns = [{"input": text, "expected": {"contextMustMention": ["north"]}} for text in "ab"]
    project.suite([{"id": "s", "turns": [*turns, THANKS]}])
    project.recorded([{"id": "s", "turns": [{"context": ["north"]}, {"context": ["ferry"]}, "Bye"]}])
    assert project.results().metric("contextRecall") == 0.5


def test_a_recorded_session_is_found_by_its_id_or_its_first_input(project):
    project.suite([SESSION, {"id": "other", "turns": [THANKS, REFUND]}])
    project.recorded(
        [
            {"id": "refund", "turns": [{"answer": "shipped", "latencyMs": 2}, {"answer": "refunded", "latencyMs": 3}]},
            {"latencyMs": 5, "turns": [{"input": THANKS["input"], "answer": "Any time."}, "refunded"]},
        ]
    )
    outcome = project.results()
    assert outcome.statuses == ["passed", "passed"]
    assert [trial["durationMs"] for trial in outcome.results] == [5, 5]


def test_a_recorded_session_that_is_not_whole_is_an_error(project):
    lines = {
        "has 0 of the case's 2 turns": {"answer": "shipped and refunded"},
        "another input": {"turns": ["shipped", {"input": "Keep it", "answer": "refunded"}]},
        "out of memory": {"turns": ["shipped", "refunded"], "error": "out of memory"},
    }
    project.suite([SESSION | {"id": f"s{number}"} for number in range(len(lines))])
    project.recorded([line | {"id": f"s{number}"} for number, line in enumerate(lines.values())])
    for reason, trial in zip(lines, project.results().results, strict=True):
        assert trial["status"] == "error"
        assert reason in trial["reason"]


def test_a_judge_and_a_labeller_see_the_conversation(project, serve):
    judge = serve(lambda request: completion('{"pass": true, "score": 1, "reason": "Fine."}'))
    project.suite([{"id": "s", "turns": [WHERE, {"input": "Refund it", "expected": {"rubric": "Confirms."}}]}])
    models = {"judge": {"provider": "openai", "baseUrl": judge.url, "model": "m"}}
    project.recorded([{"id": "s", "turns": ["It has shipped.", "Done."]}], {"models": models})
    assert project.results().statuses == ["passed"]
    (request,) = judge.requests
    assert b"It has shipped." in request.body

    project.run("label", "latest", "-o", "labels.csv")
    with (project.root / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert row["answer"] == "user: Where is order A-7?\nassistant: It has shipped.\nuser: Refund it\nassistant: Done."
    assert "turn 2: rubric: Confirms." in row["expected"]


def test_a_session_that_is_written_wrongly_is_refused(project):
    wrong = {
        '"input" beside "turns"': SESSION | {"input": "Hello"},
        '"expected" beside "turns"': SESSION | {"id": "expects", "expected": {"maxSteps": 1}},
        "questions[2].turns": {"id": "empty", "turns": []},
        "has no check": {"id": "unchecked", "turns": [THANKS]},
        'Did you mean "expected"': {"id": "mistyped", "turns": [{"input": "Hi", "expect": {}}]},
    }
    project.suite([*wrong.values(), question()])
    outcome = project.run("validate")
    assert outcome.code == 2
    for problem in wrong:
        assert problem in outcome.text


@pytest.mark.parametrize(
    ("sent", "unsent"),
    [
        ("{{caseId}}", ["the history of 1 case", "what ties the turns of 1 session"]),
        ("{{sessionId}}", ["the history of 1 case"]),
        ("{{messages}}", []),
    ],
)
def test_earlier_turns_that_the_request_never_sends_get_a_warning(project, serve, sent, unsent):
    follow_up = question() | {"history": [{"role": "user", "content": "Hi"}]}
    aim(project, serve(shop), follow_up, SESSION, body={"input": "{{input}}", "more": sent})
    outcome = project.run("validate")
    assert outcome.code == 0
    assert outcome.text.count("never sent") == len(unsent)
    for what in unsent:
        assert f"is never sent {what}" in outcome.text


@pytest.mark.parametrize(
    ("spec", "sent"),
    [
        ({}, {"session-500": 1, "session-503": 1, "session-429": 3, "tools-500": 1, "question-500": 3}),
        ({"retries": 1}, {"session-500": 2}),
        ({"retries": 0}, {"question-500": 1}),
    ],
)
def test_a_request_that_may_have_acted_is_not_sent_again(project, serve, spec, sent):
    kinds = {"session": SESSION, "tools": question(tools=["issue_refund"]), "question": question()}
    cases = [kinds[name.split("-")[0]] | {"id": name} for name in sent]
    server = serve(lambda request: Reply("", int(request.json["case"].split("-")[1]), AT_ONCE))
    aim(project, server, *cases, body={"case": "{{caseId}}", "messages": "{{messages}}"}, **spec)
    assert project.results().statuses == ["error"] * len(cases)
    assert Counter(request.json["case"] for request in server.requests) == sent


def test_the_summary_counts_retried_trials(project, serve):
    server = serve(lambda request: {"answer": "Marta"} if request.number == 2 else Reply("", 500, AT_ONCE))
    aim(project, server, question())
    outcome = project.results()
    assert outcome.code == 0
    assert outcome.cell()["retried"] == 1
    assert "may act twice" in outcome.text


@pytest.mark.parametrize(
    ("flags", "cases", "lost"), [([], "ab", "os.getpid()"), (["--scheduler", "local"], "a", "os.getppid()")]
)
def test_a_call_that_was_in_a_lost_process_is_not_made_again(project, flags, cases, lost):
    project.suite([question(name, tools=["refund"]) for name in cases])
    project.python(
        f"""
        import os, threading
        everyone = threading.Barrier({len(cases)})
        def answer(request):
            with open("refunds", "a") as refunds:
                refunds.write(request.case_id + " ")
            everyone.wait()
            os.kill({lost}, 9)
            threading.Event().wait()
        """
    )
    for trial in project.results(*flags).results:
        assert "may have acted" in trial["reason"]
    assert sorted((project.root / "refunds").read_text().split()) == list(cases)


AGENT = """
    def answer(request):
        tool = {"Where": "get_order", "Refund": "issue_refund"}[request.input.split()[0]]
        is_slip = tool == "issue_refund" and request.repeat == 2
        return {"answer": "Done.", "steps": [{"kind": "tool", "name": name} for name in [tool] * (1 + is_slip)]}
"""


def test_checks_on_steps_are_of_each_turn_and_outlive_the_run(project):
    def write_suite(most_steps):
        refund = {"input": REFUND["input"], "expected": {"tools": ["issue_refund"], "maxSteps": most_steps}}
        where = {"input": WHERE["input"], "expected": {"forbiddenTools": ["issue_refund"]}}
        project.suite([{"id": "s", "turns": [where, refund]}], story=None, repeats=3, gate={"pass^2": {"min": 0.3}})

    write_suite(1)
    project.python(AGENT)
    outcome = project.results()
    assert outcome.statuses == ["passed", "passed", "failed"]
    assert outcome.results[2]["reason"] == "turn 2: tool-calls: took 2 steps, over the maximum of 1"
    assert [result["values"]["steps"] for result in outcome.results] == [2, 2, 3]
    assert outcome.metric("pass^2") == pytest.approx(1 / 3)

    write_suite(2)
    assert project.run("rescore", "latest", "--json", "-").statuses == ["passed"] * 3
    controls = project.run("controls", "latest", "--json", "-").json["controls"]
    assert [control["caught"] for control in controls if control["name"] == "no-tools"] == [True]


def test_a_plugin_targets_own_key_called_session_is_no_path(project):
    project.write(
        "own.py",
        """
        import evalrun
        class Spec(evalrun.TargetSpec):
            session: str
        class Own(evalrun.Target):
            name, spec_model = "own", Spec
            async def respond(self, request, log):
                return {"answer": "shipped and refunded" if request.session_id else "no id"}
        """,
    )
    project.suite([SESSION], story=None)
    project.target({"plugins": ["own:Own"]}, type="own", session="staging")
    assert project.results().statuses == ["passed"]
