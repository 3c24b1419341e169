"""What to ask an entailment model about a claim, and what its reply is worth beside the claim's words."""

import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from evalrun.contracts.entailment import Inference, Pair
from evalrun.scoring.citations import Citations
from evalrun.scoring.claims import claims, keys_of, sentence_spans
from evalrun.scoring.groundedness import Sentence
from evalrun.scoring.reference.grading import is_sentence

# In characters: about 90 words. The model's time grows with the premise, and a whole source would be slow.
_PREMISE_SIZE = 560
_LONGEST_SENTENCE = 400
# What a word is still worth once a chosen sentence has it, and what a sentence gains by standing next to one.
_REPEATED = 0.25
_NEIGHBOUR = 0.5
LEAST_CHANCE = 0.5
_SURE_CONTRADICTION = 0.95


def claim_pairs(question: str, sentences: Sequence[Sentence], passages: Sequence[str]) -> list[Pair]:
    source = Source(passages)
    return [Pair(source.premise(sentence.claim.plain), sentence.claim.plain) for sentence in sentences]


def chance_of_support(sentence: Sentence, inference: Inference) -> float:
    odds = -0.83 + 1.21 * inference.entailment - 1.52 * inference.contradiction + 4.19 * sentence.support
    return (1 - inference.contradiction**8) / (1 + math.exp(-odds))


def faithfulness(chances: Sequence[float]) -> float:
    return sum(chances) / len(chances)


def reference_pair(question: str, reference: str, answer: str) -> Pair | None:
    """None where there is nothing to ask."""
    said = [claim.plain for claim in claims(answer, Citations(answer).markers)]
    if not said or reference.strip().casefold() == answer.strip().casefold():
        return None
    hypothesis = reference if is_sentence(reference) else f"{question} {reference}"
    return Pair(Source(said).premise(hypothesis), hypothesis)


def contradicts(inference: Inference) -> bool:
    return inference.contradiction >= _SURE_CONTRADICTION


class Source:
    """The sentences of some passages, from which to choose the premise for each claim."""

    def __init__(self, passages: Sequence[str]) -> None:
        sentences = []
        for passage in passages:
            for start, end in sentence_spans(passage):
                sentences += textwrap.wrap(" ".join(passage[start:end].split()), _LONGEST_SENTENCE)
        self._sentences = list(dict.fromkeys(sentences))
        self._keys = [frozenset(keys_of(sentence)) for sentence in self._sentences]

    @cached_property
    def _rarity(self) -> dict[str, float]:
        counts = Counter(key for keys in self._keys for key in keys)
        return {key: math.log(1 + len(self._keys) / count) for key, count in counts.items()}

    def premise(self, claim: str) -> str:
        """The sentences that together have most of the claim's words, in the order of the source."""
        worth = {key: self._rarity[key] for key in keys_of(claim) if key in self._rarity}
        shared = [sorted(keys.intersection(worth)) for keys in self._keys]
        room = max(_PREMISE_SIZE, 2 * len(claim))
        chosen: set[int] = set()

        def gain(place: int) -> float:
            is_neighbour = place - 1 in chosen or place + 1 in chosen
            return sum(worth[key] for key in shared[place]) + _NEIGHBOUR * is_neighbour

        left = list(range(len(self._sentences)))
        while left:
            best = max(left, key=gain)
            chosen.add(best)
            room -= len(self._sentences[best]) + 1
            for key in shared[best]:
                worth[key] *= _REPEATED
            left = [place for place in left if place != best and gain(place) and len(self._sentences[place]) <= room]
        return " ".join(self._sentences[place] for place in sorted(chosen))
