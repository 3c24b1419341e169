"""Keeps credentials out of everything that is stored or printed.

The known secrets are process-wide on purpose: no writer can then be handed the wrong set.
"""

import json
import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, quote_plus

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import encode, map_text

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
# "keyword" and "author" name no secret.
SOUNDS_SECRET = re.compile(r"(?i:key|token|secret|passw(or)?d|auth(orization)?|credentials?|cookie|signature)(?![a-z])")

# Hiding a shorter value, such as a port or "en", would garble answers and protect nothing.
_SHORTEST_CREDENTIAL = 4
_SHORTEST_LITERAL = 8
_SHORTEST_OTHER_VALUE = 12

_masks: dict[str, str] = {}
_encoded: list[bytes] = []


def protect(value: str, mask: str = "[secret]") -> None:
    """From now on `value` is replaced by `mask`, also as JSON and URLs spell it."""
    if len(value) < _SHORTEST_CREDENTIAL or value in _masks:
        return
    escaped = json.dumps(value)[1:-1]
    spellings = (value, escaped, escaped.replace("/", "\\/"), quote(value), quote(value, ""), quote_plus(value))
    longest_first = sorted((dict.fromkeys(spellings, mask) | _masks).items(), key=lambda item: -len(item[0]))
    _masks.clear()
    _masks.update(longest_first)
    _encoded[:] = [encode(spelling)[1:-1] for spelling in _masks]


def forget_all() -> None:
    """For when no run is going on: one run's secrets must not garble the next one's answers."""
    _masks.clear()
    _encoded.clear()


def redact(text: str) -> str:
    for spelling, mask in tuple(_masks.items()):
        text = text.replace(spelling, mask)
    return text


def redact_all(value: Any) -> Any:
    return map_text(value, redact)


def holds_secret(encoded_json: bytes) -> bool:
    return bool(_encoded) and any(spelling in encoded_json for spelling in _encoded)


class Variables:
    """Resolves `${NAME}` on demand, protects the values, and remembers which ones a run needs."""

    def __init__(self, environment: Mapping[str, str] = os.environ) -> None:
        self._environment = environment
        self.used: dict[str, str] = {}
        self._credentials: set[str] = set()

    def get(self, name: str, place: str, *, secret: bool | None = None) -> str:
        """With `secret` unset, a long value is protected in case it is one. A telling name always is."""
        value = self._environment.get(name, "").strip()
        if not value:
            raise UsageError(f"{place}: the environment variable {name} is not set. Export it and run again.")
        self.used[name] = value
        if secret or SOUNDS_SECRET.search(name):
            self._credentials.add(name)
        if name in self._credentials or (secret is None and len(value) >= _SHORTEST_OTHER_VALUE):
            protect(value, f"${{{name}}}")
        return value

    def expand(self, text: str, place: str, *, secret: bool | None = None) -> str:
        return VARIABLE.sub(lambda match: self.get(match[1], place, secret=secret), text)

    def protect_within(self, written: Any, place: str, key: str = "") -> None:
        """Protects what stands under a key like "api_key" in headers, a query or a body, variable or not."""
        if isinstance(written, dict):
            for name, value in written.items():
                self.protect_within(value, f"{place}.{name}", name)
        elif isinstance(written, list):
            for value in written:
                self.protect_within(value, place, key)
        elif isinstance(written, str) and SOUNDS_SECRET.search(key):
            self.expand(written, place, secret=True)
            # The last word, since "Bearer" is none.
            literal = written.strip().rpartition(" ")[2]
            if len(literal) >= _SHORTEST_LITERAL and "{" not in literal:
                protect(literal)

    def settings_in(self, written: Any) -> dict[str, str]:
        """The resolved variables that are no credentials: changing one of them changes the system under test."""
        names = VARIABLE.findall(encode(written).decode())
        return {name: self.used[name] for name in names if name in self.used and name not in self._credentials}
