"""Keeps credentials out of everything that is stored or printed.

The known secrets are process-wide on purpose: no writer can then be handed the wrong set.
"""

import json
import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, quote_plus

from evalrun.core.errors import UsageError
from evalrun.core.jsonio import encode, map_text

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
SOUNDS_SECRET = re.compile(r"key|token|secret|passw|auth|credential|cookie|signature", re.IGNORECASE)

# Hiding a shorter value, such as a port or "en", would garble answers and protect nothing.
_SHORTEST_CREDENTIAL = 4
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

    def get(self, name: str, place: str, *, secret: bool | None = None) -> str:
        """With `secret` unset, a value is protected when its name or its length suggests a credential."""
        value = self._environment.get(name, "").strip()
        if not value:
            raise UsageError(f"{place}: the environment variable {name} is not set. Export it and run again.")
        self.used[name] = value
        if secret is None:
            secret = bool(SOUNDS_SECRET.search(name)) or len(value) >= _SHORTEST_OTHER_VALUE
        if secret:
            protect(value, f"${{{name}}}")
        return value

    def expand(self, text: str, place: str, *, secret: bool | None = None) -> str:
        return VARIABLE.sub(lambda match: self.get(match[1], place, secret=secret), text)
