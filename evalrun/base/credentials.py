"""Tells which environment variables hold credentials, by their names and values."""

import os
import re
from urllib.parse import unquote

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CREDENTIAL = re.compile(
    r"\w*(?:token|secret|passw(?:or)?d|passphrase|credential)s?"
    r"|(?:api|access|secret|private|master|app|license)?keys?"
    r"|pass|pwd|pw|pat|creds|o?auth|authorization|bearer|jwt|cookies?|signature|webhook|dsn"
)
# AUTH_MODE and TOKEN_FILE say something about a credential, and are none.
_ABOUT = frozenset(
    {"file", "path", "dir", "sock", "url", "uri", "host", "endpoint", "domain", "name", "user", "username", "email"}
    | {"mode", "type", "method", "scheme", "provider", "backend", "model", "algorithm", "encoding", "format"}
    | {"prefix", "field", "column", "env", "version", "region", "scope", "scopes", "audience", "issuer"}
)
_OTHER_KEY = frozenset({"public", "sort", "partition", "primary", "foreign", "cache", "routing", "id", "text", "input"})
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@")
_NUMBER_OR_DATE = re.compile(r"[-+.,:\d]{1,11}")
_SHORTEST_RARE = 8
_LONGEST_WORD = 14
_MOST_WORDS = 3
_PARTS = re.compile(r"""[^\s"',;]{16,}""")


def credentials_in(name: str, value: str) -> list[str]:
    """What must not be shown of one variable: all of it, a password inside it, or nothing."""
    found = [spelling for password in _URL_PASSWORD.findall(value) for spelling in (password, unquote(password))]
    if _names_credential(name) and not _is_path(value):
        # The token of "Bearer TOKEN", each of several keys, or a line of a PEM file may be shown by itself.
        found += [value, *(part for part in _PARTS.findall(value) if any(map(str.isdigit, part)))]
    return found


def is_ordinary(value: str) -> bool:
    """Whether an answer may hold it by chance: a few words, a number, a date, "xxxxxxxx", or anything short."""
    if len(value) < _SHORTEST_RARE or len(set(value)) == 1 or _NUMBER_OR_DATE.fullmatch(value):
        return True
    words = value.split(" ")
    return len(words) <= _MOST_WORDS and all(map(_is_word, words))


def _is_word(text: str) -> bool:
    return text.isalpha() and len(text) <= _LONGEST_WORD and text in (text.lower(), text.upper(), text.title())


def _names_credential(name: str) -> bool:
    words = [word.lower() for word in _WORDS.findall(name)]
    if not words or words == ["pwd"]:
        return False
    if words[-1] in _ABOUT:
        return words[-2:] == ["webhook", "url"]
    return any(
        _CREDENTIAL.fullmatch(word) and not (word == "key" and before in _OTHER_KEY)
        for before, word in zip(["", *words], words, strict=False)
    )


def _is_path(value: str) -> bool:
    """A key in Base64 may start with a slash too, so the file has to be there."""
    return ("/" in value or "\\" in value) and os.path.exists(value)  # noqa: PTH110 - it takes any text
