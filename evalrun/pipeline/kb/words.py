"""The story's sentences by their words, which every built-in KB and the symbolic solver share."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import chain, pairwise

import numpy as np

from evalrun.pipeline.kb.bm25 import Bm25, Scores
from evalrun.pipeline.stages import Sentence, Story
from evalrun.pipeline.text.cues import Wanted, wanted_by, without_asking
from evalrun.pipeline.text.words import Analyzer

MOST_TERMS = 96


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
        """Takes a passage from a user's KB too."""
        is_ours = 0 <= passage.position < len(self.terms) and self.sentences[passage.position] is passage
        return self.terms[passage.position] if is_ours else self.analyzer.terms(passage.searchable)

    def terms_of(self, passages: Iterable[Sentence]) -> set[str]:
        return set(chain.from_iterable(map(self.terms_in, passages)))

    def rarity(self, phrase: str) -> float:
        """From 0 for stop words to 1 for a phrase as telling as the story's rarest word."""
        return min(1.0, sum(map(self.bm25.idf, self.analyzer.terms(phrase))) / self.bm25.rarest)
