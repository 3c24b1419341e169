"""Finds known secrets in text, however JSON, HTML or a URL has escaped them."""

import re
from collections.abc import Iterable
from functools import cache, cached_property

_PLAIN_RUN = re.compile(r"[A-Za-z0-9]+")
_SHORT_ESCAPES = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}
# JSON inside JSON doubles each backslash.
_BACKSLASHES = r"\\{1,4}"
_AMPERSAND = rf"(?:&|{_BACKSLASHES}u0026)(?:amp;)?"

_SEARCHED_ONE_BY_ONE = 8
_WORD = 4
_WINDOW = 2 * _WORD - 1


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
        self._by_word: dict[int, list[Secret]] = {}
        for secret in everything:
            if len(everything) <= _SEARCHED_ONE_BY_ONE or len(secret.anchor) < _WINDOW:
                self._searched.append(secret)
                continue
            # Wherever 7 bytes stand in a text, 4 of them make up one of its aligned words.
            window = secret.anchor[-_WINDOW:]
            for start in range(_WORD):
                self._by_word.setdefault(_words(window[start:])[0], []).append(secret)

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
        if self._by_word and (words := self._by_word.keys() & _words(data)):
            candidates = {*self._searched, *(secret for word in words for secret in self._by_word[word])}
        return [secret for secret in candidates if secret.anchor in data]


def _words(data: bytes) -> memoryview:
    return memoryview(data)[: len(data) - len(data) % _WORD].cast("I")
