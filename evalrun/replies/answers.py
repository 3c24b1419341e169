"""The final answer and its passages, from whatever a target returned."""

from typing import Any

from evalrun.base.jsonio import Json
from evalrun.base.text import strip_reasoning
from evalrun.contracts.outputs import Passage
from evalrun.replies.messages import final_answer
from evalrun.replies.passages import read_passages


def read_answer(output: Json) -> Json:
    """Brings a target's fields to the types of `Answer`. Raises TrialError."""
    if output.get("answer") is not None:
        output["answer"] = strip_reasoning(final_answer(output["answer"]))
    context, listed = output.get("context"), output.pop("passages", None)
    if listed is not None or not (context is None or _are_texts(context)):
        passages = _merged(context, listed)
        output["context"] = _texts(passages)
        if any(map(_adds_to_context, passages)):
            output["passages"] = passages
    if output.get("intents") is not None:
        output["intents"] = _texts(read_passages(output["intents"], field="intents"))
    return output


def _are_texts(context: Any) -> bool:
    return type(context) is list and all(type(item) is str for item in context)


def _merged(context: Any, listed: Any) -> list[Passage]:
    """`passages` may stand in for `context`, or give the ids of its texts."""
    if listed is None:
        return read_passages(context)
    passages = read_passages(listed, field="passages")
    texts = [] if context is None else read_passages(context)
    if len(texts) == len(passages):
        for passage, beside in zip(passages, texts, strict=True):
            passage["text"] = passage["text"] if beside["text"] is None else beside["text"]
    elif texts and _texts(texts) != _texts(passages):
        return texts
    return passages


def _texts(passages: list[Passage]) -> list[str]:
    return [passage["text"] for passage in passages if passage["text"] is not None]


def _adds_to_context(passage: Passage) -> bool:
    return passage != Passage(id=None, text=passage["text"] or "", score=None, metadata=None)
