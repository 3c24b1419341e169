"""Reasons to fail an answer however many of the reference's words it has."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import chain, pairwise, takewhile

from evalrun.base.patterns import pattern
from evalrun.scoring.reference.figures import (
    concludes_in_words,
    is_rounded,
    nearest,
    new_figures,
    results,
    rival_figures,
)
from evalrun.scoring.reference.matching import MOST_MENTIONS, Match, has_negation_near
from evalrun.scoring.reference.quantities import Amount, Quantity, is_vaguer
from evalrun.scoring.terms import find
from evalrun.scoring.tokens import SENTENCE_ENDS, Tokens, is_content, key
from evalrun.scoring.vocabulary import HEDGES, OPPOSITES, OR, words

_OPPOSITE_KEYS = [(frozenset(map(key, one)), frozenset(map(key, other))) for one, other in OPPOSITES]
_OPPOSITE_KEYS += [(other, one) for one, other in _OPPOSITE_KEYS]
_SEPARATORS = OR | {",", ";", "/", "?"}
_FILLERS = HEDGES | words("answer probably think one")
_DOUBTS = HEDGES - {"either"} | {"?"}
_DOUBTING_PAIRS = frozenset((("could", "be"), ("may", "be"), ("is", "either"), ("s", "either"), ("was", "either")))
_RENAMES = words("known called aka also simply")
_ASKS_FOR_SEVERAL = pattern(
    r"\b(?:where|are|were|list|some|two|three|four|five|wo|où|dónde)\b|\b(?:what|which) (?:\w+ )?\w+[^\Wsu]s\b"
)
# A question may go on to define its terms, and no answer says all that back.
_WORDS_THAT_SHOW_THE_TOPIC = 5
_MOST_WORDS_IN_A_GUESS = 3
_SHORT_ANSWER = 25
_Item = list[int]
"""The places of the new words between two separators."""


def objection(match: Match) -> str | None:
    """The first reason that applies, worded to follow "expected X, but"."""
    for find_reason in _OBJECTIONS:
        if reason := find_reason(match):
            return reason
    return None


def _denies_it(match: Match) -> str | None:
    for part in match.denied:
        if part in match.news:
            return f'it denies "{part.text}"'
    return None


def _drops_negation(match: Match) -> str | None:
    spans = [span for part, spans in match.found.items() if part.is_negated for span in spans]
    if match.wanted.is_negative and not spans:
        spans = [span for spans in match.found.values() for span in spans]
    if spans and not any(has_negation_near(span, match.answer) for span in spans):
        return "it lacks the negation"
    return None


def _declines(match: Match) -> str | None:
    """A refusal names what it would need, and so has some of a reference's words by chance."""
    if not match.is_whole and match.answer.refusal:
        return f'it declines ("{match.answer.refusal}")'
    return None


def _lacks_an_address(match: Match) -> str | None:
    for address in match.wanted.identifiers:
        if not find(address, [match.answer.text]):
            return f'it lacks "{address}"'
    return None


def other_quantity(match: Match) -> str | None:
    """Objects to a quantity that stands in the place of one that the reference has."""
    answer = match.answer
    for part in match.missing:
        if part.quantity:
            for given in _in_place_of(part.quantity, match):
                verb = "has only" if is_vaguer(given, part.quantity) else "has"
                return f'it {verb} "{answer.shown(given.first, given.last)}" for "{part.text}"'
    return None


def _in_place_of(wanted: Quantity, match: Match) -> Sequence[Quantity]:
    others = list(match.other_quantities(wanted))
    if not isinstance(wanted, Amount) or wanted.year:
        return others
    expected = sum(isinstance(part.quantity, Amount) for part in match.missing)
    return rival_figures(wanted, [given for given in others if isinstance(given, Amount)], expected)


