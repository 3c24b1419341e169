"""Reading what models say, and quoting it briefly."""

import json
import re
import unicodedata
from functools import lru_cache

from evalrun.base.jsonio import Json, map_text, too_deep, well_formed
from evalrun.base.reasoning import may_hold_reasoning, without_reasoning
from evalrun.base.secrets import redact

_FENCE_BEFORE_OBJECT = re.compile(r"```(?:json)?\s*+(?=\{)", re.IGNORECASE)
_OBJECT_START = re.compile(r'\{\s*["}]')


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
    """
    text = strip_reasoning(reply)
    fence = None if text.lstrip().startswith("{") else _FENCE_BEFORE_OBJECT.search(text)
    start = _OBJECT_START.search(text, fence.end() if fence else 0)
    return _leading_object(text[start.start() :])[0] if start else None


def _is_one_object(text: str) -> bool:
    """Tags inside the strings of a bare object are its content, not reasoning."""
    value, rest = _leading_object(text.lstrip()) if text.lstrip().startswith("{") else (None, text)
    return value is not None and not rest.strip()


def _leading_object(text: str) -> tuple[Json | None, str]:
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text)
    except (ValueError, RecursionError):
        return None, text
    return (None if too_deep(value) else map_text(value, well_formed)), text[end:]
