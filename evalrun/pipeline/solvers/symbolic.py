"""Answers in the passages' own words."""

from collections.abc import Sequence

from evalrun.pipeline.kb.words import WordIndex
from evalrun.pipeline.solvers.evidence import Evidence
from evalrun.pipeline.solvers.short import offers_a_choice, span, yes_or_no
from evalrun.pipeline.stages import NO_EVIDENCE, GoalSolver, Intent, Query, Sentence, Story, Unsure
from evalrun.pipeline.text.cues import LEANS_BACK, REASON

RELEVANT = 0.2
"""Passages that cover less of a question than this are no evidence."""
CONVINCING = 0.5
WORTH_ADDING = 0.15
RUNNERS_UP = 4
LONGEST_ANSWER = 4


def _covering(evidence: Evidence) -> list[Sentence]:
    """The best sentence, and those that cover what it leaves of the question."""
    chosen = [evidence.best]
    while len(chosen) < LONGEST_ANSWER:
        addition = max(evidence.ranked, key=lambda passage: evidence.coverage([*chosen, passage]))
        if evidence.coverage([*chosen, addition]) - evidence.coverage(chosen) < WORTH_ADDING:
            break
        chosen.append(addition)
    return chosen


def _fact(evidence: Evidence) -> list[Sentence]:
    """The best sentence, with a second only when the fact spans both."""
    best = evidence.best
    if LEANS_BACK.match(best.text) and evidence.before(best):
        return [best, *evidence.before(best)]
    needed = evidence.coverage([best]) + WORTH_ADDING
    for other in evidence.ranked[1:RUNNERS_UP]:
        if evidence.coverage([best, other]) >= needed and evidence.are_linked(best, other):
            return [best, other]
    return [best]


def _explanation(evidence: Evidence) -> list[Sentence]:
    chosen = _covering(evidence)
    covered = [(evidence.search.share(frozenset().union(*chain.nodes)), chain) for chain in evidence.chains()]
    if covered and covered[0][0] >= RELEVANT:
        # Between two named things the shortest chain explains; from one, the longest.
        fitting = [chain for share, chain in covered if share == covered[0][0]]
        joins = fitting[0].nodes[-1] <= evidence.search.weights.keys()
        chain = fitting[0] if joins else max(fitting, key=lambda chain: len(chain.edges))
        chosen += [edge.sentence for edge in chain.edges]
    for passage in evidence.ranked:
        follows = evidence.best in evidence.before(passage)
        if follows and (LEANS_BACK.match(passage.text) or REASON.search(passage.text)):
            chosen.append(passage)
    if LEANS_BACK.match(evidence.best.text) or not REASON.search(evidence.best.text):
        chosen += evidence.before(evidence.best)
    return chosen


def _sentences(evidence: Evidence) -> list[Sentence]:
    if evidence.intent.act == "explain":
        chosen = _explanation(evidence)
    elif evidence.intent.act in ("compare", "list", "describe"):
        chosen = _covering(evidence) + [
            passage for passage in evidence.ranked if evidence.coverage([passage]) >= CONVINCING
        ]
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
        answers = [self._answer(intent, query.passages) for intent in query.intents]
        text = " ".join(dict.fromkeys(part for parts, _ in answers for part in parts))
        doubt = next((doubt for _, doubt in answers if doubt), None)
        return Unsure(text, doubt) if doubt else text

    def _answer(self, intent: Intent, passages: Sequence[Sentence]) -> tuple[list[str], str | None]:
        """The parts of the answer, and any reason to doubt it."""
        evidence = Evidence(intent, passages, self._words)
        if evidence.coverage(passages) < RELEVANT:
            return [NO_EVIDENCE], "the passages hardly touch the question"
        is_claim = intent.act == "verify" and not offers_a_choice(evidence)
        short = yes_or_no(evidence) if is_claim else span(evidence) if intent.form == "word" else None
        if short and intent.form != "free":
            return [short], None
        chosen = _sentences(evidence)
        quoted = [passage.text for passage in chosen]
        if short:
            return [f"{short}. {quoted[0]}", *quoted[1:]], None
        if is_claim or intent.form != "free":
            return quoted, "the evidence does not settle a one-word answer"
        covered = evidence.coverage(chosen)
        return quoted, f"the answer covers {covered:.0%} of the question" if covered < CONVINCING else None
