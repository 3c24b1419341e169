"""A metric over the stored runs."""

from typing import Literal

from evalrun.base.jsonio import Record
from evalrun.records.metrics import MetricSpec


class HistoryPoint(Record):
    run_id: str
    name: str | None
    started_at: str
    git_revision: str | None
    value: float
    low: float | None
    high: float | None
    cases: int
    step: Literal["better", "worse"] | None = None
    """Set when it differs significantly from the point before it."""


class HistorySeries(Record):
    """The runs of one cell over one set of cases, oldest first."""

    suite: str
    cell: str
    metric: MetricSpec
    points: list[HistoryPoint]
