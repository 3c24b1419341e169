"""Ranking metrics, as trec_eval defines them."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from evalrun.base.errors import UsageError

Grades = Mapping[str, float]
"""By document id. A grade above 0 is relevant, and is the document's gain."""


@dataclass(frozen=True)
class _Judged:
    gains: list[float]
    """Of the documents returned, in order and down to the cutoff."""
    ideal: list[float]
    """Of all the relevant documents, highest first."""
    cutoff: int | None

    @property
    def relevant_ranks(self) -> list[int]:
        return [rank for rank, gain in enumerate(self.gains, 1) if gain]


def _recall(judged: _Judged) -> float:
    return len(judged.relevant_ranks) / len(judged.ideal)


def _precision(judged: _Judged) -> float:
    """A place that was left empty counts as a miss."""
    return len(judged.relevant_ranks) / (judged.cutoff or len(judged.gains))


def _hit(judged: _Judged) -> float:
    return float(any(judged.gains))


def _reciprocal_rank(judged: _Judged) -> float:
    return 1 / min(judged.relevant_ranks, default=math.inf)


def _average_precision(judged: _Judged) -> float:
    return math.fsum(found / rank for found, rank in enumerate(judged.relevant_ranks, 1)) / len(judged.ideal)


def _ndcg(judged: _Judged) -> float:
    return min(1.0, _discounted(judged.gains) / _discounted(judged.ideal[: judged.cutoff]))


def _discounted(gains: Sequence[float]) -> float:
    return math.fsum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))


_MEASURES: dict[str, Callable[[_Judged], float]] = {
    "recall": _recall,
    "precision": _precision,
    "hit": _hit,
    "mrr": _reciprocal_rank,
    "map": _average_precision,
    "ndcg": _ndcg,
}
_NEED_NO_CUTOFF = ("mrr", "map")
_CUTOFF = re.compile(r"[1-9][0-9]{0,8}")


@dataclass(frozen=True)
class RankingMetric:
    measure: str
    cutoff: int | None

    @property
    def name(self) -> str:
        return self.measure if self.cutoff is None else f"{self.measure}@{self.cutoff}"

    def value(self, ranking: Sequence[str], grades: Grades) -> float:
        """`ranking` holds each id once. With no relevant document the value is 0, as in trec_eval."""
        ideal = sorted((grade for grade in grades.values() if grade > 0), reverse=True)
        gains = [max(grades.get(document, 0), 0) for document in ranking[: self.cutoff]]
        return _MEASURES[self.measure](_Judged(gains, ideal, self.cutoff)) if ideal else 0.0


def ranking_metric(name: str) -> RankingMetric | None:
    """None for another kind of metric. Raises UsageError for a bad K."""
    measure, at, cutoff = name.strip().casefold().partition("@")
    if measure not in _MEASURES:
        return None
    if not at:
        return RankingMetric(measure, None) if measure in _NEED_NO_CUTOFF else None
    if not _CUTOFF.fullmatch(cutoff):
        raise UsageError(f'the metric "{name}" needs a whole number from 1 after the @, as in {measure}@5.')
    return RankingMetric(measure, int(cutoff))
