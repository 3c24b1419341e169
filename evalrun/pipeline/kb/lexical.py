"""The two KBs that need only the words: plain BM25, and BM25 fused with spelling and surroundings."""

from collections.abc import Sequence

import numpy as np

from evalrun.pipeline.kb.base import SentenceKb
from evalrun.pipeline.kb.words import Bm25, Scores, Search, WordIndex
from evalrun.pipeline.stages import Query, Sentence, Story, Unsure
from evalrun.pipeline.text.cues import NUMBER, TIME

PARAGRAPH = 0.7
"""What the score of its paragraph adds to a sentence that matches."""
# The lowest score that is kept, as a share of the best.
WEAKEST_FAST = 0.4
WEAKEST_BALANCED = 0.2

# What a term is worth to a sentence that lacks it, by where it stands instead.
IN_PREVIOUS = 0.6
IN_NEXT = 0.45
IN_PARAGRAPH = 0.4
SPELLING = 0.6
RIGHT_KIND = 1.15
SIMILAR_SPELLING = 0.6


class FastKb(SentenceKb):
    """BM25 with stemming; at most 3 passages."""

    name = "kb-fast"
    limit = 3

    def retrieve(self, query: Query) -> Sequence[Sentence] | Unsure[Sequence[Sentence]]:
        searches, limit = self.searches(query), self.size_limit(query)
        rankings = [self.rank(self._scores(search), limit, WEAKEST_FAST) for search in searches]
        return self.gather(query, searches, rankings)

    def _scores(self, search: Search) -> Scores:
        scores = self.words.bm25.scores(search.weights)
        scores = scores + PARAGRAPH * self.words.paragraph_scores(search) * (scores > 0)
        return scores + (1 + PARAGRAPH) * self.words.topic_scores(search) if search.topic else scores


class Fusion:
    """Scores sentences by their words, their spelling and their surroundings together."""

    def __init__(self, story: Story) -> None:
        self.words = story.derived(WordIndex)
        sentences = story.sentences
        self._grams = Bm25(self.words.analyzer.grams(sentence.searchable) for sentence in sentences)
        self._has_next = (np.diff(self.words.paragraph_of) == 0).astype(np.float32)
        self._kind_boost = {
            wanted: np.array([RIGHT_KIND if cue.search(one.text) else 1 for one in sentences], np.float32)
            for wanted, cue in (("number", NUMBER), ("time", TIME))
        }

    def matches_anything(self, search: Search) -> bool:
        """Stray n-grams match any story, so some word must be there whole or nearly so."""
        if any(term in self.words.bm25 for term in search.weights):
            return True
        grams = self.words.analyzer.grams(search.text)
        return sum(gram in self._grams for gram in grams) > SIMILAR_SPELLING * len(grams)

    def by_term(self, search: Search) -> Scores:
        """For each term of the search, what it adds to each sentence."""
        own = self.words.bm25.by_term([term for term in search.weights if term in self.words.bm25])
        credit = (np.maximum.reduceat(own, self.words.openings, axis=1) * IN_PARAGRAPH).take(self.words.paragraph_of, 1)
        np.maximum(credit[:, 1:], own[:, :-1] * (self._has_next * IN_PREVIOUS), out=credit[:, 1:])
        np.maximum(credit[:, :-1], own[:, 1:] * (self._has_next * IN_NEXT), out=credit[:, :-1])
        return np.maximum(credit, own, out=credit)

    def scores(self, search: Search, by_term: Scores | None = None) -> Scores:
        if not self.matches_anything(search):
            return self.words.topic_scores(search)
        grams = dict.fromkeys(self.words.analyzer.grams(search.text))
        scores: Scores = (self.by_term(search) if by_term is None else by_term).sum(axis=0)
        scores += self._grams.scores(grams) * (SPELLING * len(search.weights) / max(1, len(grams)))
        if search.topic:
            scores += (1 + SPELLING) * self.words.topic_scores(search)
        return scores * self._kind_boost[search.wanted] if search.wanted in self._kind_boost else scores


class BalancedKb(SentenceKb):
    """BM25, character n-grams and neighbours; at most 7."""

    name = "kb-balanced"
    weight = 2
    limit = 7

    def index(self, story: Story) -> None:
        super().index(story)
        self._fusion = story.derived(Fusion)

    def retrieve(self, query: Query) -> Sequence[Sentence] | Unsure[Sequence[Sentence]]:
        searches, limit = self.searches(query), self.size_limit(query)
        rankings = [self.rank(self._fusion.scores(search), limit, WEAKEST_BALANCED) for search in searches]
        return self.gather(query, searches, rankings)
