"""Grades an answer against its references. docs/checks.md states the rules."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from evalrun.base.patterns import pattern
from evalrun.scoring.folding import count_words
from evalrun.scoring.reference.length import is_long
from evalrun.scoring.reference.matching import Match
from evalrun.scoring.reference.objections import objection, other_quantity
from evalrun.scoring.reference.texts import Answer, Question, negates, readings
from evalrun.scoring.refusals import declining_clauses, only_declines
from evalrun.scoring.terms import find, fold, quoted
from evalrun.scoring.tokens import SENTENCE_ENDS, is_content, key
from evalrun.scoring.vocabulary import AUXILIARIES, NEGATIONS, words

# Above one half, since passing a wrong answer is the worse mistake.
_LEAST_LIKELIHOOD = 0.7
_SURE_LIKELIHOOD = 0.9
_FEWEST_WORDS_IN_A_SENTENCE = 3
_VERBS = AUXILIARIES | words("had must should cannot")
_DENIALS = NEGATIONS | words("false untrue wrong incorrect myth")
_read_question = lru_cache(maxsize=32)(Question)
_YES = "yes|yeah|yep|true|correct|ja|oui|s[iíì]|sim|evet|tak|да|نعم|是的?|对|可以|はい|네|예"
_NO = "no|nope|false|incorrect|nein|non|não|nee|hayır|hayir|nie|нет|لا|كلا|否|不是?|不可以|不能|いいえ|아니요"
_WORD = rf"(?:(?P<yes>{_YES})|{_NO})"
_OPENING = pattern(rf"'?{_WORD}'?(?:$|[,;:!。،]|\.(?! ?\d)| -| (?=\())")
_STANDING_ALONE = pattern(
    rf"(?:^|[.,;:!?(。] ?|\b(?:answer is|unfortunately|sadly|so|say|afraid) )'?{_WORD}'?"
    r"(?= ?(?:$|[,;:!?)。،]|\.(?! ?\d)|-(?: |you|it|we|the))| (?:you|it|we|they|i|he|she|there|that|the|but)\b)"
)
_BOTH = pattern(r"\b(?:yes,? (?:or|and|maybe) no|no,? (?:or|and|maybe) yes)\b|yes ?[/?] ?no\b")
_ASSENT = words("absolutely certainly definitely sure course indeed")
_CONCLUSIONS = words("so therefore thus hence overall conclusion summary suggests indicates means")
_COURTESIES = _ASSENT | words("unfortunately sorry afraid sadly")


@dataclass(frozen=True, slots=True)
class Grade:
    passed: bool
    why: str
    found: tuple[str, ...] = ()
    """What matched, as it stands in the answer."""
    close: bool = False
    """A close call, which is worth a judge's time."""
    needs_judge: bool = False
    """Only a long reference could settle it, so `passed` says nothing."""


class _Opening(NamedTuple):
    is_yes: bool
    rest: str


def is_sentence(reference: str) -> bool:
    """Whether the reference makes a statement, which an answer could contradict in the same words."""
    said = reference.split()
    if count_words(reference) < _FEWEST_WORDS_IN_A_SENTENCE:
        return False
    if reference.rstrip().endswith((".", "!", "。")) or not _VERBS.isdisjoint(said):
        return True
    is_list = reference.count(",") > 1
    return not is_list and sum(word.islower() for word in said) >= _FEWEST_WORDS_IN_A_SENTENCE


def grade(question: str, references: Sequence[str], answer: str, tolerance: float = 0) -> Grade:
    """`tolerance` is the relative difference by which a figure may miss."""
    return _grade(question, tuple(references), answer, tolerance)


# A judge's prompt, the check and completeness each ask for the same grade.
@lru_cache(maxsize=1024)
def _grade(question: str, references: tuple[str, ...], answer: str, tolerance: float) -> Grade:
    if answer.strip().casefold() in (reference.strip().casefold() for reference in references):
        return Grade(True, "the answer is the reference, word for word")
    short = [reference for reference in references if not is_long(reference)]
    graded = _best(short, Answer(answer, _read_question(question), tolerance)) if short else None
    if graded and (graded.passed or len(short) == len(references)):
        return graded
    return Grade(False, "the reference is too long to compare without a judge", close=True, needs_judge=True)


