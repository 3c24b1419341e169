"""Finds quotes in passages, whatever their spacing, hyphenation and case. docs/documents.md states the rules."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, chain, islice, pairwise

from evalrun.base.patterns import pattern, unicode_pattern
from evalrun.scoring.folding import UNSPACED, fold, occurrences, remembering
from evalrun.scoring.ranking import Ranked

_LEAST_SHARE = 0.8
# A passage may spread a quote over this many times its length, as when the quote leaves a clause out.
_WIDEST_SPREAD = 3
_MOST_PLACES_OF_A_PAIR = 50
_LETTERS_OF_AN_END = 20
_ASCII_WORD = pattern(r"[a-z0-9]+")
_WORD = unicode_pattern(rf"(?V1)[{UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+")
_NUMBER = pattern(r"\d+")
_SEPARATOR_IN_A_NUMBER = pattern(r"(?<=\d)[.,](?=\d)")


class _Passage:
    """A text as its letters and digits alone."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.letters = "".join(_words(text))

    def cuts_a_number(self, start: int, end: int) -> bool:
        """Whether that stretch of its letters starts or ends inside a number, as "5 euros" does in "15 euros"."""
        between_digits = [at for at in (start, end) if at and _NUMBER.fullmatch(self.letters[at - 1 : at + 1])]
        return any(at not in self._word_ends for at in between_digits)

    @cached_property
    def _word_ends(self) -> frozenset[int]:
        return frozenset(accumulate(map(len, _words(_SEPARATOR_IN_A_NUMBER.sub("", self._text)))))


@dataclass(frozen=True, slots=True)
class _Piece:
    """The part of a quote that a passage has."""

    words: frozenset[int] = frozenset()
    is_cut: bool = False
    """Whether it may be one of several: it goes on to the end of the quote, or to that of the passage."""


class _Quote:
    """Both sides are compared as their letters and digits alone, and the quote is looked for two words at a time."""

    def __init__(self, text: str) -> None:
        self._words = _words(text)
        self._letters = "".join(self._words)
        self._starts = [0, *accumulate(map(len, self._words))]
        self._pairs = [first + second for first, second in pairwise(self._words)]

    def is_most(self, words: frozenset[int]) -> bool:
        return bool(words) and sum(len(self._words[word]) for word in words) >= _LEAST_SHARE * len(self._letters)

    def piece_in(self, passage: _Passage) -> _Piece:
        letters = passage.letters
        for start in occurrences(self._letters, letters):
            if not passage.cuts_a_number(start, start + len(self._letters)):
                return _Piece(frozenset(range(len(self._words))))
        in_order = _longest_in_order(_densest(sorted(self._matches(letters)), _WIDEST_SPREAD * len(self._letters)))
        if not in_order:
            return _Piece()
        (first_at, first_pair), (last_at, last_pair) = in_order[0], in_order[-1]
        quote_rest = self._letters[self._starts[last_pair + 2] :]
        end = last_at + len(self._pairs[last_pair])
        stretch = letters[max(0, first_at - self._starts[first_pair]) : end + len(quote_rest)]
        if passage.cuts_a_number(first_at, end) or self._has_another_number(stretch):
            return _Piece()
        words = frozenset(word for _, pair in in_order for word in (pair, pair + 1))
        return _Piece(words, is_cut=not quote_rest or quote_rest.startswith(letters[end:]))

    def _matches(self, passage: str) -> Iterator[tuple[int, int]]:
        """Where the passage has each pair of the quote's words: the place, and the pair's number."""
        for number, pair in enumerate(self._pairs):
            for place in islice(occurrences(pair, passage), _MOST_PLACES_OF_A_PAIR):
                yield place, number

    def _has_another_number(self, stretch: str) -> bool:
        """The same sentence about another year or price is not the quote."""
        own, theirs = set(_NUMBER.findall(self._letters)), set(_NUMBER.findall(stretch))
        return bool(own - theirs) and any(number not in self._letters for number in theirs - own)


def rank_passages(passages: Sequence[str], quotes: Sequence[Sequence[str]]) -> Ranked:
    """Each quote is given as its alternatives. One that was cut is found at the rank that completes it."""
    searched = list(map(_read_passage, passages))
    found_at: dict[int, int] = {}
    relevant_ranks: set[int] = set()
    for place, alternatives in enumerate(quotes):
        holders = [ranks for wording in alternatives for ranks in _holders(_read_quote(wording), searched)]
        if holders:
            found_at[place] = min(map(max, holders))
            relevant_ranks.update(*holders)
    return Ranked([1.0] * len(quotes), found_at, sorted(relevant_ranks), len(passages))


class QuoteSearch:
    """Whether whole documents hold a quote."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = list(map(_Passage, texts))

    def hold(self, alternatives: Sequence[str]) -> bool:
        return any(map(self._hold_wording, alternatives))

    def _hold_wording(self, wording: str) -> bool:
        # Matching is slow, so the documents that have one of the quote's ends are tried first.
        letters = "".join(_words(wording))
        start, end = letters[:_LETTERS_OF_AN_END], letters[-_LETTERS_OF_AN_END:]
        likely = (text for text in self._texts if start in text.letters or end in text.letters)
        return any(_holders(_Quote(wording), chain(likely, self._texts)))


def _holders(quote: _Quote, passages: Iterable[_Passage]) -> Iterator[list[int]]:
    """The rank of each passage that holds the quote, and the ranks of the first that hold it between them."""
    gathered: frozenset[int] = frozenset()
    ranks: list[int] = []
    for rank, passage in enumerate(passages, 1):
        piece = quote.piece_in(passage)
        if quote.is_most(piece.words):
            yield [rank]
        elif piece.is_cut and not piece.words <= gathered and not quote.is_most(gathered):
            gathered |= piece.words
            ranks.append(rank)
    if quote.is_most(gathered):
        yield ranks


def _densest(matches: list[tuple[int, int]], width: int) -> list[tuple[int, int]]:
    """The stretch of that width with the most matches. Common words, all over a long passage, are no quote."""
    if not matches:
        return []
    ends = [bisect_left(matches, (place + width,)) for place, _ in matches]
    start = max(range(len(matches)), key=lambda start: ends[start] - start)
    return matches[start : ends[start]]


def _longest_in_order(matches: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The longest run of them whose pairs come in the quote's order."""
    last_pairs: list[int] = []
    lengths: list[int] = []
    for _, pair in matches:
        length = bisect_left(last_pairs, pair)
        last_pairs[length : length + 1] = [pair]
        lengths.append(length)
    in_order: list[tuple[int, int]] = []
    for match, length in zip(reversed(matches), reversed(lengths), strict=True):
        if length == len(last_pairs) - len(in_order) - 1:
            in_order.append(match)
    return in_order[::-1]


def _words(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return _WORD.findall(fold(text))


_read_passage = remembering(_Passage, texts=4096, longest=6000)
_read_quote = lru_cache(maxsize=1024)(_Quote)
