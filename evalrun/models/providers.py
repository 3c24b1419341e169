"""Chat providers: each vendor's address, headers and dialect."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt
from evalrun.contracts.chat import ChatReply, ChatRequest, ToolCall
from evalrun.replies import endings
from evalrun.replies.messages import text_of
from evalrun.replies.protocols import AnthropicMessages, ChatCompletions, Protocol, Responses

NO_JSON_SCHEMA = "no_json_schema"
"""The quirk of a server that enforces no schema, so that the prompt alone must describe the reply."""

_WANTS_SIGNATURES = re.compile(r"gemini-(?![12][.-])", re.IGNORECASE)
_NAMES_SIGNATURES = re.compile(r"thought.?signature", re.IGNORECASE)
_NAMES_RESPONSES = re.compile(r"v1/responses|responses (?:api|endpoint)", re.IGNORECASE)

_ANTHROPIC_VERSION = "2026-10-21"
_LAST_WITH_TEMPERATURE = "2023-06-01"
_REQUIRED_MAX_TOKENS = 4096
_ANTHROPIC_TOOL_CHOICES = {"auto": "auto", "none": "none", "required": "any"}


class Provider(ABC):
    """Only translates. Sending, retrying, caching and pricing are done for it.

    A quirk is a name for something that a server was seen to refuse, kept for the rest of the run.
    """

    kind: ClassVar[str] = "provider"
    name: ClassVar[str]
    base_url: ClassVar[str]
    key_variable: ClassVar[str]
    """Read only for requests to `base_url`'s own host."""

    @abstractmethod
    def url(self, base_url: str) -> str: ...

    def headers(self, key: str | None) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def payload(self, model: str, request: ChatRequest, quirks: frozenset[str]) -> Json: ...

    @abstractmethod
    def parse(self, body: Any) -> ChatReply:
        """Raises TrialError for a body that holds no reply."""

    def quirk_in(self, refusal: str, payload: Json) -> str | None:
        """The quirk that would get around a refusal of `payload`."""
        return None

    def remedy_for(self, refusal: str) -> str | None:
        """What the user can do about a refusal that no quirk gets around."""
        return None

    def raise_if_failed(self, body: Any) -> None:
        """Raises TrialError for an error behind HTTP 200, or RetryableError for one that may pass."""
        return

    def unsupported_settings(self, headers: Mapping[str, str]) -> dict[str, str]:
        """Of `temperature` and `seed`, those that cannot be sent with the entry's headers, each with the reason."""
        return {}


class BuiltInProvider(Provider):
    """Its replies are read as any target's in the same protocol."""

    protocol: ClassVar[type[Protocol]]

    @abstractmethod
    def raise_unless_reply(self, body: Any) -> None:
        """Raises TrialError, with what is missing, for a body that is not in the protocol."""

    def raise_if_failed(self, body: Any) -> None:
        endings.raise_if_failed(body)

    def parse(self, body: Any) -> ChatReply:
        self.raise_unless_reply(body)
        return self.protocol.of(body).chat_reply(body)


def _given(**settings: object) -> Json:
    """Those that are not None."""
    return {key: value for key, value in settings.items() if value is not None}


