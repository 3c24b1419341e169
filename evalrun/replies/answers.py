"""The final answer, its passages and its steps, from whatever a target returned."""

from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json
from evalrun.base.text import strip_reasoning
from evalrun.contracts.outputs import Passage, Step
from evalrun.replies.extra import keep_extra
from evalrun.replies.messages import final_answer
from evalrun.replies.passages import read_passages
from evalrun.replies.steps import looks_like_steps, read_steps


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
