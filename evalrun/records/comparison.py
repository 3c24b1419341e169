"""Two runs, or two cells, set against each other case by case."""

from typing import Literal

from evalrun.base.jsonio import Record
from evalrun.records.metrics import Unit

Regression = Literal["any", "significant"]
Change = Literal["better", "worse", "inconclusive", "same"]
WORST_FIRST = ("worse", "better", "inconclusive", "same")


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
    one_sided_p_value: float | None = None
    """Whether these very cases moved that way by chance. `p_value` asks whether other cases would differ too."""
    adjusted_one_sided_p_value: float | None = None

    @property
    def deciding_p_value(self) -> float:
        """The adjusted one behind `verdict`, which before format version 3 was that of the paired test."""
        return self.adjusted_p_value if self.adjusted_one_sided_p_value is None else self.adjusted_one_sided_p_value


class BlindSpot(Record):
    """A smaller drop than this is missed more than one time in five."""

    metric: str
    drop: float
    repeats_to_halve: int
    """In both runs."""
    summary: str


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

    edited: list[str] = []
    """The broken cases whose expectations are not those that the baseline had."""
    blind_spot: BlindSpot | None = None
    """On the objective, unless the cell is `worse`."""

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
    regression: Regression | None = None
    """The rule that it was held to."""