class OpenAIProvider(BuiltInProvider):
    """OpenAI and compatible servers: Ollama, llama.cpp, vLLM."""

    name = "openai"
    protocol = ChatCompletions
    base_url = "https://api.openai.com/v1"
    key_variable = "OPENAI_API_KEY"

    def url(self, base_url: str) -> str:
        return base_url.removesuffix("/chat/completions") + "/chat/completions"

    def payload(self, model: str, request: ChatRequest, quirks: frozenset[str]) -> Json:
        limit_key = "max_completion_tokens" if "max_completion_tokens" in quirks else "max_tokens"
        payload: Json = {"model": model, "messages": request.messages}
        if "thought_signature" in quirks or _WANTS_SIGNATURES.search(model):
            payload["messages"] = [_signed(message) for message in request.messages]
        payload |= _given(**{limit_key: request.max_tokens}, temperature=request.temperature, seed=request.seed)
        payload |= _given(reasoning_effort=request.effort)
        if request.tools:
            payload["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
            if request.tool_choice in ("auto", "none", "required"):
                payload["tool_choice"] = request.tool_choice
            elif request.tool_choice:
                payload["tool_choice"] = {"type": "function", "function": {"name": request.tool_choice}}
        if request.json_schema and NO_JSON_SCHEMA not in quirks:
            schema = {"name": "reply", "strict": True, "schema": request.json_schema}
            payload["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.json_object:
            payload["response_format"] = {"type": "json_object"}
        return payload

    def quirk_in(self, refusal: str, payload: Json) -> str | None:
        if "max_tokens" in payload and "max_completion_tokens" in refusal:
            return "max_completion_tokens"
        return "thought_signature" if _NAMES_SIGNATURES.search(refusal) else None

    def remedy_for(self, refusal: str) -> str | None:
        return "give this model provider: openai-responses" if _NAMES_RESPONSES.search(refusal) else None

    def raise_unless_reply(self, body: Any) -> None:
        choices = body.get("choices") if isinstance(body, dict) else None
        if not isinstance(choices, list) or not choices:
            raise TrialError(f"the reply has no choices: {excerpt(to_text(body))}")
        message = choices[0].get("message") if isinstance(choices[0], dict) else None
        if not isinstance(message, dict):
            raise TrialError(f"the reply's first choice has no message: {excerpt(to_text(body))}")


def _signed(message: Json) -> Json:
    """Gemini refuses a replayed step whose first call has no thought signature, but takes this stand-in."""
    calls = message.get("tool_calls")
    if not calls or "extra_content" in calls[0]:
        return message
    stand_in = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
    return message | {"tool_calls": [stand_in | call for call in calls]}


class OpenAIResponsesProvider(BuiltInProvider):
    """OpenAI's Responses API, the only one on which its reasoning models call tools."""

    name = "openai-responses"
    protocol = Responses
    base_url = OpenAIProvider.base_url
    key_variable = OpenAIProvider.key_variable

    def url(self, base_url: str) -> str:
        return base_url.removesuffix("/chat/completions").removesuffix("/responses") + "/responses"

    def unsupported_settings(self, headers: Mapping[str, str]) -> dict[str, str]:
        return {"seed": "the Responses API takes none"}

    def payload(self, model: str, request: ChatRequest, quirks: frozenset[str]) -> Json:
        items = [item for message in request.messages for item in _response_items(message)]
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
        return payload | _given(max_output_tokens=request.max_tokens, temperature=request.temperature)

    def raise_unless_reply(self, body: Any) -> None:
        if not isinstance(body, dict) or not isinstance(body.get("output"), list):
            raise TrialError(f"the reply has no output: {excerpt(to_text(body))}")


def _response_items(message: Json) -> Iterator[Json]:
    """Tool calls and their results are items of their own, beside the messages."""
    text, calls = text_of(message.get("content")), message.get("tool_calls", ())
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


class AnthropicProvider(BuiltInProvider):
    """Anthropic's Messages API."""

    name = "anthropic"
    protocol = AnthropicMessages
    base_url = "https://api.anthropic.com"
    key_variable = "ANTHROPIC_API_KEY"

    def url(self, base_url: str) -> str:
        return base_url.removesuffix("/messages").removesuffix("/v1") + "/v1/messages"

    def headers(self, key: str | None) -> dict[str, str]:
        return super().headers(key) | {"anthropic-version": _ANTHROPIC_VERSION}

    def payload(self, model: str, request: ChatRequest, quirks: frozenset[str]) -> Json:
        payload: Json = {
            "model": model,
            "max_tokens": request.max_tokens or _REQUIRED_MAX_TOKENS,
            "messages": _anthropic_turns([message for message in request.messages if message["role"] != "system"]),
        }
        if system := [text_of(message["content"]) for message in request.messages if message["role"] == "system"]:
            payload["system"] = "\n\n".join(system)
        payload |= _given(temperature=request.temperature)
        if request.tools:
            payload["tools"] = [
                {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
                for tool in request.tools
            ]
            if request.tool_choice in _ANTHROPIC_TOOL_CHOICES:
                payload["tool_choice"] = {"type": _ANTHROPIC_TOOL_CHOICES[request.tool_choice]}
            elif request.tool_choice:
                payload["tool_choice"] = {"type": "tool", "name": request.tool_choice}
        output: Json = {"effort": request.effort} if request.effort else {}
        if request.json_schema and NO_JSON_SCHEMA not in quirks:
            output["format"] = {"type": "json_schema", "schema": request.json_schema}
        return payload | _given(output_config=output or None)

    def unsupported_settings(self, headers: Mapping[str, str]) -> dict[str, str]:
        reasons = {"seed": "Anthropic's API takes none"}
        if headers.get("anthropic-version") != _LAST_WITH_TEMPERATURE:
            reasons["temperature"] = (
                f"version {_ANTHROPIC_VERSION} of Anthropic's API takes none. "
                "For a model that still has it, "
                f'add headers: {{anthropic-version: "{_LAST_WITH_TEMPERATURE}"}}'
            )
        return reasons

    def raise_unless_reply(self, body: Any) -> None:
        if not isinstance(body, dict) or not isinstance(body.get("content"), list):
            raise TrialError(f"the reply has no content: {excerpt(to_text(body))}")


def _anthropic_turns(messages: list[Json]) -> list[Json]:
    """Tool results are blocks of a user turn, and the results of one step share that turn."""
    turns: list[Json] = []
    for message in messages:
        role, text = message["role"], text_of(message.get("content"))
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
