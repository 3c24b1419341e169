"""The trials that a label can speak of, and what evalrun said of each."""

from collections.abc import Sequence
from typing import NamedTuple

from evalrun.base.jsonio import to_text
from evalrun.records.run import Results
from evalrun.records.suite import Cell
from evalrun.records.trial import CheckSummary

BLANK = "(blank)"
"""Stands for an empty answer, since an empty cell is an answer that the file does not give."""
# These keys of a decision's output would give away a verdict or the cell, or change with every run.
_NOT_THE_ANSWER = ("arguments", "model", "latencyMs", "late", "calibrated", "sampling", "implied", "offered", "extra")


class Slot(NamedTuple):
    """Names one trial."""

    suite: str
    cell: str
    case: str
    repeat: int


class Verdict(NamedTuple):
    checks: Sequence[CheckSummary]
    """Those that bind, and that speak of the answer."""

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


def verdicts_of(results: Results, cell: Cell) -> dict[Slot, Verdict]:
    """A question's verdict is its answer's, as in the answer pass rate. Any other trial's is its status."""
    suite = next(suite for suite in results.run.suites if suite.id == cell.suite)
    has_stages = any(spec.name == "answerPassRate" for spec in suite.metrics)
    verdicts = {}
    for trial in results.summaries(cell):
        checks = [check for check in trial.checks if not check.advisory and (check.category == "ANS" or not has_stages)]
        if trial.checked and checks:
            verdicts[Slot(trial.suite, trial.cell, trial.case, trial.repeat)] = Verdict(checks)
    return verdicts


def answer_at(results: Results, slot: Slot) -> str:
    trial = results.trial(*slot)
    output = (trial and trial.output) or {}
    decided = {key: value for key, value in output.items() if key not in _NOT_THE_ANSWER}
    return to_text(output.get("answer", decided)).strip() or BLANK
