"""Two runs, or two cells, set against each other case by case."""

from typing import Literal

from evalrun.base.jsonio import Record
from evalrun.records.metrics import Unit

Regression = Literal["any", "significant"]
Change = Literal["better", "worse", "inconclusive", "same"]


class MetricComparison(Record):
    """Over the cases that have a value on both sides. `low` and `high` bound `delta`."""

    before: float
    after: float
    delta: float
    low: float | None
    high: float | None
    p_value: float
    cases: int
    worse_cases: int
    better_cases: int
    adjusted_p_value: float = 1.0
    verdict: Change = "inconclusive"
    summary: str = ""
    unit: Unit = "number"


class BrokenCase(Record):
    """What the system said each time, shortened."""

    case: str
    before: str
    after: str


class CaseChange(Record):
    """The part of a broken case's output that changed, without the long stretches that did not."""

    case: str
    part: str
    """Such as `answer`, `documents`, `calls` or `pick`."""
    before: str | None
    """None against a baseline file, which keeps no outputs. Equal to `after` when the output did not change."""
    after: str
    reason: str
    """What its checks say now."""


class CellComparison(Record):
    """`delta` and the p-values are the pass rate's. `verdict` is `worse` when any metric is."""

    suite: str
    label: str
    against: str
    """The label of the cell that it is compared with."""
    cases: int
    broken: list[str]
    fixed: list[str]
    added: list[str]
    removed: list[str]
    unscored: list[str]
    """Scored in the baseline, but erred or were skipped now."""
    delta: float | None
    p_value: float | None
    adjusted_p_value: float | None = None
    verdict: Change = "inconclusive"
    summary: str = ""
    metrics: dict[str, MetricComparison] = {}
    """The one that moved most comes first."""
    outputs: list[BrokenCase] = []
    """For the first broken cases, where both sides hold outputs."""
    changes: list[CaseChange] = []
    """For the first broken cases, where the later side holds outputs."""

    def __post_init__(self) -> None:
        # Before format version 3, a comparison held only the two answers.
        if self.outputs and not self.changes:
            self.changes = [CaseChange(one.case, "answer", one.before, one.after, "") for one in self.outputs]


class Comparison(Record):
    baseline: str
    cells: list[CellComparison]
    notes: list[str]
    lost: list[str] = []
    """What the baseline scored and the later side lacks, though no filter left it out."""
