"""Fits a JSON value into a number of bytes, saying in place what was left out."""

import re
from collections.abc import Iterable
from typing import Any

from evalrun.base.jsonio import encode
from evalrun.report.html.marks import GAP_END, GAP_START, MARK_END, UNWANTED, WANTED

_LEAST_BYTES = 120
"""Less than this is not worth showing of any value."""
_USEFUL_BYTES = 200
"""Rather than give each item less than this, the last items are left out."""
_MOST_WINDOWS = 8
_MARKED = re.compile(f"[{WANTED}{UNWANTED}][^{MARK_END}]*{MARK_END}")

Entry = tuple[str, Any]


def script_json(value: object) -> bytes:
    """JSON on one line that can neither end a script element nor open a comment in it."""
    return encode(value).replace(b"<", b"\\u003c")


def _gap(count: int, noun: str) -> str:
    return f"{GAP_START}{count} {noun}{GAP_END}"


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
    for mark in _MARKED.finditer(text, 0, text.rfind(MARK_END) + 1):
        first.setdefault(mark[0].lower(), mark)
    return sorted(first.values(), key=lambda mark: mark[0].startswith(WANTED))[:_MOST_WINDOWS]
