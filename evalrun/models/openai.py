"""OpenAI's Chat Completions, which Ollama, llama.cpp and vLLM speak too."""

import re
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt
from evalrun.contracts.chat import ChatRequest
from evalrun.models.provider import NO_JSON_SCHEMA, BuiltInProvider
from evalrun.replies.protocols import ChatCompletions

_WANTS_SIGNATURES = re.compile(r"gemini-(?![12][.-])", re.IGNORECASE)
_NAMES_SIGNATURES = re.compile(r"thought.?signature", re.IGNORECASE)
_NAMES_RESPONSES = re.compile(r"v1/responses|responses (?:api|endpoint)", re.IGNORECASE)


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
        optional = {
            limit_key: request.max_tokens,
            "temperature": request.temperature,
            "seed": request.seed,
            "reasoning_effort": request.effort,
        }
        payload: Json = {"model": model, "messages": request.messages}
        if "thought_signature" in quirks or _WANTS_SIGNATURES.search(model):
            payload["messages"] = [_signed(message) for message in request.messages]
        payload |= {key: value for key, value in optional.items() if value is not None}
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
