"""One-word answers: a span, or Yes or No. Each gives None unless the evidence settles it."""

import re

from evalrun.pipeline.solvers.evidence import Evidence
from evalrun.pipeline.text.cues import NEGATION
from evalrun.pipeline.text.relations import kinds_in
from evalrun.pipeline.text.words import words

SETTLED = 0.6
_CLAUSE_END = re.compile(r"[;:，；]|,? \b(?:but|because|although|while|whereas|so)\b|, (?:and|which|who)\b")
_ALTERNATIVES = re.compile(r"\bor\b(?! not\b)")


def offers_a_choice(evidence: Evidence) -> bool:
    """ "Is it red or green?" looks like a yes-no question and is none."""
    return evidence.intent.form != "yes-no" and bool(_ALTERNATIVES.search(evidence.intent.text))


def _stated(evidence: Evidence) -> str | None:
    """Takes the sentence that holds every term: a missing one may be just what makes the claim false."""
    asked = evidence.search.weights.keys()
    terms = evidence.words.analyzer.terms
    for passage in evidence.ranked:
        if asked <= evidence.terms[passage]:
            clause = max(_CLAUSE_END.split(passage.text), key=lambda part: len(asked & set(terms(part))))
            agrees = bool(NEGATION.search(clause)) == bool(NEGATION.search(evidence.intent.text))
            return "Yes" if agrees else "No"
    return None


def _chained(evidence: Evidence) -> str | None:
    """Yes when a chain leads from the first thing that is named to the last, by the relation that is asked."""
    kinds = kinds_in(evidence.intent.text)
    order = list(evidence.search.weights)
    for chain in evidence.chains():
        start, end = chain.nodes[0], chain.nodes[-1]
        if not (chain.forwards and end <= set(order)) or NEGATION.search(evidence.intent.text):
            continue
        in_order = min(map(order.index, start)) < min(map(order.index, end))
        used = {edge.kind for edge in chain.edges}
        # Using a thing is depending on it, and a thing provides what the things that it uses provide.
        if in_order and (
            chain.edges[-1].kind in kinds or ("depends on" in kinds and used <= {"uses", "depends on"})
        ):
            return "Yes"
    return None


def yes_or_no(evidence: Evidence) -> str | None:
    return _stated(evidence) or _chained(evidence)


def span(evidence: Evidence) -> str | None:
    passage = evidence.best
    if (
        evidence.search.wanted == "reason"
        or evidence.coverage([passage, *evidence.before(passage)]) < SETTLED
    ):
        return None
    candidates = evidence.offers(passage)
    if evidence.search.wanted in (None, "place") and not candidates:
        candidates = [word for word in words(passage.text) if evidence.is_new(word)]
        if len(candidates) > 1:
            candidates = [name for name in evidence.names(passage) if evidence.is_new(name)]
    return candidates[0] if len(set(candidates)) == 1 else None
