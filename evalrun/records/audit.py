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


class WithoutVerdict(Record):
    """A cell's answers that evalrun neither passed nor failed."""

    answers: int
    labelled: int
    pass_rate: Estimate
    """The one that people would give to them all."""


class Annotators(Record):
    """How far people agree with each other, over each pair of labels of one answer."""

    answers: int
    agreement: float | None
    kappa: float | None
    ties: list[str] = []
    """The cases with an answer that as many called right as wrong. Those answers count nowhere else."""


class Tracking(Record):
    """How well a metric tells the labels apart, among a suite's answers with no verdict."""

    suite: str
    metric: str
    labelled: int
    auc: Estimate
    threshold: float
    """The value from which to pass an answer, or up to which, if lower is better."""
    agreement: float
    """With the labels that the threshold was fitted to."""
    chance: float
    """The agreement of always giving the commoner label."""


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
    """Labels left out, as the answer has changed or is gone."""
    sampling: Sampling | None = None
    without_verdict: WithoutVerdict | None = None
    annotators: Annotators | None = None
    """Where some answer has the labels of several people."""

    @property
    def labels_used(self) -> int:
        """`labelled` counts only those of answers with a verdict."""
        return self.labelled + (self.without_verdict.labelled if self.without_verdict else 0)


class Audit(Record):
    labels: str
    cells: list[CellAudit]
    notes: list[str] = []
    stale: int = 0
    order_changes: bool | None = None
    """Whether the labels rank some two cells of a suite the other way round. None with no two to compare."""
    tracking: list[Tracking] = []

    def name_of(self, cell: CellAudit) -> str:
        has_one_suite = all(other.suite == cell.suite for other in self.cells)
        return cell.label if has_one_suite else f"{cell.suite} / {cell.label}"
