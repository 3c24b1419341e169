"""`evalrun bench --min` and `--max`."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pydantic.alias_generators import to_camel

from evalrun.base.errors import Exit, UsageError, unknown
from evalrun.benchmark.results import BenchmarkSummary
from evalrun.records.metrics import metric_key

_TOLERANCE = 1e-9
_FIELDS_BY_HEADING = {
    "success": "success_rate",
    "mean": "average_duration_ms",
    "quality": "average_quality_score",
    "cost": "average_cost",
    "p50": "latency_p50_ms",
    "p95": "latency_p95_ms",
    "p99": "latency_p99_ms",
}
_FIELDS = tuple(_FIELDS_BY_HEADING.values())
_FIELDS_BY_KEY = _FIELDS_BY_HEADING | {metric_key(field): field for field in _FIELDS}


class Miss(NamedTuple):
    message: str
    exit_code: Exit


class Limits:
    def __init__(self, written: Mapping[str, tuple[float | None, float | None]]) -> None:
        """By metric, a minimum and a maximum. Raises UsageError."""
        self._minimums: dict[str, float] = {}
        self._maximums: dict[str, float] = {}
        for name, bounds in written.items():
            field = _FIELDS_BY_KEY.get(metric_key(name))
            if field is None:
                raise UsageError(f"--min or --max: {unknown('metric', name, map(to_camel, _FIELDS))}")
            for limits, bound in zip((self._minimums, self._maximums), bounds, strict=True):
                if bound is None:
                    continue
                if field == "success_rate" and not 0 <= bound <= 1:
                    raise UsageError(f"--min or --max: {name} runs from 0 to 1. Write 80% as 0.8.")
                limits[field] = bound
        for field in self._minimums.keys() & self._maximums.keys():
            if self._minimums[field] > self._maximums[field]:
                raise UsageError(f"--min is above --max for {to_camel(field)}, so nothing could pass. Swap them.")

    def missed_by(self, summary: BenchmarkSummary) -> Iterator[Miss]:
        limited = [field for field in _FIELDS if field in self._minimums or field in self._maximums]
        case = summary.case_name
        # The averages leave failed runs out, so a case that mostly fails could meet any limit on them.
        if limited and 0 < summary.success_rate < 1 and "success_rate" not in self._minimums:
            yield Miss(f"{case}: some runs failed. To allow that, add --min successRate=V.", Exit.NOT_MEASURED)
        for field in limited:
            name, value = to_camel(field), getattr(summary, field)
            lowest, highest = self._minimums.get(field), self._maximums.get(field)
            if value is None:
                yield Miss(f"{case}: {name} is limited, but has no value.", Exit.NOT_MEASURED)
            elif lowest is not None and value < lowest - _TOLERANCE * abs(lowest):
                yield Miss(f"{case}: {name} is {value:.6g}, under the minimum of {lowest:g}.", Exit.NOT_GOOD_ENOUGH)
            elif highest is not None and value > highest + _TOLERANCE * abs(highest):
                yield Miss(f"{case}: {name} is {value:.6g}, over the maximum of {highest:g}.", Exit.NOT_GOOD_ENOUGH)
