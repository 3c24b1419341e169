"""One reading of a reference, laid against one answer."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from evalrun.scoring.reference.exchange import Answer
from evalrun.scoring.reference.mentions import MOST_MENTIONS, Span, mentions
from evalrun.scoring.reference.negation import has_denial, is_denied
from evalrun.scoring.reference.quantities import Quantity, is_ordinal
from evalrun.scoring.reference.wanted import Part, Wanted
from evalrun.scoring.terms import find
from evalrun.scoring.tokens import is_content
from evalrun.scoring.vocabulary import RANKS, TITLES

_WIDEST_GAP = 3
_NO_NAMES = TITLES | RANKS | {"called", "named"}


class Evidence:
    def __init__(self, wanted: Wanted, answer: Answer) -> None:
        self.wanted, self.answer = wanted, answer
        self.found: dict[Part, list[Span]] = {}
        self.denied: list[Part] = []
        """The parts that the answer mentions only to deny them."""
        # Where the reference or the question has a negation, one in the answer is to be expected.
        may_deny = not wanted.is_negative and not answer.question.is_negative and has_denial(answer)
        for part, spans in zip(wanted.parts, mentions(wanted, answer), strict=True):
            asserted = spans[:MOST_MENTIONS]
            if may_deny and not part.is_negated:
                asserted = [span for span in asserted if not is_denied(span, wanted, answer)]
            if asserted:
                self.found[part] = asserted
            elif spans:
                self.denied.append(part)
        self.news = [part for part in wanted.parts if not answer.question.holds(part)] or wanted.parts
        """The parts that the question does not give away."""
        self.missing = [part for part in self.news if part not in self.found]

    @property
    def has_news(self) -> bool:
        return len(self.missing) < len(self.news)

    @property
    def lacks_quantity(self) -> bool:
        return any(part.quantity for part in self.missing)

    @property
    def has_what_was_asked(self) -> bool:
        """As "30 days" has, when the question is "How long?" and the reference a whole sentence."""
        has_quantity = any(part.quantity for part in self.news)
        return self.answer.question.asks_for_quantity and has_quantity and not self.lacks_quantity

    @property
    def has_enough(self) -> bool:
        """The least that a partial answer must have, whatever else speaks for it."""
        share = 1 - len(self.missing) / len(self.news)
        says_nothing_else = self.places.issuperset(self.answer.news)
        if self.wanted.is_unspaced:
            # One character says little, and Chinese has no spaces to show that a word was cut.
            return says_nothing_else and share >= 0.5 and len(self.places) > 1
        has_key_fact = any(part.quantity or part.is_name for part in self.news if part in self.found)
        return says_nothing_else or has_key_fact or share > 1 / 3

    @property
    def has_rival(self) -> bool:
        """Whether the answer has another measure too, or leads with another quantity of the same kind."""
        wanted = (part.quantity for part in self.news if part.quantity)
        rivals = (given for quantity in wanted for given in self.other_quantities(quantity))
        first = min(self.places)
        return any(given.first < first or given.kind == "measure" for given in rivals)

    def other_quantities(self, wanted: Quantity) -> Iterator[Quantity]:
        """Those of its kind that neither the reference nor the question has."""
        for given in self.answer.quantities:
            is_alike = given.kind == wanted.kind or {given.kind, wanted.kind} == {"measure", "number"}
            is_new = given.first not in self.places and not any(map(given.says, self.answer.question.quantities))
            if is_alike and is_new and not (is_ordinal(given) and not is_ordinal(wanted)):
                yield given

    def as_answered(self) -> tuple[str, ...]:
        """The answer's own words for the new parts."""
        return tuple(self.answer.shown(*self.found[part][0]) for part in self.news if part in self.found)

    @cached_property
    def places(self) -> set[int]:
        """Of the answer's tokens that say a new part."""
        spans = (span for part in self.news for span in self.found.get(part, ()))
        return {place for span in spans for place in range(span.first, span.last + 1)}

    @cached_property
    def is_whole(self) -> bool:
        """Whether every part is there, each beside the next in its item."""
        if self.wanted.is_unspaced and find(self.wanted.written, [self.answer.text]):
            return True
        if len(self.found) < len(self.wanted.parts):
            return False
        return all(
            self.are_together(one, other) for one, other in pairwise(self.wanted.parts) if one.item == other.item
        )

    def are_together(self, one: Part, following: Part) -> bool:
        pairs = ((mine, theirs) for mine in self.found.get(one, ()) for theirs in self.found.get(following, ()))
        gap = following.first - one.last
        if self.wanted.is_unspaced:
            return any(0 < theirs.first - mine.last <= gap for mine, theirs in pairs)
        return any(-_WIDEST_GAP <= theirs.first - mine.last <= gap + _WIDEST_GAP - 1 for mine, theirs in pairs)

    @cached_property
    def replacements(self) -> dict[Part, str]:
        """For a missing word, the one that stands in its place, as "sales" in "the sales team"."""
        replaced = {}
        for before, after in pairwise(self.wanted.parts):
            gap = after.first - before.last
            are_names = before.is_name and after.is_name
            is_address = gap == 2 and are_names and self.wanted.tokens.words[before.last + 1] == ","
            if not (gap == 1 or (is_address and not self.wanted.is_list)) or self.are_together(before, after):
                continue
            # A name that is found elsewhere is someone else's: "Venus Williams, the sister of Serena".
            is_lost = before in self.missing or (before in self.news and are_names and not is_address)
            if is_lost and (word := self._word_beside(after, -gap)):
                replaced[before] = word
            if after in self.missing and (word := self._word_beside(before, gap)):
                replaced[after] = word
        return replaced

    def _word_beside(self, part: Part, step: int) -> str:
        """At its first mention, unless the reference's own word stands beside any. A step of two is over a comma."""
        places = [span.first if step < 0 else span.last for span in self.found.get(part, ())]
        if abs(step) > 1:
            places = [place for place in places if self.answer.word(place + step // 2) == ","]
        beside = [place + step for place in places]
        if beside and self._is_other_word(beside[0]) and not any(map(self._is_in_reference, beside)):
            return self.answer.words[beside[0]]
        return ""

    def _is_in_reference(self, place: int) -> bool:
        if not is_content(self.answer.word(place)):
            return False
        return place in self.places or self.answer.keys[place] in self.wanted.keys

    def _is_other_word(self, place: int) -> bool:
        word = self.answer.word(place)
        if len(word) == 1 and word.isalpha() and place > 0:
            return is_content(word) or self.answer.word(place + 1) == "."
        return is_content(word) and word not in _NO_NAMES and self.answer.keys[place] not in self.answer.question.keys
