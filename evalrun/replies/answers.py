"""The final answer, its passages and its steps, from whatever a target returned."""

from collections.abc import Sequence
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt, strip_reasoning
from evalrun.contracts.outputs import Passage, Step
from evalrun.replies.extra import keep_extra
from evalrun.replies.messages import (
    CALL_LIST_KEYS,
    Call,
    Message,
    Other,
    Part,
    Result,
    Text,
    block_type,
    is_aside,
    is_scalar,
    message_fields,
    read_message,
    read_parts,
    speaker,
    unreadable,
    unwrapped,
)
from evalrun.replies.passages import read_passages
from evalrun.replies.steps import looks_like_steps, read_steps

# Only a message or a completion has these beside its text.
_MESSAGE_MARKS = {"additional_kwargs", "response_metadata", "usage_metadata", "meta", *CALL_LIST_KEYS}


def read_answer(output: Json) -> Json:
    """Brings a target's fields to the types of `Answer`. Raises TrialError."""
    if output.get("answer") is not None:
        output["answer"] = strip_reasoning(final_answer(output["answer"]))
    context = output.get("context")
    if "passages" in output and (listed := _take_passages(output)) is not None:
        _keep_passages(output, listed, context)
    elif context is not None and not _are_texts(context):
        _keep_passages(output, read_passages(context))
    # A type of target that a user wrote may mean something else by the key. That stays, and is not read.
    if looks_like_steps(output.get("steps")):
        _take_steps(output)
    if output.get("intents") is not None:
        output["intents"] = _texts(read_passages(output["intents"], field="intents"))
    return output


def add_steps(output: Json, steps: list[Step]) -> None:
    """Sets `steps`, and from them `agent` and the passages where the target gave none."""
    output["steps"] = steps
    handoffs = [step for step in steps if step["kind"] == "handoff" and "error" not in step]
    if handoffs:
        output.setdefault("agent", handoffs[-1]["name"])
    searches = [step["result"] for step in steps if step["kind"] == "retrieval" and "result" in step]
    if searches and output.get("context") is None:
        _keep_passages(output, [passage for found in searches for passage in found])
    unreported = output.get("unreported", {})
    for field in ("steps", "agent", "context"):
        if field in output:
            unreported.pop(field, None)
    if not unreported:
        output.pop("unreported", None)


def final_text(messages: Sequence[Message]) -> str:
    """What the assistant said last, after any tool. Raises TrialError where the messages end otherwise."""
    return "".join(final_pieces(messages))


def final_pieces(messages: Sequence[Message]) -> list[str]:
    """The final text in the pieces that it came in."""
    spoken = [message for message in messages if message.parts]
    if not spoken:
        raise TrialError("the answer has no text")
    last = spoken[-1]
    if last.role != "assistant":
        raise unreadable(f"the last message is the {last.role}'s, not the assistant's", _quoted(last))
    first = len(spoken) - 1
    while first and spoken[first].continues:
        first -= 1
    said: list[Part] = []
    last_tool: Part | None = None
    for message in spoken[first:]:
        for part in message.parts:
            if isinstance(part, Call | Result):
                said, last_tool = [], part
            else:
                said.append(part)
    pieces = _pieces_in(said)
    text = "".join(pieces)
    wants_a_tool = bool(last.calls) and last.ending is not None and last.ending.is_tool_call
    if wants_a_tool or (isinstance(last_tool, Call) and not text.strip()):
        raise unreadable("the reply ends with a tool call, so it has no final answer", _quoted(last))
    if last_tool and not text.strip():
        raise unreadable("the reply ends with a tool's result, so it has no final answer", _quoted(last))
    if not text and any(isinstance(part, Text) and part.text for part in said):
        raise unreadable("the reply ends with commentary, so it has no final answer", last.text)
    return pieces


