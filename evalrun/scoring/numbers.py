"""Finds the numbers in a folded text, and reads their values. docs/checks.md states the rules."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

import msgspec

from evalrun.base.patterns import pattern

CURRENCY_SIGNS = "$€£¥₹₩₽₺₪₫฿₴₦₱¢"
# A pattern that opens with a plain class, and no repeat, is searched for several times faster.
_DIGITS = r"[0-9][0-9]*(?:[.,:][0-9]+|['_][0-9]{3}(?![0-9]))*"
_SPACED_DIGITS = r"(?<![0-9] )(?<![+.,:])[1-9][0-9]{0,2}(?: [0-9]{3})+(?! ?[0-9]|-[a-z])(?:[.,][0-9]+)?"
_RUN = pattern(_DIGITS)
_SPACED_RUN = pattern(rf"(?=[0-9])(?:{_SPACED_DIGITS}|{_DIGITS})")
_SPACED_GROUP = pattern(r"[0-9] [0-9]{3}")
_IN_COLUMNS = pattern(r"\d(?:\s\s+|[\t\r\n])\d{3}")
_DOTTED_DATE = pattern(r"[0-3]?\d\.[0-3]?\d\.(?P<last>[12]\d{3})|(?P<first>[12]\d{3})\.[01]?\d\.[0-3]?\d")
_DAY_AND_YEAR = pattern(r"[0-3]?\d,(?P<last>[12]\d{3})")
_DECIMAL = pattern(r"(?P<whole>0|[1-9]\d*|)[.,](?P<fraction>\d+)")
_GROUPED = pattern(
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[,.'_ ])\d{3}(?:(?P=mark)\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3})"
    r"(?:(?!(?P=mark))[.,](?P<fraction>\d+))?"
)
_ONE_GROUP = pattern(r"[1-9]\d{0,2}[.,]\d{3}")
_AFTER_LABEL = pattern(
    r"(?:\b(?:v|ver|version|release|build|firmware|section|chapter|clause|article|rule|page|room|step|table|figure|top)"
    r"|§)[.:]? ?$"
)
_AFTER_MONTH = pattern(
    r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]*(?:ary|ber)|ch|il|e|y|ust)?\.? $"
)
# "1990年-1995年" is a range, and "気温は-8度" is not.
_AFTER_COUNTER = pattern(r"\d[\u30a0-\u30ff\u4e00-\u9fff\uac00-\ud7af]{1,3}(?<![为為是到至约約은는])$")
_CURRENCY_CODES = "usd|eur|gbp|chf|jpy|cny|rmb|inr|cad|aud|rs"
_AFTER_CURRENCY_CODE = pattern(rf"\b(?:{_CURRENCY_CODES})$")
_UNIT = pattern(
    r"(?:[kmµμn]?g|[kcmµμn]?m|[mcd]?l|[mµμn]?s|[kmgtp]i?b|[kmg]bps|[kmg]?hz|[kmg]?wh?|[km]?v|m?ah|ma|k?cal|k?pa|kgs|lbs?"
    r"|oz|ft|in|yd|mi|mph|kph|kmh|rpm|fps|dpi|psi|bar|db|px|pt|h|hrs?|hours?|mins?|minutes?|secs?|seconds?|days?"
    rf"|weeks?|months?|yrs?|years?|am|pm|x|euros?|{_CURRENCY_CODES}|кг|км|мм|см|мл|мг|гб|мб|руб|[гмлч])(?![a-zа-я0-9])"
)
_AFTER_DECADE_WORD = pattern(r"(?:\b(?:the|his|her|their|my|your|early|late|mid)[ -]|')$")
_MILLIONS_OF = pattern(r"m (?:people|[a-z]{3,}s)\b")
_MEASURE_FOLLOWS = pattern(rf" ?(?:[%°{CURRENCY_SIGNS}]|(?!in\b)(?:dollar|pound|percent|met[er]|{_UNIT.pattern}))")
CITATION = pattern(
    r"\[\^?(?:(?:id|docs?|document|sources?|src|refs?|reference|citation|cite|passage|chunk|context)[ :_#-]{0,2})?"
    r"\d{1,3}(?: ?[,;-] ?(?:[a-z]{2,9}[ :_]{0,2})?\d{1,3}){0,20}\^?\]"
    r"|\((?:sources?|doc|document|ref|citation|passage)[ :.#]{1,2}\d{1,3}(?:, ?\d{1,3}){0,20}\)"
    r"|##\d{1,3}\$\$|【\d{1,3}(?:[:,]\d{1,3})*(?:†[^】]{0,80})?】|\[\d{1,3}(?::\d{1,3})?†[^\]]{0,80}\]"
    r"|<sup>\[?\d{1,3}\]?</sup>"
)
_BEFORE_A_LIST = pattern(r"(?:\b(?:is|are|list|array|interval|range) |= ?|': ?)$")


class Number(msgspec.Struct):
    """`start` and `end` hold its digits and separators."""

    start: int
    end: int
    value: str
    """In one spelling, such as "-7250.5". What has no sure value, such as "007" or "1.2.3", stays as written."""
    sign_at: int | None = None
    """Where its minus stands, which may be before a currency sign."""
    might_be: tuple[str, ...] = ()
    """The values that an ambiguous form has in other conventions."""
    is_measure: bool = False
    """Whether a currency or a unit shows that it is no version."""
    is_citation: bool = False


class Numbers:
    """The numbers of one text, in order."""

    def __init__(self, text: str, written: str) -> None:
        # Once folded, the line breaks and tabs of a table look like the space in "7 250".
        runs = _SPACED_RUN if _SPACED_GROUP.search(text) and not _IN_COLUMNS.search(written) else _RUN
        self.all = [number for run in runs.finditer(text) for number in _read_run(text, *run.span())]
        self._starts = [number.start for number in self.all]
        for start, end in citations(text) if self.all else ():
            for number in self.all[bisect_right(self._starts, start) : bisect_right(self._starts, end - 1)]:
                number.is_citation = True

    def holding(self, index: int) -> Number | None:
        """The number of which this character is a part."""
        place = bisect_right(self._starts, index) - 1
        if place >= 0 and index < self.all[place].end:
            return self.all[place]
        return None

    @cached_property
    def by_value(self) -> dict[str, list[Number]]:
        """Under each value that they have or might have."""
        found: dict[str, list[Number]] = {}
        for number in self.all:
            for value in {number.value, *number.might_be}:
                found.setdefault(value, []).append(number)
        return found


def citations(text: str) -> Iterator[tuple[int, int]]:
    """The spans of markers such as [3], but not of a list that is itself the answer."""
    if any(opening in text for opening in ("[", "(", "##", "【", "<sup>")):
        for marker in CITATION.finditer(text):
            is_data = text in (marker[0], f"{marker[0]}.") or _follows(_BEFORE_A_LIST, text, marker.start())
            if not (is_data and marker[0][1].isdigit()):
                yield marker.span()


def have_one_value(one: Number, other: Number) -> bool:
    if one.value == other.value:
        return True
    # The term 1.10 may be a version, but not where the text has "$1.1".
    return other.is_measure and one.might_be == (other.value,) and "." in one.value


def unit_follows(text: str, number: Number) -> bool:
    """Whether the letters right after it are a unit, as in 5kg, and not a part of it, as in 5th, $5m or 1990s."""
    unit = _UNIT.match(text, number.end)
    if unit is None or "a" <= text[number.start - 1 : number.start] <= "z":
        return False
    if unit[0] == "m":
        return not _after_currency_sign(text, number.start) and not _MILLIONS_OF.match(text, number.end)
    if unit[0] == "s" and number.value.endswith("0"):
        return len(number.value) != 4 and not _follows(_AFTER_DECADE_WORD, text, number.start)
    return True


def after_currency_code(text: str, number: Number) -> bool:
    return _follows(_AFTER_CURRENCY_CODE, text, number.start)


def _follows(words: re.Pattern[str], text: str, index: int) -> bool:
    return words.search(text, max(0, index - 12), index) is not None


def _after_currency_sign(text: str, index: int) -> bool:
    return index > 0 and text[index - 1] in CURRENCY_SIGNS


def _read_run(text: str, start: int, end: int) -> Iterator[Number]:
    digits = text[start:end]
    if digits.isdigit() and text[start - 1 : start] != ".":
        yield _signed(text, Number(start, end, digits))
    elif " " in digits and (_follows(_AFTER_LABEL, text, start) or _follows(_AFTER_MONTH, text, start)):
        for run in _RUN.finditer(text, start, end):
            yield from _read_run(text, *run.span())
    elif date := _date_in(text, start, end):
        cut = date.start("last") - 1 if date["last"] else date.end("first")
        yield Number(start, cut, text[start:cut])
        yield Number(cut + 1, end, text[cut + 1 : end])
    else:
        if _has_leading_point(text, start) and digits.isdigit():
            start -= 1
        yield _signed(text, _read_value(text, start, end))


def _date_in(text: str, start: int, end: int) -> re.Match[str] | None:
    if _follows(_AFTER_MONTH, text, start) and (date := _DAY_AND_YEAR.fullmatch(text, start, end)):
        return date
    return _DOTTED_DATE.fullmatch(text, start, end)


def _has_leading_point(text: str, start: int) -> bool:
    """As in "is .5", and not in "No.5" or "wait...5"."""
    if text[start - 1 : start] != ".":
        return False
    return start == 1 or text[start - 2] in f" ([{{=<>~≈+-:{CURRENCY_SIGNS}"


def _read_value(text: str, start: int, end: int) -> Number:
    digits = text[start:end]
    number = Number(start, end, digits)
    number.is_measure = _after_currency_sign(text, start) or bool(_MEASURE_FOLLOWS.match(text, end))
    if _ONE_GROUP.fullmatch(digits):
        whole, fraction = digits[:-4], digits[-3:]
        if "," in digits:
            number.value, number.might_be = whole + fraction, (_spelled(whole, fraction),)
        else:
            number.might_be = (whole + fraction, _spelled(whole, fraction))
    elif parts := _GROUPED.fullmatch(digits):
        number.value = _spelled("".join(filter(str.isdigit, parts["whole"])), parts["fraction"] or "")
    elif parts := _DECIMAL.fullmatch(digits):
        value = _spelled(parts["whole"], parts["fraction"])
        if _may_be_version(text, number, parts) and value != digits:
            number.might_be = (value,)
        else:
            number.value = value
    return number


def _may_be_version(text: str, number: Number, parts: re.Match[str]) -> bool:
    """Version 1.10 is not version 1.1."""
    if number.is_measure or "," in parts[0] or not parts["fraction"].strip("0"):
        return False
    return (parts["fraction"] == "10" and parts["whole"] not in ("", "0")) or _follows(_AFTER_LABEL, text, number.start)


def _spelled(whole: str, fraction: str) -> str:
    return f"{whole or 0}.{fraction}".rstrip("0").removesuffix(".")


def _signed(text: str, number: Number) -> Number:
    hyphen = number.start - 1 - _after_currency_sign(text, number.start)
    if hyphen >= 0 and text[hyphen] == "-" and _is_minus(text, hyphen):
        number.sign_at = hyphen
        number.value = f"-{number.value}"
        number.might_be = tuple(f"-{value}" for value in number.might_be)
    return number


def _is_minus(text: str, hyphen: int) -> bool:
    """A hyphen after a word or a number joins, as in "covid-19" and "5%-10%"."""
    if hyphen == 0 or text[hyphen - 1] in " ([{=<>≈~≤≥:;,|*×^→。、":
        return True
    before = text[hyphen - 1]
    if before in CURRENCY_SIGNS or before == "'":
        return hyphen == 1 or not (text[hyphen - 2].isascii() and text[hyphen - 2].isdigit())
    return before >= "\u3040" and before.isalpha() and not _follows(_AFTER_COUNTER, text, hyphen)
