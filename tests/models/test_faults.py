"""What real providers refuse, and how they fail behind HTTP 200."""

import pytest

from tests.support.project import answers, question, questions
from tests.support.server import Reply, completion

HELLO = {"systemPrompt": "Greet."}


def prompt_suite(project, server, case_input=HELLO, cell=None, **model):
    project.write("evalrun.yaml", {"models": {"default": {"baseUrl": server.url, "model": "m"} | model}})
    case = {"id": "a", "input": case_input, "expect": {"kind": "chat"}}
    project.write(
        "suites/s/eval.json", {"decision": "prompt", "cases": [case], "cells": [{"label": "c"} | (cell or {})]}
    )


def refusal(message, status=400):
    return Reply({"error": {"message": message}}, status)


@pytest.mark.parametrize(
    ("reply", "is_retried"),
    [
        (completion("Hel", finish="abort"), True),
        (completion("Hel", finish="insufficient_system_resource"), True),
        ({"error": {"code": 502, "message": "upstream"}}, True),
        ({"choices": [{"error": {"code": 400, "message": "bad"}, "message": {"content": "Hel"}}]}, False),
        (completion("Hel", finish="model_length"), False),
        (completion("Hel", finish="melted"), False),
    ],
)
def test_a_broken_reply_is_no_pass_and_is_not_cached(project, serve, reply, is_retried):
    prompt_suite(project, server := serve(lambda request: reply if request.number == 0 else completion("Hello")))
    assert (project.results("--cache").statuses == ["passed"]) is is_retried
    assert project.results("--cache").statuses == ["passed"]
    assert len(server.requests) == 2


def test_failed_tries_and_hidden_reasoning_are_paid_for(project, serve):
    whole = completion("Hello") | {"usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 2120}}
    server = serve(lambda request: whole if request.number else completion("", finish="error"))
    prompt_suite(project, server, pricing={"inputPricePerMillion": 0, "outputPricePerMillion": 1000})
    assert project.results().metric("costUsd") == pytest.approx(2.025)


def test_a_refusal_of_tools_points_to_the_responses_api(project, serve):
    message = {"type": "message", "content": [{"type": "output_text", "text": "Hello"}]}
    usage = {"input_tokens": 1000, "output_tokens": 10}
    response = {"object": "response", "status": "completed", "error": None, "output": [message], "usage": usage}
    refused = refusal("Function tools are not supported here. Use /v1/responses.")
    server = serve(lambda request: response if request.path == "/responses" else refused)
    prompt_suite(project, server)
    assert "provider: openai-responses" in project.results().results[0]["reason"]
    prompt_suite(project, server, provider="openai-responses", model="gpt-4o-mini")
    outcome = project.results()
    assert outcome.statuses == ["passed"]
    assert outcome.metric("costUsd") == pytest.approx(0.000156)


STAND_IN = "skip_thought_signature_validator"


@pytest.mark.parametrize(
    ("model", "written", "sent"),
    [
        ("gemini-3-pro", {}, [STAND_IN]),
        ("gemini-3-pro", {"extra_content": {"google": {"thought_signature": "abc"}}}, ["abc"]),
        ("a-gateways-name", {}, [None, STAND_IN]),
    ],
)
def test_replayed_calls_get_a_thought_signature(project, serve, model, written, sent):
    def signature(request):
        (call,) = request.json["messages"][1]["tool_calls"]
        return call.get("extra_content", {}).get("google", {}).get("thought_signature")

    server = serve(lambda request: completion("Rain") if signature(request) else refusal("missing a thought_signature"))
    messages = [
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "toolCalls": [{"id": "c1", "name": "weather", "arguments": {}} | written]},
        {"role": "tool", "toolCallId": "c1", "content": "Rain"},
    ]
    prompt_suite(project, server, {"conversationMessages": messages}, model=model)
    assert project.results().statuses == ["passed"]
    assert list(map(signature, server.requests)) == sent


@pytest.mark.parametrize(("headers", "temperature"), [({}, None), ({"Anthropic-Version": "2023-06-01"}, 0.5)])
def test_settings_that_anthropic_lacks_are_noted_and_not_sent(project, serve, headers, temperature):
    server = serve(lambda request: {"content": [{"type": "text", "text": "Hello"}], "stop_reason": "end_turn"})
    prompt_suite(project, server, cell={"temperature": 0.5, "seed": 1}, provider="anthropic", headers=headers)
    outcome = project.results()
    assert server.requests[0].json.get("temperature") == temperature
    assert "seed" not in server.requests[0].json
    assert "seed is not sent" in outcome.text
    assert ("temperature is not sent" in outcome.text) is (temperature is None)


def judge_suite(project, server):
    project.suite(questions(2, rubric="Is right"))
    project.recorded(answers("first", "second"), {"models": {"judge": {"baseUrl": server.url, "model": "m"}}})
    outcome = project.results("--concurrency", "1")
    return outcome.statuses, ["response_format" in request.json for request in server.requests]


def test_a_schema_that_is_refused_in_any_words_is_dropped_once(project, serve):
    verdict = completion('{"pass": true}')
    server = serve(lambda request: refusal("Nicht möglich") if "response_format" in request.json else verdict)
    assert judge_suite(project, server) == (["passed", "passed"], [True, False, False])


def test_one_refused_input_does_not_cost_the_others_their_schema(project, serve):
    server = serve(lambda request: refusal("Flagged") if b"first" in request.body else completion('{"pass": true}'))
    assert judge_suite(project, server) == (["error", "passed"], [True, False, True])


@pytest.mark.parametrize("status", [413, 400])
def test_a_refused_batch_of_embeddings_is_split_and_cached_whole(project, serve, status):
    def embed(request):
        texts = request.json["input"]
        if len(texts) > 20:
            return refusal("Too many", status)
        vectors = [[1, 0] if "physician" in text or "doctor" in text else [0, 1] for text in texts]
        return {"data": [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)][::-1]}

    server = serve(embed)
    lines = [f"Gull number {number} nests here." for number in range(140)]
    lines[37] = "The physician lives uphill."
    project.write("evalrun.yaml", {"embeddings": {"provider": "openai", "baseUrl": server.url, "model": "e"}})
    cell = {"kbPlugin": "kb-dense", "params": {"topK": 1}}
    case = question(text="Where is a doctor?", contextMustMention=["physician"])
    project.suite([case], story="\n\n".join(lines), cells=[cell])
    assert project.results("--cache").statuses == ["passed"]
    assert sum(len(request.json["input"]) > 20 for request in server.requests) == 2
    assert project.results("--cache-only").statuses == ["passed"]


@pytest.mark.parametrize(
    "key", ["gsk_" + "aB3dE6gH9j" * 4, "AIza" + "SyQwErTyUiOp" * 3, "hf_k3y9x7b2", "sk-proj-abc123"]
)
def test_a_key_pasted_in_place_of_its_variable_is_not_echoed(project, serve, key):
    prompt_suite(project, serve(lambda request: completion("Hello")), apiKeyEnv=key)
    outcome = project.run("suite")
    assert outcome.code == 2
    assert key not in outcome.text
    assert "apiKeyEnv" in outcome.text


def test_a_variable_in_dotenv_may_have_a_name_that_looks_like_a_key(project, serve):
    prompt_suite(project, server := serve(lambda request: completion("Hello")), apiKeyEnv="OPENROUTERPRODUCTIONKEY")
    project.write(".env", "OPENROUTERPRODUCTIONKEY=key-1234")
    assert project.run("suite").code == 0
    assert server.requests[0].headers["authorization"] == "Bearer key-1234"
