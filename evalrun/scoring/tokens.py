"""A folded text as a list of words, numbers and punctuation, each with the key by which it is compared."""

import unicodedata
from collections.abc import Callable
from functools import cached_property
from itertools import chain
from typing import TypeVar

import Stemmer

from evalrun.base.patterns import pattern, unicode_pattern
from evalrun.scoring.folding import UNSPACED, Folded, fold
from evalrun.scoring.numbers import CURRENCY_SIGNS, Number
from evalrun.scoring.vocabulary import CARDINALS, DISCOURSE_WORDS, FUNCTION_WORDS, SAME_WORDS

# A full stop after an initial or a title ends nothing.
_PUNCTUATION = rf"[,;:!?()/%&°{CURRENCY_SIGNS}]|-(?= )|\.(?<!\b[a-z]\.)(?<!\b[dm]r\.)(?<!\bst\.)"
_ASCII_TOKEN = pattern(rf" ?+([a-z]++(?:'t\b|\+\+|#|)|{_PUNCTUATION})")
_TOKEN = unicode_pattern(
    rf"(?V1)[\p{{L}}--[{UNSPACED}]][[\p{{L}}\p{{M}}]--[{UNSPACED}]]*(?:'t\b|\+\+|#)?|[{UNSPACED}]|{_PUNCTUATION}|[。、،؟½¼¾]"
)
_LIST_NUMBER = pattern(r"(\d(?<!\S.)\d?)[.)] ")
_MAYBE_CAPITALISED = pattern(r"[A-Z\xc0-\uffff](?<=[^\W\d_])(?<![^\W\d_].)[^\W\d_]*")
_ACCENT = pattern("[\u0300-\u036f\u0653-\u0655]")
_WITHOUT_STROKES = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "ى": "ي", "ة": "ه"})
_SAME_PUNCTUATION = {"。": ".", "、": ",", "،": ",", "؟": "?"}
# Most numbers can be read apart from the words around them. "7 250", "version 1.10" and "May 5,2031" cannot.
_NUMBER_IN_CONTEXT = pattern(r"[0-9](?:\s\d{3}|\.\d*0\b|,\d{4})")
_DIGIT = pattern(r"\d")
_LONGEST_WORD = 40
# The vocabulary of a large corpus, in some 30 MB.
_MOST_REMEMBERED = 250_000
# Their own caches are off, as Memo is quicker.
_ENGLISH, _RUSSIAN, _GREEK = (Stemmer.Stemmer(language, 0) for language in ("english", "russian", "greek"))

_T = TypeVar("_T")

SENTENCE_ENDS = frozenset(".;!?")


class Memo(dict[str, _T]):
    """A function's result for each word, worked out once. It is quicker to map over a text than lru_cache."""

    def __init__(self, compute: Callable[[str], _T]) -> None:
        self._compute = compute

    def __missing__(self, word: str) -> _T:
        result = self._compute(word)
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        if len(word) <= _LONGEST_WORD:
            self[word] = result
        return result


def _without_accents(token: str) -> str:
    if token.endswith("n't") or token == "cannot":
        return "not"
    if token.isascii():
        return token
    bare = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", token)))
    return _SAME_PUNCTUATION.get(bare) or bare.translate(_WITHOUT_STROKES)


def _stem(word: str) -> str:
    word = SAME_WORDS.get(word, word)
    stemmer = _ENGLISH
    if "\u0370" <= word < "\u0500":
        stemmer = _GREEK if word < "\u0400" else _RUSSIAN
    return str(stemmer.stemWord(word))


def _content_key(token: str) -> str:
    word = _without_accents(token)
    if not is_content(word) or word in DISCOURSE_WORDS:
        return ""
    return str(CARDINALS[word]) if word in CARDINALS else _stem(word)


_unaccented = Memo(_without_accents).__getitem__
key = Memo(_stem).__getitem__
"""The stem by which a word is compared."""
content_key = Memo(_content_key).__getitem__
"""The key of a word or number that claims something. Empty for any other token."""


def keys_of(text: str) -> list[str]:
    """The stems of the words that carry meaning, and the numbers by value."""
    if _NUMBER_IN_CONTEXT.search(text):
        return _keys_in_context(text)
    return list(chain.from_iterable(map(_remembered_keys, text.split())))


