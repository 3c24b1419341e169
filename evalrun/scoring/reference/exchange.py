"""A question and its answer, as the grader reads them."""

from functools import cached_property

from evalrun.scoring.folding import Folded, fold
from evalrun.scoring.patterns import pattern
from evalrun.scoring.reference.amounts import quantities_in
from evalrun.scoring.reference.quantities import Quantity
from evalrun.scoring.reference.spelling import (
    with_negations_apart,
)
from evalrun.scoring.reference.wanted import Part
from evalrun.scoring.refusals import declining_clauses, refusal_in
from evalrun.scoring.tokens import Tokens, is_content, without_list_numbers
from evalrun.scoring.vocabulary import AUXILIARIES, words

_INNER_CAPITAL = pattern(r"[A-Z](?<=[a-z].)")
_RUN_TOGETHER = pattern(r"\b([a-z]{2,20})(?=[A-Z][a-z])")
_ASKS_FOR_QUANTITY = pattern(
    r"\b(?:how (?:long|much|many|often|soon|old|far|fast|quickly|large|big)|when|wie (?:lange|viele?)|wann|combien"
    r"|what(?:'s| is| are)?(?: \w+){0,3} (?:time|date|year|price|cost|fee|limit|deadline|rate|number|hours))\b"
)
_ASKS_WHAT_IS_NOT = words("not never forbidden prohibited banned excluded avoid against")
_ASKS_WHEN = pattern(r"\b(?:when|year|date|wann|quand)\b")
_ASKS_FOR_HISTORY = pattern(r"\bwhen (?:did|was|were)\b|\b(?:what|which) (?:year|month)\b")
_YEAR_AND_FOOTNOTE = pattern(r"((?:1[5-9]|20)\d\d)(?<![\d$#]\d{4})[1-9]{1,3}(?=[.,](?!\d))")


class Question:
    def __init__(self, written: str) -> None:
        self.tokens = Tokens(fold(with_negations_apart(written)))
        self.keys = frozenset(self.tokens.keys)
        self.is_negative = not _ASKS_WHAT_IS_NOT.isdisjoint(self.tokens.words)

    @property
    def asks_for_quantity(self) -> bool:
        return _ASKS_FOR_QUANTITY.search(self.tokens.text) is not None

    @property
    def asks_for_history(self) -> bool:
        return _ASKS_FOR_HISTORY.search(self.tokens.text) is not None

    @property
    def asks_yes_or_no(self) -> bool:
        return self.tokens.word(0) in AUXILIARIES and "or" not in self.keys

    def holds(self, part: Part) -> bool:
        if part.quantity:
            return any(quantity.says(part.quantity) for quantity in self.quantities)
        return part.key in self.keys

    @cached_property
    def quantities(self) -> list[Quantity]:
        return quantities_in(self.tokens)


class Answer(Tokens):
    """What an answer asserts: without the question said back, and without what it says that it does not know."""

    def __init__(self, written: str, question: Question) -> None:
        lines = without_list_numbers(_pulled_apart(written, question))
        whole = fold(lines.strip().replace("\n", " ; "))
        kept, at = [], 0
        for clause in declining_clauses(whole):
            kept.append(whole[at : clause.start])
            at = clause.end
        text = ";".join([*kept, whole[at:]])
        asked = question.tokens.text.rstrip("?. ")
        if asked and text.startswith(f"{asked}?"):
            text = text[len(asked) + 1 :]
        asserted = whole
        if text != whole:
            asserted = Folded(text)
            asserted.written = whole.written
        super().__init__(asserted)
        self.written, self.question = written, question
        self.verbatim = written.strip().casefold()
        self.admits_ignorance = bool(kept)
        self.refusal = refusal_in(written) if kept else None

    @cached_property
    def quantities(self) -> list[Quantity]:
        return quantities_in(self)

    @cached_property
    def news(self) -> list[int]:
        """The places of the words that carry meaning and are not in the question."""
        asked = self.question.keys
        return [place for place, word in enumerate(self.words) if self.keys[place] not in asked and is_content(word)]

    @cached_property
    def by_initial(self) -> dict[str, dict[str, list[int]]]:
        """The places of each word, under its first letter."""
        found: dict[str, dict[str, list[int]]] = {}
        for place, word in enumerate(self.words):
            found.setdefault(word[0], {}).setdefault(word, []).append(place)
        return found


def _pulled_apart(written: str, question: Question) -> str:
    """Text that has lost its markup runs together: "byMarta Holm in 19831." had a link and a footnote."""
    if _ASKS_WHEN.search(question.tokens.text):
        written = _YEAR_AND_FOOTNOTE.sub(r"\1", written)
    if _INNER_CAPITAL.search(written):
        written = _RUN_TOGETHER.sub(r"\1 ", written)
    return with_negations_apart(written)
