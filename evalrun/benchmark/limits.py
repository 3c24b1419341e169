"""`evalrun bench --min` and `--max`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evalrun.base.errors import Exit
from evalrun.benchmark.results import BenchmarkSummary
from evalrun.records.limits import Gate, check_limit, limits_on
from evalrun.records.metrics import MetricSpec

_SUCCESS = MetricSpec(name="successRate", unit="rate")
_BY_HEADING = {
    "success": _SUCCESS,
    "mean": MetricSpec(name="averageDurationMs", unit="ms"),
    "quality": MetricSpec(name="averageQualityScore", unbounded=True),
    "cost": MetricSpec(name="averageCost", unit="usd"),
    "p50": MetricSpec(name="latencyP50Ms", unit="ms"),
    "p95": MetricSpec(name="latencyP95Ms", unit="ms"),
    "p99": MetricSpec(name="latencyP99Ms", unit="ms"),
}


class Miss(NamedTuple):
    message: str
    exit_code: Exit


class Limits:
    def __init__(self, flags: Gate) -> None:
        """Raises UsageError."""
        by_name = {spec.name: spec for spec in _BY_HEADING.values()}
        self._limits = limits_on(by_name | _BY_HEADING, flags, "metric")

    def missed_by(self, summary: BenchmarkSummary) -> Iterator[Miss]:
        case = summary.case_name
        # The averages leave failed runs out, so a case that mostly fails could meet any limit on them.
        allows_failures = any(spec is _SUCCESS and limit.min is not None for spec, limit in self._limits)
        if self._limits and 0 < summary.success_rate < 1 and not allows_failures:
            yield Miss(f"{case}: some runs failed. To allow that, add --min successRate=V.", Exit.NOT_MEASURED)
        for spec, limit in self._limits:
            outcome, message = check_limit(_figure(summary, spec), limit, spec)
            if outcome != "passed":
                yield Miss(f"{case}: {message}.", Exit.NOT_GOOD_ENOUGH if outcome == "failed" else Exit.NOT_MEASURED)


def _figure(summary: BenchmarkSummary, spec: MetricSpec) -> float | None:
    field = re.sub(r"[A-Z]", r"_\g<0>", spec.name).lower()
    value: float | None = getattr(summary, field)
    return value
