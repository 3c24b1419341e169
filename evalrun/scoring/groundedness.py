"""How much of an answer its passages support, by their words alone. docs/checks.md states the method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from evalrun.scoring.folding import Folded, fold
from evalrun.scoring.patterns import pattern
from evalrun.scoring.reference.units import CARDINALS
from evalrun.scoring.refusals import declining_clauses, only_declines
from evalrun.scoring.terms import find
from evalrun.scoring.tokens import Memo, is_content, split, stem, without_accents, without_list_numbers
from evalrun.scoring.vocabulary import DISCOURSE_WORDS

_SENTENCE_END = pattern(r"(?<=[.!?؟])(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\b\d\.)\s+(?![a-z])|(?<=[。！？])|\n")
_NUMBERED_ITEM = pattern(r"\d\d?[.)] ")
# Two words that are neighbours in the answer may stand up to this far apart in a passage, in either order.
_REACH = 2
_LEAST_SUPPORT = 0.4
# The same passages are retrieved again and again; long ones are not worth keeping.
_LONGEST_KEPT = 6000


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    """As the answer has it."""
    words: int
    support: float
    unknown_numbers: tuple[str, ...]
    """Those that neither the passages nor the question has."""

    @property
    def is_supported(self) -> bool:
        return self.support >= _LEAST_SUPPORT and not self.unknown_numbers


@dataclass(frozen=True, slots=True)
class Grounding:
    value: float
    sentences: list[Sentence]


def grounding(question: str, answer: str, passages: Sequence[str], refusals: Sequence[str] = ()) -> Grounding | None:
    """None for a refusal, for an answer that claims nothing, and with no passage.

    `refusals` are the user's own wordings of one.
    """
    if not any(map(str.strip, passages)) or only_declines(answer) or (refusals and find(refusals, [fold(answer)])):
        return None
    claims = list(_claims(answer))
    if not claims:
        return None
    sources = _Sources(passages, [keys for _, keys in claims])
    sentences = [sources.support(text, keys, question) for text, keys in claims]
    supported = sum(sentence.words * sentence.support for sentence in sentences)
    return Grounding(supported / sum(sentence.words for sentence in sentences), sentences)


def _claims(answer: str) -> Iterator[tuple[str, list[str]]]:
    """Each sentence with its keys, but for questions and what says that something is not known."""
    for piece in _SENTENCE_END.split(answer):
        sentence = piece.strip()
        numbered = _NUMBERED_ITEM.match(sentence)
        text = fold(without_list_numbers(sentence).removeprefix(numbered[0] if numbered else ""))
        if clause := next(declining_clauses(text), None):
            text = fold(f"{text[: clause.start]} {text[clause.end :]}")
        if not text.endswith("?") and (keys := _keys(text)):
            yield sentence, keys


class _Sources:
    """The words and the pairs of words in the claims that the passages have too."""

    def __init__(self, passages: Sequence[str], claims: Sequence[list[str]]) -> None:
        words = {word for keys in claims for word in keys}
        pairs = {pair for keys in claims for pair in pairwise(keys)}
        self._words: set[str] = set()
        self._unfound = pairs | {(second, first) for first, second in pairs}
        for passage in passages:
            keys = _kept_keys(passage) if len(passage) <= _LONGEST_KEPT else _keys(fold(passage))
            shared = words.intersection(keys)
            self._words |= shared
            if any(one in shared and other in shared for one, other in self._unfound):
                self._find_pairs(keys)

    def _find_pairs(self, keys: Sequence[str]) -> None:
        for distance in range(1, _REACH + 1):
            found = self._unfound.intersection(zip(keys, keys[distance:], strict=False))
            self._unfound -= found | {(second, first) for first, second in found}

    def support(self, text: str, keys: list[str], question: str) -> Sentence:
        """The mean of the shares of its words and of its pairs that are found. An unknown number halves it."""
        unknown = [word for word in keys if word not in self._words]
        support = 1 - len(unknown) / len(keys)
        if len(keys) > 1:
            pairs = sum(pair not in self._unfound for pair in pairwise(keys))
            support = (support + pairs / (len(keys) - 1)) / 2
        numbers = [word for word in dict.fromkeys(unknown) if word[-1].isdigit()]
        if numbers:
            asked = frozenset(_kept_keys(question[:_LONGEST_KEPT]))
            numbers = [number for number in numbers if number not in asked]
        return Sentence(text, len(keys), support / 2 if numbers else support, tuple(numbers))


def _key_of_claim(token: str) -> str:
    """Empty for a word that claims nothing."""
    word = without_accents(token)
    if not is_content(word) or word in DISCOURSE_WORDS:
        return ""
    return str(CARDINALS[word]) if word in CARDINALS else stem(word)


_claim_key = Memo(_key_of_claim).__getitem__


def _keys(text: Folded) -> list[str]:
    """Of the words that carry meaning, and the numbers by value."""
    keys: list[str] = []
    at = 0
    for number in text.numbers.all:
        keys += filter(None, map(_claim_key, split(text, at, number.start)))
        at = number.end
        if not number.is_citation:
            keys.append(number.value)
    keys += filter(None, map(_claim_key, split(text, at, len(text))))
    return keys


@lru_cache(maxsize=16384)
def _kept_keys(passage: str) -> tuple[str, ...]:
    """A tuple of texts costs the garbage collector nothing."""
    return tuple(_keys(fold(passage)))
