"""OpenAI's Responses API, the only one on which its reasoning models call tools."""

from collections.abc import Iterator, Mapping
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt, strip_reasoning
from evalrun.contracts.chat import ChatReply, ChatRequest, Finish, ToolCall, content_text, read_finish
from evalrun.models.openai import OpenAIProvider
from evalrun.models.provider import NO_JSON_SCHEMA, Provider, text_or_none
from evalrun.records.cost import read_usage
from evalrun.replies import endings


class OpenAIResponsesProvider(Provider):
    """OpenAI's Responses API."""

    name = "openai-responses"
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

    def raise_if_failed(self, body: Any) -> None:
        endings.raise_if_failed(body)

    def parse(self, body: Any) -> ChatReply:
        output = body.get("output") if isinstance(body, dict) else None
        if not isinstance(output, list):
            raise TrialError(f"the reply has no output: {excerpt(to_text(body))}")
        messages, calls = _of_type(output, "message"), _of_type(output, "function_call")
        final = [message for message in messages if message.get("phase") != "commentary"]
        # Commentary is no answer, but it is what the model says beside its tool calls.
        said = messages if calls and not final else final
        return ChatReply(
            text=strip_reasoning(_joined(said, "output_text", "text")),
            tool_calls=tuple(ToolCall.read(call) for call in calls),
            finish=_finish(body),
            refusal=_joined(messages, "refusal", "refusal") or None,
            id=text_or_none(body.get("id")),
            model=text_or_none(body.get("model")),
            usage=read_usage(body.get("usage")),
        )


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


def _of_type(items: object, kind: str) -> list[Json]:
    listed = items if isinstance(items, list) else []
    return [item for item in listed if isinstance(item, dict) and item.get("type") == kind]


def _joined(messages: list[Json], kind: str, key: str) -> str:
    parts = (part for message in messages for part in _of_type(message.get("content"), kind))
    return "".join(to_text(part.get(key) or "") for part in parts)


def _finish(body: Json) -> Finish:
    details = body.get("incomplete_details")
    if isinstance(details, dict) and details.get("reason") == "content_filter":
        return "filtered"
    return read_finish(body.get("status"))
