"""Keeps credentials out of everything that is stored or printed.

The known secrets are process-wide on purpose: no writer can then be handed the wrong set.
"""

import os
import re
import threading
from collections.abc import Mapping
from typing import Any

from evalrun.base.credentials import credentials_in, is_ordinary
from evalrun.base.errors import UsageError
from evalrun.base.jsonio import encode, map_text
from evalrun.base.masking import Secret, SecretIndex

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
# "keyword" and "author" name no secret.
SOUNDS_SECRET = re.compile(r"(?i:key|token|secret|passw(or)?d|auth(orization)?|credentials?|cookie|signature)(?![a-z])")

# Hiding a shorter value, such as a port or "en", would garble answers and protect nothing.
_SHORTEST_CREDENTIAL = 4
_SHORTEST_WEAK = 6
_SHORTEST_LITERAL = 8
_SHORTEST_OTHER_VALUE = 12

_lock = threading.Lock()
_secrets: dict[str, Secret] = {}
_weak: dict[str, str] = {}
"""Masks for credentials such as "postgres", which an answer may hold by chance."""
_index: SecretIndex | None = None


def protect(value: str, mask: str = "[secret]") -> None:
    """From now on `value` is replaced by `mask`, also as JSON, HTML and URLs spell it."""
    global _index
    if len(value) >= _SHORTEST_CREDENTIAL and value not in _secrets:
        with _lock:
            _secrets[value], _index = Secret(value, mask), None


def protect_environment(environment: Mapping[str, str]) -> None:
    """Protects every variable that is named like a credential, and every password in an address."""
    for name, value in environment.items():
        for credential in credentials_in(name, value.strip()):
            if not is_ordinary(credential):
                protect(credential, f"${{{name}}}")
            elif len(credential) >= _SHORTEST_WEAK:
                _weak.setdefault(credential, f"${{{name}}}")


def forget_all() -> None:
    """For when no run is going on: one run's secrets must not garble the next one's answers."""
    global _index
    with _lock:
        _secrets.clear()
        _weak.clear()
        _index = None


def _known() -> SecretIndex:
    global _index
    if (index := _index) is None:
        with _lock:
            index = _index = SecretIndex(_secrets.values())
    return index


def redact(text: str) -> str:
    return _known().mask(text) if _secrets else text


def redact_diagnostic(text: str) -> str:
    """For the errors and prints of users' code, where masking an ordinary word garbles no answer."""
    text = redact(text)
    for value, mask in _weak.copy().items():
        if value in text:
            text = mask.join(re.split(rf"(?<!\w){re.escape(value)}(?!\w)", text))
    return text


def redact_all(value: Any) -> Any:
    return map_text(value, redact)


def holds_secret(encoded_json: bytes) -> bool:
    return bool(_secrets) and _known().occurs_in(encoded_json)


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
            raise UsageError(f"{place}: the environment variable {name} is not set. Export it, or put it in .env.")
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
