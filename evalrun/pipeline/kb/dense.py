"""Sentence embeddings fused with BM25."""

from collections.abc import Sequence

import numpy as np

from evalrun.contracts.services import Services
from evalrun.pipeline.kb.base import Ranking, SentenceKb
from evalrun.pipeline.kb.lexical import Fusion
from evalrun.pipeline.kb.words import Scores, Search
from evalrun.pipeline.stages import Query, Sentence, Story, Unsure
from evalrun.records.cell_config import CellConfig
from evalrun.runtime.log import TrialLog

MEANING = 0.6
"""The embeddings' share of the fused score."""
WEAKEST = 0.3
RELATED = 0.3
"""The cosine that counts as evidence when no word matches."""


def _from_zero_to_one(scores: Scores) -> Scores:
    """Models differ in how alike they find unrelated texts, so the scale is taken from the scores."""
    low, high = scores.min(), scores.max()
    return (scores - low) / (high - low) if high > low else np.sign(scores)


class DenseKb(SentenceKb):
    """Sentence embeddings fused with BM25; at most 7."""

    name = "kb-dense"
    weight = 3
    limit = 7

    @classmethod
    def require(cls, services: Services, cell: CellConfig) -> object:
        return services.embedder().name

    def index(self, story: Story) -> None:
        super().index(story)
        self._fusion = story.derived(Fusion)

    async def prepare(self, story: Story, services: Services, log: TrialLog) -> None:
        await super().prepare(story, services, log)
        self._embedder = services.embedder()
        if story.sentences:
            self._vectors = await self._embedder.embed([one.searchable for one in story.sentences], log)

    def _rank(self, search: Search, vector: Scores, limit: int) -> Ranking:
        cosines, lexical = self._vectors @ vector, self._fusion.scores(search)
        if not lexical.any() and cosines.max() < RELATED:
            return {}
        fused = MEANING * _from_zero_to_one(cosines) + (1 - MEANING) * _from_zero_to_one(lexical)
        return self.rank(fused, limit, WEAKEST)

    async def retrieve(self, query: Query) -> Sequence[Sentence] | Unsure[Sequence[Sentence]]:
        searches, limit = self.searches(query), self.size_limit(query)
        if not searches or not self.words.sentences:
            return []
        vectors = await self._embedder.embed([search.question for search in searches], query.log)
        rankings = [self._rank(search, vector, limit) for search, vector in zip(searches, vectors, strict=True)]
        return self.gather(query, searches, rankings)
