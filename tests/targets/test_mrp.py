"""Against a stand-in server. With EVALRUN_MRP_WIRE naming a folder of recorded exchanges, against those too."""

import json
import os
import threading
from pathlib import Path

import pytest

from tests.support.project import question, questions
from tests.support.server import Reply

PINS = {
    "plannerPlugin": "planner-default",
    "seedDetectorPlugin": "sd-symbolic",
    "kbPlugin": "kb-theirs",
    "goalSolverPlugin": "gs-symbolic",
}
WIRE = Path(os.environ.get("EVALRUN_MRP_WIRE", "no recordings"))


def chat_reply(request, **changes):
    group = {
        "intent": "Find the keeper",
        "answerMarkdown": "Marta",
        "currentTurnContext": [{"claim": "the question"}],
        "kbSources": [{"unit": {"claim": "Marta keeps it", "procedure": None}}],
        "sessionSources": [{"unit": {"claim": None, "procedure": "Light the lamp"}}],
    }
    winners = {key: value for key, value in request.json.items() if key.endswith("_plugin")}
    return (
        {"response_document": {"groups": [group]}, "usage": {"prompt_tokens": 0, "completion_tokens": 0}}
        | winners
        | changes
    )


@pytest.fixture
def mrp(project, serve):
    def start(
        chat=chat_reply,
        load=lambda request: {"unitCount": 2},
        create=lambda request: {"session_id": f"s{request.number}"},
    ):
        def handler(request):
            if request.method == "DELETE":
                return Reply(b"", 204)
            return {"sessions": create, "sources": load, "completions": chat}[request.path.rpartition("/")[2]](request)

        server = serve(handler)
        project.target(type="mrp", url=server.url)
        return server

    return start


def sent(server, ending):
    return [request.json for request in server.requests if request.method == "POST" and request.path.endswith(ending)]


def deleted(server):
    return {request.path.rpartition("/")[2] for request in server.requests if request.method == "DELETE"}


def test_a_fresh_session_a_trial_with_plugin_ids_and_never_modes(project, mrp):
    server = mrp()
    project.suite(questions(3), modes=["llm-assisted"], profiles=["fast"], ingestProcessingMode="symbolic-only")
    outcome = project.results()
    assert outcome.results[0]["output"] == {
        "answer": "Marta",
        "context": ["Marta keeps it", "Light the lamp"],
        "intents": ["Find the keeper"],
    }
    assert outcome.metric("inputTokens") is None
    pins = {"seed_detector_plugin": "sd-llm-fast", "kb_plugin": "kb-fast", "goal_solver_plugin": "gs-llm-fast"}
    assert sent(server, "/sessions") == [pins] * 3
    assert all(pins.items() <= body.items() for body in sent(server, "/completions"))
    assert {body["seed_detector_plugin"] for body in sent(server, "/sources")} == {"sd-symbolic"}
    assert len(deleted(server)) == 3
    assert deleted(server) == {body["session_id"] for body in sent(server, "/completions")}


@pytest.mark.parametrize(
    ("faults", "reason", "chats"),
    [
        (
            {"chat": lambda request: chat_reply(request, kb_plugin="kb-other")},
            "pins kb-theirs, but the server ran kb-other",
            1,
        ),
        (
            {"chat": lambda request: Reply({"error": {"code": "PLUGIN_STAGE_EXHAUSTED"}}, 500)},
            "PLUGIN_STAGE_EXHAUSTED",
            1,
        ),
        ({"chat": lambda request: {"choices": []}}, "no response_document", 1),
        ({"chat": lambda request: threading.Event().wait(3)}, "time limit", 1),
        ({"load": lambda request: {"unitCount": 0}}, "unitCount 0", 0),
    ],
)
def test_faults_are_errors_and_the_session_is_still_deleted(project, mrp, faults, reason, chats):
    server = mrp(**faults)
    project.suite(questions(1), cells=[PINS])
    assert reason in project.results("--timeout", "1s").results[0]["reason"]
    assert len(sent(server, "/completions")) == chats
    assert deleted(server) == {"s0"}


def test_it_serves_questions_alone(project, mrp):
    mrp()
    case = {"id": "a", "input": {"systemPrompt": "Hello"}, "expect": {"kind": "chat"}}
    project.write("suites/s/eval.json", {"decision": "prompt", "cases": [case]})
    outcome = project.run("suite")
    assert outcome.code == 2
    assert "serves question requests" in outcome.text


RECORDED = {
    "07-chat-success-workspace": {
        "contextMustMention": ["Ploinky"],
        "contextMustNotMention": ["Explain"],
        "answerMustMention": ["Ploinky"],
    },
    "13-chat-no-evidence": {"contextMustNotMention": ["zebra"], "answerMustMention": ["not contain enough evidence"]},
    "30-chat-question-echoed-as-evidence": {
        "contextMustNotMention": ["purple"],
        "intents": [{"intentMustMention": ["zebra"]}],
    },
    "14-chat-error-unknown-plugin": "Unknown kb-plugin",
    "16-chat-pinned-sd-llm-unavailable": "sd-llm-fast",
    "17-chat-pinned-gs-llm-unavailable": "PLUGIN_STAGE_EXHAUSTED",
    "21-load-llm-unavailable": "unitCount 0",
}


@pytest.mark.skipif(not WIRE.is_dir(), reason="EVALRUN_MRP_WIRE names no folder of recorded exchanges")
@pytest.mark.parametrize("name", RECORDED)
def test_recorded_exchanges(project, mrp, name):
    versions = sorted(WIRE.iterdir())
    assert versions
    for version in versions:
        exchanges = {path.stem: json.loads(path.read_text()) for path in version.iterdir()}

        def replay(stem, exchanges=exchanges):
            return lambda request: Reply(exchanges[stem]["response"]["body"], exchanges[stem]["response"]["status"])

        mrp(replay(name), replay(name if "load" in name else "06-load-workspace-sources"), replay("05-session-create"))
        pins = {key: value for key, value in exchanges[name]["request"]["body"].items() if key.endswith("_plugin")}
        wanted = RECORDED[name]
        project.suite([question(**wanted) if isinstance(wanted, dict) else question()], cells=[pins])
        (result,) = project.results().results
        assert result["status"] == ("passed" if isinstance(wanted, dict) else "error")
        assert isinstance(wanted, dict) or wanted in result["reason"]


def test_a_cases_turns_share_one_session(project, mrp):
    server = mrp()
    turns = [{"input": text, "expected": {"answerMustMention": ["Marta"]}} for text in ("Who?", "Who else?")]
    project.suite([{"turns": turns}], cells=[PINS])
    assert project.results().statuses == ["passed"]
    assert len(sent(server, "/sources")) == 1
    assert [chat["session_id"] for chat in sent(server, "/completions")] == ["s0", "s0"]
    assert [request.method for request in server.requests].index("DELETE") == len(server.requests) - 1
