"""Where terms stand in a text as it was written, so that a report can mark them."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

from evalrun.scoring.terms import fold, spans


def places(wordings: Sequence[str], text: str, *, whole_words: bool = True) -> list[tuple[int, int]]:
    """The start and end of each match of any of the wordings, in order. They may overlap."""
    folded = fold(text)
    matches = sorted({span for wording in wordings for span in spans(wording, folded, whole_words=whole_words)})
    if not matches or (len(folded) == len(text) and folded == text.lower()):
        return matches
    # Folding keeps every letter and digit, so a place is known by how many stand before it.
    in_folded = [0, *accumulate(map(_letters_in, folded))]
    in_text = [0, *accumulate(map(_letters_in, text))]
    placed = []
    for start, end in matches:
        if in_folded[start] == in_folded[end]:
            continue
        first = bisect_right(in_text, in_folded[start]) - 1
        last = bisect_left(in_text, in_folded[end])
        opening = folded[start : bisect_right(in_folded, in_folded[start]) - 1]
        closing = folded[bisect_left(in_folded, in_folded[end]) : end]
        first -= len(opening) if text.endswith(opening, 0, first) else 0
        last += len(closing) if text.startswith(closing, last) else 0
        while last < len(text) and unicodedata.combining(text[last]):
            last += 1
        placed.append((first, min(last, len(text))))
    return placed


@lru_cache(maxsize=8192)
def _letters_in(character: str) -> int:
    return sum(map(str.isalnum, unicodedata.normalize("NFD", fold(character))))
