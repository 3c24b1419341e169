"""What a target says to a question. These are dicts, so oracles index them."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict, get_args

from evalrun.base.jsonio import Json

StepKind = Literal["tool", "retrieval", "model", "handoff"]
_STEP_KINDS = get_args(StepKind)


class Passage(TypedDict):
    id: str | None
    """Its document's id."""
    text: str | None
    score: float | None
    metadata: Json | None


class Step(TypedDict):
    """One thing that the system did. What is not known is left out."""

    kind: StepKind
    name: str
    """The tool's, the retriever's or the model's. For a handoff, that of the agent that takes over."""
    tool: NotRequired[str]
    """For a handoff or a retrieval that was made by calling a tool, the tool's name."""
    arguments: NotRequired[Any]
    """An object, or the text that could not be read as one."""
    result: NotRequired[Any]
    """For a retrieval, a list of `Passage` in the order returned."""
    error: NotRequired[str]
    startMs: NotRequired[float]
    """Since the request was sent."""
    durationMs: NotRequired[float]
    usage: NotRequired[Json]
    """`inputTokens` and `outputTokens`, and `costUsd` where it is known."""
    turn: NotRequired[int]
    """In a session, from 1."""


class Answer(TypedDict, total=False):
    """A field that the target does not report is left out."""

    answer: str
    context: list[str]
    passages: list[Passage]
    """In the order returned. Left out when they would hold nothing but the texts of `context`."""
    intents: list[str]
    steps: list[Step]
    """In order. Empty only when the target reported that it did nothing."""
    agent: str
    """Who gave the answer: as the target names it, or else by the last handoff."""
    extra: Json
    """Whatever else the target returned."""
    unreported: dict[str, str]
    """By field, why it is missing."""


def reported_steps(output: Mapping[str, Any]) -> list[Step] | None:
    """None also where a user's own target or driver has left something else under that key."""
    steps = output.get("steps")
    if not isinstance(steps, list) or "steps" in (output.get("unreported") or ()):
        return None
    return steps if all(map(_is_step, steps)) else None


def _is_step(item: object) -> bool:
    return isinstance(item, dict) and item.get("kind") in _STEP_KINDS and isinstance(item.get("name"), str)
