"""References too long for the rules. They get `completeness`, and never pass unseen."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from evalrun.base.jsonio import Json
from evalrun.base.text import plural
from evalrun.contracts.driver import Unjudged
from evalrun.drivers.question_answering.expected import references
from evalrun.loading.metrics import entry_name
from evalrun.records.suite import Case, Cell, Suite, SuiteHeader
from evalrun.records.trial import TrialSummary
from evalrun.scoring.reference.length import is_long

COLUMNS = ("completeness", "answerWords")
_ORACLE = "reference-answer"
_REMEDIES = (
    "Add --min completeness=VALUE or --baseline, name a chat model with --judge, "
    f'give {_ORACLE} a "passAt", or pass --no-gate'
)


def of(case: Case) -> list[str]:
    if "answer" not in case.expected:
        return []
    return [reference for turn in case.by_turn() for reference in references(turn) if is_long(reference)]


def cases_with_one(cases: Iterable[Case], ignored: Collection[str]) -> list[Case]:
    """None, for a user who has switched the check off."""
    return [] if _ORACLE in ignored else list(filter(of, cases))


def unjudged(
    suite: SuiteHeader, cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialSummary], ignored: Collection[str]
) -> Unjudged | None:
    long = {case.id for case in cases_with_one(cases.values(), ignored)}
    names = {_ORACLE, *map(entry_name, _entries(suite, cell))}
    answered = [trial for trial in trials if trial.case in long and (trial.scored or trial.skip_reason == "advisory")]
    undecided = [trial for trial in answered if _lacks_a_verdict(cases[trial.case], trial, names)]
    if not undecided:
        return None
    return Unjudged("completeness", undecided, "a long reference gets no pass or fail without a judge", _REMEDIES)


def _lacks_a_verdict(case: Case, trial: TrialSummary, oracles: Collection[str]) -> bool:
    judged = {check.turn or 1 for check in trial.checks if check.oracle in oracles}
    return any(of(turn) and number not in judged for number, turn in enumerate(case.by_turn(), 1))


def warnings(suite: Suite) -> list[str]:
    """What `unjudged` would say, unless the suite itself provides for them."""
    long = cases_with_one(suite.cases, suite.options["ignoreChecks"])
    gated_tags = {tag for tag, gate in suite.tag_gates.items() if "completeness" in gate}
    uncovered = [case for case in long if gated_tags.isdisjoint(case.tags)]
    if not uncovered or all(_provides_for_them(suite, cell) for cell in suite.cells):
        return []
    return [
        f"{suite.path}: the reference is long in {plural(len(uncovered), 'case')}. Unless a chat model is named "
        f'"judge", these get completeness and no pass or fail, and a run ends with exit 3. {_REMEDIES}.'
    ]


def _provides_for_them(suite: Suite, cell: Cell) -> bool:
    for entry in _entries(suite, cell):
        config = entry.get("config", {})
        if config.get("passAt") or config.get("judge") in ("always", "unsure"):
            return True
    return "completeness" in cell.gate


def _entries(suite: SuiteHeader, cell: Cell) -> list[Json]:
    return [entry for entry in (*suite.options["oracles"], *cell.oracles) if entry["type"] == _ORACLE]
