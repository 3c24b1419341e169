"""Reading what models say, and quoting it briefly."""

import json
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from evalrun.base.jsonio import Json, map_text, too_deep, well_formed
from evalrun.base.patterns import pattern
from evalrun.base.reasoning import may_hold_reasoning, without_reasoning
from evalrun.base.secrets import redact

_FENCE_BEFORE_OBJECT = pattern(r"```(?:json)?\s*+(?=\{)", re.IGNORECASE)
_OBJECT_START = pattern(r'\{\s*["}]')
_LOOSE_OBJECT_START = pattern(r"""\{\s*+["']?\w++["']?\s*+:""")
_TOKEN = pattern(r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|[\w.+-]++|\S""", re.DOTALL)
_ESCAPE_OR_QUOTE = pattern(r"""\\(?:u[0-9a-fA-F]{4}|.)|\"""", re.DOTALL)
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


class FoundObject(NamedTuple):
    value: Json
    end: int


def excerpt(text: str, length: int = 200) -> str:
    """One short line. Secrets go first, because a cut one could no longer be found."""
    line = " ".join(redact(text).lstrip()[: length * 4].split())
    return line if len(line) <= length else line[: length - 1] + "…"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


@lru_cache(maxsize=4096)
def bare_key(key: str) -> str:
    """A key or a column's name without case, spaces and punctuation, in which its spellings are one."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", key)).casefold()


def strip_reasoning(text: str) -> str:
    """The answer without the reasoning that a model or a platform has marked in it."""
    if not may_hold_reasoning(text) or _is_one_object(text):
        return text
    return without_reasoning(text)


def find_json_object(reply: str) -> Json | None:
    """The JSON object in a model's reply: bare, fenced or amid prose, but never from its reasoning.

    Only the first opening brace is tried, so that a part of a cut-off object cannot pass for the whole.
    No slip is forgiven, since the program that the reply is meant for would forgive none.
    """
    text = strip_reasoning(reply)
    fence = None if text.lstrip().startswith("{") else _FENCE_BEFORE_OBJECT.search(text)
    start = _OBJECT_START.search(text, fence.end() if fence else 0)
    found = _object_at(text, start.start()) if start else None
    return found.value if found else None


def json_objects(text: str) -> Iterator[FoundObject]:
    """Each outermost object in prose, with slips such as single quotes and trailing commas forgiven.

    A broken one is passed over whole, so that no part of it can pass for an object of its own.
    """
    position = 0
    while start := _LOOSE_OBJECT_START.search(text, position):
        tokens: list[str] = []
        depth = 0
        for token in _TOKEN.finditer(text, start.start()):
            tokens.append(token[0])
            position = token.end()
            depth += (token[0] == "{") - (token[0] == "}")
            if not depth:
                break
        if found := _object_at(_as_json(tokens), 0, refuses_two_values=True):
            yield FoundObject(found.value, position)


def _is_one_object(text: str) -> bool:
    """Tags inside the strings of a bare object are its content, not reasoning."""
    text = text.strip()
    found = _object_at(text, 0) if text.startswith("{") else None
    return found is not None and found.end == len(text)


def _object_at(text: str, start: int, *, refuses_two_values: bool = False) -> FoundObject | None:
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_unambiguous if refuses_two_values else None)
    try:
        value, end = decoder.raw_decode(text, start)
    except (ValueError, RecursionError):
        return None
    return None if too_deep(value) else FoundObject(map_text(value, well_formed), end)


def _as_json(tokens: list[str]) -> str:
    mended = []
    for token, following in zip(tokens, [*tokens[1:], ""], strict=True):
        if token[0] in "\"'":
            mended.append(f'"{_ESCAPE_OR_QUOTE.sub(_json_escape, token[1:-1])}"')
        elif following == ":":
            mended.append(json.dumps(token))
        elif token != "," or following not in ("}", "]"):
            mended.append(_PYTHON_WORDS.get(token, token))
    return " ".join(mended)


def _json_escape(match: re.Match[str]) -> str:
    written = match[0]
    if written == "\\'":
        return "'"
    is_valid = len(written) > 2 or (len(written) == 2 and written[1] in '"\\/bfnrt')
    return written if is_valid else f"\\{written}"


def _unambiguous(pairs: list[tuple[str, Any]]) -> Json:
    value = dict(pairs)
    if any(value[key] != item for key, item in pairs):
        raise ValueError("a key has two values")
    return value