def _has_another_figure(match: Match) -> str | None:
    """A worked answer is judged by its result, whatever figures it passes on the way."""
    answer, wanted = match.answer, match.wanted.figure
    if wanted is None or answer.question.asks_for_label:
        return None
    concluded = results(wanted, answer)
    if concluded and not _leads_with(wanted, match):
        if match.places and max(match.places) >= concluded[0].first:
            return None
        if match.found and any(is_rounded(given, wanted, answer) for given in concluded):
            return None
        return f'its result is "{answer.shown(concluded[0].first, concluded[0].last)}"'
    figures = [] if match.found else new_figures(wanted, answer)
    if len(figures) > 1 or (figures and wanted.year):
        given = nearest(figures, wanted, answer)
        return f'its nearest figure is "{answer.shown(given.first, given.last)}"'
    return None


def _leads_with(wanted: Amount, match: Match) -> bool:
    """Whether its first sentence has that figure alone, and has said the answer if a conclusion follows."""
    answer, topic = match.answer, match.answer.question.topic
    opening = list(takewhile(lambda word: word not in SENTENCE_ENDS, answer.words))
    figures = [given for given in new_figures(wanted, answer) if given.first < len(opening)]
    if not figures or any(given.first not in match.places for given in figures):
        return False
    shared = topic.intersection(map(key, opening))
    return len(shared) >= min(len(topic), _WORDS_THAT_SHOW_THE_TOPIC) or not concludes_in_words(answer, figures[0])


def _lacks_a_quantity(match: Match) -> str | None:
    """A year or a bare number in a longer reference may be an aside, and so may any when a name was asked for."""
    question = match.answer.question
    has_all_names = question.asks_which and not any(part.is_name for part in match.missing)
    if match.has_news and "who" not in question.keys and not has_all_names:
        for part in match.missing:
            if part.quantity and (part.quantity.kind == "measure" or len(match.news) <= 2):
                return f'it lacks "{part.text}"'
    return None


def _gives_only_a_range(match: Match) -> str | None:
    """Objects to "5 to 7 days" for "5 days"."""
    wanted = [part for part in match.wanted.parts if part.quantity]
    if len(wanted) == 1 and wanted[0] in match.found and not match.wanted.is_approximate:
        starts = {span.first for span in match.found[wanted[0]]}
        given = [quantity for quantity in match.answer.quantities if quantity.first in starts]
        if all(isinstance(quantity, Amount) and quantity.ends_range for quantity in given):
            return f'it has "{wanted[0].text}" only as one end of a range'
    return None


def _has_another_name(match: Match) -> str | None:
    parts = match.wanted.parts
    for part, word in match.replacements.items():
        capitalised = match.answer.capitalised
        # A title may have a capital only on its first word.
        is_name = part.is_name or (len(parts) == 2 and parts[0].is_name and word in capitalised)
        if is_name and (word in capitalised or not capitalised):
            return f'it has "{word}" for "{part.text}"'
    return None


def _has_another_word(match: Match) -> str | None:
    """Of two words, the first tells "billing team" from "sales team", and the second "12 boxes" from "12 pallets"."""
    parts = match.wanted.parts
    if len(parts) == 2:
        telling = parts[1] if parts[0].quantity else parts[0]
        if not telling.is_name and (word := match.replacements.get(telling)):
            return f'it has "{word}" for "{telling.text}"'
    return None


def _has_the_opposite(match: Match) -> str | None:
    answer, own = match.answer, match.wanted.keys
    for said, opposite in _OPPOSITE_KEYS:
        if said.isdisjoint(own) or not opposite.isdisjoint(own):
            continue
        spans = [span for spans in match.found.values() for span in spans]
        near = {at for span in spans for at in range(max(0, span.first - 2), min(span.last + 3, len(answer.keys)))}
        # "No more than" is "under".
        is_negated = any(has_negation_near(span, answer) for span in spans)
        if said.isdisjoint(answer.keys[at] for at in near) and not is_negated:
            for at in sorted(near):
                if answer.keys[at] in opposite:
                    return f'it says the opposite, "{answer.words[at]}"'
    return None


