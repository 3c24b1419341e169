"""Answers in the passages' own words."""

from collections.abc import Sequence

from evalrun.pipeline.kb.words import WordIndex
from evalrun.pipeline.solvers.evidence import Evidence
from evalrun.pipeline.solvers.short import offers_a_choice, span, yes_or_no
from evalrun.pipeline.stages import NO_EVIDENCE, GoalSolver, Intent, Query, Sentence, Story, Unsure
from evalrun.pipeline.text.cues import GIVES_REASON, LEANS_BACK, asks_for_depth
from evalrun.pipeline.text.passages import sentences_of

RELEVANT = 0.2
"""Passages that cover less of a question than this are no evidence."""
CONVINCING = 0.5
WORTH_ADDING = 0.12
RUNNERS_UP = 4
LONGEST_ANSWER = 5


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
        is_claim = intent.act == "verify" and not offers_a_choice(evidence)
        short = yes_or_no(evidence) if is_claim else span(evidence) if intent.form == "word" else None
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
