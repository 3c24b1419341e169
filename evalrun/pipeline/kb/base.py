"""What the built-in KBs share: a size limit, fairness between intents, and knowing when they found too little."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import ClassVar

from evalrun.pipeline.kb.words import Search, WordIndex
from evalrun.pipeline.stages import KnowledgeBase, Query, Sentence, Story, Unsure

ENOUGH_COVERAGE = 0.6
SCATTERED = 0.2


def _in_turns(rankings: Sequence[Sequence[int]]) -> list[int]:
    places = (position for rank in zip_longest(*rankings) for position in rank if position is not None)
    return list(dict.fromkeys(places))


class SentenceKb(KnowledgeBase):
    limit: ClassVar[int]
    """The most sentences for one message, unless `params.topK` says otherwise."""
    words: WordIndex

    def index(self, story: Story) -> None:
        self.words = story.derived(WordIndex)

    def size_limit(self, query: Query) -> int:
        return int(query.params.get("topK") or self.limit)

    def searches(self, query: Query) -> list[Search]:
        """One for each intent, then one for each of their steps."""
        texts = [intent.search_text for intent in query.intents]
        texts += [step for intent in query.intents for step in intent.steps]
        return [self.words.search(text) for text in texts]

    def gather(
        self, query: Query, searches: Sequence[Search], rankings: Sequence[Sequence[int]]
    ) -> Sequence[Sentence] | Unsure[Sequence[Sentence]]:
        """Merges a ranking per search. The steps together get as many places as one intent."""
        asked = len(query.intents)
        positions = _in_turns([*rankings[:asked], _in_turns(rankings[asked:])])[: self.size_limit(query)]
        passages = [self.words.sentences[position] for position in positions]
        for search, ranking in zip(searches[:asked], rankings, strict=False):
            kept = [self.words.sentences[position] for position in ranking if position in positions]
            if doubt := self.doubt(search, kept):
                return Unsure(passages, doubt)
        return passages

    def doubt(self, search: Search, passages: Sequence[Sentence]) -> str | None:
        """A single look-up has done its job when one place in the story covers the question."""
        if not passages:
            return "no passage matches"
        nearby = [passage for passage in passages if passage.paragraph == passages[0].paragraph]
        covered = search.share(self.words.terms_of(nearby))
        if covered < ENOUGH_COVERAGE:
            return f"the best passages cover {covered:.0%} of the question"
        if search.share(self.words.terms_of(passages)) - covered > SCATTERED:
            return "parts of the question match different places"
        return None
