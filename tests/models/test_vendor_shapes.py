"""Requests and replies, held to the types of the vendors' own SDKs."""

from collections.abc import Iterator

import pytest
from pydantic import TypeAdapter

from evalrun.contracts.chat import ChatRequest, ToolCall
from evalrun.models.providers import AnthropicProvider, OpenAIProvider, OpenAIResponsesProvider
from evalrun.records.cost import Usage
from tests.support.server import completion

# The SDKs take seconds to import, so one worker runs them all.
pytestmark = pytest.mark.xdist_group("sdks")

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}


def full_request(tool_choice):
    return ChatRequest(
        messages=[
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Weather?"},
            {"role": "assistant", "content": "", "tool_calls": [CALL]},
            {"role": "tool", "tool_call_id": "c1", "content": "Rain"},
        ],
        tools=[{"name": "weather", "description": "Looks it up", "parameters": SCHEMA}],
        tool_choice=tool_choice,
        json_schema=SCHEMA,
        max_tokens=50,
        seed=1,
        effort="low",
    )


def read_out(value):
    """The SDKs' Iterable fields are checked only as they are read."""
    if isinstance(value, dict):
        return {key: read_out(item) for key, item in value.items()}
    return [read_out(item) for item in value] if isinstance(value, list | Iterator) else value


def assert_conforms(sdk_type, payloads):
    adapter = TypeAdapter(sdk_type)
    for payload in payloads:
        # Validation drops the keys that the type does not know, so equality shows that there are none.
        assert read_out(adapter.validate_python(payload)) == payload


CHOICES = (None, "auto", "none", "required", "weather")


def test_openai():
    from openai.types.chat import ChatCompletion
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

    provider = OpenAIProvider()
    quirks = (frozenset(), frozenset({"max_completion_tokens", "no_json_schema"}))
    assert_conforms(
        CompletionCreateParamsNonStreaming, (provider.payload("m", full_request(c), q) for c in CHOICES for q in quirks)
    )

    body = completion(None, finish="tool_calls", tool_calls=[CALL])
    body["usage"]["prompt_tokens_details"] = {"cached_tokens": 4}
    reply = provider.parse(ChatCompletion.model_validate(body).model_dump())
    assert reply.tool_calls == (ToolCall(name="weather", arguments={"city": "Oslo"}),)
    assert reply.usage == Usage(input_tokens=10, output_tokens=5, cache_read_tokens=4)


def test_anthropic():
    # Beside our lowest dependencies, only an SDK for the older API can be installed.
    anthropic = pytest.importorskip("anthropic", minversion="2")
    from anthropic.types import Message, StopReason
    from anthropic.types.message_create_params import MessageCreateParamsNonStreaming

    provider = AnthropicProvider()
    payloads = [provider.payload("m", full_request(choice), frozenset()) for choice in CHOICES]
    assert_conforms(MessageCreateParamsNonStreaming, payloads)
    assert payloads[0]["system"] == "Be brief."
    assert [turn["role"] for turn in payloads[0]["messages"]] == ["user", "assistant", "user"]

    client = anthropic.Anthropic(api_key="k")
    assert (
        provider.headers("k").items()
        <= {name.lower(): v for name, v in (client.default_headers | client.auth_headers).items()}.items()
    )

    content = [
        {"type": "thinking", "thinking": "Marta", "signature": "s"},
        *({"type": "text", "text": text} for text in ("It ", "rains.")),
        {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Oslo"}},
    ]
    usage = {"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20}
    whole = set()
    for stop_reason in StopReason.__args__:
        body = {"id": "i", "type": "message", "role": "assistant", "model": "m", "content": content, "usage": usage}
        reply = provider.parse(Message.model_validate(body | {"stop_reason": stop_reason}).model_dump())
        whole |= set() if reply.defect() else {stop_reason}
    assert whole == {"end_turn", "stop_sequence", "tool_use"}
    assert reply.text == "It rains."
    assert reply.tool_calls[0].arguments == {"city": "Oslo"}
    assert reply.usage.input_tokens == 130


def test_anthropic_over_the_wire(project, serve, monkeypatch):
    monkeypatch.setenv("KEY", "key-1234")
    message = {
        "model": "claude-sonnet-4-5-20250929",
        "content": [{"type": "text", "text": "Hello"}],
        "stop_reason": "end_turn",
    }
    server = serve(lambda request: message | {"usage": {"input_tokens": 1000, "output_tokens": 100}})
    model = {"provider": "anthropic", "baseUrl": server.url, "model": "claude-sonnet-4-5", "apiKeyEnv": "KEY"}
    project.write("evalrun.yaml", {"models": {"default": model}})
    case = {"id": "a", "input": {"systemPrompt": "Greet."}, "expect": {"kind": "chat"}}
    project.write(
        "suites/s/eval.json", {"decision": "prompt", "cases": [case], "cells": [{"modelId": "claude-sonnet-4-5"}]}
    )
    outcome = project.results()
    assert outcome.code == 0
    assert outcome.metric("costUsd") == pytest.approx(0.0045)
    assert server.requests[0].path == "/v1/messages"
    assert server.requests[0].json["max_tokens"] == 4096


def test_openai_responses():
    from openai.types.responses import Response, ResponseStatus
    from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

    provider = OpenAIResponsesProvider()
    payloads = [provider.payload("m", full_request(choice), frozenset()) for choice in CHOICES]
    assert_conforms(ResponseCreateParamsNonStreaming, payloads)
    assert [item.get("role") or item["call_id"] for item in payloads[0]["input"]] == ["system", "user", "c1", "c1"]

    def message(text, phase):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        return {"id": "m", "type": "message", "role": "assistant", "status": "completed"} | {
            "content": content,
            "phase": phase,
        }

    output = [
        {"id": "r", "type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]},
        message("Let me see.", "commentary"),
        message("It rains.", "final_answer"),
        {"type": "function_call", "call_id": "c1", **CALL["function"]},
    ]
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    usage["input_tokens_details"] = {"cached_tokens": 4, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 3}
    body = {"id": "i", "object": "response", "created_at": 0, "model": "m", "output": output, "usage": usage}
    body |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    replies = {
        status: provider.parse(Response.model_validate(body | {"status": status}).model_dump())
        for status in ResponseStatus.__args__
    }
    assert [status for status, reply in replies.items() if not reply.defect()] == ["completed"]
    reply = replies["completed"]
    assert reply.text == "It rains."
    assert reply.tool_calls == (ToolCall(name="weather", arguments={"city": "Oslo"}),)
    assert reply.usage == Usage(input_tokens=10, output_tokens=5, cache_read_tokens=4)
