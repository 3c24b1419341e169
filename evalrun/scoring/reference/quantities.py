"""Amounts, dates, times and codes, and when two of them say the same."""

from decimal import Decimal
from typing import NamedTuple

import msgspec

from evalrun.scoring.reference.units import UNITS, Unit

# Between miles and kilometres, a writer rounds.
_CONVERSION_ERROR = Decimal("0.01")
_ROUND_SIZES = frozenset(unit.size for unit in UNITS.values() if len(unit.size.normalize().as_tuple().digits) == 1)
_POUNDS = (UNITS["gbp"], UNITS["lb"])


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

    @property
    def year(self) -> int | None:
        value = self.values[0]
        is_year = self.unit is None and self.first == self.last and 1000 <= value < 2200 and value == int(value)
        return int(value) if is_year else None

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
