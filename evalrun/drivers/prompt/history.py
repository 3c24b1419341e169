"""Reads a case's messages, with tool calls and results in OpenAI's shape or Anthropic's."""

from dataclasses import dataclass, field
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.contracts.chat import ToolCall, content_text

_BLOCK_TYPES = ("text", "tool_use", "tool_result")


@dataclass
class Turn:
    role: str
    text: str
    calls: dict[str, ToolCall] = field(default_factory=dict)
    """By id."""
    answers: tuple[str, ToolCall] | None = None
    """For a tool's result: the call, with its id."""
    signatures: dict[str, str] = field(default_factory=dict)
    """By the id of a call: the thought signature that Gemini wants sent back with it."""


def read_history(messages: list[Json]) -> list[Turn]:
    """Raises TrialError."""
    history: list[Turn] = []
    unanswered: dict[str, ToolCall] = {}
    for number, message in enumerate(messages):
        place = f"conversationMessages[{number}]"
        results = _results(message)
        for written_id, content in results:
            call_id = to_text(written_id) if written_id else next(iter(unanswered), "")
            if call_id not in unanswered:
                raise TrialError(f"{place} is the result of no earlier tool call")
            history.append(Turn("tool", _result_text(content), answers=(call_id, unanswered.pop(call_id))))
        if message["role"] != "tool":
            turn = Turn(message["role"], _text(message.get("content", ""), place))
            _add_calls(turn, message, number, place)
            unanswered |= turn.calls
            if turn.text or turn.calls or not results:
                history.append(turn)
    return history


def _blocks(content: Any, *types: str) -> list[Json]:
    listed = content if isinstance(content, list) else []
    return [block for block in listed if isinstance(block, dict) and block.get("type") in types]


def _text(content: Any, place: str) -> str:
    if isinstance(content, list) and len(_blocks(content, *_BLOCK_TYPES)) < len(content):
        raise TrialError(
            f"{place} has content that would not be sent; a block's type is one of {', '.join(_BLOCK_TYPES)}"
        )
    return content_text(content)


def _add_calls(turn: Turn, message: Json, number: int, place: str) -> None:
    for index, use in enumerate([*message.get("toolCalls", ()), *_blocks(message.get("content"), "tool_use")]):
        call_id, call = to_text(use.get("id") or f"call_{number}_{index}"), ToolCall.read(use)
        if not call.name or call_id in turn.calls:
            raise TrialError(f"{place} has a tool call with no name, or with the id of another")
        turn.calls[call_id] = call
        if signature := _signature(use):
            turn.signatures[call_id] = to_text(signature)


def _signature(use: Json) -> object:
    holder: Any = use
    for key in ("extra_content", "google"):
        if isinstance(holder.get(key), dict):
            holder = holder[key]
    return holder.get("thought_signature") or use.get("thought_signature") or use.get("thoughtSignature")


def _results(message: Json) -> list[tuple[Any, Any]]:
    """The call's id, if it is given, and the content of each result in a message."""
    if blocks := _blocks(message.get("content"), "tool_result"):
        return [(block.get("toolCallId") or block.get("tool_use_id"), block.get("content", "")) for block in blocks]
    return [(message.get("toolCallId"), message.get("content", ""))] if message["role"] == "tool" else []


def _result_text(content: Any) -> str:
    """Text blocks are their text. Any other value, such as an empty list of hits, is sent as JSON."""
    is_text_blocks = isinstance(content, list) and content and len(_blocks(content, "text")) == len(content)
    return content_text(content) if is_text_blocks else to_text(content)
