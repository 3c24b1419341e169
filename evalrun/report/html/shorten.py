"""Fits a JSON value into a number of bytes, saying in place what was left out."""

from collections.abc import Iterable, Sequence
from typing import Any

from evalrun.base.jsonio import encode

_LEAST_BYTES = 120
"""Less than this is not worth showing of any value."""
_USEFUL_BYTES = 200
"""Rather than give each item less than this, the last items are left out."""
_MOST_WINDOWS = 8

Entry = tuple[str, Any]


def script_json(value: object) -> bytes:
    """JSON on one line that can neither end a script element nor open a comment in it."""
    return encode(value).replace(b"<", b"\\u003c")


def _gap(count: int, noun: str) -> str:
    """Unicode reserves these two code points for a program's own use; values.js draws what they enclose."""
    return f"\ufdd0{count} {noun}\ufdd1"


def shorten(value: Any, size: int, room: int, terms: Sequence[str] = ()) -> Any:
    """`size` is that of the value's JSON. Text keeps its start, its end and the surroundings of `terms`."""
    if size <= max(room, _LEAST_BYTES):
        return value
    if isinstance(value, str):
        return _shorten_text(value, len(value) * max(room, _LEAST_BYTES) // size, terms)
    if isinstance(value, list):
        kept = _shorten_each((("", item) for item in value), room, terms)
        gap = [_gap(len(value) - len(kept), "items")] if len(kept) < len(value) else []
        return [item for _, item in kept] + gap
    if isinstance(value, dict):
        keyed = ((key if len(key) <= _LEAST_BYTES else key[:_LEAST_BYTES] + "…", item) for key, item in value.items())
        entries = dict(_shorten_each(keyed, room, terms))
        return entries | ({"…": _gap(len(value) - len(entries), "entries")} if len(entries) < len(value) else {})
    return value


def _shorten_each(entries: Iterable[Entry], room: int, terms: Sequence[str]) -> list[Entry]:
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
    return [(key, shorten(value, size, share, terms)) for (key, value), size in zip(kept, sizes, strict=True)]


def _shorten_text(text: str, length: int, terms: Sequence[str]) -> str:
    spans = [(0, length // 2), (len(text) - length // 6, len(text))]
    if terms:
        lowered, wanted = text.lower(), terms[:_MOST_WINDOWS]
        margin = length // (6 * len(wanted))
        places = ((_place(term.lower(), lowered), len(term)) for term in wanted)
        spans += [(max(at - margin, 0), at + min(width, _LEAST_BYTES) + margin) for at, width in places if at >= 0]
    parts, reached = [], 0
    for start, end in sorted(spans):
        if start > reached:
            parts.append(_gap(start - reached, "characters"))
        parts.append(text[max(start, reached) : end])
        reached = max(reached, end)
    return "".join(parts)


def _place(term: str, text: str) -> int:
    """Where the term first stands as a word, or else where it first stands."""
    first = at = text.find(term)
    while at >= 0 and (text[at - 1 : at].isalnum() or text[at + len(term) : at + len(term) + 1].isalnum()):
        at = text.find(term, at + 1)
    return first if at < 0 else at
