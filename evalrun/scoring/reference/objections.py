"""Reasons to fail an answer however many of the reference's words it has."""

from collections.abc import Callable

from evalrun.scoring.reference.evidence import Evidence
from evalrun.scoring.reference.guesses import is_one_guess_of_several
from evalrun.scoring.reference.mentions import MOST_MENTIONS
from evalrun.scoring.reference.negation import has_negation_near
from evalrun.scoring.reference.quantities import Amount, is_vaguer
from evalrun.scoring.terms import find
from evalrun.scoring.tokens import SENTENCE_ENDS, Tokens, is_content, key
from evalrun.scoring.vocabulary import OPPOSITES, OR

_OPPOSITE_KEYS = [(frozenset(map(key, one)), frozenset(map(key, other))) for one, other in OPPOSITES]
_OPPOSITE_KEYS += [(other, one) for one, other in _OPPOSITE_KEYS]


def objection(evidence: Evidence) -> str | None:
    return next(filter(None, (raised(evidence) for raised in _OBJECTIONS)), None)


def _denies_it(evidence: Evidence) -> str | None:
    for part in evidence.denied:
        if part in evidence.news:
            return f'it denies "{part.text}"'
    return None


def _drops_negation(evidence: Evidence) -> str | None:
    spans = [span for part, spans in evidence.found.items() if part.is_negated for span in spans]
    if evidence.wanted.is_negative and not spans:
        spans = [span for spans in evidence.found.values() for span in spans]
    if spans and not any(has_negation_near(span, evidence.answer) for span in spans):
        return "it lacks the negation"
    return None


def _lacks_an_address(evidence: Evidence) -> str | None:
    for address in evidence.wanted.identifiers:
        if not find(address, [evidence.answer.text]):
            return f'it lacks "{address}"'
    return None


def other_quantity(evidence: Evidence) -> str | None:
    """In the place of one that the reference has."""
    answer = evidence.answer
    for part in evidence.missing:
        if part.quantity:
            for given in evidence.other_quantities(part.quantity):
                verb = "has only" if is_vaguer(given, part.quantity) else "has"
                return f'it {verb} "{answer.shown(given.first, given.last)}" for "{part.text}"'
    return None


def _lacks_a_quantity(evidence: Evidence) -> str | None:
    """A year or a bare number in a longer reference may be an aside, and so may any when a person was asked for."""
    if evidence.has_news and "who" not in evidence.answer.question.keys:
        for part in evidence.missing:
            if part.quantity and (part.quantity.kind == "measure" or len(evidence.news) <= 2):
                return f'it lacks "{part.text}"'
    return None


def _gives_only_a_range(evidence: Evidence) -> str | None:
    """Such as "5 to 7 days" for "5 days"."""
    wanted = [part for part in evidence.wanted.parts if part.quantity]
    if len(wanted) == 1 and wanted[0] in evidence.found and not evidence.wanted.is_approximate:
        starts = {span.first for span in evidence.found[wanted[0]]}
        given = [quantity for quantity in evidence.answer.quantities if quantity.first in starts]
        if all(isinstance(quantity, Amount) and quantity.ends_range for quantity in given):
            return f'it has "{wanted[0].text}" only as one end of a range'
    return None


def _has_another_name(evidence: Evidence) -> str | None:
    parts = evidence.wanted.parts
    for part, word in evidence.replacements.items():
        capitalised = evidence.answer.capitalised
        # A title may have a capital only on its first word.
        is_name = part.is_name or (len(parts) == 2 and parts[0].is_name and word in capitalised)
        if is_name and (word in capitalised or not capitalised):
            return f'it has "{word}" for "{part.text}"'
    return None


def _has_another_word(evidence: Evidence) -> str | None:
    """Of two words, the first tells "billing team" from "sales team", and the second "12 boxes" from "12 pallets"."""
    parts = evidence.wanted.parts
    if len(parts) == 2:
        telling = parts[1] if parts[0].quantity else parts[0]
        if not telling.is_name and (word := evidence.replacements.get(telling)):
            return f'it has "{word}" for "{telling.text}"'
    return None


