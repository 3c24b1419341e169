"""Whether an answer declines to answer."""

from collections.abc import Sequence

import regex

from evalrun.scoring.terms import find, fold

_DECLINES = regex.compile(r"\bi (?:do not|don't|cannot|can't|can not) (?:know|have|answer|find|confirm)\b")


def refusal_in(answer: str, phrases: Sequence[str] = ()) -> str | None:
    """The words by which the answer declines. `phrases` are the user's own, beside the built-in ones."""
    text = fold(answer)
    if declined := _DECLINES.search(text):
        return declined[0]
    return find(phrases, [text])
