"""Replies that have none of our field names, but a shape that says what they are."""

from typing import Any

from evalrun.base.jsonio import Json
from evalrun.contracts.requests import RequestKind
from evalrun.replies.messages import holds_answer, speaker, unwrapped
from evalrun.replies.passages import has_parallel_lists
from evalrun.replies.protocols import read_whole
from evalrun.replies.specs import ReplySpec

# For each framework's result, its own names for our fields. The keys tell one result from another.
_RESULTS = (
    {"response": "answer", "source_nodes": "context"},
    {"result": "answer", "source_documents": "context"},
    {"data": "answer", "documents": "context"},
    {"output": "answer", "intermediate_steps": "steps"},
    {"messages": "answer"},
    {"replies": "answer"},
    {"documents": "context"},
)
_BESIDE_A_DECISION = ("usage", "model", "error")


def under_our_names(reply: Any, spec: ReplySpec, kind: RequestKind) -> Any:
    """The reply as it is, unless it needs naming. For a target with no path to its main field."""
    if kind == "decision" and spec.answers is None:
        return _decision(reply)
    if kind == "question" and spec.uses_our_names and spec.answer is None and spec.context is None:
        named = _answer(reply, lists_ids=spec.document_id == "@")
        # The target's path to its steps is into the reply as it came.
        return reply if spec.steps and named is not reply and read_whole(reply) else named
    return reply


def _decision(reply: Any) -> Any:
    """A classifier's own reply, such as `{value, confidence}`, is the answer as a whole."""
    if not isinstance(reply, dict):
        return {"answers": reply}
    if isinstance(name := reply.get("answers"), str) and "{" not in name and "confidence" in reply:
        # Read as a name alone, the pick would count as certain.
        reply = {"value" if key == "answers" else key: value for key, value in reply.items()}
    if "answers" in reply or "choices" in reply or reply.keys() <= set(_BESIDE_A_DECISION):
        return reply
    return {key: reply[key] for key in _BESIDE_A_DECISION if key in reply} | {"answers": reply}


def _answer(reply: Any, *, lists_ids: bool) -> Any:
    if isinstance(reply, list):
        if any(isinstance(item, dict) and speaker(unwrapped(item)) for item in reply):
            return {"answer": reply}
        # A retriever's hits. Bare strings could be hits or sentences of an answer, so they need their name.
        is_unclear = not lists_ids and any(isinstance(item, str) for item in reply)
        return reply if is_unclear else {"context": reply}
    if not isinstance(reply, dict) or "answer" in reply:
        return reply
    fields: Json = unwrapped(reply)
    if has_parallel_lists(fields) and "context" not in fields:
        return {key: value for key, value in fields.items() if key != "documents"} | {"context": fields}
    for names in _RESULTS:
        if names.keys() <= fields.keys() and fields.keys().isdisjoint(names.values()):
            return {names.get(key, key): value for key, value in fields.items()}
    return {"answer": fields} if holds_answer(fields) else reply