def _best(references: Sequence[str], answer: Answer) -> Grade:
    grades = []
    # One that stands in the answer as it is will most often spare the work on the others.
    for reference in sorted(references, key=lambda reference: reference.lower() not in answer.text):
        graded = _against(reference, answer)
        if answer.written.strip() and is_sentence(reference):
            graded = replace(graded, close=not (graded.passed and _quotes(reference, answer)))
        if graded.passed and not graded.close:
            return graded
        grades.append(graded)
    return max(grades, key=lambda graded: (graded.passed, bool(graded.found), graded.close))


def _quotes(reference: str, answer: Answer) -> bool:
    """Whether it has the same words in the same order, and denies nothing beside them."""
    quotation = reference.strip().rstrip(".!。")
    own = [word for wanted in readings(reference)[:1] for word in wanted.tokens.words]
    denials = sum(word in _DENIALS for word in answer.words) - sum(word in _DENIALS for word in own)
    return denials <= 0 and find(quotation, [fold(answer.written)]) is not None


def _against(reference: str, answer: Answer) -> Grade:
    if answer.admits_ignorance and only_declines(reference) and answer.refusal:
        return Grade(True, "the answer declines, as the reference does")
    forms = readings(reference)
    # A symbol has no words to compare, and a title such as "I Can't Say No" would be taken for a refusal.
    is_literal = not forms or (answer.admits_ignorance and declining_clauses(forms[0].tokens.text))
    if is_literal and find(reference, [fold(answer.written)]):
        return Grade(True, f"the answer says {quoted(reference)}", (reference,))
    if not forms:
        return _missing(reference, answer)
    if opening := _opening_of(reference, forms[0].tokens.text, answer.question):
        return _yes_or_no(reference, opening, answer)
    return _by_words(reference, answer)


def _by_words(reference: str, answer: Answer) -> Grade:
    """The best grade over the reference's readings: a pass, else a close call, else one that found something."""
    grades = []
    for wanted in readings(reference):
        graded = _weighed(reference, Match(wanted, answer))
        if graded.passed and not graded.close:
            return graded
        grades.append(graded)
    return max(grades, key=lambda graded: (graded.passed, graded.passed != graded.close, bool(graded.found)))


def _weighed(reference: str, match: Match) -> Grade:
    answer = match.answer
    if not (match.has_news or match.denied or match.lacks_quantity):
        is_description = not all(part.is_name for part in match.news)
        return _missing(reference, answer, close=is_description and answer.has_news and not answer.refusal)
    found = match.as_answered()
    if fault := objection(match):
        return Grade(False, f"expected {quoted(reference)}, but {fault}", found, close=match.has_news)
    if match.is_whole:
        return Grade(True, f"the answer says {quoted(reference)}", found, close=match.has_rival)
    if not match.has_news:
        return _missing(reference, answer)
    chance = _likelihood(match)
    passed = match.has_what_was_asked or (chance >= _LEAST_LIKELIHOOD and match.has_enough)
    why = f"the answer has {'enough' if passed else 'too little'} of {quoted(reference)}"
    if match.missing:
        why += f", without {quoted(' '.join(part.text for part in match.missing))}"
    return Grade(passed, why, found, close=not passed or chance < _SURE_LIKELIHOOD)


def _yes_or_no(reference: str, opening: _Opening, answer: Answer) -> Grade:
    expected = f"expected {quoted(reference)}, but"
    if _BOTH.search(answer.text):
        return Grade(False, f"{expected} it says both Yes and No", close=True)
    stated = _stated(answer)
    if stated is None and answer.refusal:
        return _missing(reference, answer)
    is_yes = _implied(answer) if stated is None else stated
    details = [Match(wanted, answer) for wanted in readings(opening.rest)[:1]]
    if is_yes is None:
        if details and (graded := _weighed(reference, details[0])).passed:
            return replace(graded, close=True)
        return Grade(False, f"{expected} it says neither Yes nor No", close=True)
    says = f"{'implies' if stated is None else 'says'} {'Yes' if is_yes else 'No'}"
    if is_yes != opening.is_yes:
        return Grade(False, f"{expected} it {says}", close=stated is None)
    if details and (fault := other_quantity(details[0])):
        return Grade(False, f"{expected} {fault}")
    is_sure = stated is not None and not any(match.missing for match in details)
    return Grade(True, f"the answer {says}", close=not is_sure)


