"""Knows a text again after a spreadsheet has opened and saved it."""

import re
import unicodedata
from decimal import Decimal

from evalrun.report.wording import visible

# Less than a cell holds, so that it does not matter where a long text was cut.
_COMPARED = 30_000
_NUMBER = re.compile(r"[-+]?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:e[-+]?\d{1,3})?", re.IGNORECASE | re.ASCII)
_AUTOCORRECTED = str.maketrans("‘’“”–—", "''\"\"--")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_PART = re.compile(rf"\d{{1,4}}|(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}", re.IGNORECASE | re.ASCII)
_DATE_SEPARATORS = re.compile(r"[-/., ]+")


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def canonical(text: str) -> str:
    """Without the guard against formulas, and what saving changes: spacing, quotes, and how a value is spelt."""
    shown = visible(unix_lines(text[: 4 * _COMPARED])).lstrip("' \t\n")[:_COMPARED]
    plain = unicodedata.normalize("NFC", " ".join(shown.split())).translate(_AUTOCORRECTED)
    if _NUMBER.fullmatch(plain):
        return str(Decimal(plain).normalize())
    return plain.lower() if plain.lower() in ("true", "false") else plain


def is_same(saved: str, original: str) -> bool:
    if saved == original:
        return True
    saved, original = canonical(saved), canonical(original)
    return saved == original or _lost_characters(saved, original) or _respelt_date(saved, original)


def _lost_characters(saved: str, original: str) -> bool:
    """An old code page has "?" for each character that it lacks."""
    if "?" not in saved or len(saved) != len(original):
        return False
    return all(now == was or (now == "?" and not was.isascii()) for now, was in zip(saved, original, strict=True))


def _respelt_date(saved: str, original: str) -> bool:
    """Such as 18-May-18 for May 18, 2018. Two dates of one form are two dates."""
    parts = _date_parts(saved)
    if not parts or parts != _date_parts(original):
        return False
    return _DATE_PART.sub("#", saved) != _DATE_PART.sub("#", original) and " " not in saved


def _date_parts(text: str) -> list[int] | None:
    words = _DATE_SEPARATORS.split(text.lower(), maxsplit=3)
    if len(words) not in (2, 3) or _NUMBER.fullmatch(text) or not all(map(_DATE_PART.fullmatch, words)):
        return None
    return sorted(int(word) % 100 if word.isdigit() else _MONTHS.index(word[:3]) + 1 for word in words)
