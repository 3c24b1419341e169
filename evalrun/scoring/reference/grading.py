"""Grades an answer against its references. docs/checks.md states the rules."""

from collections.abc import Sequence
from dataclasses import dataclass

import regex

from evalrun.scoring.terms import find, fold, quoted

_MOST_WORDS = 40
_MOST_WORDS_IN_SENTENCES = 20
_SENTENCE_BREAK = regex.compile(r"\w{3}[.!?]\s+\p{Lu}|[。！？].")


@dataclass(frozen=True, slots=True)
class Grade:
    passed: bool
    why: str
    found: tuple[str, ...] = ()
    """What matched, as it stands in the answer."""
    close: bool = False
    """A close call, which is worth a judge's time."""
    needs_judge: bool = False
    """Only a long reference could settle it, so `passed` says nothing."""


def is_long(reference: str) -> bool:
    """Whether the reference is prose, which only a judge can compare."""
    words = len(reference.split())
    return words > _MOST_WORDS or (words > _MOST_WORDS_IN_SENTENCES and bool(_SENTENCE_BREAK.search(reference)))


def grade(question: str, references: Sequence[str], answer: str) -> Grade:
    if wording := find(references, [fold(answer)]):
        return Grade(True, f'the answer has "{wording}"', (wording,))
    if any(map(is_long, references)):
        return Grade(False, "the reference is too long to compare without a judge", close=True, needs_judge=True)
    return Grade(False, f"missing {quoted(references)}", close=True)
