"""Finds a judge's own, final verdict in its reply. Slips of JSON are forgiven; nothing is guessed or completed."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from evalrun.base.jsonio import Json, map_text, too_deep, well_formed

_OBJECT_START = re.compile(r"""\{\s*+["']?\w++["']?\s*+:""")
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|[\w.+-]++|\S""", re.DOTALL)
_ESCAPE_OR_QUOTE = re.compile(r"""\\(?:u[0-9a-fA-F]{4}|.)|\"""", re.DOTALL)
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_TRUTHS = {"true": True, "yes": True, "pass": True, "false": False, "no": False, "fail": False}
_VERDICT_IN_PROSE = re.compile(
    r"""\bverdict\W++(?:is\W++)?(true|false|pass|fail)\b
    | (?<!not\ )\b(true|false)\W*+\Z
    | (?:\A|[^\w\ ])\ *+(pass|fail|yes|no)\W*+\Z""",
    re.IGNORECASE | re.VERBOSE,
)


class _Found(NamedTuple):
    value: Json
    end: int


def read_verdict(reply: str, key: str, graded: Iterable[str]) -> Json:
    """The last object with `key`. One that stands in a `graded` text is a quotation. Raises ValueError."""
    found = _objects_with(key, reply)
    if not found:
        raise ValueError(f'it holds no JSON object with "{key}"')
    last = found[-1]
    _check_afterword(reply[last.end :], key, last.value[key])
    quoted = {_spelling(one.value) for text in graded for one in _objects_with(key, text)}
    own = [one.value for one in found if _spelling(one.value) not in quoted]
    # After a verdict of the judge's own, a differing one may be a quotation or a change of mind.
    if not own or own[-1][key] != last.value[key]:
        raise ValueError("it ends with a verdict that stands in the graded text")
    return own[-1]


def _check_afterword(text: str, key: str, verdict: object) -> None:
    """Raises ValueError where the text after an object shows that it was a draft."""
    if re.search(rf"""\b{key}(?:e[ds])?[\\"'”’*]*+\s*+[:=]""", text, re.IGNORECASE):
        raise ValueError(f'its last "{key}" is in no readable JSON object')
    given = _TRUTHS.get(str(verdict).strip().lower())
    for match in _VERDICT_IN_PROSE.finditer(text):
        word = next(filter(None, match.groups()))
        if given is not None and _TRUTHS.get(word.casefold()) != given:
            raise ValueError(f'its "{key}" is followed by the opposite verdict')


def truth(written: object, key: str) -> bool:
    """Raises ValueError."""
    if isinstance(written, bool):
        return written
    if isinstance(written, str) and (word := written.strip().lower()) in _TRUTHS:
        return _TRUTHS[word]
    raise ValueError(f'"{key}" is neither true nor false')


def _spelling(value: Json) -> str:
    return json.dumps(value, sort_keys=True)


def _objects_with(key: str, text: str) -> list[_Found]:
    return [found for found in _objects(text) if key in found.value] if key in text else []


def _objects(text: str) -> Iterator[_Found]:
    """The outermost ones. A broken object is passed over whole, so that no part of it can pass for a verdict."""
    position = 0
    while start := _OBJECT_START.search(text, position):
        tokens: list[str] = []
        depth = 0
        for token in _TOKEN.finditer(text, start.start()):
            tokens.append(token[0])
            position = token.end()
            depth += (token[0] == "{") - (token[0] == "}")
            if not depth:
                break
        try:
            value = json.loads(_as_json(tokens), strict=False, object_pairs_hook=_unambiguous)
        except (ValueError, RecursionError):
            continue
        if not too_deep(value):
            yield _Found(map_text(value, well_formed), position)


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
