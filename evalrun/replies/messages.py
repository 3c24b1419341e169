"""The final answer among messages, content blocks and the result objects of frameworks."""

import math
import re
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt

_ASSISTANTS = {"assistant", "ai", "model", "chatbot", "bot", "agent"}
_OTHERS = {"user", "human", "system", "developer", "tool", "function", "function_call_output"}
_BODY_KEYS = ("content", "text", "parts", "blocks", "_content")
# Only a message or a completion has these beside its text.
_MESSAGE_MARKS = {"additional_kwargs", "response_metadata", "usage_metadata", "tool_calls", "meta"}
_LISTED_TEXT_KEYS = ("text", "content", "page_content", "pageContent", "passage", "intent")
_ASIDE = re.compile(r"reason|think|thought|tool|function_call|(?<!final)(?<!answer)_result", re.IGNORECASE)
_ASIDE_KEYS = {"thought", "reasoning", "reasoning_text", "reasoningContent", "tool_call", "toolUse", "functionCall"}
_MEDIA = {"image", "image_url", "file", "audio", "source-url", "source-document", "step-start"}


def final_answer(reported: Any) -> str:
    """Raises TrialError for what is no answer, such as an object or a conversation that ends with a tool's turn."""
    if isinstance(reported, str):
        return reported
    if isinstance(reported, list | tuple):
        return _from_list([_as_message(item) for item in reported if item is not None])
    if isinstance(reported, dict):
        return _from_object(unwrapped(reported))
    if isinstance(reported, int) or (isinstance(reported, float) and math.isfinite(reported)):
        return to_text(reported)
    raise TrialError(f'"answer" must hold text, not {excerpt(repr(reported), 120)}')


def unwrapped(item: Json) -> Json:
    """The fields of an object that LangChain, LlamaIndex or Haystack has serialised."""
    if "lc" in item and isinstance(item.get("kwargs"), dict):
        inner: Json = item["kwargs"]
        path = item.get("id")
        return {"type": path[-1]} | inner if isinstance(path, list) and path else inner
    for key in ("__data__", "init_parameters"):
        if isinstance(item.get(key), dict):
            return dict(item[key])
    if item.keys() == {"type", "data"} and isinstance(item["data"], dict):
        return {"type": item["type"]} | item["data"]
    return item


def speaker(item: Any) -> str | None:
    """Whose message this is: `assistant`, or another role. None for what is no message."""
    if not isinstance(item, dict):
        return None
    role = item.get("role") or item.get("_role")
    name = str(role or item.get("type")).lower().removesuffix("chunk").removesuffix("message")
    if name in _ASSISTANTS:
        return "assistant"
    return name if role or name in _OTHERS else None


def is_aside(name: object) -> bool:
    """Whether a block or an event of this type holds reasoning or tool traffic."""
    return isinstance(name, str) and _ASIDE.search(name) is not None


def holds_answer(fields: Json) -> bool:
    """Whether this is a message, a completion or a framework's result, as against any other object."""
    return _answer_key(fields) is not None


def _answer_key(fields: Json) -> str | None:
    if "source_nodes" in fields and "response" in fields:
        return "response"
    if {"data", "query"} <= fields.keys():
        return "data"
    if speaker(fields.get("message")):
        return "message"
    if speaker(fields) or fields.keys() & _MESSAGE_MARKS:
        return next((key for key in _BODY_KEYS if key in fields), None)
    return None


def _from_object(fields: Json) -> str:
    if (role := speaker(fields)) not in (None, "assistant"):
        raise _no_answer(f"the last message is the {role}'s, not the assistant's", fields)
    key = _answer_key(fields)
    if key is None and fields.keys() in ({"content"}, {"text"}, {"type", "text"}, {"type", "content"}):
        key = "content" if "content" in fields else "text"
    if key is None or is_aside(fields.get("type")):
        # Its other keys might echo the question or the passages, and pass for an answer.
        raise _no_answer("the answer is an object, not text", fields)
    if fields.get("tool_calls") or _calls_a_tool(fields[key]):
        raise _no_answer("the last message calls a tool, so it is no final answer", fields)
    if fields[key] is None:
        raise _no_answer("the answer has no text", fields)
    if isinstance(fields[key], list):
        return _from_blocks(fields[key])
    return final_answer(fields[key])


def _from_list(items: list[Any]) -> str:
    if any(map(speaker, items)):
        if speaker(items[-1]) is None:
            raise _no_answer("the messages do not end with the assistant's", items[-1])
        return _from_object(items[-1])
    if any(map(_is_block, items)):
        return _from_blocks(items)
    return "\n".join(map(_listed_text, items))


def _as_message(item: Any) -> Any:
    """LangChain also writes a message as a pair of role and text."""
    if isinstance(item, list | tuple) and len(item) == 2 and speaker({"type": item[0]}):
        return {"role": item[0], "content": item[1]}
    return unwrapped(item) if isinstance(item, dict) else item


def _listed_text(item: Any) -> str:
    for key in _LISTED_TEXT_KEYS if isinstance(item, dict) else ():
        if isinstance(text := item.get(key), str):
            return text
    return final_answer(item)


def _block_type(block: Json) -> str:
    return str(block.get("type") or block.get("block_type") or "")


def _is_block(item: Any) -> bool:
    return isinstance(item, dict) and (_block_type(item) in ("text", "output_text") or _is_aside_block(item))


def _is_aside_block(block: Json) -> bool:
    return is_aside(_block_type(block)) or any(block.get(key) for key in _ASIDE_KEYS)


def _calls_a_tool(body: Any) -> bool:
    if not isinstance(body, list) or not body or not isinstance(body[-1], dict):
        return False
    last = body[-1]
    return _block_type(last) in ("tool_use", "tool_call") or bool(
        last.keys() & {"tool_call", "toolUse", "functionCall"}
    )


def _from_blocks(blocks: list[Any]) -> str:
    """Vendors cut a text into blocks anywhere, at a citation for one, so nothing goes between them."""
    texts = []
    for block in blocks:
        if not isinstance(block, dict):
            texts.append(final_answer(block))
        elif not _is_aside_block(block) and _block_type(block) not in _MEDIA:
            texts.append(_listed_text(block))
    return "".join(texts)


def _no_answer(why: str, reported: Any) -> TrialError:
    said = to_text(reported)
    return TrialError(f"{why}: {excerpt(said)}", {"reply": said})
