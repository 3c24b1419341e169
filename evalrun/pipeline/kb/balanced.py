"""BM25 fused with rankers that need no download."""

from collections.abc import Sequence

from evalrun.pipeline.kb.base import SentenceKb
from evalrun.pipeline.kb.fusion import Fusion
from evalrun.pipeline.stages import Query, Sentence, Story, Unsure

WEAKEST = 0.2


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
        rankings = [self.rank(self._fusion.scores(search), limit, WEAKEST) for search in searches]
        return self.gather(query, searches, rankings)
