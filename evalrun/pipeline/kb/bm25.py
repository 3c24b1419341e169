"""A bm25s index that can also tell each term's share of a score."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import bm25s
import numpy as np
from numpy.typing import NDArray

Scores: TypeAlias = NDArray[np.float32]
Positions: TypeAlias = NDArray[np.intp]


class Bm25:
    def __init__(self, documents: Iterable[Sequence[str]], k1: float = 0.9, b: float = 0.4) -> None:
        # Numbered here in order of appearance: the library's own numbering depends on the hash seed.
        self._ids: dict[str, int] = {}
        ids = self._ids
        numbered = [[ids.setdefault(term, len(ids)) for term in document] for document in documents]
        self.size = len(numbered)
        self._saturation = k1 + 1
        self._starts: list[int] = [0]
        if ids:
            index = bm25s.BM25(k1=k1, b=b)
            index.index((numbered, ids), create_empty_token=False, show_progress=False)
            self._starts = index.scores["indptr"].tolist()
            self._documents = index.scores["indices"]
            # Scaled so that one occurrence in a document of average length scores the term's idf.
            self._weights = index.scores["data"] * np.float32(self._saturation)

    def __contains__(self, term: str) -> bool:
        return term in self._ids

    def _span(self, term: str) -> slice:
        number = self._ids.get(term)
        return slice(0, 0) if number is None else slice(self._starts[number], self._starts[number + 1])

    def frequency(self, term: str) -> int:
        span = self._span(term)
        return int(span.stop - span.start)

    def idf(self, term: str) -> float:
        """A term that no document holds counts as the rarest."""
        frequency = max(1, self.frequency(term))
        return math.log(1 + (max(self.size, frequency) - frequency + 0.5) / (frequency + 0.5))

    def scores(self, terms: Iterable[str]) -> Scores:
        spans = [self._span(term) for term in dict.fromkeys(terms) if term in self._ids]
        if not spans:
            return np.zeros(self.size, np.float32)
        documents = np.concatenate([self._documents[span] for span in spans])
        weights = np.concatenate([self._weights[span] for span in spans])
        return np.bincount(documents, weights, self.size).astype(np.float32)

    def by_term(self, terms: Sequence[str]) -> Scores:
        """A row of document scores for each term."""
        rows = np.zeros((len(terms), self.size), np.float32)
        for row, term in zip(rows, terms, strict=True):
            if term in self._ids:
                span = self._span(term)
                row[self._documents[span]] = self._weights[span]
        return rows


def best(scores: Scores, count: int, floor: float = 0.0) -> list[int]:
    """Positions of the highest scores, none at zero or under `floor` times the best. Ties go to the earlier."""
    if not len(scores) or (top := float(scores.max())) <= 0:
        return []
    least = np.partition(scores, -count)[-count] if count < len(scores) else 0.0
    found = np.flatnonzero(scores >= max(least, top * floor, 1e-9))
    ranked: list[int] = found[np.argsort(-scores[found], kind="stable")[:count]].tolist()
    return ranked
