"""Grades an answer against its references. docs/checks.md states the rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from evalrun.scoring.folding import count_unspaced
from evalrun.scoring.patterns import pattern
from evalrun.scoring.reference import polarity
from evalrun.scoring.reference.evidence import Evidence
from evalrun.scoring.reference.exchange import Answer, Question
from evalrun.scoring.reference.likelihood import likelihood
from evalrun.scoring.reference.objections import objection, other_quantity
from evalrun.scoring.reference.wanted import readings
from evalrun.scoring.refusals import declining_clauses, only_declines
from evalrun.scoring.terms import find, fold, quoted

# Above one half, since passing a wrong answer is the worse mistake.
_LEAST_LIKELIHOOD = 0.7
_SURE_LIKELIHOOD = 0.9
# By the number of sentences: one, two, and more.
_MOST_WORDS = (40, 20, 12)
_MOST_CHARACTERS = 1000
_SENTENCE_BREAK = pattern(r"[^\W\d]{3}[.!?؟]\s+\w|[。！？].")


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


@lru_cache(maxsize=4096)
def is_long(reference: str) -> bool:
    """Whether the reference is prose, which only a judge can compare."""
    words = len(reference.split()) + count_unspaced(reference) // 2
    breaks = len(_SENTENCE_BREAK.findall(reference))
    return len(reference) > _MOST_CHARACTERS or words > _MOST_WORDS[min(breaks, 2)]


def grade(question: str, references: Sequence[str], answer: str) -> Grade:
    read = Answer(answer, _read_question(question))
    failures = []
    close_pass = None
    for reference in references:
        graded = _against(reference, read)
        if not graded.passed:
            failures.append(graded)
        elif graded.close:
            close_pass = close_pass or graded
        else:
            return graded
    return close_pass or max(failures, key=lambda failure: (failure.needs_judge, bool(failure.found), failure.close))


_read_question = lru_cache(maxsize=1024)(Question)


def _against(reference: str, answer: Answer) -> Grade:
    if reference.strip().casefold() == answer.verbatim:
        return Grade(True, "the answer is the reference, word for word")
    if is_long(reference):
        return Grade(False, "the reference is too long to compare without a judge", close=True, needs_judge=True)
    if answer.refusal and only_declines(reference):
        return Grade(True, "the answer declines, as the reference does")
    forms = readings(reference)
    # A symbol has no words to compare, and a title such as "I Can't Say No" would be taken for a refusal.
    is_literal = not forms or (answer.admits_ignorance and any(declining_clauses(forms[0].tokens.text)))
    if is_literal and find(reference, [fold(answer.written)]):
        return Grade(True, f"the answer says {quoted(reference)}", (reference,))
    if not forms:
        return _missing(reference, answer)
    if opening := polarity.opening_of(reference, forms[0].tokens.text, answer.question):
        return _yes_or_no(reference, opening, answer)
    return _by_words(reference, answer)


def _by_words(reference: str, answer: Answer) -> Grade:
    grades = []
    for wanted in readings(reference):
        grades.append(graded := _weighed(reference, Evidence(wanted, answer)))
        if graded.passed and not graded.close:
            break
    return max(grades, key=lambda graded: (graded.passed, graded.passed != graded.close, bool(graded.found)))


def _weighed(reference: str, evidence: Evidence) -> Grade:
    answer = evidence.answer
    if not (evidence.has_news or evidence.denied or evidence.lacks_quantity):
        is_description = not all(part.is_name for part in evidence.news)
        return _missing(reference, answer, close=is_description and bool(answer.news) and not answer.refusal)
    found = evidence.as_answered()
    if fault := objection(evidence):
        return Grade(False, f"expected {quoted(reference)}, but {fault}", found, close=evidence.has_news)
    if evidence.is_whole:
        return Grade(True, f"the answer says {quoted(reference)}", found, close=evidence.has_rival)
    if not evidence.has_news:
        return _missing(reference, answer)
    chance = likelihood(evidence)
    passed = evidence.has_what_was_asked or (chance >= _LEAST_LIKELIHOOD and evidence.has_enough)
    lacking = f", without {quoted(' '.join(part.text for part in evidence.missing))}" if evidence.missing else ""
    why = f"the answer has {'enough' if passed else 'too little'} of {quoted(reference)}{lacking}"
    return Grade(passed, why, found, close=not passed or chance < _SURE_LIKELIHOOD)


def _yes_or_no(reference: str, opening: polarity.Opening, answer: Answer) -> Grade:
    expected = f"expected {quoted(reference)}, but"
    if polarity.says_both(answer):
        return Grade(False, f"{expected} it says both Yes and No", close=True)
    stated = polarity.stated(answer)
    is_yes = polarity.implied(answer) if stated is None else stated
    details = [Evidence(wanted, answer) for wanted in readings(opening.rest)[:1]]
    if is_yes is None:
        if details and (graded := _weighed(reference, details[0])).passed:
            return replace(graded, close=True)
        if answer.refusal:
            return _missing(reference, answer)
        return Grade(False, f"{expected} it says neither Yes nor No", close=True)
    says = f"{'implies' if stated is None else 'says'} {'Yes' if is_yes else 'No'}"
    if is_yes != opening.is_yes:
        return Grade(False, f"{expected} it {says}", close=stated is None)
    if details and (fault := other_quantity(details[0])):
        return Grade(False, f"{expected} {fault}")
    is_sure = stated is not None and not any(evidence.missing for evidence in details)
    return Grade(True, f"the answer {says}", close=not is_sure)


def _missing(reference: str, answer: Answer, *, close: bool = False) -> Grade:
    if answer.refusal:
        return Grade(False, f'expected {quoted(reference)}, but it declines ("{answer.refusal}")', close=close)
    return Grade(False, f"missing {quoted(reference)}", close=close)
