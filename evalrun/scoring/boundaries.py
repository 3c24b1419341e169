"""Whether a span of a folded text is made of whole words and whole numbers."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from evalrun.scoring.folding import UNSPACED, Folded
from evalrun.scoring.numbers import CURRENCY_SIGNS, after_currency_code, unit_follows
from evalrun.scoring.patterns import pattern, unicode_pattern

_NEEDS_NO_BOUNDARY = unicode_pattern(rf"[{UNSPACED}\p{{Hangul}}\p{{Arabic}}\p{{Hebrew}}]")
_FRACTIONS = "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
_NEGATING_PREFIX = pattern(r"\b(?:non|un|nicht)-$")
_LONGEST_AFFIX = 6


@dataclass(frozen=True)
class _Affixes:
    """What a script joins to a word. A short word gets fewer, or it would be found in many that are unrelated."""

    letters: str
    prefix: str
    suffix: str
    short_prefix: str
    short_suffix: str
    long_suffix: str = ""

    def allow(self, text: str, start: int, end: int) -> bool:
        letter = f"[{self.letters}]"
        words = re.findall(f"{letter}+", text[start:end])
        if not words:
            return True
        before = re.search(f"{letter}*$", text[max(0, start - _LONGEST_AFFIX - 1) : start])
        after = re.match(f"{letter}*", text[end : end + _LONGEST_AFFIX + 1])
        assert before and after
        prefix, suffix = self.prefix, self.suffix
        if len(words[0]) <= 2:
            prefix = self.short_prefix
        if len(words[-1]) <= 2:
            suffix = self.short_suffix
        elif len(words[-1]) > 3:
            suffix += self.long_suffix
        begins_well = not text.startswith(words[0], start) or re.fullmatch(f"(?:{prefix})?", before[0])
        ends_well = not text.endswith(words[-1], 0, end) or re.fullmatch(f"(?:{suffix})?", after[0])
        return bool(begins_well and ends_well)


# With those of Persian, which shares the script.
_ARABIC = _Affixes(
    letters="\u0621-\u064a\u066e-\u06d3",
    prefix="[وف]?(?:[بكل]?(?:ال)?|لل|س)|ن?می",
    suffix="(?:ات|ي|ت)?(?:ه|ها|هم|هن|هما|ك|كم|كن|كما|نا|ني|ي)|ات|ان|ين|ون|وا|ا|ت|ية|تين|تان|های?ی?|ا?ی|تر|ترین|[متش]ان|ش",
    short_prefix="[وف]?(?:[بك]?ال|لل)?",
    short_suffix="ها|هم|هما|كم",
    long_suffix="|ة|يين|يون|يا",
)
_HEBREW = _Affixes(
    letters="\u05d0-\u05ea",
    prefix="ו?(?:כ?ש)?[בכלמ]?ה?",
    suffix="ים|ות|ית|יים|(?:ות)?י?(?:ו|ה|ך|י|נו|כם|כן|הם|הן)|ם|ן|ת",
    short_prefix="ו?ש?ה?",
    short_suffix="ים|ות",
)


def is_whole(text: Folded, start: int, end: int) -> bool:
    return _begins(text, start) and _ends(text, end) and _affixes_are_real(text, start, end)


def _affixes_are_real(text: str, start: int, end: int) -> bool:
    for edge in (text[start], text[end - 1]):
        if "\u05d0" <= edge <= "\u06d3":
            return _ARABIC.allow(text, start, end) and _HEBREW.allow(text, start, end)
    return True


def _begins(text: Folded, start: int) -> bool:
    if _at(text, start - 1) == "-" and _NEGATING_PREFIX.search(text, max(0, start - 6), start):
        return False
    # A term may begin at a minus, a currency sign or the digits.
    digits_at = start + (text[start] == "-")
    digits_at += _at(text, digits_at) in CURRENCY_SIGNS
    if _at(text, digits_at) in "0123456789." and (number := text.numbers.holding(digits_at)):
        has_minus = text[start] == "-" or (text[digits_at - 1 : digits_at] == "-" and digits_at > start)
        if number.start < digits_at or has_minus != (number.sign_at is not None):
            return False
        if start == digits_at and _splits_word(text, start):
            return after_currency_code(text, number)
    return not _splits_word(text, start)


def _ends(text: Folded, end: int) -> bool:
    last = text[end - 1]
    if last in "0123456789.,:" and (number := text.numbers.holding(end - 1)):
        return number.end == end and (not _splits_word(text, end) or unit_follows(text, number))
    if last == "n" and text.startswith("'t", end) and not _is_word(_at(text, end + 2)):
        return False
    return not _splits_word(text, end)


@lru_cache(maxsize=8192)
def _is_word(character: str) -> bool:
    """Whether the character, beside another such, continues a word."""
    if character.isascii():
        return character.isalnum()
    category = unicodedata.category(character)
    if category == "Nd" or character in _FRACTIONS:
        return True
    return category[0] in "LM" and not _NEEDS_NO_BOUNDARY.match(character)


def _at(text: str, index: int) -> str:
    return text[index] if 0 <= index < len(text) else " "


def _splits_word(text: str, cut: int) -> bool:
    before, after = _at(text, cut - 1), _at(text, cut)
    if before == "_":
        before = _at(text, cut - 2)
    elif after == "_":
        after = _at(text, cut + 1)
    return _is_word(before) and _is_word(after)
