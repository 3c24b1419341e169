"""Answers in the passages' own words."""

import re
from collections.abc import Sequence
from itertools import pairwise

from evalrun.pipeline.kb.graph import Chain, RelationGraph
from evalrun.pipeline.kb.words import WordIndex
from evalrun.pipeline.stages import NO_EVIDENCE, GoalSolver, Intent, Query, Sentence, Story, Unsure
from evalrun.pipeline.text.cues import (
    AUXILIARY,
    GIVES_REASON,
    LEANS_BACK,
    NEGATION,
    NUMBER,
    REASON,
    TIME,
    asks_for_depth,
)
from evalrun.pipeline.text.relations import kinds_in
from evalrun.pipeline.text.sentences import sentences_of
from evalrun.pipeline.text.words import names, words

IN_NEIGHBOUR = 0.4
IN_ANTECEDENT = 0.8
RIGHT_KIND = 0.2
SAME_ORDER = 0.25
RETRIEVED_FIRST = 0.1

ShortAnswer = str | Unsure[str] | None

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

RELEVANT = 0.2
"""Passages that cover less of a question than this are no evidence."""
CONVINCING = 0.5
WORTH_ADDING = 0.12
RUNNERS_UP = 4
LONGEST_ANSWER = 5


class Evidence:
    """Weighs retrieved passages against one intent."""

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
        for one, other in ((first, second), (second, first)):
            shared_headings = [heading for heading in one.headings if heading in other.headings]
            for name in self.names(one):
                is_in_heading = any(name in heading for heading in shared_headings)
                if name in other.searchable and not is_in_heading and self.is_new(name):
                    return True
        return False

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


def _offers_a_choice(evidence: Evidence) -> bool:
    """A question such as "Is it red or green?" only looks like a yes-no question."""
    return evidence.intent.form != "yes-no" and bool(_ALTERNATIVES.search(evidence.intent.text))


def _stated(evidence: Evidence) -> ShortAnswer:
    """Yes or No, from a sentence that holds every term: a missing one may be just what makes the claim false."""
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


def _affirmed(passage: Sentence, evidence: Evidence) -> ShortAnswer:
    """With no grammar, only the claim's own words in their order prove it. Any other word may take it back."""
    if any(modal not in evidence.intent.text.lower() for modal in _MODAL.findall(passage.text)):
        return None
    said = _wording(passage.text, evidence)
    in_headings = set(evidence.words.terms_in(passage)).difference(said)
    asked = _wording(evidence.intent.text.removesuffix(" or not?"), evidence)
    claim = [word for word in asked if word not in in_headings]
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
    """Whether the chain as a whole amounts to one of these kinds of relation."""
    stated = [edge.kind for edge in chain.edges]
    if "depends on" in kinds and _DEPENDENCE.issuperset(stated):
        return True
    return stated[-1] in kinds and {stated[-1], *_CARRIED_BY.get(stated[-1], ["is a"])}.issuperset(stated)


def _yes_or_no(evidence: Evidence) -> ShortAnswer:
    asked, kinds = evidence.search.weights.keys(), kinds_in(evidence.intent.text)
    if NEGATION.search(evidence.intent.text.removesuffix(" or not?")):
        # Speakers disagree on what Yes means after a negative question.
        return None
    joining = []
    for chain in evidence.chains() if kinds else ():
        is_hedged = any(_HEDGE.search(edge.sentence.text) for edge in chain.edges)
        if chain.forwards and chain.nodes[-1] <= asked and _bears_out(chain, kinds) and not is_hedged:
            joining.append(chain)
    stated = _stated(evidence)
    if stated == "No" or not joining:
        return stated
    # "Does B use A?" has all the words of "A uses B".
    return "Yes" if any(_runs_as_asked(chain, evidence) for chain in joining) else None


def _beside_asked_word(candidates: Sequence[str], passage: Sentence, evidence: Evidence) -> list[str]:
    """The candidates next to a word of the question, as "143" is in "143 steps", or a name in "built by Tarn"."""
    pattern = r"(?:\b(\w+) (?:by )?(?:the |[DM]\w+\. )?)?\b{}\b(?: (\w+))?"
    kept = []
    for span in candidates:
        beside = re.search(pattern.format(re.escape(span)), passage.text)
        if beside and evidence.search.share(evidence.words.analyzer.terms(" ".join(beside.groups("")))):
            kept.append(span)
    return kept


def _one_word(evidence: Evidence) -> str | None:
    """The span of the best passage that answers, if only one could."""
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


