"""One-word answers: a span, or Yes or No. Each gives None unless the evidence settles it."""

import re
from collections.abc import Sequence

from evalrun.pipeline.kb.graph import Chain
from evalrun.pipeline.solvers.evidence import Evidence
from evalrun.pipeline.stages import Sentence, Unsure
from evalrun.pipeline.text.cues import AUXILIARY, NEGATION
from evalrun.pipeline.text.relations import kinds_in
from evalrun.pipeline.text.words import words

Verdict = str | Unsure[str] | None

SETTLED = 0.6
_CLAUSE_END = re.compile(
    r"[;:，；]|\b(?:but|because|although|while|whereas|so)\b|, (?:and|which|who)\b"
    rf"|\band (?=(?:{AUXILIARY}|never|no|\w+s no)\b)|,(?= not\b)"
)
_ALTERNATIVES = re.compile(r"\bor\b(?! not\b)")
_PASSIVE = re.compile(r"\bby\b")
_HEDGE = re.compile(r"\b(?:[Ii]f|[Uu]nless|whether|might|would|perhaps|rumou?red|claims?|denie[sd]|[Ee]xcept)\b")
_FILLER = re.compile(rf"{AUXILIARY}|an?|the|any|some|also|there|it", re.IGNORECASE)
_MODAL = re.compile(r"\b(?:can|could|will|should|must|may)\b")
_ASKS_IN_ENGLISH = re.compile(rf"\b{AUXILIARY}\b", re.IGNORECASE)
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


def _stated(evidence: Evidence) -> Verdict:
    """Takes only a sentence that holds every term: a missing one may be just what makes the claim false."""
    asked = list(evidence.search.weights)
    for passage in evidence.ranked:
        if len(evidence.terms[passage]) == len(asked) and not _HEDGE.search(passage.text):
            # A question ends on what it claims, so the clause with its last term decides.
            clauses = _CLAUSE_END.split(passage.text)
            claims = (clause for clause in clauses if asked[-1] in evidence.words.analyzer.terms(clause))
            if NEGATION.search(next(claims, passage.text)):
                return "No" if _in_asked_order(passage, evidence) else None
            return _affirmed(passage, evidence)
    return None


def _in_asked_order(passage: Sentence, evidence: Evidence) -> bool:
    said = evidence.words.analyzer.terms(passage.text)
    rest = iter(said)
    return all(term in rest for term in evidence.search.weights if term in said)


def _affirmed(passage: Sentence, evidence: Evidence) -> Verdict:
    """With no grammar, only the claim's own words in their order prove it. Any other word may take it back."""
    if any(modal not in evidence.intent.text.lower() for modal in _MODAL.findall(passage.text)):
        return None
    said = _wording(passage.text, evidence)
    in_headings = set(evidence.words.terms_in(passage)).difference(said)
    claim = [
        word for word in _wording(evidence.intent.text.removesuffix(" or not?"), evidence) if word not in in_headings
    ]
    if said == claim:
        return "Yes"
    is_in_english = bool(_ASKS_IN_ENGLISH.search(evidence.intent.text))
    if is_in_english and f" {' '.join(claim)} " not in f" {' '.join(said)} ":
        return None
    return Unsure("Yes", "the sentence says more than the claim")


def _wording(text: str, evidence: Evidence) -> list[str]:
    """Its terms, and the stop words that can change a claim, such as "by" and "before"."""
    kept = (word for word in words(text) if not _FILLER.fullmatch(word))
    return [term for word in kept for term in evidence.words.analyzer.terms(word) or [word.lower()]]


def _runs_as_asked(chain: Chain, evidence: Evidence) -> bool:
    order = list(evidence.search.weights)
    first, last = (min(map(order.index, node)) for node in (chain.nodes[0], chain.nodes[-1]))
    return (first < last) != bool(_PASSIVE.search(evidence.intent.text))


def _bears_out(chain: Chain, kinds: set[str]) -> bool:
    stated = [edge.kind for edge in chain.edges]
    if "depends on" in kinds and _DEPENDENCE.issuperset(stated):
        return True
    return stated[-1] in kinds and {stated[-1], *_CARRIED_BY.get(stated[-1], ["is a"])}.issuperset(stated)


def yes_or_no(evidence: Evidence) -> Verdict:
    asked, kinds = evidence.search.weights.keys(), kinds_in(evidence.intent.text)
    if NEGATION.search(evidence.intent.text.removesuffix(" or not?")):
        # Speakers disagree on what Yes means after a negative question.
        return None
    joining = [
        chain
        for chain in (evidence.chains() if kinds else [])
        if chain.forwards and chain.nodes[-1] <= asked and _bears_out(chain, kinds)
        if not any(_HEDGE.search(edge.sentence.text) for edge in chain.edges)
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
