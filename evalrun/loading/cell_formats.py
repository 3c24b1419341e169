"""A workbook cell's value as the text that its author sees: 1889 and 15%, not 1889.0 and 0.15."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal

_MONTHS = "January February March April May June July August September October November December"
_ESCAPED = re.compile(r"_x(00[01][0-9A-Fa-f])_")
_NOT_CODES = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')
_DIGITS = re.compile(r"[#,]*(?P<whole>0+)(?:\.(?P<decimals>0{1,15}))?")


def cell_text(value: object, number_format: str) -> str:
    if isinstance(value, str):
        text = _ESCAPED.sub(lambda escape: chr(int(escape[1], 16)), value)
        return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n").strip()
    if isinstance(value, bool):
        return str(value).lower()
    codes = _NOT_CODES.sub("", number_format).partition(";")[0].strip(" $€£¥").lower()
    if isinstance(value, int | float):
        return _number(value, codes)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}" + (f":{seconds:02}" if "s" in codes else "")
    if isinstance(value, datetime) and value.time() != time() and "h" in codes:
        return f"{_date(value, codes)} {_time(value.time())}"
    if isinstance(value, date):
        return _date(value, codes)
    return _time(value) if isinstance(value, time) else str(value)


def _number(value: float, codes: str) -> str:
    # Spreadsheets keep 15 digits: beyond them is the noise of 0.1 + 0.2.
    number = Decimal(value) if isinstance(value, int) else Decimal(f"{value:.15g}")
    sign = "%" if codes.endswith("%") else ""
    if sign:
        number = number.scaleb(2)
    digits = _DIGITS.fullmatch(codes.removesuffix("%").strip())
    if not digits or abs(number) >= 10**12:
        return f"{number:f}{sign}"
    decimals = len(digits["decimals"] or "")
    whole, point, fraction = f"{number.quantize(Decimal(1).scaleb(-decimals), ROUND_HALF_UP):f}".partition(".")
    return whole.zfill(len(digits["whole"])) + point + fraction + sign


def _date(value: date, codes: str) -> str:
    """Words where the sheet shows a month's name. In digits the order is the reader's locale's, so it is ISO."""
    if "mmm" not in codes:
        return f"{value.year:04}-{value.month:02}-{value.day:02}"
    day, year = f"{value.day} " if "d" in codes else "", f" {value.year}" if "y" in codes else ""
    return day + _MONTHS.split()[value.month - 1] + year


def _time(value: time) -> str:
    return f"{value.hour}:{value.minute:02}" + (f":{value.second:02}" if value.second else "")
