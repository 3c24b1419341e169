"""Keeps credentials out of everything that is stored or printed.

In order: which values are credentials; finding them in a text, however it escapes them; the secrets that are known;
and `${NAME}` in the settings.

The known secrets are process-wide on purpose: no writer can then be handed the wrong set.
"""

import os
import re
import threading
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from typing import Any
from urllib.parse import unquote

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import encode, map_text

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
_URL_PASSWORD = re.compile(r"://[^/:@\s]*+:([^/\s]+)@")
# How a connection string, a query or a command's options name a credential.
_SECRET_FIELD = (
    r"passw(?:or)?d|(?<![a-z])pwd|secret|(?<![a-z])sig|signature"
    r"|(?:account|access|api|private|secret|master|subscription)[ _-]?key"
)
_QUOTED = r"""\{(?:[^}\n]|\}\}){1,500}\}|"[^"\n]{1,500}"|'[^'\n]{1,500}'"""
# Before a semicolon, a value may hold spaces and ampersands.
_FIELD_VALUE = rf"{_QUOTED}|[^;\s](?:[^;=\n]{{0,200}}(?=;)|[^;&\s]*)"
_ASSIGNED_IN_TEXT = rf"(?i)(?:{_SECRET_FIELD}) ?= ?({_FIELD_VALUE})"
_ASSIGNED_IN_VARIABLE = rf"""(?i)(?:{_SECRET_FIELD}|token|(?<=[?&])key)(?: ?= ?|" ?: ?)({_FIELD_VALUE})"""
_NUMBER_OR_DATE = re.compile(r"[-+.,:\d]{1,11}")
_SHORTEST_RARE = 8
_LONGEST_WORD = 14
_MOST_WORDS = 3
_PARTS = re.compile(r"""[^\s"',;]{16,}""")


def credentials_in(name: str, value: str) -> list[str]:
    """What must not be shown of one variable: all of it, a password inside it, or nothing."""
    found = [spelling for password in _URL_PASSWORD.findall(value) for spelling in (password, unquote(password))]
    if "=" in value or '":' in value:
        found += _assigned_credentials(value)
    if _names_credential(name) and not _is_path(value):
        # The token of "Bearer TOKEN", each of several keys, or a line of a PEM file may be shown by itself.
        found += [value, *(part for part in _PARTS.findall(value) if any(map(str.isdigit, part)))]
    return found


def _assigned_credentials(value: str) -> list[str]:
    """Those of a connection string, as in "Server=db;Password=…", or of a JSON object."""
    found = []
    for field in re.finditer(_ASSIGNED_IN_VARIABLE, value):
        credential = field[1][1:-1] if re.fullmatch(_QUOTED, field[1]) else field[1]
        if _is_path(credential):
            continue
        found += [credential, unquote(credential)]
        if is_ordinary(credential):
            found.append(field[0])  # "postgres" may be an answer, and "Password=postgres" is none.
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


_PLAIN_RUN = re.compile(r"[A-Za-z0-9]+")
_SHORT_ESCAPES = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}
# JSON inside JSON doubles each backslash.
_BACKSLASHES = r"\\{1,4}"
_AMPERSAND = rf"(?:&|{_BACKSLASHES}u0026)(?:amp;)?"

_SEARCHED_ONE_BY_ONE = 8
_BLOCK = 4
_WINDOW = 2 * _BLOCK - 1


class Secret:
    def __init__(self, value: str, mask: str) -> None:
        self.value = value
        self.mask = mask
        self.anchor = max(_PLAIN_RUN.findall(value), key=len, default="").encode()
        """Its longest run of letters and digits, which no escaping changes."""

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile("".join(map(_spellings, self.value)))


