"""Amounts, dates, times and codes: how a text writes them, and when two of them say the same."""

import re
from decimal import Decimal
from itertools import compress, count, pairwise
from typing import NamedTuple

import msgspec

from evalrun.base.patterns import pattern
from evalrun.scoring.reference.units import (
    BEFORE_A_UNIT,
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
    Unit,
)
from evalrun.scoring.tokens import Tokens, is_content
from evalrun.scoring.vocabulary import CARDINALS, FALLS, RISES

# Between miles and kilometres, a writer rounds.
_CONVERSION_ERROR = Decimal("0.01")
_ROUND_SIZES = frozenset(unit.size for unit in UNITS.values() if len(unit.size.normalize().as_tuple().digits) == 1)
_POUNDS = (UNITS["gbp"], UNITS["lb"])
_VALUE = pattern(r"-?(?:0?[1-9]|0|[1-9]\d{0,23})(?:\.\d{1,12})?")
_FRACTION = pattern(r"(\d\d?)/([1-9]\d?)(?![\d/]|[.,]\d)")
_PHONE = pattern(
    r"\d{1,4}(?:(?:[ -]|\) ?| ?\()\d{2,8}){2,4}(?!\d)|\d{3}\.\d{3}\.\d{4}(?!\d)|\d{10,15}(?<!000)(?![.,]?\d)"
)
_NUMBER_WORDS = frozenset((*CARDINALS, *ORDINALS, *ROMAN, *FRACTIONS, "a", "an", "half"))
_COUNTED_WITH_A = frozenset(("minute", "hour", "day", "week", "fortnight", "month", "year", "decade"))
_ONE_AS_PRONOUN = frozenset(("the", "no", "which", "this", "that", "any", "each"))
_RANGE_WORDS = frozenset(("to", "and", "or", "bis", "-"))
# "Rose from $5 to $7" is no range.
_CHANGES = (RISES | FALLS) - {"up", "down"}
_HALF = Decimal("0.5")
_MOST_NUMBER_WORDS = 16
_YEAR_FIRST = pattern(r"([12]\d{3})[-/.年](\d\d?)[-/.月](\d\d?)(?!\d)")
_YEAR_LAST = pattern(r"(\d\d?)([-/.])(\d\d?)\2([12]\d{3}|(?<=/)\d\d)(?![\d/])")
# As a spreadsheet saves a date: 5-Mar-31.
_DASHED_MONTH = pattern(r"(\d\d?)-([a-z]{3})-(\d\d|[12]\d{3})(?!\d)")
_CLOCK = pattern(r"(\d\d?)(?:[:.]([0-5]\d)(?::00)?)?")
_ORDINAL_ENDINGS = frozenset(("st", "nd", "rd", "th"))
_BETWEEN_PARTS = _ORDINAL_ENDINGS | {"of", "the", "de", ",", "."}
_NOON = 12 * 60
_NAMED_TIMES = {"noon": _NOON, "midday": _NOON, "midnight": 0}
_OPENERS = _NUMBER_WORDS | {*MONTHS, *WEEKDAYS, *SHORT_WEEKDAYS, *_NAMED_TIMES}


class Day(NamedTuple):
    """Any part may be left unsaid."""

    year: int | None
    month: int | None
    day: int | None

    def fits(self, other: "Day") -> bool:
        shared = [(mine, theirs) for mine, theirs in zip(self, other, strict=True) if mine and theirs]
        return bool(shared) and all(mine == theirs for mine, theirs in shared)


class Quantity(msgspec.Struct):
    first: int
    last: int
    """The places of its first and last token."""

    @property
    def kind(self) -> str:
        """Two quantities of one kind answer the same question."""
        return type(self).__name__.lower()

    def says(self, wanted: "Quantity") -> bool:
        raise NotImplementedError


