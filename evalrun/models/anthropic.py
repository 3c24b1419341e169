"""Anthropic's Messages API."""

from collections.abc import Mapping
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt
from evalrun.contracts.chat import ChatRequest, ToolCall, content_text
from evalrun.models.provider import NO_JSON_SCHEMA, BuiltInProvider
from evalrun.replies.protocols import AnthropicMessages

API_VERSION = "2026-10-21"
_LAST_WITH_TEMPERATURE = "2023-06-01"
_REQUIRED_MAX_TOKENS = 4096
_TOOL_CHOICES = {"auto": "auto", "none": "none", "required": "any"}


class AnthropicProvider(BuiltInProvider):
    """Anthropic's Messages API."""

    name = "anthropic"
    protocol = AnthropicMessages
    base_url = "https://api.anthropic.com"
    key_variable = "ANTHROPIC_API_KEY"

    def url(self, base_url: str) -> str:
        return base_url.removesuffix("/messages").removesuffix("/v1") + "/v1/messages"

    def headers(self, key: str | None) -> dict[str, str]:
        return super().headers(key) | {"anthropic-version": API_VERSION}

    def payload(self, model: str, request: ChatRequest, quirks: frozenset[str]) -> Json:
        payload: Json = {
            "model": model,
            "max_tokens": request.max_tokens or _REQUIRED_MAX_TOKENS,
            "messages": _turns([message for message in request.messages if message["role"] != "system"]),
        }
        if system := [content_text(m["content"]) for m in request.messages if m["role"] == "system"]:
            payload["system"] = "\n\n".join(system)
        if request.temperature is not None:
            payload["temperature"] = request.temperature
        if request.tools:
            payload["tools"] = [
                {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
                for tool in request.tools
            ]
            if choice := request.tool_choice:
                named = {"type": "tool", "name": choice}
                payload["tool_choice"] = {"type": _TOOL_CHOICES[choice]} if choice in _TOOL_CHOICES else named
        output: Json = {"effort": request.effort} if request.effort else {}
        if request.json_schema and NO_JSON_SCHEMA not in quirks:
            output["format"] = {"type": "json_schema", "schema": request.json_schema}
        return payload | ({"output_config": output} if output else {})

    def unsupported_settings(self, headers: Mapping[str, str]) -> dict[str, str]:
        reasons = {"seed": "Anthropic's API takes none"}
        if headers.get("anthropic-version") != _LAST_WITH_TEMPERATURE:
            reasons["temperature"] = (
                f"version {API_VERSION} of Anthropic's API takes none. For a model that still has it, "
                f'add headers: {{anthropic-version: "{_LAST_WITH_TEMPERATURE}"}}'
            )
        return reasons

    def raise_unless_reply(self, body: Any) -> None:
        if not isinstance(body, dict) or not isinstance(body.get("content"), list):
            raise TrialError(f"the reply has no content: {excerpt(to_text(body))}")


def _turns(messages: list[Json]) -> list[Json]:
    """Tool results are blocks of a user turn, and the results of one step share that turn."""
    turns: list[Json] = []
    for message in messages:
        role, text = message["role"], content_text(message.get("content"))
        blocks: list[Json] = [{"type": "text", "text": text}] if text else []
        if role == "tool":
            role, blocks = "user", [{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": text}]
        for written in message.get("tool_calls", ()):
            call = ToolCall.read(written)
            blocks.append({"type": "tool_use", "id": written["id"], "name": call.name, "input": call.arguments})
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    return turns
