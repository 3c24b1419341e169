"""Marks, in the texts of an output, what its checks found there.

Unicode reserves these code points for a program's own use; values.js draws what they enclose.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from evalrun.base.jsonio import map_text
from evalrun.records.trial import Check
from evalrun.scoring.terms import places

GAP_START, GAP_END, WANTED, UNWANTED, MARK_END = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3", "\ufdd4"
_RESERVED = re.compile("[\ufdd0-\ufdd4]")
_PIECE_LENGTH = 8_000
_MOST_MARKS = 100
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s|\n")
# A byte for each character of a text says what it is.
_KINDS = {1: WANTED, 2: UNWANTED}
_RUN = re.compile(rb"([\x01\x02])\1*")


class _Span(NamedTuple):
    unwanted: bool
    start: int
    end: int


def marked(value: Any, checks: Sequence[Check], *, whole_words: bool) -> Any:
    """`value` is one field of an output, and `checks` are those that judged it."""
    value = map_text(value, _spelt_out)
    if not any(check.found for check in checks):
        return value
    spans: dict[str, list[_Span]] = {text: [] for text in _texts_in(value)}
    for check in (check for check in checks if check.found):
        found = {text: _places(check.found, text, whole_words) for text in spans}
        if whole_words and not any(found.values()):
            # The check did find them, so its own oracle must be set to match parts of words.
            found = {text: _places(check.found, text, False) for text in spans}
        for text, where in found.items():
            spans[text] += [_Span(check.unwanted, start, end) for start, end in where]
    return map_text(value, lambda text: _enclosed(text, spans.get(text, ())))


def _places(terms: Sequence[str], text: str, whole_words: bool) -> list[tuple[int, int]]:
    """Placing a match costs time for each character around it, so a huge text is taken a piece at a time."""
    found: list[tuple[int, int]] = []
    start = 0
    while start < len(text) and len(found) < _MOST_MARKS:
        stop = _SENTENCE_END.search(text, start + _PIECE_LENGTH, start + 2 * _PIECE_LENGTH)
        end = stop.start() if stop else start + 2 * _PIECE_LENGTH
        inside = places(terms, text[start:end], whole_words=whole_words)
        found += [(start + first, start + last) for first, last in inside]
        start = end
    return found


def _spelt_out(text: str) -> str:
    if text.isascii():
        return text
    return _RESERVED.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def _enclosed(text: str, spans: Sequence[_Span]) -> str:
    if not spans:
        return text
    kinds = bytearray(max(span.end for span in spans))
    # Unwanted spans sort last, so that they show where the two kinds overlap.
    for span in sorted(spans):
        kinds[span.start : span.end] = bytes([1 + span.unwanted]) * (span.end - span.start)
    parts, reached = [], 0
    for run in _RUN.finditer(kinds):
        parts += [text[reached : run.start()], _KINDS[kinds[run.start()]], text[run.start() : run.end()], MARK_END]
        reached = run.end()
    return "".join(parts) + text[reached:]
