"""Finds terms in texts: words whole, and numbers by value. docs/checks.md states the rules."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, product

from evalrun.base.patterns import pattern, unicode_pattern
from evalrun.scoring.folding import UNSPACED, Folded, fold, fold_recurring, occurrences
from evalrun.scoring.numbers import CURRENCY_SIGNS, Number, after_currency_code, have_one_value, unit_follows

__all__ = ["Folded", "Term", "find", "fold", "near_miss", "places", "quoted", "spans", "wordings"]
Term = str | Sequence[str]
"""One wording, or alternatives of which any will do."""
_Span = tuple[int, int]
_Equality = Callable[[Number, Number], bool]
_NEEDS_NO_BOUNDARY = unicode_pattern(rf"[{UNSPACED}\p{{Hangul}}\p{{Arabic}}\p{{Hebrew}}]")
_FRACTIONS = "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
_NEGATING_PREFIX = pattern(r"\b(?:non|un|nicht)-$")
_LONGEST_AFFIX = 6


def wordings(term: Term) -> Sequence[str]:
    return (term,) if isinstance(term, str) else term


def quoted(term: Term) -> str:
    return " or ".join(f'"{wording}"' for wording in wordings(term))


def find(term: Term, texts: Sequence[Folded], *, whole_words: bool = True) -> str | None:
    """The first wording of `term` that one of the texts holds."""
    for wording in wordings(term):
        wanted = fold_recurring(wording)
        for text in texts:
            # Most terms are in few of the passages, and this spares those a search.
            could_hold = wanted in text or wanted.numbers.all or "ı" in wanted or "ı" in text
            if could_hold and any(spans(wording, text, whole_words=whole_words)):
                return wording
    return None


def spans(wording: str, text: Folded, *, whole_words: bool = True) -> Iterator[_Span]:
    """The start and end of each match in the folded text. One may come twice."""
    wanted = fold_recurring(wording)
    yield from _same_spelling(wanted, text, whole_words)
    yield from _same_numbers(wanted, text, have_one_value)
    if "ı" in wanted or "ı" in text:
        yield from _same_spelling(wanted.as_turkish, text.as_turkish, whole_words)


def places(wordings: Sequence[str], text: str, *, whole_words: bool = True) -> list[tuple[int, int]]:
    """The start and end of each match of any of the wordings, in order. They may overlap."""
    folded = fold(text)
    matches = sorted({span for wording in wordings for span in spans(wording, folded, whole_words=whole_words)})
    if not matches or (len(folded) == len(text) and folded == text.lower()):
        return matches
    # Folding keeps every letter and digit, so a place is known by how many stand before it.
    in_folded = [0, *accumulate(map(_letters_in, folded))]
    in_text = [0, *accumulate(map(_letters_in, text))]
    placed = []
    for start, end in matches:
        if in_folded[start] == in_folded[end]:
            continue
        first = bisect_right(in_text, in_folded[start]) - 1
        last = bisect_left(in_text, in_folded[end])
        opening = folded[start : bisect_right(in_folded, in_folded[start]) - 1]
        closing = folded[bisect_left(in_folded, in_folded[end]) : end]
        first -= len(opening) if text.endswith(opening, 0, first) else 0
        last += len(closing) if text.startswith(closing, last) else 0
        while last < len(text) and unicodedata.combining(text[last]):
            last += 1
        placed.append((first, min(last, len(text))))
    return placed


def near_miss(terms: Sequence[Term], texts: Sequence[Folded]) -> str | None:
    """Why a term that a reader may see in the texts was not found."""
    missing = [wording for term in terms for wording in wordings(term)]
    for wording, text in product(missing, texts):
        for start, end in _same_numbers(fold_recurring(wording), text, _might_have_one_value):
            return f'"{text[start:end]}" is ambiguous, so it is not read as "{wording}"; list it as an alternative'
    for wording, text in product(missing, texts):
        for start, end in _same_spelling(fold_recurring(wording), text, whole_words=False):
            whole = "a citation marker" if _is_cited(text, start, end) else "a word or number"
            return f'"{wording}" is only part of {whole} there; "match": "substring" would take it'
    return None


def _same_spelling(wanted: Folded, text: Folded, whole_words: bool) -> Iterator[_Span]:
    if not wanted:
        return
    for start in occurrences(wanted, text):
        end = start + len(wanted)
        if not whole_words or _stands_alone(text, start, end):
            yield start, end


def _stands_alone(text: Folded, start: int, end: int) -> bool:
    return _is_whole(text, start, end) and not _is_cited(text, start, end)


def _is_cited(text: Folded, start: int, end: int) -> bool:
    """Whether it is the bare number of a citation. A term such as "[3]" or "doc3" asks for the marker itself."""
    number = text.numbers.holding(start) if text[start].isdigit() else None
    return number is not None and number.is_citation and text[end - 1].isdigit()


def _might_have_one_value(one: Number, other: Number) -> bool:
    return not {one.value, *one.might_be}.isdisjoint((other.value, *other.might_be))


def _same_numbers(wanted: Folded, text: Folded, equal: _Equality) -> Iterator[_Span]:
    """The places that have the term's words, and its numbers in any spelling."""
    if not wanted.numbers.all:
        return
    first = wanted.numbers.all[0]
    opening = wanted[: first.start]
    for value in (first.value, *first.might_be):
        for number in text.numbers.by_value.get(value, ()):
            start = _start_of(opening, first, text, number)
            end = _end_of(wanted, text, number, equal)
            if start is not None and end is not None and _stands_alone(text, start, end):
                yield start, end


def _start_of(opening: str, wanted: Number, text: Folded, number: Number) -> int | None:
    """Where the part of the term before its first number begins. "-$40" and "$-40" are one amount."""
    before = number.start
    if wanted.sign_at is not None and number.sign_at is not None:
        opening = opening[: wanted.sign_at] + opening[wanted.sign_at + 1 :]
        before = number.sign_at
        if text[before + 1] in CURRENCY_SIGNS:
            opening = opening.removesuffix(text[before + 1])
    return before - len(opening) if text.endswith(opening, 0, before) else None


def _end_of(wanted: Folded, text: Folded, first: Number, equal: _Equality) -> int | None:
    """Follows the term from its first number on. The space between a number and its unit is optional."""
    numbers = wanted.numbers.all
    stops = [*(number.start for number in numbers[1:]), len(wanted)]
    at = first.start
    for own, stop in zip(numbers, stops, strict=True):
        number = text.numbers.holding(at)
        if number is None or number.start != at or not equal(own, number):
            return None
        words, at = wanted[own.end : stop], number.end
        if words.strip():
            words = words.removeprefix(" ")
            at += text.startswith(" ", at)
        if not text.startswith(words, at):
            return None
        at += len(words)
    return at


@lru_cache(maxsize=8192)
def _letters_in(character: str) -> int:
    return sum(map(str.isalnum, unicodedata.normalize("NFD", fold(character))))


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


def _is_whole(text: Folded, start: int, end: int) -> bool:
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