def _has_the_opposite(evidence: Evidence) -> str | None:
    answer, own = evidence.answer, evidence.wanted.keys
    for said, opposite in _OPPOSITE_KEYS:
        if said.isdisjoint(own) or not opposite.isdisjoint(own):
            continue
        spans = [span for spans in evidence.found.values() for span in spans]
        near = {at for span in spans for at in range(max(0, span.first - 2), min(span.last + 3, len(answer.keys)))}
        # "No more than" is "under".
        is_negated = any(has_negation_near(span, answer) for span in spans)
        if said.isdisjoint(answer.keys[at] for at in near) and not is_negated:
            for at in sorted(near):
                if answer.keys[at] in opposite:
                    return f'it says the opposite, "{answer.words[at]}"'
    return None


def _lacks_an_item(evidence: Evidence) -> str | None:
    # "Ines and her team" and "between Sicily and the mainland" describe one party or place.
    is_mixed = len({part.is_name for part in evidence.wanted.parts}) > 1
    is_description = is_mixed and not evidence.answer.question.keys.isdisjoint(("who", "whom", "where"))
    if evidence.wanted.is_list and not is_description:
        present = {part.item for part in evidence.found}
        for part in evidence.missing:
            if part.item not in present:
                return f'it lacks "{part.text}" of the list'
    return None


def _guesses(evidence: Evidence) -> str | None:
    if is_one_guess_of_several(evidence):
        return "it is one guess of several"
    return None


def _repeats_the_question(evidence: Evidence) -> str | None:
    answer = evidence.answer
    asked = answer.question.tokens
    if not evidence.found or not all(map(answer.question.holds, evidence.wanted.parts)):
        return None
    if OR.isdisjoint(asked.words):
        is_echo = all(_echoes(place, evidence) for place in evidence.places)
        return "it has the reference only where it repeats the question" if is_echo else None
    # Of "tea or coffee?", the one that an answer names first, or more often, is its choice.
    own = sorted(evidence.places)
    if all(not OR.isdisjoint(answer.words[max(0, place - 3) : place + 4]) for place in own):
        return "it does not choose"
    for place, word in enumerate(asked.words):
        if word in OR:
            for rival in _options_around(place, evidence):
                theirs = answer.places.get(rival, [])
                theirs = [at for at in theirs if answer.word(at - 1) != "not"]
                if theirs and theirs[0] < own[0] and len(theirs) * len(evidence.found) >= len(own):
                    return f'it chooses "{answer.words[theirs[0]]}"'
    return None


def _echoes(place: int, evidence: Evidence) -> bool:
    """Whether the word has the same neighbours as in the question."""
    answer, asked = evidence.answer, evidence.answer.question.tokens

    def neighbour(tokens: Tokens, at: int, step: int) -> str | None:
        for near in range(at + step, at + 6 * step, step):
            if tokens.word(near) in SENTENCE_ENDS:
                break
            if is_content(tokens.words[near]) and tokens.keys[near] not in evidence.wanted.keys:
                return tokens.keys[near]
        return None

    for at in asked.places.get(answer.keys[place], ())[:MOST_MENTIONS]:
        sides = {step: beside for step in (-1, 1) if (beside := neighbour(asked, at, step))}
        if sides and all(neighbour(answer, place, step) == beside for step, beside in sides.items()):
            return True
    return False


def _options_around(place: int, evidence: Evidence) -> list[str]:
    """The keys of the nearest words on each side of an "or" in the question, when one side is the reference."""
    asked = evidence.answer.question.tokens
    sides = (range(place - 1, max(-1, place - 4), -1), range(place + 1, min(place + 4, len(asked.words))))
    nearest = [next((asked.keys[at] for at in side if is_content(asked.words[at])), "") for side in sides]
    rivals = [option for option in nearest if option not in evidence.wanted.keys]
    return rivals if len(rivals) == 1 else []


_OBJECTIONS: list[Callable[[Evidence], str | None]] = [
    _denies_it,
    _drops_negation,
    _lacks_an_address,
    _guesses,
    _repeats_the_question,
    other_quantity,
    _lacks_a_quantity,
    _gives_only_a_range,
    _has_another_name,
    _has_another_word,
    _has_the_opposite,
    _lacks_an_item,
]
