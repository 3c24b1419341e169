"""Multi-hop retrieval."""

from collections.abc import Sequence

from evalrun.pipeline.kb.base import ENOUGH_COVERAGE, Ranking, SentenceKb
from evalrun.pipeline.kb.graph import DEPTH, RelationGraph
from evalrun.pipeline.kb.hops import Hops
from evalrun.pipeline.kb.words import Search
from evalrun.pipeline.stages import Query, Sentence, Story, Unsure

KEPT_FOR_HOPS = 3


class ThinkingKb(SentenceKb):
    """Follows names and chains relations; at most 8."""

    name = "kb-thinkingdb"
    weight = 4
    limit = 8

    def index(self, story: Story) -> None:
        super().index(story)
        self._hops = Hops(story)
        self._graph = RelationGraph(story.sentences, self.words.analyzer)

    def _chained(self, search: Search, room: int) -> list[int]:
        """The sentences behind as many whole chains as fit."""
        positions: dict[int, None] = {}
        for chain in self._graph.chains(search):
            longer = positions | {edge.sentence.position: None for edge in chain.edges}
            if len(longer) <= room:
                positions = longer
        return list(positions)

    def _rank(self, search: Search, limit: int) -> Ranking:
        scores = self._hops.scores(search, limit)
        hopped = self.rank(scores, limit)
        chained = self._chained(search, max(limit - KEPT_FOR_HOPS, min(limit, DEPTH)))
        positions = list(dict.fromkeys([*chained, *hopped]))[:limit]
        return {position: hopped.get(position, float(scores[position])) for position in positions}

    def retrieve(self, query: Query) -> Sequence[Sentence] | Unsure[Sequence[Sentence]]:
        searches, limit = self.searches(query), self.size_limit(query)
        return self.gather(query, searches, [self._rank(search, limit) for search in searches])

    def doubt(self, search: Search, passages: Sequence[Sentence]) -> str | None:
        covered = search.share(self.words.terms_of(passages))
        return f"the passages cover {covered:.0%} of the question" if covered < ENOUGH_COVERAGE else None