def _covering(evidence: Evidence) -> list[Sentence]:
    """The best sentence, and those that cover what it leaves of the question."""
    chosen = [evidence.best]
    while len(chosen) < LONGEST_ANSWER:
        addition = max(evidence.ranked, key=lambda passage: evidence.coverage([*chosen, passage]))
        if evidence.coverage([*chosen, addition]) - evidence.coverage(chosen) < WORTH_ADDING:
            break
        chosen.append(addition)
    return chosen


def _with_subject(passage: Sentence, evidence: Evidence) -> list[Sentence]:
    return [passage, *evidence.before(passage)] if LEANS_BACK.match(passage.text) else [passage]


def _fact(evidence: Evidence) -> list[Sentence]:
    """The best sentence, with more only when the fact is spread over them."""
    best = evidence.best
    chosen = _with_subject(best, evidence)
    needed = evidence.coverage(chosen) + WORTH_ADDING
    for other in evidence.ranked[1:RUNNERS_UP]:
        if evidence.coverage([*chosen, other]) >= needed and evidence.are_linked(best, other):
            return [*chosen, other]
    return chosen


def _chain(evidence: Evidence) -> list[Sentence]:
    """Between two named things the shortest chain of relations explains; from one, the longest."""
    chains = evidence.chains()
    if not chains:
        return []
    chain = first = next(iter(chains))
    if not chain.nodes[-1] <= evidence.search.weights.keys():
        alike = (one for one in chains if chains[one] == chains[first] and one.forwards == first.forwards)
        chain = max(alike, key=lambda one: len(one.edges))
    return [edge.sentence for edge in chain.edges]


def _explanation(evidence: Evidence) -> list[Sentence]:
    chain, best = _chain(evidence), evidence.best
    if len(chain) > 1:
        return [*chain, best]
    if GIVES_REASON.search(best.text):
        return _fact(evidence)
    # A sentence that only states the matter has its reason beside it.
    return [best, *evidence.before(best), *evidence.after(best), *_covering(evidence)]


def _sentences(evidence: Evidence) -> list[Sentence]:
    if evidence.intent.act in ("compare", "list", "describe"):
        apt = [passage for passage in evidence.ranked if evidence.coverage([passage]) >= CONVINCING]
        chosen = [one for passage in _covering(evidence) + apt for one in _with_subject(passage, evidence)]
    elif evidence.intent.act == "explain" or asks_for_depth(evidence.intent.text):
        chosen = _explanation(evidence)
    else:
        chosen = _fact(evidence)
    return sorted(list(dict.fromkeys(chosen))[:LONGEST_ANSWER], key=lambda passage: passage.position)


class SymbolicSolver(GoalSolver):
    """Extracts the best sentence, a chain, or one word."""

    name = "gs-symbolic"

    def index(self, story: Story) -> None:
        self._words = story.derived(WordIndex)

    def solve(self, query: Query) -> str | Unsure[str]:
        if not query.passages or not query.intents:
            return Unsure(NO_EVIDENCE, "no passages")
        sentences = sentences_of(query.passages)
        answers = [self._answer(intent, sentences) for intent in query.intents]
        text = " ".join(dict.fromkeys(part for parts, _ in answers for part in parts))
        doubt = next((doubt for _, doubt in answers if doubt), None)
        return Unsure(text, doubt) if doubt else text

    def _answer(self, intent: Intent, passages: Sequence[Sentence]) -> tuple[list[str], str | None]:
        """The parts of the answer, and any reason to doubt it."""
        evidence = Evidence(intent, passages, self._words)
        touched = evidence.coverage(passages)
        if not touched:
            # No shared word brought them here, so the KB saw something that this solver cannot.
            return [passages[0].text], "the passages share no word with the question"
        if touched < RELEVANT:
            return [NO_EVIDENCE], "the passages hardly touch the question"
        is_claim = intent.act == "verify" and not _offers_a_choice(evidence)
        short: ShortAnswer = None
        if is_claim:
            short = _yes_or_no(evidence)
        elif intent.form == "word":
            short = _one_word(evidence)
        doubt = None
        if isinstance(short, Unsure):
            doubt, short = short.reason, short.value
        if short and intent.form != "free":
            return [short], doubt
        chosen = _sentences(evidence)
        quoted = [passage.text for passage in chosen]
        if short:
            return [f"{short}. {quoted[0]}", *quoted[1:]], doubt
        if is_claim or intent.form != "free":
            return quoted, "the evidence does not settle a one-word answer"
        covered = evidence.coverage(chosen)
        return quoted, f"the answer covers {covered:.0%} of the question" if covered < CONVINCING else None