def _missing(reference: str, answer: Answer, *, close: bool = False) -> Grade:
    if answer.refusal:
        return Grade(False, f'expected {quoted(reference)}, but it declines ("{answer.refusal}")', close=close)
    return Grade(False, f"missing {quoted(reference)}", close=close)


def _opening_of(reference: str, folded: str, question: Question) -> _Opening | None:
    """The Yes or No that a reference says or implies, with the rest of it. None for any other reference."""
    if opening := _OPENING.match(folded):
        rest = re.split(r"[,;:!.。，،(]| [-–—]", reference, maxsplit=1)[1:]
        return _Opening(opening["yes"] is not None, "".join(rest).strip())
    is_yes = _implied(Answer(reference, question)) if question.asks_yes_or_no else None
    return None if is_yes is None else _Opening(is_yes, reference)


def _stated(answer: Answer) -> bool | None:
    """True for a Yes in so many words, False for a No, and None for neither."""
    said = _STANDING_ALONE.search(answer.text)
    return None if said is None else said["yes"] is not None


def _implied(answer: Answer) -> bool | None:
    """The Yes or No that the first sentence implies, or else a later one that concludes."""
    if answer.question.is_negative:
        return None
    for number, sentence in enumerate(_sentences(answer)):
        if number == 0 or not _CONCLUSIONS.isdisjoint(sentence):
            is_yes = _implied_by(sentence, answer.question)
            if is_yes is not None:
                return is_yes
    return None


def _implied_by(sentence: list[str], question: Question) -> bool | None:
    """The Yes or No of a sentence that turns the question into a statement, or is as short as "You can't"."""
    if sentence[:2] == question.tokens.words[:2] or sentence[:2] == ["to", "determine"] or "whether" in sentence:
        return None
    is_negative = negates(sentence)
    own = {key(word) for word in sentence if is_content(word) and word not in NEGATIONS and word not in _COURTESIES}
    if not own:
        is_reply = not AUXILIARIES.isdisjoint(sentence) or not _ASSENT.isdisjoint(sentence)
        return False if is_negative else is_reply or None
    covered = len(own & question.topic) / max(1, len(question.topic))
    if is_negative:
        return False if covered > 0.5 or own <= question.topic else None
    return True if covered == 1 else None


def _sentences(answer: Answer) -> Iterator[list[str]]:
    """The words of each sentence. A "Sure!" or a "Sorry." is a part of the next one."""
    sentence: list[str] = []
    for word in answer.words:
        if word not in SENTENCE_ENDS:
            sentence.append(word)
        elif sentence and (len(sentence) > 3 or _COURTESIES.isdisjoint(sentence)):
            yield sentence
            sentence = []
    if sentence:
        yield sentence


class Features(NamedTuple):
    """What the logistic model knows of a partial answer. A new word is one that the question does not hold."""

    constant: float
    share_found: float
    """Of the letters in the reference's new words."""
    last_found: float
    """A surname, or the head of a phrase."""
    first_found: float
    pair_found: float
    """Two words of the reference stand together."""
    share_of_answer: float
    """Of the answer's new words, those that are the reference's."""
    comes_late: float
    """The logarithm of one more than the number of new words before the first that is the reference's."""


# From perf/fit_reference.py.
WEIGHTS = Features(
    constant=0.24,
    share_found=0.48,
    last_found=0.74,
    first_found=0.76,
    pair_found=0.54,
    share_of_answer=0.45,
    comes_late=-0.17,
)


def features(match: Match) -> Features:
    answer, parts = match.answer, match.wanted.parts
    found = [part for part in match.news if part in match.found]
    first = min(match.places, default=0)
    return Features(
        constant=1.0,
        share_found=sum(len(part.text) for part in found) / sum(len(part.text) for part in match.news),
        last_found=match.news[-1] in match.found,
        first_found=match.news[0] in match.found,
        pair_found=any(
            match.are_together(one, other) for index, one in enumerate(parts) for other in parts[index + 1 : index + 3]
        ),
        share_of_answer=len(match.places.intersection(answer.news)) / max(1, len(answer.news)),
        comes_late=math.log1p(sum(place < first for place in answer.news)),
    )


def _likelihood(match: Match) -> float:
    odds = sum(weight * value for weight, value in zip(WEIGHTS, features(match), strict=True))
    return 1 / (1 + math.exp(-odds))
