"""How much of a reference an answer gives, sentence by sentence. docs/checks.md states the method."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from evalrun.scoring.claims import sentence_spans, without_bullet
from evalrun.scoring.folding import fold
from evalrun.scoring.reference.grading import grade
from evalrun.scoring.reference.length import is_long
from evalrun.scoring.refusals import refusal_in
from evalrun.scoring.tokens import content_key, keys_of, without_list_numbers, words_in

# A long word tells more than a short one, up to this many letters. A number tells as much as any word.
_FULL_WEIGHT = 7


@dataclass(frozen=True, slots=True)
class ReferenceSentence:
    text: str
    weight: int
    given: float
    """From 0 to 1."""
    missing: tuple[str, ...]
    """Its words that the answer lacks, in small letters."""
    is_contradicted: bool = False


@dataclass(frozen=True, slots=True)
class Completeness:
    reference: str
    parts: tuple[ReferenceSentence, ...]

    @property
    def value(self) -> float:
        return sum(part.weight * part.given for part in self.parts) / sum(part.weight for part in self.parts)


def completeness(
    question: str, references: Sequence[str], answer: str, *, refusals: Sequence[str] = ()
) -> Completeness:
    """The best over the references. `refusals` are the user's own wordings of a refusal."""
    for reference in references:
        if reference.strip() == answer.strip():
            return _whole(reference, given=1)
    if short := [reference for reference in references if not is_long(reference)]:
        graded = grade(question, short, answer)
        if graded.passed and not graded.close:
            return _whole(short[0], given=1)
    asked = _keys(question)
    given = frozenset() if refusal_in(answer, refusals, question) else _keys(answer)
    each = [_compared(reference, asked, given) for reference in references]
    return max(each, key=lambda one: one.value)


def _keys(text: str) -> frozenset[str]:
    return frozenset(keys_of(without_list_numbers(text)))


def _whole(reference: str, given: float) -> Completeness:
    return Completeness(reference, (ReferenceSentence(reference, 1, given, ()),))


def _compared(reference: str, asked: frozenset[str], given: frozenset[str]) -> Completeness:
    """`asked` and `given` are the keys of the question and the answer. To repeat the question earns nothing."""
    parts = []
    for sentence, words in _content_words(reference):
        if news := [word for word in words if content_key(word) not in asked]:
            missing = [word for word in news if content_key(word) not in given]
            weight = _weight(news)
            # A paraphrase never has all the words, so the first that are missing cost the least.
            share_given = 1 - (_weight(missing) / weight) ** 2
            parts.append(ReferenceSentence(sentence, weight, share_given, tuple(dict.fromkeys(missing))))
    return Completeness(reference, tuple(parts)) if parts else _whole(reference, given=0)


@lru_cache(maxsize=1024)
def _content_words(reference: str) -> list[tuple[str, list[str]]]:
    """Each sentence, with those of its words that carry meaning."""
    sentences = []
    for start, end in sentence_spans(reference):
        sentence = without_bullet(reference[start:end])
        words = words_in(fold(without_list_numbers(sentence)))
        sentences.append((sentence, list(filter(content_key, words))))
    return sentences


def _weight(words: Sequence[str]) -> int:
    return sum(_FULL_WEIGHT if word[-1].isdigit() else min(len(word), _FULL_WEIGHT) for word in words)
