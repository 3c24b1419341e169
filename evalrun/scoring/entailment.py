"""What to ask an entailment model about a claim, and what its reply is worth beside the claim's words."""

import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from evalrun.contracts.entailment import Infer, Inference, Pair
from evalrun.scoring.citations import Citations
from evalrun.scoring.claims import claims, sentence_spans
from evalrun.scoring.folding import count_words
from evalrun.scoring.groundedness import Sentence
from evalrun.scoring.tokens import keys_of

# In characters: about 90 words. The model's time grows with the premise, and a whole source would be slow.
_PREMISE_SIZE = 560
_LONGEST_SENTENCE = 400
# What a word is still worth once a chosen sentence has it, and what a sentence gains by standing next to one.
_REPEATED = 0.25
_NEIGHBOUR = 0.5
_ENTAILED = 0.5
_CONTRADICTED = 0.95
# A contradiction of 0.7 takes away a tenth of a sentence's chance, and one of 0.95 three quarters.
_STEEPNESS = 6
_MOST_WORDS_IN_A_FRAGMENT = 4


class Weights(NamedTuple):
    constant: float
    entailment: float
    support_by_words: float


# From perf/local_judge.py.
WEIGHTS = Weights(constant=-1.55, entailment=2.63, support_by_words=3.0)


def infer_sentences(
    question: str, sentences: Sequence[Sentence], passages: Sequence[str], infer: Infer
) -> list[Inference]:
    """What the passages say of each sentence of an answer."""
    said = [sentence.claim.plain for sentence in sentences]
    if len(said) == 1:
        said = [_as_statement(question, said[0])]
    return _Source(passages).infer(said, infer)


def chance_of_support(sentence: Sentence, inference: Inference, weights: Weights = WEIGHTS) -> float:
    """Words catch what is added, and the model what is changed. A sure contradiction outweighs any words."""
    odds = weights.constant + weights.entailment * inference.entailment + weights.support_by_words * sentence.support
    return (1 - inference.contradiction**_STEEPNESS) / (1 + math.exp(-odds))


def faithfulness(sentences: Sequence[Sentence], chances: Sequence[float]) -> float:
    """Two parts the mean chance, by words, and one part the lowest, so that a long answer cannot hide an invention."""
    words = [len(sentence.claim.keys) for sentence in sentences]
    mean = math.fsum(count * chance for count, chance in zip(words, chances, strict=True)) / sum(words)
    return (2 * mean + min(chances)) / 3


def contradicted(question: str, references: Sequence[str], answer: str, infer: Infer) -> list[bool]:
    """For each reference, or sentence of one: whether the answer contradicts it."""
    said = [claim.plain for claim in claims(answer, Citations(answer).markers)]
    if not said:
        return [False] * len(references)
    if len(said) == 1:
        said = [_as_statement(question, said[0])]
    statements = [_as_statement(question, reference) for reference in references]
    return [inference.contradiction >= _CONTRADICTED for inference in _Source(said).infer(statements, infer)]


def _as_statement(question: str, text: str) -> str:
    """A fragment, such as "Paris", says nothing without its question."""
    return f"{question} {text}" if count_words(text) <= _MOST_WORDS_IN_A_FRAGMENT else text


class _Source:
    """The sentences of some texts, from which to choose the premise for each claim."""

    def __init__(self, texts: Sequence[str]) -> None:
        sentences = []
        for text in texts:
            for start, end in sentence_spans(text):
                sentence = " ".join(text[start:end].split())
                is_short = len(sentence) <= _LONGEST_SENTENCE
                sentences += [sentence] if is_short else textwrap.wrap(sentence, _LONGEST_SENTENCE)
        self._sentences = list(dict.fromkeys(filter(None, sentences)))
        self._keys = [frozenset(keys_of(sentence)) for sentence in self._sentences]
        counts = Counter(key for keys in self._keys for key in keys)
        self._rarity = {key: math.log(1 + len(self._keys) / count) for key, count in counts.items()}

    def infer(self, claimed: Sequence[str], infer: Infer) -> list[Inference]:
        """A claim that its premise does not entail is held to the best sentence alone too.

        Among several steps of a recipe, the model takes each for a contradiction of the others.
        """
        told = dict.fromkeys(self._sentences, Inference(entailment=1.0, contradiction=0.0))
        chosen = {claim: self._choose(claim) for claim in claimed if claim not in told}
        pairs = [Pair(" ".join(self._sentences[place] for place in sorted(chosen[claim])), claim) for claim in chosen]
        told.update(zip(chosen, infer(pairs), strict=True))
        doubted = [claim for claim in chosen if told[claim].entailment < _ENTAILED and len(chosen[claim]) > 1]
        pairs = [Pair(self._sentences[chosen[claim][0]], claim) for claim in doubted]
        for claim, second in zip(doubted, infer(pairs), strict=True):
            first = told[claim]
            contradiction = (first.contradiction + second.contradiction) / 2
            told[claim] = Inference(max(first.entailment, second.entailment), contradiction)
        return [told[claim] for claim in claimed]

    def _choose(self, claim: str) -> list[int]:
        """The places of the sentences that together have most of the claim's words, the best one first."""
        worth = {key: self._rarity[key] for key in keys_of(claim) if key in self._rarity}
        shared = [sorted(keys.intersection(worth)) for keys in self._keys]
        room = max(_PREMISE_SIZE, 2 * len(claim))
        chosen: list[int] = []

        def gain(place: int) -> float:
            is_neighbour = place - 1 in chosen or place + 1 in chosen
            return sum(worth[key] for key in shared[place]) + _NEIGHBOUR * is_neighbour

        left = list(range(len(self._sentences)))
        while left:
            best = max(left, key=gain)
            chosen.append(best)
            room -= len(self._sentences[best]) + 1
            for key in shared[best]:
                worth[key] *= _REPEATED
            left = [place for place in left if place != best and gain(place) and len(self._sentences[place]) <= room]
        return chosen
