"""What the built-in KBs share: a size limit, fairness between intents, and a sense of too little."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import ClassVar

from evalrun.pipeline.kb.titles import Titles
from evalrun.pipeline.kb.words import Scores, Search, WordIndex, best, with_topic
from evalrun.pipeline.stages import KnowledgeBase, Query, Sentence, Story, Unsure
from evalrun.pipeline.text.cues import LEANS_BACK, act_of

ENOUGH_COVERAGE = 0.45
ENOUGH_OF_KNOWN = 0.67
SCATTERED = 0.1
COMPLETE = 0.999
SAME_DOCUMENT = 0.8
"""What is left of a passage's score for each better one from its document."""
CANDIDATES_A_PLACE = 10

Ranking = dict[int, float]
"""Scores by position, best first."""


def _in_turns(rankings: Sequence[Iterable[int]]) -> list[int]:
    """The first of each ranking, then the second of each, and so on."""
    places = (position for rank in zip_longest(*rankings) for position in rank if position is not None)
    return list(dict.fromkeys(places))


def _with_antecedent(sentence: Sentence, passages: Sequence[Sentence]) -> bool:
    return any(passage.position == sentence.position - 1 for passage in passages)


class SentenceKb(KnowledgeBase):
    limit: ClassVar[int]
    """The most passages for one message, unless `params.topK` says otherwise."""
    words: WordIndex

    def index(self, story: Story) -> None:
        self.words = story.derived(WordIndex)
        self.titles = story.derived(Titles)
        self._ranks_documents = bool(story.documents)

    def size_limit(self, query: Query) -> int:
        return int(query.params.get("topK") or self.limit)

    def searches(self, query: Query) -> list[Search]:
        """One for each intent, then one for each of their steps."""
        texts = [intent.search_text for intent in query.intents]
        texts += [step for intent in query.intents for step in intent.steps]
        return [with_topic(self.words.search(text), query.history, self.words) for text in texts]

    def rank(self, scores: Scores, limit: int, floor: float = 0.0) -> Ranking:
        """The best passages. `floor` applies only to a story, since ranking metrics want every place filled."""
        if not self._ranks_documents:
            return {position: float(scores[position]) for position in best(scores, limit, floor)}
        better: Counter[str | None] = Counter()
        damped: Ranking = {}
        for position in best(scores, max(limit, CANDIDATES_A_PLACE) * CANDIDATES_A_PLACE):
            document = self.words.sentences[position].document
            damped[position] = float(scores[position]) * SAME_DOCUMENT ** better[document]
            better[document] += 1
        return {position: damped[position] for position in sorted(damped, key=lambda one: -damped[one])[:limit]}

    def gather(
        self, query: Query, searches: Sequence[Search], rankings: Sequence[Ranking]
    ) -> Sequence[Sentence] | Unsure[Sequence[Sentence]]:
        """Merges a ranking per search. The steps together get as many places as one intent."""
        asked = len(query.intents)
        positions = _in_turns([*rankings[:asked], _in_turns(rankings[asked:])])[: self.size_limit(query)]
        passages = [self._passage(position, rankings) for position in positions]
        for search, ranking in zip(searches[:asked], rankings, strict=False):
            kept = [self.words.sentences[position] for position in ranking if position in positions]
            if doubt := self.doubt(search, kept):
                return Unsure(passages, doubt)
        return passages

    def _passage(self, position: int, rankings: Sequence[Ranking]) -> Sentence:
        passage = self.words.sentences[position]
        if passage.document is None:
            return passage
        return replace(passage, score=round(max(ranking.get(position, 0.0) for ranking in rankings), 6))

    def doubt(self, search: Search, passages: Sequence[Sentence]) -> str | None:
        """Why the passages may not be enough. None when one place in the story covers the question."""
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
