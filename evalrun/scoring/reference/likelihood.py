"""How likely a person is to accept an answer that has only a part of the reference."""

import math
from typing import NamedTuple

from evalrun.scoring.reference.evidence import Evidence


class Features(NamedTuple):
    """A new word is one that the question does not hold."""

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


def features(evidence: Evidence) -> Features:
    answer, parts = evidence.answer, evidence.wanted.parts
    found = [part for part in evidence.news if part in evidence.found]
    first = min(evidence.places, default=0)
    return Features(
        constant=1.0,
        share_found=sum(len(part.text) for part in found) / sum(len(part.text) for part in evidence.news),
        last_found=evidence.news[-1] in evidence.found,
        first_found=evidence.news[0] in evidence.found,
        pair_found=any(
            evidence.are_together(one, other)
            for index, one in enumerate(parts)
            for other in parts[index + 1 : index + 3]
        ),
        share_of_answer=len(evidence.places.intersection(answer.news)) / max(1, len(answer.news)),
        comes_late=math.log1p(sum(place < first for place in answer.news)),
    )


def likelihood(evidence: Evidence) -> float:
    odds = sum(weight * value for weight, value in zip(WEIGHTS, features(evidence), strict=True))
    return 1 / (1 + math.exp(-odds))
