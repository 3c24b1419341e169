"""Where an answer mentions each part of a reference."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from evalrun.scoring.reference.exchange import Answer
from evalrun.scoring.reference.quantities import Date, Quantity, is_ordinal, is_vaguer
from evalrun.scoring.reference.spelling import (
    is_derived,
    is_same_first_name,
    is_same_surname,
    is_variant,
    is_with_affixes,
    takes_affixes,
)
from evalrun.scoring.reference.wanted import Part, Wanted
from evalrun.scoring.tokens import key
from evalrun.scoring.vocabulary import FUNCTION_WORDS, SAME_WORDS

# More mentions than these of one word tell nothing new, and would cost time.
MOST_MENTIONS = 20


class Span(NamedTuple):
    first: int
    last: int


def mentions(wanted: Wanted, answer: Answer) -> list[list[Span]]:
    """For each part of the reference, in order."""
    found = [_of_part(part, wanted, answer) for part in wanted.parts]
    if not all(found):
        _add_compounds(wanted, answer, found)
        _add_acronyms(wanted, answer, found)
        _add_first_names(wanted, answer, found)
        _add_surnames(wanted, answer, found)
    return found


def _of_part(part: Part, wanted: Wanted, answer: Answer) -> list[Span]:
    if part.quantity:
        # "The first" does not answer "how many", but "the ninth season" is season 9.
        needs_count = len(wanted.parts) == 1 and not is_ordinal(part.quantity)
        same = [quantity for quantity in answer.quantities if quantity.says(part.quantity)]
        same = same or _vaguer_dates(part.quantity, answer)
        return [Span(one.first, one.last) for one in same if not (needs_count and is_ordinal(one))]
    if part.key in FUNCTION_WORDS and part.text in wanted.tokens.acronyms and part.key not in answer.acronyms:
        return []  # "US" is not in "contact us".
    places = answer.places.get(part.key) or _spelt_otherwise(part, answer)
    return [Span(place, place) for place in places]


def _spelt_otherwise(part: Part, answer: Answer) -> list[int]:
    if takes_affixes(part.text):
        return [place for place, word in enumerate(answer.words) if is_with_affixes(part.text, word)]
    # Alexander is not Alexandra.
    least_shared = 9 if part.is_name else 7
    found = []
    for word, places in answer.by_initial.get(part.text[0], {}).items():
        # A file that was saved in the wrong encoding has lost its accented letters.
        damaged = answer.folded[places[0]].encode("ascii", "ignore").decode()
        if is_variant(part.text, word) or is_derived(part.text, word, least_shared) or part.text == damaged:
            found += places
    return sorted(found)


def _vaguer_dates(wanted: Quantity, answer: Answer) -> list[Quantity]:
    """Of an event in the past, people accept the year or the month alone, unless another day is named."""
    if not isinstance(wanted, Date) or not answer.question.asks_for_history:
        return []
    if any(isinstance(given, Date) and not is_vaguer(given, wanted) for given in answer.quantities):
        return []
    return [given for given in answer.quantities if is_vaguer(given, wanted)]


def _add_compounds(wanted: Wanted, answer: Answer, found: list[list[Span]]) -> None:
    """Such as "e-mail" for "email", and the reverse."""
    for index, part in enumerate(wanted.parts):
        if found[index] or part.quantity:
            continue
        before, after = wanted.tokens.word(part.first - 1), wanted.tokens.word(part.first + 1)
        for joined in (before + part.text, part.text + after):
            if joined.isalpha():
                found[index] += [Span(place, place) for place in answer.places.get(key(joined), ())]
        for word, places in answer.by_initial.get(part.text[0], {}).items():
            if part.text.startswith(word):
                found[index] += [Span(at, at + 1) for at in places if key(word + answer.word(at + 1)) == part.key]


def _add_acronyms(wanted: Wanted, answer: Answer, found: list[list[Span]]) -> None:
    """Such as "UK" for "United Kingdom", and the reverse."""
    for item in {part.item for part in wanted.parts}:
        indexes = [index for index, part in enumerate(wanted.parts) if part.item == item]
        initials = "".join(wanted.parts[index].text[0] for index in indexes)
        is_there = len(initials) > 1 and initials in answer.text.replace(".", "") and initials in answer.acronyms
        if is_there and initials not in answer.question.keys and not any(found[index] for index in indexes):
            for index in indexes:
                found[index] = _spelt_by_initials(initials, answer, whole_words=False)
    for index, part in enumerate(wanted.parts):
        if not found[index] and part.text in wanted.tokens.acronyms:
            found[index] = _spelt_by_initials(SAME_WORDS.get(part.text, part.text), answer, whole_words=True)


def _spelt_by_initials(acronym: str, answer: Answer, *, whole_words: bool) -> list[Span]:
    """The acronym itself, with or without full stops; or with `whole_words` the names that it stands for."""
    spans = [] if whole_words else [Span(place, place) for place in answer.places.get(key(acronym), ())]
    for word, places in answer.by_initial.get(acronym[0], {}).items():
        if len(word) > 1 and not (whole_words and word in answer.capitalised):
            continue
        for place in places:
            run = [at for at in range(place, place + len(acronym) + 1) if answer.word(at) not in ("of", "and")]
            names = [answer.word(at) for at in run[: len(acronym)]]
            if "".join(word[0] for word in names) == acronym and answer.capitalised.issuperset(names):
                spans.append(Span(place, run[len(acronym) - 1]))
    return spans


def _add_first_names(wanted: Wanted, answer: Answer, found: list[list[Span]]) -> None:
    """An initial or a short form counts where it stands before the rest of the name."""
    for index in reversed(range(len(wanted.parts) - 1)):
        part = wanted.parts[index]
        if part.is_name and not found[index]:
            following = found[index + 1] or found[-1]
            found[index] = [
                Span(place, place)
                for span in following[:MOST_MENTIONS]
                for place in _names_before(span.first, answer)
                if is_same_first_name(part.text, answer.words[place])
            ]


def _add_surnames(wanted: Wanted, answer: Answer, found: list[list[Span]]) -> None:
    """After the right first name, a letter more or less is the same surname."""
    last = wanted.parts[-1]
    if len(found) > 1 and last.is_name and not found[-1]:
        following = [span.last + 1 for span in found[-2]]
        found[-1] = [Span(place, place) for place in following if is_same_surname(last.text, answer.word(place))]


def _names_before(place: int, answer: Answer) -> Iterator[int]:
    return takewhile(lambda at: answer.word(at) in answer.capitalised, range(place - 1, place - 4, -1))
