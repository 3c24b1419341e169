"""Weighs retrieved passages against one intent."""

from collections.abc import Sequence
from itertools import pairwise

from evalrun.pipeline.kb.graph import Chain, RelationGraph
from evalrun.pipeline.kb.words import WordIndex
from evalrun.pipeline.stages import Intent, Sentence
from evalrun.pipeline.text.cues import LEANS_BACK, NUMBER, REASON, TIME
from evalrun.pipeline.text.names import names

IN_NEIGHBOUR = 0.4
IN_ANTECEDENT = 0.8
RIGHT_KIND = 0.2
SAME_ORDER = 0.25
RETRIEVED_FIRST = 0.1


class Evidence:
    def __init__(self, intent: Intent, passages: Sequence[Sentence], words: WordIndex) -> None:
        self.intent = intent
        self.words = words
        self.search = words.search(intent.search_text)
        self.passages = passages
        asked = self.search.weights.keys()
        self.terms = {passage: asked & words.terms_in(passage) for passage in passages}
        """The terms of the search that each passage holds."""
        self._pairs = set(pairwise(asked))
        self._by_place = {(passage.paragraph, passage.position): passage for passage in passages}
        fit = {passage: self._fit(passage, rank) for rank, passage in enumerate(passages, 1)}
        self.ranked = sorted(fit, key=fit.__getitem__, reverse=True)
        self.best = self.ranked[0]

    def _fit(self, passage: Sentence, rank: int) -> float:
        fit = own = self.search.share(self.terms[passage])
        if previous := self.before(passage):
            borrowed = IN_ANTECEDENT if LEANS_BACK.match(passage.text) else IN_NEIGHBOUR
            fit += borrowed * (self.coverage([passage, *previous]) - own)
        if own and self.search.wanted and self.offers(passage):
            fit += RIGHT_KIND
        if len(self.terms[passage]) > 1:
            in_order = self._pairs.intersection(pairwise(self.words.terms_in(passage)))
            fit += SAME_ORDER * len(in_order) / len(self._pairs)
        return fit + RETRIEVED_FIRST / rank

    def coverage(self, passages: Sequence[Sentence]) -> float:
        return self.search.share({term for passage in passages for term in self.terms[passage]})

    def before(self, passage: Sentence) -> list[Sentence]:
        """The sentence before it in its paragraph, if that was retrieved too."""
        previous = self._by_place.get((passage.paragraph, passage.position - 1))
        return [previous] if previous else []

    def after(self, passage: Sentence) -> list[Sentence]:
        following = self._by_place.get((passage.paragraph, passage.position + 1))
        return [following] if following else []

    def are_linked(self, first: Sentence, second: Sentence) -> bool:
        """Whether they are neighbours, or one names something in the other that the question does not."""
        if second in self.before(first) or second in self.after(first):
            return True
        return any(
            name in other.searchable and self.is_new(name)
            for one, other in ((first, second), (second, first))
            for name in self.names(one)
            if not any(name in heading for heading in one.headings if heading in other.headings)
        )

    def is_new(self, span: str) -> bool:
        """Whether the span says something that the question does not."""
        terms = self.words.analyzer.terms(span)
        return any(term not in self.search.weights for term in terms)

    def offers(self, passage: Sentence) -> list[str]:
        """Spans of the kind that the question wants."""
        match self.search.wanted:
            case "number":
                spans = [span for span in NUMBER.findall(passage.text) if not TIME.fullmatch(span)]
            case "time":
                spans = TIME.findall(passage.text)
            case "name" | "place":
                spans = [name for name in self.names(passage) if not TIME.match(name)]
            case "reason":
                return REASON.findall(passage.text)
            case _:
                spans = []
        return [span for span in spans if self.is_new(span)]

    def names(self, passage: Sentence) -> list[str]:
        """Its names, less a first word that the story elsewhere writes in lower case."""
        found = names(passage.text)
        opens_with_word = found and passage.text.startswith(found[0]) and self.words.is_common_word(found[0])
        return found[1:] if opens_with_word else found

    def chains(self) -> dict[Chain, float]:
        in_story_order = sorted(self.passages, key=lambda passage: passage.position)
        return RelationGraph(in_story_order, self.words.analyzer).chains(self.search)
