"""Weighs retrieved passages against one intent."""

from collections.abc import Sequence

from evalrun.pipeline.kb.graph import Chain, RelationGraph
from evalrun.pipeline.kb.words import WordIndex
from evalrun.pipeline.stages import Intent, Sentence
from evalrun.pipeline.text.cues import NUMBER, REASON, TIME
from evalrun.pipeline.text.names import names

IN_NEIGHBOUR = 0.4
RIGHT_KIND = 0.2
RETRIEVED_FIRST = 0.15
OWN_WORDS = 0.75


class Evidence:
    def __init__(self, intent: Intent, passages: Sequence[Sentence], words: WordIndex) -> None:
        self.intent = intent
        self.words = words
        self.search = words.search(intent.search_text)
        self.passages = passages
        self.terms = {passage: words.terms_of([passage]) for passage in passages}
        fit = {
            passage: self._fit(passage) + RETRIEVED_FIRST / rank for rank, passage in enumerate(passages, 1)
        }
        self.ranked = sorted(fit, key=fit.__getitem__, reverse=True)
        self.best = self.ranked[0]

    def _fit(self, passage: Sentence) -> float:
        own = self.search.share(self.terms[passage])
        with_previous = self.coverage([passage, *self.before(passage)])
        return (
            own + IN_NEIGHBOUR * (with_previous - own) + (RIGHT_KIND if own and self.offers(passage) else 0)
        )

    def coverage(self, passages: Sequence[Sentence]) -> float:
        return self.search.share(set().union(*(self.terms[passage] for passage in passages)))

    def before(self, passage: Sentence) -> list[Sentence]:
        """The sentence before it in its paragraph, if that was retrieved too."""
        place = (passage.paragraph, passage.position - 1)
        return [other for other in self.passages if (other.paragraph, other.position) == place]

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
        opens_with_word = (
            found and passage.text.startswith(found[0]) and found[0].lower() in self.words.written
        )
        return found[1:] if opens_with_word else found

    def chains(self) -> list[Chain]:
        in_story_order = sorted(self.passages, key=lambda passage: passage.position)
        return RelationGraph(in_story_order, self.words.analyzer).chains(self.search)