class Amount(Quantity):
    values: tuple[Decimal, ...]
    """More than one for an ambiguous form, such as 1.250."""
    unit: Unit | None = None
    is_ordinal: bool = False
    may_be_version: bool = False
    """As 1.10 may, which is then not 1.1."""
    per: Unit | None = None
    """The month of "$10 a month"."""
    counts_something: bool = False
    """Whether a word follows that is no known unit."""
    ends_range: bool = False
    """As both numbers of "5 to 7 days" do."""
    step: Decimal = Decimal(0)
    """What one more in its last digit would add: 0.1 for 12.40, 100,000 for 1.2 million, and 0 for words."""
    scale: int = 1
    """The million of "1.2 million"."""
    may_be_year: bool = False
    """As 1990 may, and 1,990 may not."""

    @property
    def has_scale(self) -> bool:
        return self.scale > 1

    @property
    def year(self) -> int | None:
        return int(self.values[0]) if self.may_be_year and self.first == self.last and not self.unit else None

    @property
    def kind(self) -> str:
        if self.year:
            return "date"
        return "measure" if self.unit else "number"

    def says(self, wanted: Quantity) -> bool:
        if not isinstance(wanted, Amount):
            return False
        if self.per and wanted.per and self.per != wanted.per:
            return False
        if self.may_be_version != wanted.may_be_version and not (self.unit or wanted.unit):
            return False
        if self.unit is None or wanted.unit is None or self.unit == wanted.unit:
            lacks_unit = wanted.unit and not self.unit and self.counts_something
            return not lacks_unit and any(value in wanted.values for value in self.values)
        mine, theirs = _resolved(self.unit, wanted.unit), _resolved(wanted.unit, self.unit)
        if mine.dimension != theirs.dimension:
            return False
        given, asked = self.values[0] * mine.size, wanted.values[0] * theirs.size
        is_exact = mine.dimension in ("duration", "months") or {mine.size, theirs.size} <= _ROUND_SIZES
        return abs(given - asked) <= (0 if is_exact or mine == theirs else abs(asked) * _CONVERSION_ERROR)


def _resolved(unit: Unit, beside: Unit) -> Unit:
    """A pound is money or mass, as the other side has it."""
    if unit.dimension == "pounds":
        return next((pound for pound in _POUNDS if pound.dimension == beside.dimension), unit)
    return unit


class Date(Quantity):
    days: tuple[Day, ...]
    """Two when the day and the month could be swapped, as in 3/4/2031."""

    def says(self, wanted: Quantity) -> bool:
        """It may leave out the year of a day, which a reader takes as known."""
        if isinstance(wanted, Amount):
            return wanted.year is not None and self.days[0].year == wanted.year
        if not isinstance(wanted, Date):
            return False
        if len(self.days) == len(wanted.days) == 2:
            return self.days[0].fits(wanted.days[0])
        return any(mine.fits(asked) and (mine.day or not asked.day) for mine in self.days for asked in wanted.days)


class Time(Quantity):
    minutes: tuple[int, ...]
    """Since midnight. Two when it could be morning or evening."""

    def says(self, wanted: Quantity) -> bool:
        return isinstance(wanted, Time) and not set(self.minutes).isdisjoint(wanted.minutes)


class Weekday(Quantity):
    number: int

    def says(self, wanted: Quantity) -> bool:
        return isinstance(wanted, Weekday) and self.number == wanted.number


class Code(Quantity):
    """Digits that are no amount, such as 1.2.3 or 007."""

    digits: str

    def says(self, wanted: Quantity) -> bool:
        return isinstance(wanted, Code) and self.digits == wanted.digits


class Phone(Code):
    """Or any long number that is written in groups, such as that of an account."""

    def says(self, wanted: Quantity) -> bool:
        """A country's code may be left out."""
        if not isinstance(wanted, Phone):
            return False
        shorter, longer = sorted((self.digits.lstrip("0"), wanted.digits.lstrip("0")), key=len)
        return longer.endswith(shorter) and len(longer) - len(shorter) <= 3


def is_ordinal(quantity: Quantity) -> bool:
    return isinstance(quantity, Amount) and quantity.is_ordinal


def is_vaguer(given: Quantity, wanted: Quantity) -> bool:
    """Whether it is the year or the month of the wanted date, and no more."""
    if not isinstance(wanted, Date):
        return False
    if isinstance(given, Amount):
        return given.year is not None and given.year == wanted.days[0].year
    return isinstance(given, Date) and any(mine.fits(asked) for mine in given.days for asked in wanted.days)


