"""A bm25s index that can also tell each term's share of a score."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import bm25s
import numpy as np
from numpy.typing import NDArray

Scores: TypeAlias = NDArray[np.float32]
Positions: TypeAlias = NDArray[np.intp]

_QUICK_TO_SORT = 200


class Bm25:
    def __init__(self, documents: Iterable[Iterable[str]], k1: float = 0.9, b: float = 0.6) -> None:
        # Numbered here in order of appearance: the library's own numbering depends on the hash seed.
        numbering: dict[str, int] = defaultdict(itertools.count().__next__)
        numbered = [list(map(numbering.__getitem__, document)) for document in documents]
        self._ids = ids = dict(numbering)
        self.size = len(numbered)
        self.rarest = self.idf("")
        self._starts: list[int] = [0]
        if ids:
            index = bm25s.BM25(k1=k1, b=b)
            index.index((numbered, ids), create_empty_token=False, show_progress=False)
            self._starts = index.scores["indptr"].tolist()
            self._documents = index.scores["indices"]
            # Scaled so that one occurrence in a document of average length scores the term's idf.
            self._weights = index.scores["data"] * np.float32(k1 + 1)

    def __contains__(self, term: object) -> bool:
        return term in self._ids

    def _span(self, term: str) -> slice:
        number = self._ids[term]
        return slice(self._starts[number], self._starts[number + 1])

    def idf(self, term: str) -> float:
        """A term that no document holds counts as the rarest."""
        number = self._ids.get(term)
        frequency = 1 if number is None else self._starts[number + 1] - self._starts[number]
        return math.log(1 + (max(self.size, frequency) - frequency + 0.5) / (frequency + 0.5))

    def scores(self, terms: Iterable[str]) -> Scores:
        spans = [self._span(term) for term in dict.fromkeys(terms) if term in self._ids]
        if not spans:
            return np.zeros(self.size, np.float32)
        documents = np.concatenate([self._documents[span] for span in spans])
        weights = np.concatenate([self._weights[span] for span in spans])
        return np.bincount(documents, weights, self.size).astype(np.float32)

    def weighted_scores(self, weights: Mapping[str, float]) -> Scores:
        scores = np.zeros(self.size, np.float32)
        for term, weight in weights.items():
            if term in self._ids:
                span = self._span(term)
                scores[self._documents[span]] += self._weights[span] * np.float32(weight)
        return scores

    def by_term(self, terms: Sequence[str]) -> Scores:
        """A row of document scores for each term."""
        rows = np.zeros((len(terms), self.size), np.float32)
        for row, term in zip(rows, terms, strict=True):
            if term in self._ids:
                span = self._span(term)
                row[self._documents[span]] = self._weights[span]
        return rows


def best(scores: Scores, count: int, floor: float = 0.0) -> list[int]:
    """Where the highest scores are, none at zero or under `floor` times the best. Ties go to the earlier."""
    found = (scores > floor * scores.max(initial=0)).nonzero()[0]
    if len(found) > count + _QUICK_TO_SORT:
        found = found[scores[found] >= np.partition(scores[found], -count)[-count]]
    ranked: list[int] = found[(-scores[found]).argsort(kind="stable")[:count]].tolist()
    return ranked
