"""OpenAI's Chat Completions, which Ollama, llama.cpp and vLLM speak too."""

from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt, strip_reasoning
from evalrun.contracts.chat import ChatReply, ChatRequest, ToolCall, content_text, read_finish
from evalrun.models.provider import Provider
from evalrun.records.cost import Usage, read_usage, token_count


class OpenAIProvider(Provider):
    """OpenAI and compatible servers: Ollama, llama.cpp, vLLM."""

    name = "openai"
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
        payload |= {key: value for key, value in optional.items() if value is not None}
        if request.tools:
            payload["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
            if request.tool_choice in ("auto", "none", "required"):
                payload["tool_choice"] = request.tool_choice
            elif request.tool_choice:
                payload["tool_choice"] = {"type": "function", "function": {"name": request.tool_choice}}
        if request.json_schema and "no_json_schema" not in quirks:
            schema = {"name": "reply", "strict": True, "schema": request.json_schema}
            payload["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.json_object:
            payload["response_format"] = {"type": "json_object"}
        return payload

    def quirk_in(self, refusal: str, payload: Json) -> str | None:
        if "max_tokens" in payload and "max_completion_tokens" in refusal:
            return "max_completion_tokens"
        sent_schema = payload.get("response_format", {}).get("type") == "json_schema"
        return "no_json_schema" if sent_schema and ("response_format" in refusal or "schema" in refusal) else None

    def parse(self, body: Any) -> ChatReply:
        choices = body.get("choices") if isinstance(body, dict) else None
        if not isinstance(choices, list) or not choices:
            raise TrialError(f"the reply has no choices: {excerpt(to_text(body))}")
        message = choices[0].get("message") if isinstance(choices[0], dict) else None
        if not isinstance(message, dict):
            raise TrialError(f"the reply's first choice has no message: {excerpt(to_text(body))}")
        return ChatReply(
            text=strip_reasoning(content_text(message.get("content"))),
            tool_calls=tuple(ToolCall.read(call) for call in message.get("tool_calls") or ()),
            finish=read_finish(choices[0].get("finish_reason")),
            refusal=_text_or_none(message.get("refusal")),
            id=_text_or_none(body.get("id")),
            model=_text_or_none(body.get("model")),
            usage=_usage(body.get("usage")),
        )


def _text_or_none(value: object) -> str | None:
    return to_text(value) if value else None


def _usage(reported: Any) -> Usage | None:
    usage = read_usage(reported)
    if usage and isinstance(details := reported.get("prompt_tokens_details"), dict):
        usage.cache_read_tokens = token_count(details.get("cached_tokens")) or 0
        usage.cache_write_tokens = token_count(details.get("cache_write_tokens")) or 0
    return usage
