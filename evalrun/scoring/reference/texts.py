"""A reference, a question and an answer, as the grader reads them."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise, takewhile

import msgspec

from evalrun.base.patterns import pattern
from evalrun.scoring.folding import Folded, fold, has_unspaced
from evalrun.scoring.reference.quantities import Amount, Quantity, quantities_in
from evalrun.scoring.reference.units import BEFORE_A_UNIT, SCALES
from evalrun.scoring.refusals import declining_clauses, refusal_in
from evalrun.scoring.tokens import Tokens, is_content, key, without_list_numbers
from evalrun.scoring.vocabulary import AND, AUXILIARIES, NEGATIONS, OR, RANKS, TITLES, words

_ASIDE = pattern(r"[\s.]\([^()]*\)")
_ALTERNATIVE = pattern(r"(?i),? or |\s/\s")
_IDENTIFIER = pattern(r"\b[\w.+-]+@[\w.-]+\w|\b(?!www\.)[a-z0-9][\w.-]+\.(?:com|org|net|gov|edu|io)\b(?:/[\w/-]*\w)?")
_NEGATING_WORDS = NEGATIONS - {"non"}
_MOST_WORDS_IN_AN_ITEM = 4
_APPROXIMATELY = frozenset(("approximately", "around", "roughly", "nearly", "almost", "circa", "usually", "typically"))
_LOOSE = _APPROXIMATELY | {"about", "up", "within", "under", "over", "least", "most", "from", "maximum", "minimum"}
_ADDRESS_OPENINGS = frozenset(("http", "https", "www"))
_INNER_CAPITAL = pattern(r"[A-Z](?<=[a-z].)")
_RUN_TOGETHER = pattern(r"\b([a-z]{2,20})(?=[A-Z][a-z])")
_ASKS_FOR_QUANTITY = pattern(
    r"\b(?:how (?:long|much|many|often|soon|old|far|fast|quickly|large|big)|when|wie (?:lange|viele?)|wann|combien"
    r"|what(?:'s| is| are)?(?: \w+){0,3} (?:time|date|year|price|cost|fee|limit|deadline|rate|number|hours))\b"
)
_ASKS_WHAT_IS_NOT = words("not never forbidden prohibited banned excluded avoid against")
_ASKS_WHEN = words("when year date wann quand")
_ASKS_FOR_HISTORY = pattern(r"\bwhen (?:did|was|were)\b|\b(?:what|which) (?:year|month)\b")
_ASKS_FOR_LABEL = pattern(
    r"^when\b|\bwhen (?:did|was|were|will)\b|\b(?:what|which) year\b"
    r"|\b(?:what|which)(?:'s| is| was)?(?: the)?(?: \w+)? "
    r"(?:version|release|section|chapter|clause|article|page|room|code|id|extension|port)\b"
)
_SCALE_NAMES = SCALES | {"000": 10**3, "k": 10**3, "m": 10**6, "mm": 10**6, "b": 10**9}
_CURRENCY = r"(?:[$€£¥₹]|usd|eur|gbp|chf|jpy|inr|cad|aud)"
_NAMES_SCALE = pattern(
    r"(?:\bin |\bhow many |\()(?:[a-z$€£¥₹.]+ ){0,2}?\$?(thousand|lakh|million|crore|billion|trillion)s?\b"
    rf"|(?:\bin |\(){_CURRENCY} ?'?(000|k|mm|mn|m|bn|b)s?\b"
)
_LATEX_COMMAND = pattern(r"\\(?:text|textbf|mathrm|mathbf|approx|boxed)\b")
_LATEX_MEANINGS = {"\\approx": " ≈ ", "\\boxed": " = "}
_YEAR_AND_FOOTNOTE = pattern(r"((?:1[5-9]|20)\d\d)(?<![\d$#]\d{4})[1-9]{1,3}(?=[.,](?!\d))")
_NEGATING_PREFIX = pattern(
    r"[NnUuIi](?<!\w.)(?:(?<=[Nn])on(?=[a-z]{5})"
    r"|(?<=[Uu])n(?!i[tfv]|der)(?=[a-z]{2,20}(?:able|ible|ed)\b|paid|safe|necessary)"
    r"|(?<=[Ii])[nm](?=eligible|valid|active|compatible|complete|possible|sufficient))"
)


class Part(msgspec.Struct, eq=False):
    """A word that carries meaning, or a whole quantity."""

    text: str
    key: str
    first: int
    last: int
    item: int
    """Which item of a list it belongs to."""
    quantity: Quantity | None = None
    is_name: bool = False
    is_negated: bool = False
    is_figure: bool = False
    """Whether it is an amount that may be rounded, unlike a year or the number in a name."""


class Reading:
    """One way to read a reference: whole, without a remark in brackets, or as one of its alternatives."""

    def __init__(self, written: str) -> None:
        self.written = written
        self.tokens = tokens = Tokens(fold(_with_negations_apart(written)))
        self.keys = frozenset(tokens.keys)
        self.is_negative = negates(tokens.words)
        self.identifiers = _IDENTIFIER.findall(tokens.text) if "." in written or "@" in written else []
        """Addresses, in which nothing may differ."""
        self.is_unspaced = has_unspaced(written)
        self.parts = _parts(tokens)
        self.is_list = self._is_list()
        self.is_approximate = not _LOOSE.isdisjoint(tokens.words)
        self.offers_choice = not OR.isdisjoint(tokens.words)

    def _is_list(self) -> bool:
        # "Oslo, Norway" is one place, and "tea and milk" two things.
        fewest_items = 3 if AND.isdisjoint(self.tokens.words) else 2
        items = [part.item for part in self.parts]
        if len(set(items)) < fewest_items:
            return False
        return self.is_unspaced or max(map(items.count, set(items))) <= _MOST_WORDS_IN_AN_ITEM

    @property
    def figure(self) -> Amount | None:
        """The one amount that is all of it, if it is so."""
        only = self.parts[0]
        return only.quantity if len(self.parts) == 1 and only.is_figure and isinstance(only.quantity, Amount) else None


def negates(said: Sequence[str]) -> bool:
    """Whether it has a negation, which "not only" is not."""
    return any(word in _NEGATING_WORDS and following != "only" for word, following in pairwise([*said, ""]))


def _parts(tokens: Tokens) -> list[Part]:
    starting = {quantity.first: quantity for quantity in quantities_in(tokens)}
    parts: list[Part] = []
    item, quantity_ends = 0, -1
    for place, word in enumerate(tokens.words):
        if quantity := starting.get(place):
            quantity_ends = quantity.last
            text = tokens.shown(place, quantity.last)
            is_figure = _is_figure(quantity, tokens)
            parts.append(Part(text, text, place, quantity.last, item, quantity, is_figure=is_figure))
        elif place <= quantity_ends and word not in BEFORE_A_UNIT:
            continue
        elif word in AND or word in (",", ";"):
            item += 1
        elif _carries_meaning(tokens, place):
            is_name, is_negated = word in tokens.capitalised, tokens.word(place - 1) in NEGATIONS
            parts.append(Part(word, tokens.keys[place], place, place, item, None, is_name, is_negated))
    # "The Who" and "A" are nothing but function words.
    return parts or [
        Part(word, tokens.keys[place], place, place, 0) for place, word in enumerate(tokens.words) if word.isalpha()
    ]


def _is_figure(quantity: Quantity, tokens: Tokens) -> bool:
    if not isinstance(quantity, Amount) or quantity.is_ordinal or quantity.may_be_version:
        return False
    if not quantity.step:
        return False
    if quantity.unit or quantity.has_scale:
        return True
    before = tokens.word(quantity.first - 1)
    if is_content(before) and before not in _APPROXIMATELY:
        return False
    return quantity.step < 1 or not any(map(is_content, tokens.words[: quantity.first]))


def _carries_meaning(tokens: Tokens, place: int) -> bool:
    word = tokens.words[place]
    is_title = word in TITLES or (word in RANKS and sum(map(is_content, tokens.words)) > 2)
    has_name = is_content(tokens.word(place + 1)) or is_content(tokens.word(place - 1))
    if is_title and has_name and word in tokens.capitalised:
        return False
    if word in NEGATIONS or word in _APPROXIMATELY or word in _ADDRESS_OPENINGS:
        return False
    is_label = len(word) == 1 and place > 0 and word in tokens.capitalised and tokens.word(place + 1) == "."
    return is_content(word) or is_label or (word in tokens.acronyms and not tokens.text.written.isupper())


@lru_cache(maxsize=4096)
def readings(reference: str) -> tuple[Reading, ...]:
    """A remark in brackets may be left out, and of "tea or coffee" either will do."""
    forms = [reference]
    if "(" in reference and (main := _ASIDE.sub("", reference).strip()):
        forms.append(main)
    alternatives = _ALTERNATIVE.split(forms[-1])
    if len(alternatives) > 1 and all(len(one.split()) <= 2 and not re.search(r"\d", one) for one in alternatives):
        forms += alternatives
    return tuple(wanted for wanted in map(Reading, dict.fromkeys(forms)) if wanted.parts)


class Question:
    def __init__(self, written: str) -> None:
        self.tokens = Tokens(fold(_with_negations_apart(written)))
        self.keys = frozenset(self.tokens.keys)
        self.asks_when = not _ASKS_WHEN.isdisjoint(self.tokens.words)
        # Instructions may follow, such as "If that is not relevant, say so."
        self._asked = list(takewhile(lambda word: word != "?", self.tokens.words))
        self.is_negative = not _ASKS_WHAT_IS_NOT.isdisjoint(self._asked)

    @property
    def asks_for_quantity(self) -> bool:
        return _ASKS_FOR_QUANTITY.search(self.tokens.text) is not None

    @cached_property
    def asks_for_label(self) -> bool:
        """Whether it asks for a year, a version or the like, whose number is right or wrong, and never near."""
        return not self.scale and _ASKS_FOR_LABEL.search(self.tokens.text) is not None

    @cached_property
    def scale(self) -> int | None:
        """The million of "in USD millions"."""
        named = _NAMES_SCALE.search(self.tokens.text)
        return _SCALE_NAMES[named[1] or named[2]] if named else None

    @property
    def asks_which(self) -> bool:
        return self.tokens.word(0) == "which" and not self.asks_for_quantity

    @cached_property
    def topic(self) -> frozenset[str]:
        """The keys of what it asks, without a closing "based on the accounts"."""
        opening, *rest = self._asked or [""]
        asked = [opening, *takewhile(lambda word: word != "based", rest)]
        return frozenset(map(key, filter(is_content, asked)))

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

    def __init__(self, written: str, question: Question, tolerance: float = 0) -> None:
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
        self.tolerance = tolerance
        """The relative difference by which its figures may miss."""
        self.admits_ignorance = bool(kept)

    @cached_property
    def refusal(self) -> str | None:
        """The words by which it declines."""
        return refusal_in(self.written, question=self.question.tokens.text.written) if self.admits_ignorance else None

    @cached_property
    def quantities(self) -> list[Quantity]:
        return quantities_in(self)

    @cached_property
    def news(self) -> list[int]:
        """The places of the words that carry meaning and are not in the question."""
        asked = self.question.keys
        return [place for place, word in enumerate(self.words) if is_content(word) and self.keys[place] not in asked]

    @property
    def has_news(self) -> bool:
        return any(map(self.is_news, range(len(self.words))))

    def is_news(self, place: int) -> bool:
        """Whether the word carries meaning and is not in the question."""
        return self.keys[place] not in self.question.keys and is_content(self.words[place])

    @cached_property
    def _vocabulary(self) -> list[str]:
        return sorted(set(self.words))

    def starting_with(self, letter: str) -> list[str]:
        """Its distinct words that start with this letter."""
        first = bisect_left(self._vocabulary, letter)
        return self._vocabulary[first : bisect_left(self._vocabulary, chr(ord(letter) + 1), first)]


def _pulled_apart(written: str, question: Question) -> str:
    """Text that has lost its markup runs together: "byMarta Holm in 19831." had a link and a footnote."""
    if question.asks_when:
        written = _YEAR_AND_FOOTNOTE.sub(r"\1", written)
    if "\\" in written:
        written = _LATEX_COMMAND.sub(lambda command: _LATEX_MEANINGS.get(command[0], " "), written)
    if _INNER_CAPITAL.search(written):
        written = _RUN_TOGETHER.sub(r"\1 ", written)
    return _with_negations_apart(written)


def _with_negations_apart(text: str) -> str:
    """Makes "non-available" of "unavailable", so that it reads as "not available" does."""
    return _NEGATING_PREFIX.sub("non-", text)
