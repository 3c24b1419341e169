"""The final answer and its passages, from whatever a target returned."""

import math
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt, strip_reasoning
from evalrun.contracts.outputs import Passage

_TEXT_KEYS = ("text", "content", "page_content", "pageContent", "passage", "intent")


def read_answer(output: Json) -> Json:
    """Brings a target's fields to the types of `Answer`. Raises TrialError."""
    if output.get("answer") is not None:
        output["answer"] = strip_reasoning(_answer_text(output["answer"]))
    context = output.get("context")
    if isinstance(context, list) and any(isinstance(item, dict) and "id" in item for item in context):
        output["passages"] = [_passage(item) for item in context]
        output["context"] = [passage["text"] for passage in output["passages"] if passage["text"] is not None]
    for field in ("context", "intents"):
        if output.get(field) is not None:
            output[field] = _texts(output[field], field)
    return output


def _passage(item: Any) -> Passage:
    fields = item if isinstance(item, dict) else {"text": item}
    return Passage(
        id=None if fields.get("id") is None else to_text(fields["id"]),
        text=next((fields[key] for key in _TEXT_KEYS if isinstance(fields.get(key), str)), None),
        score=fields.get("score"),
        metadata=fields.get("metadata"),
    )


def _answer_text(value: Any) -> str:
    if isinstance(value, dict):
        # Its other keys might echo the question or the passages, and pass for an answer.
        raise TrialError(f"the answer is an object, not text: {excerpt(to_text(value))}", {"reply": to_text(value)})
    return value if isinstance(value, str) else "\n".join(_texts(value, "answer"))


def _texts(value: Any, field: str) -> list[str]:
    if isinstance(value, list | tuple):
        return [text for item in value if item is not None for text in _texts(item, field)]
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return [to_text(value)]
    for key in _TEXT_KEYS if isinstance(value, dict) else ():
        if isinstance(value.get(key), str):
            return [value[key]]
    raise TrialError(f'"{field}" must hold text, or objects with "text", not {excerpt(repr(value), 120)}')
