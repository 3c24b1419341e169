"""How far evalrun's verdicts agree with a person's labels."""

from typing import Literal

from evalrun.base.jsonio import Record

Sampling = Literal["random", "skipped", "changed", "unknown"]
"""Whether the labels are a sample that `label` drew: whole, less skipped or changed answers, or not at all."""


class Estimate(Record):
    value: float | None = None
    low: float | None = None
    high: float | None = None


class Disagreement(Record):
    case: str
    repeat: int
    label: bool
    oracles: list[str]
    """The checks whose verdict the label contradicts."""


class CellAudit(Record):
    suite: str
    label: str
    labelled: int
    agreement: float | None
    kappa: float | None
    false_passes: int
    false_fails: int
    pass_rate: float | None
    """The answer pass rate that evalrun gave the whole cell."""
    corrected_pass_rate: Estimate
    disagreements: list[Disagreement] = []
    rows: int = 0
    """Of the labels file, with a label or not."""
    stale: int = 0
    """Labels left out, as the answer has changed or has no verdict."""
    sampling: Sampling | None = None


class Audit(Record):
    labels: str
    cells: list[CellAudit]
    notes: list[str] = []
    stale: int = 0
    order_changes: bool | None = None
    """Whether the labels rank some two cells of a suite the other way round. None with no two to compare."""

    def name_of(self, cell: CellAudit) -> str:
        has_one_suite = all(other.suite == cell.suite for other in self.cells)
        return cell.label if has_one_suite else f"{cell.suite} / {cell.label}"
