"""Finds a judge's own, final verdict in its reply. Slips of JSON are forgiven; nothing is guessed or completed."""

import json
import re
from collections.abc import Iterable

from evalrun.base.jsonio import Json
from evalrun.base.text import FoundObject, json_objects

_TRUTHS = {"true": True, "yes": True, "pass": True, "false": False, "no": False, "fail": False}
_VERDICT_IN_PROSE = re.compile(
    r"""\bverdict\W++(?:is\W++)?(true|false|pass|fail)\b
    | (?<!not\ )\b(true|false)\W*+\Z
    | (?:\A|[^\w\ ])\ *+(pass|fail|yes|no)\W*+\Z""",
    re.IGNORECASE | re.VERBOSE,
)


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


def _objects_with(key: str, text: str) -> list[FoundObject]:
    return [found for found in json_objects(text) if key in found.value] if key in text else []