def _lacks_an_item(match: Match) -> str | None:
    # "Ines and her team" and "between Sicily and the mainland" describe one party or place.
    is_mixed = len({part.is_name for part in match.wanted.parts}) > 1
    is_description = is_mixed and not match.answer.question.keys.isdisjoint(("who", "whom", "where"))
    if match.wanted.is_list and not is_description:
        present = {part.item for part in match.found}
        for part in match.missing:
            if part.item not in present:
                return f'it lacks "{part.text}" of the list'
    return None


def _guesses(match: Match) -> str | None:
    wanted, answer = match.wanted, match.answer
    if wanted.offers_choice or wanted.is_list or not match.places or "=" in answer.text:
        return None
    if _hedges_twice(match) or (not _SEPARATORS.isdisjoint(answer.words) and _Sentence(match).guesses()):
        return "it is one guess of several"
    return None


def _repeats_the_question(match: Match) -> str | None:
    answer = match.answer
    asked = answer.question.tokens
    if not match.found or not all(map(answer.question.holds, match.wanted.parts)):
        return None
    if OR.isdisjoint(asked.words):
        is_echo = all(_echoes(place, match) for place in match.places)
        return "it has the reference only where it repeats the question" if is_echo else None
    # Of "tea or coffee?", the one that an answer names first, or more often, is its choice.
    own = sorted(match.places)
    if all(not OR.isdisjoint(answer.words[max(0, place - 3) : place + 4]) for place in own):
        return "it does not choose"
    for place, word in enumerate(asked.words):
        if word in OR:
            for rival in _options_around(place, match):
                theirs = answer.places(rival)
                theirs = [at for at in theirs if answer.word(at - 1) != "not"]
                if theirs and theirs[0] < own[0] and len(theirs) * len(match.found) >= len(own):
                    return f'it chooses "{answer.words[theirs[0]]}"'
    return None


def _echoes(place: int, match: Match) -> bool:
    """Whether the word has the same neighbours as in the question."""
    answer, asked = match.answer, match.answer.question.tokens

    def neighbour(tokens: Tokens, at: int, step: int) -> str | None:
        for near in range(at + step, at + 6 * step, step):
            if tokens.word(near) in SENTENCE_ENDS:
                break
            if is_content(tokens.words[near]) and tokens.keys[near] not in match.wanted.keys:
                return tokens.keys[near]
        return None

    for at in asked.places(answer.keys[place])[:MOST_MENTIONS]:
        sides = {step: beside for step in (-1, 1) if (beside := neighbour(asked, at, step))}
        if sides and all(neighbour(answer, place, step) == beside for step, beside in sides.items()):
            return True
    return False


def _options_around(place: int, match: Match) -> list[str]:
    """The keys of the nearest words on each side of an "or" in the question, when one side is the reference."""
    asked = match.answer.question.tokens
    sides = (range(place - 1, max(-1, place - 4), -1), range(place + 1, min(place + 4, len(asked.words))))
    nearest = [next((asked.keys[at] for at in side if is_content(asked.words[at])), "") for side in sides]
    rivals = [option for option in nearest if option not in match.wanted.keys]
    return rivals if len(rivals) == 1 else []


_OBJECTIONS: list[Callable[[Match], str | None]] = [
    _denies_it,
    _declines,
    _drops_negation,
    _lacks_an_address,
    _guesses,
    _repeats_the_question,
    _has_another_figure,
    other_quantity,
    _lacks_a_quantity,
    _gives_only_a_range,
    _has_another_name,
    _has_another_word,
    _has_the_opposite,
    _lacks_an_item,
]


def _hedges_twice(match: Match) -> bool:
    """As in "Maybe Paris. Maybe Lyon."."""
    said = match.answer.words
    if len(said) > _SHORT_ANSWER or HEDGES.isdisjoint(said):
        return False
    hedges = [place for place, word in enumerate(said) if word in HEDGES]
    return len(hedges) > 1 and any(0 < min(match.places) - place <= 4 for place in hedges)


