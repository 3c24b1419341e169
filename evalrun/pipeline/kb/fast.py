"""Plain BM25."""

from collections.abc import Sequence

from evalrun.pipeline.kb.base import SentenceKb
from evalrun.pipeline.kb.bm25 import Scores
from evalrun.pipeline.kb.words import Search
from evalrun.pipeline.stages import Query, Sentence, Unsure

PARAGRAPH = 0.7
"""What the score of its paragraph adds to a sentence that matches."""
WEAKEST = 0.4
"""The lowest score that is kept, as a share of the best."""


class FastKb(SentenceKb):
    """BM25 with stemming; at most 3 passages."""

    name = "kb-fast"
    limit = 3

    def retrieve(self, query: Query) -> Sequence[Sentence] | Unsure[Sequence[Sentence]]:
        searches, limit = self.searches(query), self.size_limit(query)
        rankings = [self.rank(self._scores(search), limit, WEAKEST) for search in searches]
        return self.gather(query, searches, rankings)

    def _scores(self, search: Search) -> Scores:
        scores = self.words.bm25.scores(search.weights)
        scores = scores + PARAGRAPH * self.words.paragraph_scores(search) * (scores > 0)
        return scores + (1 + PARAGRAPH) * self.words.topic_scores(search) if search.topic else scores
