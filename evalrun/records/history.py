"""A metric over the stored runs."""

from typing import Literal

from evalrun.base.jsonio import Record
from evalrun.records.metrics import MetricSpec


class HistoryPoint(Record):
    run_id: str
    name: str | None
    started_at: str
    git_revision: str | None
    value: float | None
    """None when no trial was scored."""
    low: float | None
    high: float | None
    cases: int
    step: Literal["better", "worse"] | None = None
    """Set when it differs significantly from the last measured point before it."""
    git_changes: str | None = None
    """A digest of the uncommitted changes, if there were any."""
    unmeasured: str | None = None
    """Why the run could not measure this cell. Its value then says little, and no step is tested against it."""
    errors: int = 0
    """The trials that erred or timed out."""


class HistorySeries(Record):
    """The runs of one cell over one set of cases, oldest first."""

    suite: str
    cell: str
    metric: MetricSpec
    points: list[HistoryPoint]
