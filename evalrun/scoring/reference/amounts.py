"""Reads the quantities of a text: in digits or in words, with their scale and unit."""

import re
from decimal import Decimal
from itertools import pairwise

from evalrun.scoring.patterns import pattern
from evalrun.scoring.reference.dates import NAMED_TIMES, ORDINAL_ENDINGS, date_at, time_at, weekday_at
from evalrun.scoring.reference.quantities import Amount, Code, Phone, Quantity
from evalrun.scoring.reference.units import (
    BEFORE_A_UNIT,
    CARDINALS,
    FRACTIONS,
    MONTHS,
    ORDINALS,
    PERIODS,
    ROMAN,
    SCALES,
    SHORT_WEEKDAYS,
    UNIT_PHRASES,
    UNITS,
    WEEKDAYS,
    WRITTEN_FIRST,
)
from evalrun.scoring.tokens import Tokens, is_content

_VALUE = pattern(r"-?(?:0?[1-9]|0|[1-9]\d{0,23})(?:\.\d{1,12})?")
_FRACTION = pattern(r"(\d\d?)/([1-9]\d?)(?![\d/]|[.,]\d)")
_PHONE = pattern(
    r"\d{1,4}(?:(?:[ -]|\) ?| ?\()\d{2,8}){2,4}(?!\d)|\d{3}\.\d{3}\.\d{4}(?!\d)|\d{10,15}(?<!000)(?![.,]?\d)"
)
_NUMBER_WORDS = frozenset((*CARDINALS, *ORDINALS, *ROMAN, *FRACTIONS, "a", "an", "half"))
_OPENERS = _NUMBER_WORDS | {*MONTHS, *WEEKDAYS, *SHORT_WEEKDAYS, *NAMED_TIMES}
_COUNTED_WITH_A = frozenset(("minute", "hour", "day", "week", "fortnight", "month", "year", "decade"))
_ONE_AS_PRONOUN = frozenset(("the", "no", "which", "this", "that", "any", "each"))
_RANGE_WORDS = frozenset(("to", "and", "or", "bis", "-"))
_HALF = Decimal("0.5")
_MOST_NUMBER_WORDS = 16


