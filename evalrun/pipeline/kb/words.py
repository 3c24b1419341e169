"""The story's sentences by their words, which every built-in KB and the symbolic solver share."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from evalrun.pipeline.kb.bm25 import Bm25
from evalrun.pipeline.stages import Sentence, Story
from evalrun.pipeline.text.cues import Wanted, wanted_by, without_asking
from evalrun.pipeline.text.words import Analyzer, words

MOST_TERMS = 96


@dataclass(frozen=True, slots=True)
class Search:
    question: str
    text: str
    """The part of it that is searched for."""
    weights: dict[str, float]
    """Each term's idf."""
    wanted: Wanted | None

    def share(self, terms: Collection[str]) -> float:
        """How much of the search, by weight, the terms cover."""
        total = sum(self.weights.values())
        return sum(weight for term, weight in self.weights.items() if term in terms) / total if total else 0.0


class WordIndex:
    def __init__(self, story: Story) -> None:
        self.sentences = story.sentences
        self.analyzer = Analyzer(story.text)
        self.terms = [self.analyzer.terms(sentence.searchable) for sentence in story.sentences]
        self.bm25 = Bm25(self.terms)
        self.written = {word for sentence in story.sentences for word in words(sentence.text)}

    def search(self, question: str) -> Search:
        text = without_asking(question)
        weights = {
            term: self.bm25.idf(term) for term in self.analyzer.terms(text) or self.analyzer.terms(question)
        }
        if len(weights) > MOST_TERMS:
            telling = sorted(weights, key=lambda term: (term not in self.bm25, -weights[term]))[:MOST_TERMS]
            weights = {term: weights[term] for term in telling}
        return Search(question, text, weights, wanted_by(question))

    def terms_of(self, passages: Iterable[Sentence]) -> set[str]:
        """Takes passages from a user's KB too."""
        found: set[str] = set()
        for passage in passages:
            is_ours = 0 <= passage.position < len(self.terms) and self.sentences[passage.position] is passage
            found.update(self.terms[passage.position] if is_ours else self.analyzer.terms(passage.searchable))
        return found
