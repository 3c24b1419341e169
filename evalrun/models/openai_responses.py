"""OpenAI's Responses API, the only one on which its reasoning models call tools."""

from collections.abc import Iterator, Mapping
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt
from evalrun.contracts.chat import ChatRequest, ToolCall, content_text
from evalrun.models.openai import OpenAIProvider
from evalrun.models.provider import NO_JSON_SCHEMA, BuiltInProvider
from evalrun.replies.protocols import Responses


class OpenAIResponsesProvider(BuiltInProvider):
    """OpenAI's Responses API."""

    name = "openai-responses"
    protocol = Responses
    base_url = OpenAIProvider.base_url
    key_variable = OpenAIProvider.key_variable

    def url(self, base_url: str) -> str:
        return base_url.removesuffix("/chat/completions").removesuffix("/responses") + "/responses"

    def unsupported_settings(self, headers: Mapping[str, str]) -> dict[str, str]:
        return {"seed": "the Responses API takes none"}

    def payload(self, model: str, request: ChatRequest, quirks: frozenset[str]) -> Json:
        items = [item for message in request.messages for item in _items(message)]
        # Unlike Chat Completions, this API stores replies and holds tools to strict schemas unless told not to.
        payload: Json = {"model": model, "input": items, "store": False}
        if request.tools:
            payload["tools"] = [{"type": "function", "strict": False, **tool} for tool in request.tools]
            if request.tool_choice in ("auto", "none", "required"):
                payload["tool_choice"] = request.tool_choice
            elif request.tool_choice:
                payload["tool_choice"] = {"type": "function", "name": request.tool_choice}
        if request.json_schema and NO_JSON_SCHEMA not in quirks:
            schema = {"type": "json_schema", "name": "reply", "strict": True, "schema": request.json_schema}
            payload["text"] = {"format": schema}
        elif request.json_object:
            payload["text"] = {"format": {"type": "json_object"}}
        if request.effort:
            payload["reasoning"] = {"effort": request.effort}
        optional = {"max_output_tokens": request.max_tokens, "temperature": request.temperature}
        return payload | {key: value for key, value in optional.items() if value is not None}

    def raise_unless_reply(self, body: Any) -> None:
        if not isinstance(body, dict) or not isinstance(body.get("output"), list):
            raise TrialError(f"the reply has no output: {excerpt(to_text(body))}")


def _items(message: Json) -> Iterator[Json]:
    """Tool calls and their results are items of their own, beside the messages."""
    text, calls = content_text(message.get("content")), message.get("tool_calls", ())
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": text}
    elif text or not calls:
        yield {"role": message["role"], "content": text}
    for written in calls:
        call = ToolCall.read(written)
        yield {
            "type": "function_call",
            "call_id": written["id"],
            "name": call.name,
            "arguments": to_text(call.arguments),
        }