def quantities_in(tokens: Tokens) -> list[Quantity]:
    found: list[Quantity] = []
    for place, word in enumerate(tokens.words):
        if (word in _OPENERS or place in tokens.numbers) and not (found and place <= found[-1].last):
            quantity = _quantity_at(tokens, place)
            if quantity and not (found and _is_added_to(found[-1], quantity, tokens)):
                found.append(quantity)
    for low, high in pairwise(found):
        if isinstance(low, Amount) and isinstance(high, Amount) and _are_joined(tokens, low, high):
            # In "3 to 5 days" and "$3-5" the two share one unit, and in "1979-80" one century.
            low.unit, high.unit = low.unit or high.unit, high.unit or low.unit
            is_pair = tokens.word(low.last + 1) in ("and", "or") and tokens.word(low.first - 1) != "between"
            if low.unit and low.unit == high.unit and low.values[0] < high.values[0] and not is_pair:
                low.ends_range = high.ends_range = True
            if low.year and len(tokens.words[high.first]) == 2 and high.first == low.last + 1:
                high.values = (*high.values, low.year // 100 * 100 + high.values[0])[::-1]
    return found


def _quantity_at(tokens: Tokens, place: int) -> Quantity | None:
    if tokens.words[place] in ("a", "an"):
        following = tokens.word(place + 1)
        return _amount_at(tokens, place) if following in SCALES or following in _COUNTED_WITH_A else None
    for read in (date_at, weekday_at, _phone_at, time_at, _amount_at):
        if quantity := read(tokens, place):
            return quantity
    return None


def _is_added_to(earlier: Quantity, later: Quantity, tokens: Tokens) -> bool:
    """Makes one amount of "3 hours and 48 minutes"."""
    if not (isinstance(earlier, Amount) and isinstance(later, Amount) and earlier.unit and later.unit):
        return False
    rest = later.values[0] * later.unit.size
    is_next = tokens.words[earlier.last + 1 : min(later.first, earlier.last + 3)] in ([], ["and"])
    if not is_next or earlier.unit.dimension != later.unit.dimension or rest >= earlier.unit.size:
        return False
    earlier.values = ((earlier.values[0] * earlier.unit.size + rest) / later.unit.size,)
    earlier.unit, earlier.last = later.unit, later.last
    return True


def _are_joined(tokens: Tokens, one: Quantity, following: Quantity) -> bool:
    """Whether they are the ends of a range, or a pair of alternatives."""
    if following.first == one.last + 2:
        return tokens.words[one.last + 1] in _RANGE_WORDS
    number = tokens.numbers.get(following.first)
    return (
        following.first == one.last + 1 and number is not None and "-" in tokens.text[number.start - 2 : number.start]
    )


def _phone_at(tokens: Tokens, place: int) -> Phone | None:
    number = tokens.numbers.get(place)
    written = _PHONE.match(tokens.text, number.start) if number else None
    if written is None or len(digits := re.sub(r"\D", "", written[0])) < 9 or "000" in written[0].split():
        return None
    inside = [at for at in range(place, place + 8) if at in tokens.numbers and tokens.numbers[at].start < written.end()]
    is_one_amount = len(inside) == 1 and " " in written[0]
    return None if is_one_amount else Phone(place, inside[-1], digits)


def _amount_at(tokens: Tokens, place: int) -> Quantity | None:
    if number := tokens.numbers.get(place):
        if not _VALUE.fullmatch(number.value):
            return Code(place, place, number.value)
        amount = _fraction_at(tokens, place) or _in_digits(tokens, place)
    elif in_words := _in_words(tokens, place):
        amount = in_words
    else:
        return None
    if tokens.word(place - 1) in ("minus", "negative"):
        amount.first -= 1
        _multiply(amount, -1)
    if not amount.is_ordinal:
        _add_a_half(tokens, amount)
        _add_scales(tokens, amount)
        _add_unit(tokens, amount)
        _add_a_half(tokens, amount)
        _add_period(tokens, amount)
    return amount


def _fraction_at(tokens: Tokens, place: int) -> Amount | None:
    written = _FRACTION.match(tokens.text, tokens.numbers[place].start)
    if written is None or place + 2 not in tokens.numbers:
        return None
    return Amount(place, place + 2, (Decimal(written[1]) / Decimal(written[2]),))


def _in_digits(tokens: Tokens, place: int) -> Amount:
    number = tokens.numbers[place]
    # A dot before three digits is read both ways, but 1.10 is never 1.1 nor 1,250 a little over 1.
    others = number.might_be if "." in number.value and len(number.might_be) == 2 else ()
    amount = Amount(place, place, tuple(map(Decimal, (number.value, *others))))
    amount.may_be_version = number.value.endswith("0") and "." in number.value and not others
    following = tokens.word(place + 1)
    is_attached = tokens.text.startswith(following, number.end)
    if following in ORDINAL_ENDINGS and is_attached:
        amount.last, amount.is_ordinal = place + 1, True
    elif following in FRACTIONS:
        amount.last, amount.values = place + 1, (amount.values[0] + FRACTIONS[following],)
    elif is_attached and (following == "k" or (following in "mb" and tokens.word(place - 1) in WRITTEN_FIRST)):
        amount.last += 1
        _multiply(amount, {"k": 10**3, "m": 10**6}.get(following, 10**9))
    return amount


def _in_words(tokens: Tokens, place: int) -> Amount | None:
    word, following = tokens.words[place], tokens.word(place + 1)
    if word in ROMAN:
        return Amount(place, place, (Decimal(ROMAN[word]),))
    if word in FRACTIONS:
        return Amount(place, place, (FRACTIONS[word],))
    if word == "half":
        return Amount(place, place + 1, (_HALF,)) if following in ("a", "an") else None
    if word in ("a", "an") and following not in SCALES:
        is_rate = tokens.word(place - 1) in ("times", "once")
        return Amount(place, place, (Decimal(1),)) if not is_rate else None
    if word not in _NUMBER_WORDS or (
        word == "one" and (following == "of" or tokens.word(place - 1) in _ONE_AS_PRONOUN)
    ):
        return None
    return _spelled_out(tokens, place)


def _spelled_out(tokens: Tokens, first: int) -> Amount:
    """Such as "two thousand and forty-first"."""
    total = group = 0
    room = 100
    """What the next word must be less than: "twenty" leaves room for "one", and "one" for nothing."""
    amount = Amount(first, first, ())
    for place in range(first, first + _MOST_NUMBER_WORDS):
        word = tokens.word(place)
        value = 1 if word in ("a", "an") and place == first else CARDINALS.get(word, ORDINALS.get(word))
        if word in SCALES:
            group, room = (group or 1) * SCALES[word], 100
            if SCALES[word] >= 1000:
                total, group = total + group, 0
        elif value is not None and value < room and not (word == "second" and place > first):
            group, room = group + value, 10 if value >= 20 else 0
        elif word == "and" and tokens.word(place - 1) in SCALES:
            continue
        else:
            break
        amount.last, amount.is_ordinal = place, word in ORDINALS
        if amount.is_ordinal:
            break
    amount.values = (Decimal(total + group),)
    return amount


def _multiply(amount: Amount, factor: int) -> None:
    amount.values = tuple(value * factor for value in amount.values)


def _add_scales(tokens: Tokens, amount: Amount) -> None:
    """Up to two, as in "5 hundred thousand"."""
    for _ in range(2):
        if scale := SCALES.get(tokens.word(amount.last + 1)):
            amount.last += 1
            amount.may_be_version = False
            _multiply(amount, scale)


def _add_period(tokens: Tokens, amount: Amount) -> None:
    at = amount.last + 1
    if tokens.word(at) in ("per", "/") and tokens.word(at + 2) in ("per", "/"):
        at += 2  # As in "$10 per user per month".
    is_joined = tokens.word(at) in ("per", "/", "a", "an", "each", "every")
    period = UNITS.get(tokens.word(at + 1) if is_joined else PERIODS.get(tokens.word(at), ""))
    if period and period.dimension in ("duration", "months"):
        amount.last, amount.per = at + is_joined, period


def _add_a_half(tokens: Tokens, amount: Amount) -> None:
    if tokens.words[amount.last + 1 : amount.last + 4] == ["and", "a", "half"]:
        amount.last += 3
        amount.values = (amount.values[0] + _HALF,)


def _add_unit(tokens: Tokens, amount: Amount) -> None:
    before = tokens.word(amount.first - 1)
    if before in WRITTEN_FIRST and amount.first - 2 not in tokens.numbers:
        amount.first -= 1
        amount.unit = UNITS[before]
    at = amount.last + 1 + (tokens.word(amount.last + 1) in BEFORE_A_UNIT)
    for length in (3, 2, 1):
        phrase = tuple(tokens.words[at : at + length])
        unit = UNITS.get(UNIT_PHRASES.get(phrase) or " ".join(phrase))
        is_decade = phrase == ("s",) and amount.values[0] % 10 == 0 and amount.values[0] > 999
        is_next_amounts = tokens.word(at) in WRITTEN_FIRST and at + 1 in tokens.numbers
        # After a currency sign only a currency code may follow, as in "$5 CAD".
        if unit and not (is_decade or is_next_amounts) and (not amount.unit or tokens.word(at) in WRITTEN_FIRST):
            amount.last, amount.unit = at + len(phrase) - 1, unit
            return
    amount.counts_something = amount.unit is None and tokens.word(at).isalpha() and is_content(tokens.word(at))
