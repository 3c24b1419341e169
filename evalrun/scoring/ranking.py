"""Ranking metrics, as trec_eval defines them."""

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from evalrun.base.errors import UsageError


@dataclass(slots=True)
class Ranked:
    """What one search returned, against what is wanted: documents, groups of them, or quotes. Ranks count from 1."""

    grades: Sequence[float]
    """Of each thing that is wanted. A grade is above 0, and is its gain."""
    found_at: dict[int, int]
    """By the place in `grades`, the rank by which it was found."""
    relevant_ranks: list[int]
    """In order. A second alternative of one group is relevant too, though it finds nothing new."""
    length: int

    def cut(self, cutoff: int | None) -> "Ranked":
        """A place that was left empty counts as a miss."""
        if cutoff is None:
            return self
        found_at = {wanted: rank for wanted, rank in self.found_at.items() if rank <= cutoff}
        return Ranked(self.grades, found_at, self.relevant_ranks[: bisect_right(self.relevant_ranks, cutoff)], cutoff)


def rank_documents(ranking: Sequence[str], groups: Sequence[Sequence[str]], grades: Sequence[float]) -> Ranked:
    """`ranking` holds each id once. Any one document of a group will do."""
    rank_of = {document: rank for rank, document in enumerate(ranking, 1)}
    found_at: dict[int, int] = {}
    relevant_ranks: set[int] = set()
    for place, group in enumerate(groups):
        if ranks := [rank_of[document] for document in group if document in rank_of]:
            found_at[place] = min(ranks)
            relevant_ranks.update(ranks)
    return Ranked(grades, found_at, sorted(relevant_ranks), len(ranking))


def _recall(ranked: Ranked) -> float:
    return len(ranked.found_at) / len(ranked.grades)


def _precision(ranked: Ranked) -> float:
    return len(ranked.relevant_ranks) / ranked.length


def _hit(ranked: Ranked) -> float:
    return float(bool(ranked.found_at))


def _reciprocal_rank(ranked: Ranked) -> float:
    return 1 / min(ranked.found_at.values(), default=math.inf)


def _average_precision(ranked: Ranked) -> float:
    precisions = (bisect_right(ranked.relevant_ranks, rank) / rank for rank in ranked.found_at.values())
    return math.fsum(precisions) / len(ranked.grades)


def _ndcg(ranked: Ranked) -> float:
    """One passage may hold two quotes, and so beat the ideal of one a rank."""
    gain = math.fsum(ranked.grades[wanted] / math.log2(rank + 1) for wanted, rank in ranked.found_at.items())
    best_first = sorted(ranked.grades, reverse=True)[: ranked.length]
    ideal = math.fsum(grade / math.log2(rank + 1) for rank, grade in enumerate(best_first, 1))
    return min(1.0, gain / ideal)


_MEASURES: dict[str, Callable[[Ranked], float]] = {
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

    def value(self, ranked: Ranked) -> float:
        """With nothing relevant to find, the value is 0, as in trec_eval."""
        return _MEASURES[self.measure](ranked.cut(self.cutoff)) if ranked.grades else 0.0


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
