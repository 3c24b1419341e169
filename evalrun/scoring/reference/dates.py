"""Reads the date or the time of day that starts at a token."""

from evalrun.scoring.patterns import pattern
from evalrun.scoring.reference.quantities import Date, Day, Time, Weekday
from evalrun.scoring.reference.units import CARDINALS, MONTHS, ORDINALS, SHORT_WEEKDAYS, WEEKDAYS
from evalrun.scoring.tokens import Tokens

_YEAR_FIRST = pattern(r"([12]\d{3})[-/.年](\d\d?)[-/.月](\d\d?)(?!\d)")
_YEAR_LAST = pattern(r"(\d\d?)([-/.])(\d\d?)\2([12]\d{3}|(?<=/)\d\d)(?![\d/])")
# As a spreadsheet saves a date: 5-Mar-31.
_DASHED_MONTH = pattern(r"(\d\d?)-([a-z]{3})-(\d\d|[12]\d{3})(?!\d)")
_CLOCK = pattern(r"(\d\d?)(?:[:.]([0-5]\d)(?::00)?)?")
ORDINAL_ENDINGS = frozenset(("st", "nd", "rd", "th"))
_BETWEEN_PARTS = ORDINAL_ENDINGS | {"of", "the", "de", ",", "."}
_NOON = 12 * 60
NAMED_TIMES = {"noon": _NOON, "midday": _NOON, "midnight": 0}


def date_at(tokens: Tokens, place: int) -> Date | None:
    if place in tokens.numbers and (date := _in_digits(tokens, place)):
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


def weekday_at(tokens: Tokens, place: int) -> Weekday | None:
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
        return int(word), place + (tokens.word(place + 1) in ORDINAL_ENDINGS)
    if word in ("twenty", "thirty") and tokens.word(place + 1) in ORDINALS:
        return CARDINALS[word] + ORDINALS[tokens.word(place + 1)], place + 1
    return ORDINALS.get(word), place


def _in_digits(tokens: Tokens, place: int) -> Date | None:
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


def time_at(tokens: Tokens, place: int) -> Time | None:
    word = tokens.word(place)
    if word in NAMED_TIMES:
        return Time(place, place, (NAMED_TIMES[word],))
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
