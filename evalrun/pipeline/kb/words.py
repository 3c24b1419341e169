"""The story's sentences by their words, which every built-in KB and the symbolic solver share."""

import itertools
import math
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import TypeAlias

import bm25s
import numpy as np
from numpy.typing import NDArray

from evalrun.base.jsonio import Json
from evalrun.pipeline.stages import Sentence, Story
from evalrun.pipeline.text.cues import Wanted, wanted_by, without_asking
from evalrun.pipeline.text.words import Analyzer

Scores: TypeAlias = NDArray[np.float32]
Positions: TypeAlias = NDArray[np.intp]

_QUICK_TO_SORT = 200

MOST_TERMS = 96

TURNS = 6
FADING = 0.7
"""What is left of a turn's weight for each one after it."""
TOPIC = 2.0
"""How many terms of the question the whole conversation is worth."""
TELLING_TERMS = 4
"""A turn with more terms than this shares its weight among them."""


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
        """A row of document scores for each of these terms, which some document must hold."""
        rows = np.zeros((len(terms), self.size), np.float32)
        for row, term in zip(rows, terms, strict=True):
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


@dataclass(frozen=True, slots=True)
class Search:
    question: str
    text: str
    """The part of it that is searched for."""
    weights: dict[str, float]
    """Each term's idf."""
    total: float
    wanted: Wanted | None
    topic: dict[str, float] = field(default_factory=dict)
    """For a follow-up: the terms of earlier turns, each with what it is worth beside one of its own."""

    def share(self, terms: Container[str]) -> float:
        """How much of the search, by weight, the terms cover."""
        return sum([weight for term, weight in self.weights.items() if term in terms]) / (self.total or 1)


class WordIndex:
    def __init__(self, story: Story) -> None:
        self.sentences = story.sentences
        self.analyzer = Analyzer(story.text)
        self.terms = [self.analyzer.terms(sentence.searchable) for sentence in story.sentences]
        self.bm25 = Bm25(self.terms)
        self.paragraph_of = np.array([sentence.paragraph for sentence in story.sentences], np.intp)
        self.openings = np.flatnonzero(np.diff(self.paragraph_of, prepend=-1))
        """The first sentence of each paragraph."""
        bounds = pairwise([*self.openings.tolist(), len(self.terms)])
        self._paragraphs = Bm25(chain.from_iterable(self.terms[start:end]) for start, end in bounds)
        self._written = frozenset(chain.from_iterable(map(str.split, story.text.split("\n"))))

    def is_common_word(self, word: str) -> bool:
        """Whether the story also writes it in lower case."""
        return word.lower() in self._written

    def paragraph_scores(self, search: Search) -> Scores:
        """For each sentence, the BM25 score of its paragraph."""
        return self._paragraphs.scores(search.weights)[self.paragraph_of]

    def topic_scores(self, search: Search) -> Scores:
        return self.bm25.weighted_scores(search.topic)

    def search(self, question: str) -> Search:
        text = without_asking(question)
        weights = {term: self.bm25.idf(term) for term in self.analyzer.terms(text) or self.analyzer.terms(question)}
        if len(weights) > MOST_TERMS:
            telling = sorted(weights, key=lambda term: (term not in self.bm25, -weights[term]))[:MOST_TERMS]
            weights = {term: weights[term] for term in telling}
        return Search(question, text, weights, sum(weights.values()), wanted_by(question))

    def terms_in(self, passage: Sentence) -> list[str]:
        """The terms of a passage, which may be from a user's KB."""
        is_ours = 0 <= passage.position < len(self.terms) and self.sentences[passage.position] is passage
        return self.terms[passage.position] if is_ours else self.analyzer.terms(passage.searchable)

    def terms_of(self, passages: Iterable[Sentence]) -> set[str]:
        return set(chain.from_iterable(map(self.terms_in, passages)))

    def rarity(self, phrase: str) -> float:
        """From 0 for stop words to 1 for a phrase as telling as the story's rarest word."""
        return min(1.0, sum(map(self.bm25.idf, self.analyzer.terms(phrase))) / self.bm25.rarest)


def with_topic(search: Search, history: Sequence[Json], words: WordIndex) -> Search:
    """Lets the earlier turns of a conversation say what a follow-up is about."""
    spoken = [turn["content"] for turn in history if turn["role"] in ("user", "assistant")]
    topic: dict[str, float] = {}
    for age, turn in enumerate(reversed(spoken[-TURNS:])):
        terms = [term for term in dict.fromkeys(words.analyzer.terms(turn)) if term in words.bm25]
        for term in terms:
            topic[term] = topic.get(term, 0) + FADING**age / max(len(terms), TELLING_TERMS)
    if not topic:
        return search
    scale = TOPIC / sum(topic.values())
    return replace(search, topic={term: weight * scale for term, weight in topic.items()})
