"""Finds terms in texts: words whole, and numbers by value. docs/terms.md states the rules."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import product

from evalrun.scoring.boundaries import is_whole
from evalrun.scoring.folding import Folded, fold
from evalrun.scoring.numbers import CURRENCY_SIGNS, Number, have_one_value

__all__ = ["Folded", "Term", "find", "fold", "near_miss", "quoted", "spans", "wordings"]

Term = str | Sequence[str]
"""One wording, or alternatives of which any will do."""

_Span = tuple[int, int]
_Equality = Callable[[Number, Number], bool]
_fold_term = lru_cache(maxsize=4096)(fold)


def wordings(term: Term) -> Sequence[str]:
    return (term,) if isinstance(term, str) else term


def quoted(term: Term) -> str:
    return " or ".join(f'"{wording}"' for wording in wordings(term))


def find(term: Term, texts: Sequence[Folded], *, whole_words: bool = True) -> str | None:
    """The first wording of `term` that one of the texts holds."""
    for wording in wordings(term):
        wanted = _fold_term(wording)
        for text in texts:
            # Most terms are in few of the passages, and this spares those a search.
            could_hold = wanted in text or wanted.numbers.all or "ı" in wanted or "ı" in text
            if could_hold and any(spans(wording, text, whole_words=whole_words)):
                return wording
    return None


def spans(wording: str, text: Folded, *, whole_words: bool = True) -> Iterator[_Span]:
    """The start and end of each match in the folded text. One may come twice."""
    wanted = _fold_term(wording)
    yield from _same_spelling(wanted, text, whole_words)
    yield from _same_numbers(wanted, text, have_one_value)
    if "ı" in wanted or "ı" in text:
        yield from _same_spelling(wanted.as_turkish, text.as_turkish, whole_words)


def near_miss(terms: Sequence[Term], texts: Sequence[Folded]) -> str | None:
    """Why a term that a reader may see in the texts was not found."""
    missing = [wording for term in terms for wording in wordings(term)]
    for wording, text in product(missing, texts):
        for start, end in _same_numbers(_fold_term(wording), text, _might_have_one_value):
            return f'"{text[start:end]}" is ambiguous, so it is not read as "{wording}"; list it as an alternative'
    for wording, text in product(missing, texts):
        for start, end in _same_spelling(_fold_term(wording), text, whole_words=False):
            whole = "a citation marker" if _is_cited(text, start, end) else "a word or number"
            return f'"{wording}" is only part of {whole} there; "match": "substring" would take it'
    return None


def _same_spelling(wanted: Folded, text: Folded, whole_words: bool) -> Iterator[_Span]:
    start = text.find(wanted) if wanted else -1
    while start >= 0:
        end = start + len(wanted)
        if not whole_words or _stands_alone(text, start, end):
            yield start, end
        start = text.find(wanted, start + 1)


def _stands_alone(text: Folded, start: int, end: int) -> bool:
    return is_whole(text, start, end) and not _is_cited(text, start, end)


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
