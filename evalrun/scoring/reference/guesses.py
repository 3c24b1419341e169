"""Whether an answer offers the reference as only one guess of several."""

from bisect import bisect_left
from itertools import pairwise

from evalrun.scoring.patterns import pattern
from evalrun.scoring.reference.evidence import Evidence
from evalrun.scoring.reference.quantities import Amount
from evalrun.scoring.tokens import is_content
from evalrun.scoring.vocabulary import HEDGES, OR, words

_SEPARATORS = OR | {",", ";", "/", "?"}
_FILLERS = HEDGES | words("answer probably think one")
_DOUBTS = HEDGES - {"either"} | {"?"}
_DOUBTING_PAIRS = frozenset((("could", "be"), ("may", "be"), ("is", "either"), ("s", "either"), ("was", "either")))
_RENAMES = words("known called aka also simply")
_ASKS_FOR_SEVERAL = pattern(
    r"\b(?:where|are|were|list|some|two|three|four|five|wo|où|dónde)\b|\b(?:what|which) (?:\w+ )?\w+[^\Wsu]s\b"
)
_MOST_WORDS_IN_A_GUESS = 3
_SHORT_ANSWER = 25

Item = list[int]
"""The places of the new words between two separators."""


def is_one_guess_of_several(evidence: Evidence) -> bool:
    wanted, answer = evidence.wanted, evidence.answer
    if wanted.offers_choice or wanted.is_list or not evidence.places:
        return False
    if _hedges_twice(evidence):
        return True
    return not _SEPARATORS.isdisjoint(answer.words) and _Sentence(evidence).guesses()


def _hedges_twice(evidence: Evidence) -> bool:
    """As in "Maybe Paris. Maybe Lyon."."""
    said = evidence.answer.words
    if len(said) > _SHORT_ANSWER or HEDGES.isdisjoint(said):
        return False
    hedges = [place for place, word in enumerate(said) if word in HEDGES]
    return len(hedges) > 1 and any(0 < min(evidence.places) - place <= 4 for place in hedges)


class _Sentence:
    """The one in which the answer first has the reference."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._answer = answer = evidence.answer
        self._start = self._end = min(evidence.places)
        while answer.word(self._start - 1) not in ".:!(":
            self._start -= 1
        while answer.word(self._end) not in ".!)":
            self._end += 1
        self._words = answer.words[self._start : self._end]

    def guesses(self) -> bool:
        # Without an "or", it takes three items or two hedges.
        separators = sum(word in _SEPARATORS for word in self._words)
        is_plain = separators < 2 and OR.isdisjoint(self._words) and _DOUBTS.isdisjoint(self._words)
        if is_plain or not _RENAMES.isdisjoint(self._words):
            return False
        items = self._items()
        rivals = [item for item in items if self._evidence.places.isdisjoint(item)]
        if not 0 < len(rivals) < len(items):
            return False
        own = next(item for item in items if not self._evidence.places.isdisjoint(item))
        if self._stands_beside_or(own, items):
            return self._are_alternatives(own, rivals, items)
        return self._is_bare_list(rivals, items)

    def _items(self) -> list[Item]:
        items: list[Item] = [[]]
        news = set(self._answer.news)
        for place, word in enumerate(self._words, self._start):
            if word in _SEPARATORS:
                items.append([])
            elif place in news and word not in _FILLERS:
                items[-1].append(place)
        return [item for item in items if item]

    def _stands_beside_or(self, own: Item, items: list[Item]) -> bool:
        """Whether an "or" parts it from the item before, or ends the run of short items that it is in."""
        for item, following in pairwise(items[max(0, items.index(own) - 1) :]):
            between = self._answer.words[item[-1] + 1 : following[0]]
            if not OR.isdisjoint(between) and len(between) <= 2 * _MOST_WORDS_IN_A_GUESS:
                return True
            if following is not own and len(following) > _MOST_WORDS_IN_A_GUESS:
                break
        return False

    def _are_alternatives(self, own: Item, rivals: list[Item], items: list[Item]) -> bool:
        shape = self._shape(own)
        index = items.index(own)
        beside = [item for item in items[max(0, index - 1) : index + 2] if item in rivals]
        if shape not in map(self._shape, beside):
            return False
        if self._doubts() or shape not in ("word", "name", "acronym"):
            return True
        # In a full statement, "the edge or rim" is more often one thing named twice.
        if shape == "word" and len(rivals) == 1 and self._is_statement(items):
            return False
        longest = len(self._evidence.wanted.parts) + (shape == "name")
        return all(len(item) <= longest for item in items)

    def _is_bare_list(self, rivals: list[Item], items: list[Item]) -> bool:
        answer = self._answer
        if any(len(item) > _MOST_WORDS_IN_A_GUESS for item in items) or len(set(map(self._shape, items))) > 1:
            return False
        if self._doubts() > 1:
            return True
        # "It was written by A, B and C" asserts all three, and "in A, B, C" is an address.
        is_address = not {"in", "at", "from"}.isdisjoint(answer.word(items[0][0] - back) for back in (1, 2))
        if is_address or ("and" in self._words and self._is_statement(items)):
            return False
        is_whole_answer = self._start <= answer.news[0] and answer.news[-1] < self._end
        return len(rivals) > 1 and is_whole_answer and not _ASKS_FOR_SEVERAL.search(answer.question.tokens.text)

    def _doubts(self) -> int:
        """How often it hedges. "You may" and "you can either" give a choice, and guess nothing."""
        hedges = sum(word in _DOUBTS for word in self._words)
        return hedges + sum(pair in _DOUBTING_PAIRS for pair in pairwise(self._words))

    def _is_statement(self, items: list[Item]) -> bool:
        goes_on = len(self._answer.words) > self._end + 1
        return goes_on or any(map(is_content, self._answer.words[self._start : items[0][0]]))

    def _shape(self, item: Item) -> str:
        """Guesses look alike, and an acronym beside a name is no second guess."""
        answer = self._answer
        first = bisect_left(answer.quantities, item[0], key=lambda quantity: quantity.last)
        for quantity in answer.quantities[first : first + 1]:
            if quantity.first <= item[-1]:
                # "30 days or 500 miles" are two limits.
                return quantity.unit.dimension if isinstance(quantity, Amount) and quantity.unit else quantity.kind
        word = answer.words[item[-1]]
        if word in answer.acronyms:
            return "acronym"
        return "name" if word in answer.capitalised else "word"