def final_answer(reported: Any) -> str:
    """The text of whatever stands for an answer. Raises TrialError for what is none, such as any other object."""
    if is_scalar(reported):
        return to_text(reported)
    if isinstance(reported, list | tuple):
        return _answer_in_list([item for item in reported if item is not None])
    if not isinstance(reported, dict):
        raise TrialError(f'"answer" must hold text, not {excerpt(repr(reported), 120)}')
    fields = unwrapped(reported)
    if key := _key_of_held_answer(fields):
        if fields[key] is None:
            raise unreadable("the answer has no text", fields)
        return final_answer(fields[key])
    is_bare_content = fields.keys() - {"type"} in ({"content"}, {"text"})
    message = read_message(fields, "assistant" if is_bare_content or fields.keys() & _MESSAGE_MARKS else None)
    if message is None or (is_aside(fields.get("type")) and message.role == "assistant" and not message.calls):
        # Its other keys might echo the question or the passages, and pass for an answer.
        raise unreadable("the answer is an object, not text", fields)
    return final_text([message])


def holds_answer(fields: Json) -> bool:
    """Whether this is a message, a completion or a framework's result, as against any other object."""
    is_a_message = bool(speaker(fields) or fields.keys() & _MESSAGE_MARKS)
    return _key_of_held_answer(fields) is not None or (is_a_message and read_message(fields, "assistant") is not None)


def _key_of_held_answer(fields: Json) -> str | None:
    """Where the result of LlamaIndex or Haystack, or a wrapper around one message, has its answer."""
    if "source_nodes" in fields and "response" in fields:
        return "response"
    if {"data", "query"} <= fields.keys():
        return "data"
    return "message" if speaker(fields.get("message")) else None


def _pieces_in(parts: list[Part]) -> list[str]:
    texts = []
    for part in parts:
        if isinstance(part, Other) and not part.is_aside:
            texts.append(final_answer(part.written))
        elif isinstance(part, Text) and not part.is_commentary:
            texts.append(part.text)
    return texts


def _answer_in_list(items: list[Any]) -> str:
    """The list is one of messages, of one message's blocks, or of lines."""
    if any(speaker(message_fields(item)) for item in items):
        last = read_message(items[-1])
        if last is None:
            raise unreadable("the messages do not end with the assistant's", items[-1])
        return final_text([last])
    items = [unwrapped(item) if isinstance(item, dict) else item for item in items]
    parts = read_parts(items)
    is_typed = any(isinstance(item, dict) and block_type(item) in ("text", "output_text") for item in items)
    has_tools = any(isinstance(part, Call | Result) for part in parts)
    has_asides = any(isinstance(part, Other) and part.is_aside for part in parts)
    if is_typed or has_tools or has_asides:
        return final_text([Message("assistant", parts)])
    return "\n".join(_pieces_in(parts))


def _quoted(message: Message) -> str:
    """A message in brief, for an error."""
    words = [message.text, *(f"[{call.name}]" for call in message.calls)]
    words += [to_text(result.content) for result in message.results]
    return " ".join(filter(None, words))


def _take_steps(output: Json) -> None:
    try:
        add_steps(output, read_steps(output["steps"]))
    except TrialError as error:
        output.setdefault("unreported", {})["steps"] = str(error)


def _take_passages(output: Json) -> list[Passage] | None:
    """Beside `context`, the key may hold something else, such as a count. That goes to `extra`."""
    listed = output.pop("passages")
    if isinstance(listed, list):
        try:
            return read_passages(listed, field="passages")
        except TrialError:
            if output.get("context") is None:
                raise
    if listed is not None:
        keep_extra(output, output.pop("extra", {}) | {"passages": listed})
    return None


def _are_texts(context: Any) -> bool:
    return type(context) is list and all(type(item) is str for item in context)


def _keep_passages(output: Json, passages: list[Passage], context: Any = None) -> None:
    """`passages` may stand in for `context`, or give the ids of its texts."""
    texts = _texts(passages) if context is None else _texts(read_passages(context))
    if len(texts) == len(passages):
        for passage, text in zip(passages, texts, strict=True):
            if passage["text"] is None:
                passage["text"] = text
    output["context"] = texts or _texts(passages)
    if any(map(_adds_to_context, passages)):
        output["passages"] = passages


def _texts(passages: list[Passage]) -> list[str]:
    return [passage["text"] for passage in passages if passage["text"] is not None]


def _adds_to_context(passage: Passage) -> bool:
    return passage != Passage(id=None, text=passage["text"] or "", score=None, metadata=None)
