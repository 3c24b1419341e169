"""An output as the page keeps it: marked where its checks found something, and shortened around those marks.

Marks and gaps are enclosed in code points that Unicode reserves for a program's own use, which values.js draws.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from evalrun.base.jsonio import Json, encode, map_text
from evalrun.records.trial import Check
from evalrun.scoring.terms import places

_GAP_START, _GAP_END, _WANTED, _UNWANTED, _MARK_END = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3", "\ufdd4"
_MISSING = "\ufdd5"
_RESERVED = re.compile("[\ufdd0-\ufdd5]")
_PIECE_LENGTH = 8_000
_MOST_MARKS = 100
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s|\n")
# A byte for each character of a text says how it is marked. Where two marks overlap, the later kind shows.
_KINDS = ("", _WANTED, _MISSING, _UNWANTED)
_RUN = re.compile(rb"([^\x00])\1*")
_LEAST_BYTES = 120
"""Less than this is not worth showing of any value."""
_USEFUL_BYTES = 200
"""Rather than give each item less than this, the last items are left out."""
_MOST_WINDOWS = 8
_MARKED = re.compile(f"[{_WANTED}{_MISSING}{_UNWANTED}][^{_MARK_END}]*{_MARK_END}")
Entry = tuple[str, Any]


class _Span(NamedTuple):
    kind: str
    start: int
    end: int


def marked(value: Any, checks: Sequence[Check], *, whole_words: bool) -> Any:
    """`value` is one field of an output, and `checks` are those that judged it."""
    value = map_text(value, _spelt_out)
    checks = [check for check in checks if check.found]
    if not checks:
        return value
    spans: dict[str, list[_Span]] = {text: [] for text in _texts_in(value)}
    for check in checks:
        found = {text: _places(check.found, text, whole_words) for text in spans}
        if whole_words and not any(found.values()):
            # The check did find them, so its own oracle must be set to match parts of words.
            found = {text: _places(check.found, text, False) for text in spans}
        kind = _UNWANTED if check.unwanted else _WANTED
        for text, where in found.items():
            spans[text] += [_Span(kind, start, end) for start, end in where]
    return map_text(value, lambda text: _enclosed(text, spans.get(text, ())))


def marked_reference(reference: str, parts: Sequence[Json]) -> str:
    """Marks the words that an answer lacks, and the sentences that it contradicts, as `completeness` lists them."""
    reference = _spelt_out(reference)
    spans = []
    reached = 0
    for part in parts:
        sentence = _spelt_out(part["text"])
        at = reference.find(sentence, reached)
        if at < 0:
            continue
        reached = at + len(sentence)
        if part.get("contradicted"):
            spans.append(_Span(_UNWANTED, at, reached))
        spans += [_Span(_MISSING, at + start, at + end) for start, end in _places(part["missing"], sentence, True)]
    return _enclosed(reference, spans)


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
    for span in sorted(spans, key=lambda span: _KINDS.index(span.kind)):
        kinds[span.start : span.end] = bytes([_KINDS.index(span.kind)]) * (span.end - span.start)
    parts, reached = [], 0
    for run in _RUN.finditer(kinds):
        parts += [text[reached : run.start()], _KINDS[kinds[run.start()]], text[run.start() : run.end()], _MARK_END]
        reached = run.end()
    return "".join(parts) + text[reached:]


def script_json(value: object) -> bytes:
    """JSON on one line that can neither end a script element nor open a comment in it."""
    return encode(value).replace(b"<", b"\\u003c")


def _gap(count: int, noun: str) -> str:
    return f"{_GAP_START}{count} {noun}{_GAP_END}"


def shorten(value: Any, size: int, room: int) -> Any:
    """`size` is that of the value's JSON. Text keeps its start, its end and the surroundings of its marks."""
    if size <= max(room, _LEAST_BYTES):
        return value
    if isinstance(value, str):
        return _shorten_text(value, len(value) * max(room, _LEAST_BYTES) // size)
    if isinstance(value, list):
        kept = _shorten_each((("", item) for item in value), room)
        gap = [_gap(len(value) - len(kept), "items")] if len(kept) < len(value) else []
        return [item for _, item in kept] + gap
    if isinstance(value, dict):
        keyed = ((key if len(key) <= _LEAST_BYTES else key[:_LEAST_BYTES] + "…", item) for key, item in value.items())
        entries = dict(_shorten_each(keyed, room))
        return entries | ({"…": _gap(len(value) - len(entries), "entries")} if len(entries) < len(value) else {})
    return value


def _shorten_each(entries: Iterable[Entry], room: int) -> list[Entry]:
    """The first entries, as many as fit. Small values stay whole, and large ones share what they leave."""
    kept: list[Entry] = []
    sizes: list[int] = []
    needed = 0
    for key, value in entries:
        if kept and needed > room:
            break
        kept.append((key, value))
        sizes.append(len(script_json(value)))
        needed += min(sizes[-1], _USEFUL_BYTES)
        room -= len(script_json(key)) + 2
    share = room
    for done, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - done)
        if size > share:
            break
        room -= size
    return [(key, shorten(value, size, share)) for (key, value), size in zip(kept, sizes, strict=True)]


def _shorten_text(text: str, length: int) -> str:
    spans = [(0, length // 2), (len(text) - length // 6, len(text))]
    marks = _first_marks(text)
    for mark in marks:
        margin = length // (6 * len(marks))
        spans.append((max(mark.start() - margin, 0), min(mark.end(), mark.start() + _LEAST_BYTES) + margin))
    parts, reached = [], 0
    for start, end in sorted(spans):
        if start > reached:
            parts.append(_gap(start - reached, "characters"))
        parts.append(text[max(start, reached) : end])
        reached = max(reached, end)
    return "".join(parts)


def _first_marks(text: str) -> list[re.Match[str]]:
    """Where each marked wording first stands. There is room for only a few, so the unwanted ones come first."""
    first: dict[str, re.Match[str]] = {}
    for mark in _MARKED.finditer(text, 0, text.rfind(_MARK_END) + 1):
        first.setdefault(mark[0].lower(), mark)
    return sorted(first.values(), key=lambda mark: mark[0].startswith(_WANTED))[:_MOST_WINDOWS]
