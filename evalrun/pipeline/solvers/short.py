"""One-word answers: a span, or Yes or No. Each gives None unless the evidence settles it."""

import re
from collections.abc import Sequence

from evalrun.pipeline.kb.graph import Chain
from evalrun.pipeline.solvers.evidence import Evidence
from evalrun.pipeline.stages import Sentence
from evalrun.pipeline.text.cues import AUXILIARY, NEGATION
from evalrun.pipeline.text.relations import kinds_in
from evalrun.pipeline.text.words import words

SETTLED = 0.6
_CLAUSE_END = re.compile(
    r"[;:，；]|\b(?:but|because|although|while|whereas|so)\b|, (?:and|which|who)\b"
    rf"|\band (?=(?:{AUXILIARY}|never|no|\w+s no)\b)|,(?= not\b)"
)
_ALTERNATIVES = re.compile(r"\bor\b(?! not\b)")
_PASSIVE = re.compile(r"\bby\b")
_HEDGE = re.compile(r"\b(?:[Ii]f|[Uu]nless|whether|might|would|perhaps|rumou?red|claims?|denie[sd])\b")
_DEPENDENCE = frozenset({"uses", "depends on"})
_CARRIED_BY = {
    "provides": {"is a", *_DEPENDENCE},
    "supports": {"is a", "provides", *_DEPENDENCE},
    "relevant for": {"is a", "provides", "supports", *_DEPENDENCE},
}
"""The relations that may stand before the last in a chain: a thing provides what the things it uses do."""


def offers_a_choice(evidence: Evidence) -> bool:
    """A question such as "Is it red or green?" only looks like a yes-no question."""
    return evidence.intent.form != "yes-no" and bool(_ALTERNATIVES.search(evidence.intent.text))


def _stated(evidence: Evidence) -> str | None:
    """Takes only a sentence that holds every term: a missing one may be just what makes the claim false."""
    asked = list(evidence.search.weights)
    for passage in evidence.ranked:
        if len(evidence.terms[passage]) == len(asked) and not _HEDGE.search(passage.text):
            # A question ends on what it claims, so the clause with its last term decides.
            clauses = _CLAUSE_END.split(passage.text)
            claims = (clause for clause in clauses if asked[-1] in evidence.words.analyzer.terms(clause))
            denied = NEGATION.search(next(claims, passage.text))
            return "No" if denied else "Yes"
    return None


def _runs_as_asked(chain: Chain, evidence: Evidence) -> bool:
    order = list(evidence.search.weights)
    first, last = (min(map(order.index, node)) for node in (chain.nodes[0], chain.nodes[-1]))
    return (first < last) != bool(_PASSIVE.search(evidence.intent.text))


def _bears_out(chain: Chain, kinds: set[str]) -> bool:
    stated = [edge.kind for edge in chain.edges]
    if "depends on" in kinds and _DEPENDENCE.issuperset(stated):
        return True
    return stated[-1] in kinds and {stated[-1], *_CARRIED_BY.get(stated[-1], ["is a"])}.issuperset(stated)


def yes_or_no(evidence: Evidence) -> str | None:
    asked, kinds = evidence.search.weights.keys(), kinds_in(evidence.intent.text)
    if NEGATION.search(evidence.intent.text.removesuffix(" or not?")):
        # Speakers disagree on what Yes means after a negative question.
        return None
    joining = [
        chain
        for chain in (evidence.chains() if kinds else [])
        if chain.forwards and chain.nodes[-1] <= asked and _bears_out(chain, kinds)
    ]
    stated = _stated(evidence)
    if stated == "No" or not joining:
        return stated
    # "Does B use A?" has all the words of "A uses B".
    return "Yes" if any(_runs_as_asked(chain, evidence) for chain in joining) else None


def _beside_asked_word(candidates: Sequence[str], passage: Sentence, evidence: Evidence) -> list[str]:
    """As "143" is in "143 steps", or a name in "built by Tarn Works"."""
    pattern = r"(?:\b(\w+) (?:by )?(?:the |[DM]\w+\. )?)?\b{}\b(?: (\w+))?"
    found = ((span, re.search(pattern.format(re.escape(span)), passage.text)) for span in candidates)
    return [
        span
        for span, beside in found
        if beside and evidence.search.share(evidence.words.analyzer.terms(" ".join(beside.groups(""))))
    ]


def span(evidence: Evidence) -> str | None:
    passage = evidence.best
    nearby = [other for other in evidence.passages if other.paragraph == passage.paragraph]
    if evidence.search.wanted == "reason" or evidence.coverage(nearby) < SETTLED:
        return None
    candidates = evidence.offers(passage)
    if evidence.search.wanted in (None, "place") and not candidates:
        new_words = [word for word in words(passage.text) if evidence.is_new(word)]
        new_names = [name for name in evidence.names(passage) if evidence.is_new(name)]
        # A name is the answer when nothing else in the sentence is new, or it stands by an asked word.
        if set(new_words) <= set(words(" ".join(new_names))):
            candidates = new_names
        else:
            candidates = _beside_asked_word(new_names, passage, evidence) or new_words
        return candidates[0] if len(candidates) == 1 and not NEGATION.search(passage.text) else None
    if len(set(candidates)) > 1:
        candidates = _beside_asked_word(candidates, passage, evidence)
    return candidates[0] if len(set(candidates)) == 1 else None
