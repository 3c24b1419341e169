"""Which cases passed: all that a paired comparison needs, and all that a baseline keeps."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from evalrun.records.run import Results
from evalrun.records.trial import TrialSummary


class Outcome(NamedTuple):
    """Of a case's repeats, how many passed and how many were checked."""

    passed: int
    checked: int

    @property
    def always_passes(self) -> bool:
        return self.passed == self.checked

    @property
    def mostly_passes(self) -> bool:
        return 2 * self.passed > self.checked

    @property
    def mostly_fails(self) -> bool:
        return 2 * self.passed < self.checked

    @property
    def is_flaky(self) -> bool:
        return 0 < self.passed < self.checked


Outcomes = dict[str, Outcome]


@dataclass
class Baseline:
    name: str
    cells: dict[tuple[str, str], Outcomes]
    """By suite and label. A cell that scored nothing has no outcomes."""
    cases: dict[str, set[str]]
    """By suite: all its cases, scored or not."""

    @classmethod
    def of(cls, results: Results, name: str, cells: dict[tuple[str, str], Outcomes] | None = None) -> "Baseline":
        """`cells` spares reading the trials again."""
        if cells is None:
            cells = {(cell.suite, cell.label): outcomes_of(results.summaries(cell)) for cell in results.run.cells}
        return cls(name, cells, {suite: {case.id for case in cases} for suite, cases in results.layout.cases.items()})


def tally(verdicts: Iterable[tuple[str, bool]]) -> Outcomes:
    outcomes: Outcomes = {}
    for case, verdict in verdicts:
        passed, scored = outcomes.get(case, (0, 0))
        outcomes[case] = Outcome(passed + verdict, scored + 1)
    return outcomes


def outcomes_of(trials: Iterable[TrialSummary]) -> Outcomes:
    return tally((trial.case, trial.status == "passed") for trial in trials if trial.checked)


def differences(before: Outcomes, after: Outcomes) -> dict[str, Fraction]:
    """The change in each shared case's pass rate, where there is one."""
    changes = {
        case: Fraction(*outcome) - Fraction(*before[case])
        for case, outcome in after.items()
        if before.get(case, outcome) != outcome
    }
    return {case: change for case, change in changes.items() if change}
