"""What a reference asks of an answer."""

import re
from dataclasses import dataclass
from functools import lru_cache

from evalrun.scoring.folding import fold, has_unspaced
from evalrun.scoring.patterns import pattern
from evalrun.scoring.reference.amounts import quantities_in
from evalrun.scoring.reference.quantities import Quantity
from evalrun.scoring.reference.spelling import with_negations_apart
from evalrun.scoring.reference.units import BEFORE_A_UNIT
from evalrun.scoring.tokens import Tokens, is_content
from evalrun.scoring.vocabulary import AND, NEGATIONS, OR, RANKS, TITLES

_ASIDE = pattern(r"\s\([^()]*\)")
_ALTERNATIVE = pattern(r"(?i),? or |\s/\s")
_IDENTIFIER = pattern(r"\b[\w.+-]+@[\w.-]+\w|\b(?!www\.)[a-z0-9][\w.-]+\.(?:com|org|net|gov|edu|io)\b(?:/[\w/-]*\w)?")
_MOST_WORDS_IN_AN_ITEM = 4
_APPROXIMATELY = frozenset(("approximately", "around", "roughly", "nearly", "almost", "circa", "usually", "typically"))
_LOOSE = _APPROXIMATELY | {"about", "up", "within", "under", "over", "least", "most", "from", "maximum", "minimum"}
_ADDRESS_OPENINGS = frozenset(("http", "https", "www"))


@dataclass(frozen=True, slots=True, eq=False)
class Part:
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


class Wanted:
    """One reading of a reference."""

    def __init__(self, written: str) -> None:
        self.written = written
        self.tokens = tokens = Tokens(fold(with_negations_apart(written)))
        self.keys = frozenset(tokens.keys)
        self.is_negative = not (NEGATIONS - {"non"}).isdisjoint(tokens.words)
        self.identifiers = _IDENTIFIER.findall(tokens.text)
        """Addresses, in which nothing may differ."""
        self.is_unspaced = has_unspaced(written)
        self.parts = _parts(tokens)
        items = [part.item for part in self.parts]
        are_short = all(items.count(item) <= _MOST_WORDS_IN_AN_ITEM for item in set(items)) or self.is_unspaced
        has_and = not AND.isdisjoint(tokens.words)
        # "Oslo, Norway" is one place, and "tea and milk" two things.
        self.is_list = are_short and len(set(items)) >= (2 if has_and else 3)
        self.is_approximate = not _LOOSE.isdisjoint(tokens.words)
        self.offers_choice = not OR.isdisjoint(tokens.words)


def _parts(tokens: Tokens) -> list[Part]:
    starting = {quantity.first: quantity for quantity in quantities_in(tokens)}
    parts: list[Part] = []
    item, quantity_ends = 0, -1
    for place, word in enumerate(tokens.words):
        if quantity := starting.get(place):
            quantity_ends = quantity.last
            text = tokens.shown(place, quantity.last)
            parts.append(Part(text, text, place, quantity.last, item, quantity))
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
def readings(reference: str) -> tuple[Wanted, ...]:
    """A remark in brackets may be left out, and of "tea or coffee" either will do."""
    forms = [reference]
    if "(" in reference and (main := _ASIDE.sub("", reference).strip()):
        forms.append(main)
    alternatives = _ALTERNATIVE.split(forms[-1])
    if len(alternatives) > 1 and all(len(one.split()) <= 2 and not re.search(r"\d", one) for one in alternatives):
        forms += alternatives
    return tuple(wanted for wanted in map(Wanted, dict.fromkeys(forms)) if wanted.parts)