@cache
def _spellings(character: str) -> str:
    """A pattern for one character. Escapers differ in which ones they escape, so each has its own choice."""
    if _PLAIN_RUN.match(character):
        return character
    from html.entities import html5

    code, literal = ord(character), re.escape(character)
    names = [name for name, meaning in html5.items() if meaning == character and name.endswith(";")]
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    ways = [
        _AMPERSAND + "(?:" + "|".join([f"#0*{code};", f"(?i:#x0*{code:x});", *names]) + ")",
        "".join(f"%(?:25)?(?i:{byte:02x})" for byte in character.encode("utf-8", "surrogatepass")),
        "".join(f"{_BACKSLASHES}u(?i:{unit})" for unit in units),
        _BACKSLASHES + _SHORT_ESCAPES.get(character, literal),
        "[ +]" if character == " " else literal,
    ]
    return f"(?:{'|'.join(ways)})"


class SecretIndex:
    """Searching costs about the same for a thousand secrets as for ten."""

    def __init__(self, secrets: Iterable[Secret]) -> None:
        everything = list(secrets)
        self._searched: list[Secret] = []
        self._by_block: dict[int, list[Secret]] = {}
        for secret in everything:
            if len(everything) <= _SEARCHED_ONE_BY_ONE or len(secret.anchor) < _WINDOW:
                self._searched.append(secret)
                continue
            # Wherever 7 bytes stand in a text, 4 of them make up one of its aligned blocks.
            window = secret.anchor[-_WINDOW:]
            for start in range(_BLOCK):
                self._by_block.setdefault(_blocks(window[start:])[0], []).append(secret)

    def occurs_in(self, data: bytes) -> bool:
        return any(secret.pattern.search(data.decode(errors="replace")) for secret in self._suspects(data))

    def mask(self, text: str) -> str:
        """In one pass, so that no mask is masked again and overlapping secrets leave no part behind."""
        suspects = self._suspects(text.encode("utf-8", "surrogatepass"))
        if not suspects:
            return text
        found = [(*match.span(), secret.mask) for secret in suspects for match in secret.pattern.finditer(text)]
        pieces, position = [], 0
        for start, end, mask in sorted(found, key=lambda span: (span[0], -span[1])):
            if end > position:
                pieces += [text[position:start], mask]
                position = end
        return "".join(pieces) + text[position:]

    def _suspects(self, data: bytes) -> list[Secret]:
        candidates: Iterable[Secret] = self._searched
        if self._by_block and (blocks := self._by_block.keys() & _blocks(data)):
            candidates = {*self._searched, *(secret for block in blocks for secret in self._by_block[block])}
        return [secret for secret in candidates if secret.anchor in data]


def _blocks(data: bytes) -> memoryview:
    return memoryview(data)[: len(data) - len(data) % _BLOCK].cast("I")


VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
# "keyword" and "author" name no secret.
SOUNDS_SECRET = re.compile(r"(?i:key|token|secret|passw(or)?d|auth(orization)?|credentials?|cookie|signature)(?![a-z])")

# Hiding a shorter value, such as a port or "en", would garble answers and protect nothing.
_SHORTEST_CREDENTIAL = 4
_SHORTEST_WEAK = 6
_SHORTEST_LITERAL = 8
_SHORTEST_OTHER_VALUE = 12

_MASK = "[secret]"

_lock = threading.Lock()
_secrets: dict[str, Secret] = {}
_weak: dict[str, str] = {}
"""Masks for credentials such as "postgres", which an answer may hold by chance."""
_index: SecretIndex | None = None


def protect(value: str, mask: str = _MASK) -> None:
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
    """For the errors and prints of users' code, where masking too much garbles no answer."""
    text = redact(text)
    if "=" in text:
        text = re.sub(_ASSIGNED_IN_TEXT, _with_value_masked, text)
    if "@" in text:
        text = _URL_PASSWORD.sub(_with_value_masked, text)
    for value, mask in _weak.copy().items():
        if value in text:
            text = mask.join(re.split(rf"(?<!\w){re.escape(value)}(?!\w)", text))
    return text


def _with_value_masked(found: re.Match[str]) -> str:
    """For a credential that came from somewhere else than a variable."""
    if found[1].strip("\"'").startswith(("${", _MASK)):
        return found[0]
    return found.string[found.start() : found.start(1)] + _MASK + found.string[found.end(1) : found.end()]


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

    def is_set(self, name: str) -> bool:
        return name in self._environment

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
