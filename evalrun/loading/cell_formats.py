"""A workbook cell's value as the text that its author sees: 1889 and 15%, not 1889.0 and 0.15."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from itertools import takewhile
from operator import eq, ge, gt, le, lt, ne

_MONTHS = "January February March April May June July August September October November December"
_ESCAPED = re.compile(r"_x(00[01][0-9A-Fa-f])_")
_NOT_CODES = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')
_SECTION = re.compile(r"""((?:"[^"]*"|\[[^\]]*\]|[\\_*].|[^;])*)(?:;|$)""")
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {"<": lt, "<=": le, ">": gt, ">=": ge, "=": eq, "<>": ne}
_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[[^\]]*\]|[_*].|(?P<code>General|[eE][-+]|.)', re.IGNORECASE
)
_CURRENCY = re.compile(r"[$€£¥₹₩₽]")
_PLACES = ("0", "#", "?")


def cell_text(value: object, number_format: str) -> str:
    if isinstance(value, str):
        text = _ESCAPED.sub(lambda escape: chr(int(escape[1], 16)), value)
        return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n").strip()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return _number(value, number_format)
    codes = _NOT_CODES.sub("", number_format).partition(";")[0].lower()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}" + (f":{seconds:02}" if "s" in codes else "")
    if isinstance(value, datetime) and value.time() != time() and "h" in codes:
        return f"{_date(value, codes)} {_time(value.time())}"
    if isinstance(value, date):
        return _date(value, codes)
    return _time(value) if isinstance(value, time) else str(value)


def _number(value: float, number_format: str) -> str:
    """Less thousands separators and currency signs, and with a minus sign however the sheet marks a loss."""
    # Spreadsheets keep 15 digits: beyond them is the noise of 0.1 + 0.2.
    number = Decimal(value) if isinstance(value, int) else Decimal(f"{value:.15g}")
    tokens = _tokens(_section_for(number, number_format))
    codes = "".join(text for text, is_code in tokens if is_code)
    number = number.scaleb(2 * codes.count("%"))
    places = [index for index, (text, is_code) in enumerate(tokens) if is_code and text in (*_PLACES, "General")]
    # Rounded to a power of ten or a fraction, it would be another number to any reader.
    if not places or not number.is_finite() or re.search(r"[eE][-+]|/", codes) or number.adjusted() > 15:
        return f"{number:f}" + "%" * ("%" in codes)
    start, end = places[0], places[-1] + 1
    if tokens[start - 1 : start] == [(".", True)]:
        start -= 1
    before, after = _shown(tokens[:start]), _shown(tokens[end:])
    if "General" in codes:
        digits = f"{abs(number):f}"
    else:
        thousands = len(list(takewhile((",", True).__eq__, tokens[end:])))
        digits = _digits(abs(number).scaleb(-3 * thousands), tokens[start:end])
    if number < 0 and before.startswith("(") and after.endswith(")"):
        before, after = before[1:], after[:-1]
    sign = "-" if number < 0 and re.search("[1-9]", digits) else ""
    return sign + (before.removeprefix("-") + digits + after).strip()


def _section_for(number: Decimal, number_format: str) -> str:
    """A format has one for each of its conditions, or else for positive numbers, negative ones and zero."""
    sections = _SECTION.findall(number_format)[:-1] or [""]
    if any(map(_CONDITION.search, sections)):
        for section in sections:
            condition = _CONDITION.search(section)
            if not condition or _COMPARISONS[condition[1]](number, Decimal(condition[2])):
                return str(section)
        return ""
    # Accounts show zero as a dash, which is no answer. The first section shows it as a number.
    return str(sections[1] if number < 0 and len(sections) > 1 else sections[0])


@lru_cache(maxsize=256)
def _tokens(section: str) -> list[tuple[str, bool]]:
    """Each with whether it is a code, as against text to be shown. Colours and padding are left out."""
    tokens = []
    for token in _TOKEN.finditer(section):
        if code := token["code"]:
            tokens.append((code.capitalize() if len(code) > 2 else code, True))
        elif text := token["quoted"] or token["escaped"]:
            tokens.append((text, False))
    return tokens


def _shown(tokens: list[tuple[str, bool]]) -> str:
    texts = (text for text, is_code in tokens if not (is_code and text in ",.@"))
    return _CURRENCY.sub("", "".join(texts))


def _digits(number: Decimal, tokens: list[tuple[str, bool]]) -> str:
    """Fills the places from the right, between texts such as the dash of 00000-000."""
    point = tokens.index((".", True)) if (".", True) in tokens else len(tokens)
    decimals = [text for text, is_code in tokens[point:] if is_code and text in _PLACES][:12]
    whole, _, fraction = f"{number.quantize(Decimal(1).scaleb(-len(decimals)), ROUND_HALF_UP):f}".partition(".")
    fraction = fraction.rstrip("0").ljust(decimals.count("0"), "0")
    left = list(whole.lstrip("0"))
    shown = []
    for text, is_code in reversed(tokens[:point]):
        if not is_code or text not in (*_PLACES, ","):
            shown.append(text)
        elif text != "," and (left or text == "0"):
            shown.append(left.pop() if left else "0")
    whole = "".join([*left, *reversed(shown)]) or "0"
    return f"{whole}.{fraction}" if fraction else whole


def _date(value: date, codes: str) -> str:
    """Words where the sheet shows a month's name. In digits the order is the reader's locale's, so it is ISO."""
    if "mmm" not in codes:
        return f"{value.year:04}-{value.month:02}-{value.day:02}"
    day, year = f"{value.day} " if "d" in codes else "", f" {value.year}" if "y" in codes else ""
    return day + _MONTHS.split()[value.month - 1] + year


def _time(value: time) -> str:
    return f"{value.hour}:{value.minute:02}" + (f":{value.second:02}" if value.second else "")