class _Sentence:
    """The sentence in which the answer first has the reference, read as a list of items that may be guesses."""

    def __init__(self, match: Match) -> None:
        self._match = match
        self._answer = answer = match.answer
        self._start = self._end = min(match.places)
        while answer.word(self._start - 1) not in ".:!(":
            self._start -= 1
        while answer.word(self._end) not in ".!)":
            self._end += 1
        self._words = answer.words[self._start : self._end]

    def guesses(self) -> bool:
        """Whether it offers the reference as one of several, as "Paris, Lyon or Nice" does."""
        # Without an "or", it takes three items or two hedges.
        separators = sum(word in _SEPARATORS for word in self._words)
        is_sure = OR.isdisjoint(self._words) and _DOUBTS.isdisjoint(self._words)
        if (is_sure and separators < 2) or not _RENAMES.isdisjoint(self._words):
            return False
        if is_sure and self._doubts() < 2 and not self._is_whole_answer():
            return False
        items = self._items()
        rivals = [item for item in items if self._match.places.isdisjoint(item)]
        if not 0 < len(rivals) < len(items):
            return False
        own = next(item for item in items if not self._match.places.isdisjoint(item))
        if self._stands_beside_or(own, items):
            return self._are_alternatives(own, rivals, items)
        return self._is_bare_list(rivals, items)

    def _items(self) -> list[_Item]:
        items: list[_Item] = [[]]
        for place, word in enumerate(self._words, self._start):
            if word in _SEPARATORS:
                items.append([])
            elif self._answer.is_news(place) and word not in _FILLERS:
                items[-1].append(place)
        return [item for item in items if item]

    def _stands_beside_or(self, own: _Item, items: list[_Item]) -> bool:
        """Whether an "or" parts it from the item before, or ends the run of short items that it is in."""
        for item, following in pairwise(items[max(0, items.index(own) - 1) :]):
            between = self._answer.words[item[-1] + 1 : following[0]]
            if not OR.isdisjoint(between) and len(between) <= 2 * _MOST_WORDS_IN_A_GUESS:
                return True
            if following is not own and len(following) > _MOST_WORDS_IN_A_GUESS:
                break
        return False

    def _are_alternatives(self, own: _Item, rivals: list[_Item], items: list[_Item]) -> bool:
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
        longest = len(self._match.wanted.parts) + (shape == "name")
        return all(len(item) <= longest for item in items)

    def _is_bare_list(self, rivals: list[_Item], items: list[_Item]) -> bool:
        answer = self._answer
        if any(len(item) > _MOST_WORDS_IN_A_GUESS for item in items) or len(set(map(self._shape, items))) > 1:
            return False
        if self._doubts() > 1:
            return True
        # "It was written by A, B and C" asserts all three, and "in A, B, C" is an address.
        is_address = not {"in", "at", "from"}.isdisjoint(answer.word(items[0][0] - back) for back in (1, 2))
        if is_address or ("and" in self._words and self._is_statement(items)):
            return False
        asks_for_several = _ASKS_FOR_SEVERAL.search(answer.question.tokens.text)
        return len(rivals) > 1 and self._is_whole_answer() and not asks_for_several

    def _is_whole_answer(self) -> bool:
        outside = chain(range(self._start), range(self._end, len(self._answer.words)))
        return not any(map(self._answer.is_news, outside))

    def _doubts(self) -> int:
        """How often it hedges. "You may" and "you can either" give a choice, and guess nothing."""
        hedges = sum(word in _DOUBTS for word in self._words)
        return hedges + sum(pair in _DOUBTING_PAIRS for pair in pairwise(self._words))

    def _is_statement(self, items: list[_Item]) -> bool:
        goes_on = len(self._answer.words) > self._end + 1
        return goes_on or any(map(is_content, self._answer.words[self._start : items[0][0]]))

    def _shape(self, item: _Item) -> str:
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
