"""Plain BM25."""

from collections.abc import Sequence

from evalrun.pipeline.kb.base import SentenceKb
from evalrun.pipeline.kb.bm25 import best
from evalrun.pipeline.stages import Query, Sentence, Unsure

WEAKEST = 0.3
"""The lowest score that is kept, as a share of the best."""


class FastKb(SentenceKb):
    """BM25 with stemming; at most 3 sentences."""

    name = "kb-fast"
    limit = 3

    def retrieve(self, query: Query) -> Sequence[Sentence] | Unsure[Sequence[Sentence]]:
        searches, limit = self.searches(query), self.size_limit(query)
        rankings = [best(self.words.bm25.scores(search.weights), limit, WEAKEST) for search in searches]
        return self.gather(query, searches, rankings)