def quantities_in(tokens: Tokens) -> list[Quantity]:
    found: list[Quantity] = []
    openers = compress(count(), map(_OPENERS.__contains__, tokens.words))
    for place in sorted([*tokens.numbers, *openers]):
        if not (found and place <= found[-1].last):
            quantity = _quantity_at(tokens, place)
            if quantity and not (found and _is_added_to(found[-1], quantity, tokens)):
                found.append(quantity)
    for low, high in pairwise(found):
        if isinstance(low, Amount) and isinstance(high, Amount) and _are_joined(tokens, low, high):
            # In "3 to 5 days" and "$3-5" the two share one unit, and in "1979-80" one century.
            low.unit, high.unit = low.unit or high.unit, high.unit or low.unit
            is_pair = tokens.word(low.last + 1) in ("and", "or") and tokens.word(low.first - 1) != "between"
            is_change = not _CHANGES.isdisjoint(tokens.words[max(0, low.first - 3) : low.first])
            if low.unit and low.unit == high.unit and low.values[0] < high.values[0] and not (is_pair or is_change):
                low.ends_range = high.ends_range = True
            if low.year and len(tokens.words[high.first]) == 2 and high.first == low.last + 1:
                high.values = (*high.values, low.year // 100 * 100 + high.values[0])[::-1]
    return found


def _quantity_at(tokens: Tokens, place: int) -> Quantity | None:
    if tokens.words[place] in ("a", "an"):
        following = tokens.word(place + 1)
        return _amount_at(tokens, place) if following in SCALES or following in _COUNTED_WITH_A else None
    for read in (_date_at, _weekday_at, _phone_at, _time_at, _amount_at):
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
        amount.values = tuple(-value for value in amount.values)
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
    amount.step = Decimal(10) ** -len(number.value.partition(".")[2].rstrip("0"))
    amount.may_be_year = _is_year(tokens.words[place]) and "1000" <= number.value < "2200"
    amount.may_be_version = number.value.endswith("0") and "." in number.value and not others
    following = tokens.word(place + 1)
    is_attached = tokens.text.startswith(following, number.end)
    if following in _ORDINAL_ENDINGS and is_attached:
        amount.last, amount.is_ordinal = place + 1, True
    elif following in FRACTIONS:
        amount.last, amount.values, amount.step = place + 1, (amount.values[0] + FRACTIONS[following],), Decimal(0)
    elif is_attached and (following == "k" or (following in "mb" and tokens.word(place - 1) in WRITTEN_FIRST)):
        _scale(amount, {"k": 10**3, "m": 10**6}.get(following, 10**9))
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


def _scale(amount: Amount, factor: int) -> None:
    """Takes in the next token, which is the scale."""
    amount.values = tuple(value * factor for value in amount.values)
    amount.step *= factor
    amount.last += 1
    amount.scale *= factor
    amount.may_be_version = False


def _add_scales(tokens: Tokens, amount: Amount) -> None:
    """Up to two, as in "5 hundred thousand"."""
    for _ in range(2):
        if scale := SCALES.get(tokens.word(amount.last + 1)):
            _scale(amount, scale)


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
        amount.values, amount.step = (amount.values[0] + _HALF,), Decimal(0)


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


def _date_at(tokens: Tokens, place: int) -> Date | None:
    if place in tokens.numbers and (date := _date_in_digits(tokens, place)):
        return date
    day, last = _day_at(tokens, place)
    month_at = _next_part(tokens, last) if day else place
    month = MONTHS.get(tokens.word(month_at))
    if month is None:
        return None
    last = month_at
    if day is None:
        day, day_ends = _day_at(tokens, _next_part(tokens, last))
        last = day_ends if day else last
    year = None
    if _is_year(word := tokens.word(year_at := _next_part(tokens, last))):
        year, last = int(word), year_at
    is_month = day or year or _is_month_alone(tokens, place)
    return Date(place, last, (Day(year, month, day),)) if is_month else None


def _is_month_alone(tokens: Tokens, place: int) -> bool:
    """Jan is more often a name, and "may" a verb."""
    word = tokens.words[place]
    if word == "may":
        return word in tokens.capitalised or tokens.word(place + 1) in (".", ",", "and", "or", "to")
    return len(word) > 3


def _weekday_at(tokens: Tokens, place: int) -> Weekday | None:
    word = tokens.words[place]
    if word in WEEKDAYS:
        return Weekday(place, place, WEEKDAYS[word])
    # "Sun" and "sat" are days only beside another day or a time.
    near = (tokens.word(at) for at in (place - 2, place - 1, place + 1, place + 2))
    if word in SHORT_WEEKDAYS and any(other in SHORT_WEEKDAYS or other in ("am", "pm") for other in near):
        return Weekday(place, place, SHORT_WEEKDAYS[word])
    return None


def _is_year(word: str) -> bool:
    return len(word) == 4 and word.isdecimal()


def _next_part(tokens: Tokens, place: int) -> int:
    following = place + 1
    while following < place + 3 and tokens.word(following) in _BETWEEN_PARTS:
        # Only a number or an abbreviation has a full stop that ends no sentence.
        if tokens.word(following) == "." and len(tokens.word(following - 1)) > 4:
            break
        following += 1
    return following


def _day_at(tokens: Tokens, place: int) -> tuple[int | None, int]:
    """The day of a month, and the place of its last token."""
    word = tokens.word(place)
    if len(word) <= 2 and word.isdecimal() and 1 <= int(word) <= 31:
        return int(word), place + (tokens.word(place + 1) in _ORDINAL_ENDINGS)
    if word in ("twenty", "thirty") and tokens.word(place + 1) in ORDINALS:
        return CARDINALS[word] + ORDINALS[tokens.word(place + 1)], place + 1
    return ORDINALS.get(word), place


def _date_in_digits(tokens: Tokens, place: int) -> Date | None:
    start = tokens.numbers[place].start
    if written := _YEAR_FIRST.match(tokens.text, start):
        days = [Day(*map(int, written.groups()))]
    elif written := _YEAR_LAST.match(tokens.text, start):
        one, other, year = int(written[1]), int(written[3]), int(written[4])
        year += 2000 if year < 100 else 0
        days = [Day(year, other, one)]
        if written[2] != "." and one != other:
            days.append(Day(year, one, other))
    elif (written := _DASHED_MONTH.match(tokens.text, start)) and written[2] in MONTHS:
        year = int(written[3])
        centuries = (2000, 1900) if year < 100 else (0,)
        days = [Day(century + year, MONTHS[written[2]], int(written[1])) for century in centuries]
    else:
        return None
    real = tuple(day for day in days if 1 <= (day.month or 0) <= 12 and 1 <= (day.day or 0) <= 31)
    inside = (at for at in range(place, place + 5) if at in tokens.numbers and tokens.numbers[at].end <= written.end())
    return Date(place, max(inside), real) if real and tokens.numbers[place].end <= written.end() else None


def _time_at(tokens: Tokens, place: int) -> Time | None:
    word = tokens.word(place)
    if word in _NAMED_TIMES:
        return Time(place, place, (_NAMED_TIMES[word],))
    clock = _CLOCK.fullmatch(str(CARDINALS.get(word, word)))
    if clock is None or int(clock[1]) > 24:
        return None
    hour, minute = int(clock[1]), int(clock[2] or 0)
    morning = hour % 12 * 60 + minute
    following, last = tokens.word(place + 1), place + 1
    if following + tokens.word(place + 2) in ("am", "pm", "oclock"):
        following, last = following + tokens.word(place + 2), place + 2
    if following in ("am", "pm", "noon"):
        return Time(place, last, (morning if following == "am" else morning + _NOON,))
    if following not in ("oclock", "uhr"):
        if ":" not in word:
            return None
        last = place
    if hour > 12 or word.startswith("0"):
        return Time(place, last, (hour % 24 * 60 + minute,))
    return Time(place, last, (morning, morning + _NOON))
