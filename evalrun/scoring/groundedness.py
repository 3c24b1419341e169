"""How much of an answer its passages support, by their words alone. docs/documents.md states the method."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from evalrun.scoring.citations import Citations
from evalrun.scoring.claims import Claim, claims, is_blank
from evalrun.scoring.folding import fold, remembering
from evalrun.scoring.refusals import declining_clauses, only_declines
from evalrun.scoring.terms import find
from evalrun.scoring.tokens import keys_of

# Two words that are neighbours in the answer may stand up to this far apart in a passage, in either order.
_REACH = 2
_LEAST_SUPPORT = 0.4
_LONGEST_QUESTION = 6000
# The same passages are retrieved again and again. A tuple of texts costs the garbage collector nothing.
_keys_of_passage = remembering(lambda passage: tuple(keys_of(passage)), texts=16384, longest=6000)


@dataclass(slots=True)
class Sentence:
    claim: Claim
    support: float
    unknown_numbers: tuple[str, ...]
    """Those that neither the passages nor the question has."""

    @property
    def is_supported(self) -> bool:
        return self.support >= _LEAST_SUPPORT and not self.unknown_numbers


@dataclass(slots=True)
class Grounding:
    sentences: list[Sentence]

    @property
    def value(self) -> float:
        """The mean support, weighted by words. A blank answer has none."""
        words = sum(len(sentence.claim.keys) for sentence in self.sentences)
        supported = sum(len(sentence.claim.keys) * sentence.support for sentence in self.sentences)
        return supported / words if words else 0.0


def grounding(
    question: str,
    answer: str,
    passages: Sequence[str],
    citations: Citations | None = None,
    refusals: Sequence[str] = (),
) -> Grounding | None:
    """Each claim of the answer with its support. None for an answer that needs no passage."""
    claimed = claims_to_support(question, answer, citations or Citations(answer), refusals)
    return None if claimed is None else Grounding(_ground(question, claimed, passages))


def claims_to_support(
    question: str, answer: str, citations: Citations, refusals: Sequence[str] = ()
) -> list[Claim] | None:
    """None for an answer that rightly needs no passage: a refusal, a question, a bare "Yes". A blank one has [].

    `refusals` are the user's own wordings of one.
    """
    folded = fold(answer)
    if refusals and find(refusals, [folded]):
        return None
    declines_somewhere = bool(declining_clauses(folded))
    if declines_somewhere and only_declines(answer, question):
        return None
    found = claims(answer, citations.markers, may_decline=declines_somewhere)
    return found if found or is_blank(answer, citations.markers) else None


def sound_citations(question: str, claim: Claim, cited: Sequence[Sequence[str]]) -> list[bool]:
    """For each citation, given as the texts that it names: whether they support the claim, or their part of it."""

    def support(citations: Sequence[Sequence[str]]) -> Sentence:
        return _ground(question, [claim], [text for texts in citations for text in texts])[0]

    together = support(cited)
    if len(cited) < 2 or not together.is_supported:
        return [together.is_supported] * len(cited)
    sound = []
    for place, own in enumerate(cited):
        others = support([*cited[:place], *cited[place + 1 :]])
        # One shared word is chance. Two, or a number that the others lack, are a part of the claim.
        words_added = (together.support - others.support) * len(claim.keys)
        sound.append(support([own]).is_supported or words_added > 1 or not others.is_supported)
    return sound


def _ground(question: str, claimed: Sequence[Claim], passages: Sequence[str]) -> list[Sentence]:
    """Each claim with its support: the mean of the shares of its words, and of its pairs of words, that are found."""
    unknown: set[str] = set()
    unfound: set[tuple[str, str]] = set()
    for claim in claimed:
        unknown.update(claim.keys)
        unfound.update(pairwise(claim.keys))
    for passage in passages:
        keys = _keys_of_passage(passage)
        unknown.difference_update(keys)
        for distance in range(1, _REACH + 1):
            later = keys[distance:]
            unfound.difference_update(zip(keys, later, strict=False), zip(later, keys, strict=False))
        if not (unknown or unfound):
            break
    return [_sentence(claim, unknown, unfound, question) for claim in claimed]


def _sentence(claim: Claim, unknown: set[str], unfound: set[tuple[str, str]], question: str) -> Sentence:
    """A number from nowhere halves the support."""
    keys = claim.keys
    new_words = list(filter(unknown.__contains__, keys))
    support = 1 - len(new_words) / len(keys)
    if len(keys) > 1:
        pairs = len(keys) - 1 - sum(map(unfound.__contains__, pairwise(keys)))
        support = (support + pairs / (len(keys) - 1)) / 2
    numbers = [word for word in new_words if word[-1].isdigit()]
    if numbers:
        asked = frozenset(_keys_of_passage(question[:_LONGEST_QUESTION]))
        numbers = [number for number in dict.fromkeys(numbers) if number not in asked]
    return Sentence(claim, support / 2 if numbers else support, tuple(numbers))
