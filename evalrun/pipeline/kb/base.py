"""What the built-in KBs share: a size limit, fairness between intents, and a sense of too little."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import ClassVar

from evalrun.pipeline.kb.titles import Titles
from evalrun.pipeline.kb.words import Search, WordIndex
from evalrun.pipeline.stages import KnowledgeBase, Query, Sentence, Story, Unsure
from evalrun.pipeline.text.cues import LEANS_BACK, act_of

ENOUGH_COVERAGE = 0.45
ENOUGH_OF_KNOWN = 0.67
SCATTERED = 0.1
COMPLETE = 0.999


def _in_turns(rankings: Sequence[Sequence[int]]) -> list[int]:
    places = (position for rank in zip_longest(*rankings) for position in rank if position is not None)
    return list(dict.fromkeys(places))


def _with_antecedent(sentence: Sentence, passages: Sequence[Sentence]) -> bool:
    return any(passage.position == sentence.position - 1 for passage in passages)


class SentenceKb(KnowledgeBase):
    limit: ClassVar[int]
    """The most sentences for one message, unless `params.topK` says otherwise."""
    words: WordIndex

    def index(self, story: Story) -> None:
        self.words = story.derived(WordIndex)
        self.titles = story.derived(Titles)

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
        first = passages[0]
        nearby = self.words.terms_of(passage for passage in passages if passage.paragraph == first.paragraph)
        covered = search.share(nearby)
        # No deeper search can find a word that the story lacks, so such words count for less.
        if covered < max(ENOUGH_COVERAGE, ENOUGH_OF_KNOWN * search.share(self.words.bm25)):
            return f"the best passages cover {covered:.0%} of the question"
        elsewhere = self.words.terms_of(passage for passage in passages if passage.headings != first.headings)
        if search.share(nearby | elsewhere) - covered > SCATTERED:
            return "parts of the question match different sections"
        if act_of(search.question) == "verify" and search.share(self.words.terms_in(first)) < COMPLETE:
            return "no one passage holds the whole claim"
        if search.wanted == "name" and LEANS_BACK.match(first.text) and not _with_antecedent(first, passages):
            return "the best passage does not say whom it is about"
        if covered < COMPLETE and (title := self.titles.pointed_to(search, first)):
            return f'the section "{title}" may hold the rest'
        return None
