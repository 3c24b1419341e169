"""Where two texts differ, word by word."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

# In scripts that use no spaces, each character counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]\s*|[^\s{_UNSPACED}]+\s*")
_WORDS_OF_CONTEXT = 4
# Matching is quadratic at worst. More words than this, between the first change and the last, are one change.
_MOST_MATCHED_WORDS = 1000


class Stretch(NamedTuple):
    """Words that both texts have, or that one has in place of the other's."""

    before: list[str]
    after: list[str]
    changed: bool


def stretches(before: str, after: str) -> list[Stretch]:
    old, new = _WORD.findall(f"{before} "), _WORD.findall(f"{after} ")
    head = _common_length(old, new)
    tail = _common_length(old[head:][::-1], new[head:][::-1])
    old_middle, new_middle = old[head : len(old) - tail], new[head : len(new) - tail]
    found = [Stretch(old[:head], new[:head], changed=False)]
    if max(len(old_middle), len(new_middle)) > _MOST_MATCHED_WORDS:
        found.append(Stretch(old_middle, new_middle, changed=True))
    else:
        for kind, start, end, new_start, new_end in SequenceMatcher(None, old_middle, new_middle).get_opcodes():
            found.append(Stretch(old_middle[start:end], new_middle[new_start:new_end], changed=kind != "equal"))
    found.append(Stretch(old[len(old) - tail :], new[len(new) - tail :], changed=False))
    return [stretch for stretch in found if stretch.before or stretch.after]


def around_changes(before: str, after: str) -> tuple[str, str]:
    """Both texts, less the long stretches that they share."""
    found = stretches(before, after)
    old: list[str] = []
    new: list[str] = []
    for number, stretch in enumerate(found):
        if stretch.changed:
            old += stretch.before
            new += stretch.after
            continue
        opening = stretch.before[:_WORDS_OF_CONTEXT] if number > 0 else []
        closing = stretch.before[-_WORDS_OF_CONTEXT:] if number < len(found) - 1 else []
        shared = [*opening, "… ", *closing]
        if len(shared) >= len(stretch.before):
            shared = stretch.before
        old += shared
        new += shared
    return "".join(old).strip(), "".join(new).strip()


def _common_length(one: list[str], other: list[str]) -> int:
    length = 0
    while length < min(len(one), len(other)) and one[length] == other[length]:
        length += 1
    return length
