"""What the events of well-known streams mean: OpenAI's two, Anthropic's, Gemini's, Ollama's and the AI SDK's."""

import re
from typing import Any

from evalrun.base.jsonio import Json
from evalrun.replies.endings import Ending, holds_something
from evalrun.replies.messages import is_aside, speaker
from evalrun.replies.paths import ReplyPath
from evalrun.replies.reader import ReplyReader

TEXT_EVENTS = {"", "token", "delta", "chunk", "data", "text", "content", "answer"}
"""The names of server-sent events whose plain text is a piece of the answer."""

_NAME_KEYS = ("event", "type")
_ERROR_NAME = re.compile(r".*(?:error|exception)|abort|(?:(?:.*run|response|stream|workflow|.*chat)[._-]?)?failed")
# The first events of streams that always say when they are complete, and the events that say it.
_OPENINGS = {"message_start", "response.created", "start-step", "text-start", "run_started"}
_ENDINGS = {"message_stop", "response.completed", "finish", "run_finished", "message_end", "end", "done"}
_PIECE_BY_NAME = {
    "content_block_delta": ReplyPath("delta.text"),
    "response.output_text.delta": ReplyPath("delta"),
    "text_message_content": ReplyPath("delta"),
}
_OPENAI_PIECE = ReplyPath("choices[0].delta.content")
_GEMINI_PIECE = ReplyPath("candidates[0].content.parts")
_FRAMING = {*_NAME_KEYS, "done", "done_reason", "finishReason", "finish_reason", "index", "isContinued", "id", "delta"}


def _names(event: Any) -> list[str]:
    if not isinstance(event, dict):
        return []
    return [event[key].lower() for key in _NAME_KEYS if isinstance(event.get(key), str)]


def is_named(event: Any, name: str) -> bool:
    return isinstance(event, dict) and event.get("type") == name


def is_source(event: Any) -> bool:
    """The AI SDK sends each source as an event of its own."""
    return isinstance(event, dict) and event.get("type") in ("source", "source-url", "source-document")


def error_in(event: Any) -> Any:
    """What an error event says. None for any other event, also for a tool's error, which an agent may get past."""
    if not any(_ERROR_NAME.fullmatch(name) and not is_aside(name) for name in _names(event)):
        return None
    return event["error"] if holds_something(event.get("error")) else event


def is_another_kind(event: Any, first: Any) -> bool:
    """Whether it has another name than the first event, or more keys."""
    if isinstance(event, dict) and isinstance(first, dict):
        return _names(event) != _names(first) or not event.keys() <= first.keys()
    return type(event) is not type(first)


def piece_of(event: Any, at_path: Any, reader: ReplyReader) -> Any:
    """The event's piece of the answer, or None. `at_path` is what the target's own path found there."""
    piece = None if at_path is event or at_path is False else at_path
    if piece is None:
        piece = _ai_sdk_piece(event) if reader.has_main_path else _usual_piece(event)
    if piece is None:
        return None
    # Reasoning, tool traffic and others' turns are no part of the answer, though its path may fit them.
    message = piece[-1] if isinstance(piece, list) and piece else piece
    holders = [event, *reader.main_path.holders(event), message]
    if any(map(is_aside, _names(event))) or any(speaker(holder) not in (None, "assistant") for holder in holders):
        return None
    return None if isinstance(message, dict) and message.get("tool_calls") else piece


def promises_end(event: Any) -> bool:
    if not isinstance(event, dict):
        return False
    is_chat_chunk = isinstance(event.get("choices"), list)
    return is_chat_chunk or event.get("done") is False or not _OPENINGS.isdisjoint(_names(event))


def is_end(event: Any) -> bool:
    return isinstance(event, dict) and (event.get("done") is True or not _ENDINGS.isdisjoint(_names(event)))


def is_tool_call(ending: Ending) -> bool:
    return str(ending.reason).lower().startswith(("tool", "function"))


def _ai_sdk_piece(event: Any) -> Any:
    if isinstance(event, dict) and event.get("type") == "text-delta":
        return event.get("delta", event.get("textDelta"))
    return None


def _usual_piece(event: Any) -> Any:
    """The piece of answer in an event of a known shape, for a target with no path to it."""
    if not isinstance(event, dict):
        return None
    if "choices" in event:
        return _OPENAI_PIECE.find(event)
    if "candidates" in event:
        return _GEMINI_PIECE.find(event)
    for name in _names(event):
        if name in _PIECE_BY_NAME:
            return _PIECE_BY_NAME[name].find(event)
    if "done" in event:
        return event.get("message") if speaker(event.get("message")) else event.get("response")
    if "additional_kwargs" in event and isinstance(event.get("delta"), str):
        # LlamaIndex's chunks hold the whole text so far as well.
        return event["delta"]
    if speaker(event) == "assistant" or {"content", "meta"} <= event.keys():
        return event.get("content")
    return _ai_sdk_piece(event)


def without_framing(event: Any, leftovers: Json) -> Json:
    """What an event adds to `output.extra`."""
    if any(map(is_aside, _names(event))):
        return {}
    return {key: value for key, value in leftovers.items() if key not in _FRAMING and value is not None}
