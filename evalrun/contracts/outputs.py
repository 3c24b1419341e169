"""What a target says to a question. These are dicts, so oracles index them."""

from typing import TypedDict

from evalrun.base.jsonio import Json


class Passage(TypedDict):
    id: str | None
    """Its document's id."""
    text: str | None
    score: float | None
    metadata: Json | None


class Answer(TypedDict, total=False):
    """A field that the target does not report is left out."""

    answer: str
    context: list[str]
    passages: list[Passage]
    """In the order returned. Left out when they would hold nothing but the texts of `context`."""
    intents: list[str]
    extra: Json
    """Whatever else the target returned."""
    unreported: dict[str, str]
    """By field, why it is missing."""