def _keys_in_word(word: str) -> tuple[str, ...]:
    bare = word.rstrip(".,")
    if bare.isalpha() and bare.isascii():
        key = content_key(bare.lower())
        return (key,) if key else ()
    return tuple(_keys_in_context(word))


# Texts share most of their words, so each is read once, with whatever punctuation clings to it.
_remembered_keys = Memo(_keys_in_word).__getitem__


def _keys_in_context(text: str) -> list[str]:
    folded = fold(text)
    words = words_in(folded) if _DIGIT.search(folded) else _split(folded, 0, len(folded))
    return list(filter(None, map(content_key, words)))


def words_in(text: Folded) -> list[str]:
    """Its words and punctuation, and its numbers by value. Those of citation markers are left out."""
    words: list[str] = []
    at = 0
    for number in text.numbers.all:
        words += _split(text, at, number.start)
        at = number.end
        if not number.is_citation:
            words.append(number.value)
    return words + _split(text, at, len(text))


def without_list_numbers(written: str) -> str:
    """The numbers of a list that counts from one become semicolons."""
    if "2. " not in written and "2) " not in written:
        return written
    pieces, at, expected = [], 0, 1
    for marker in _LIST_NUMBER.finditer(written):
        if int(marker[1]) in (1, expected):
            pieces.append(written[at : marker.start()])
            at, expected = marker.end(), int(marker[1]) + 1
    return "; ".join([*pieces, written[at:]]) if len(pieces) > 1 else written


def _split(text: str, start: int, end: int) -> list[str]:
    """The words and punctuation between two places of a folded text. Digits are passed over."""
    token = _ASCII_TOKEN if text.isascii() else _TOKEN
    return token.findall(text, start, end)


def is_content(word: str) -> bool:
    return word not in FUNCTION_WORDS and (word[0].isalpha() or word[-1].isdigit())


def places_in(words: list[str], word: str) -> list[int]:
    places = [-1]
    for _ in range(words.count(word)):
        places.append(words.index(word, places[-1] + 1))
    return places[1:]


class Tokens:
    """Three lists of one length: `folded` as the text has them, `words` without accents, and `keys` stemmed."""

    def __init__(self, text: Folded) -> None:
        self.text = text
        self.folded: list[str] = []
        self.numbers: dict[int, Number] = {}
        """By place. Those of citation markers are left out."""
        at = 0
        for number in text.numbers.all:
            self.folded += _split(text, at, number.start)
            at = number.end
            if not number.is_citation:
                self.numbers[len(self.folded)] = number
                self.folded.append(text[number.start : at])
        self.folded += _split(text, at, len(text))
        is_plain = text.isascii() and "n't" not in text and "cannot" not in text
        self.words = self.folded if is_plain else list(map(_unaccented, self.folded))
        self.keys = list(map(key, self.words))

    def word(self, place: int) -> str:
        """Beyond either end, the text is taken to hold full stops."""
        return self.words[place] if 0 <= place < len(self.words) else "."

    def shown(self, first: int, last: int) -> str:
        """A run of tokens as the folded text has it, for a message."""
        run = self.folded[first : last + 1]
        anchor = next((place for place in range(first, last + 1) if place in self.numbers), None)
        if anchor is None:
            return " ".join(run)
        start = end = self.numbers[anchor].start
        for token in reversed(self.folded[first:anchor]):
            start = self.text.rfind(token, 0, start)
        for token in self.folded[anchor : last + 1]:
            end = self.text.find(token, end) + len(token)
        sign_at = self.numbers[anchor].sign_at
        return self.text[start if sign_at is None else min(start, sign_at) : end]

    def places(self, word_key: str) -> list[int]:
        return places_in(self.keys, word_key)

    @cached_property
    def capitalised(self) -> frozenset[str]:
        written = _MAYBE_CAPITALISED.findall(self.text.written)
        return frozenset(_unaccented(word.casefold()) for word in written if word[0].isupper())

    @cached_property
    def acronyms(self) -> frozenset[str]:
        written = _MAYBE_CAPITALISED.findall(self.text.written.replace(".", ""))
        acronyms = [word.lower() for word in written if 2 <= len(word) <= 6 and word.isupper()]
        return frozenset(acronyms + [SAME_WORDS[word] for word in acronyms if word in SAME_WORDS])
