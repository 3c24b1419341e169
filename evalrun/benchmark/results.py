"""What a benchmark measured. Unknown is None, never 0."""

from collections.abc import Iterable
from dataclasses import dataclass

from evalrun.stats import intervals


@dataclass(frozen=True)
class BenchmarkRun:
    duration_ms: float
    success: bool
    quality_score: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    error: str | None = None


def _average(values: Iterable[float | None]) -> float | None:
    return intervals.mean([value for value in values if value is not None])


@dataclass(frozen=True)
class BenchmarkSummary:
    """Averages and percentiles are over the successful runs."""

    case_name: str
    runs: list[BenchmarkRun]
    success_rate: float
    average_duration_ms: float | None
    average_quality_score: float | None
    average_cost: float | None
    latency_p50_ms: float | None
    latency_p95_ms: float | None
    latency_p99_ms: float | None

    @classmethod
    def of(cls, case_name: str, runs: list[BenchmarkRun]) -> "BenchmarkSummary":
        good = [run for run in runs if run.success]
        durations = sorted(run.duration_ms for run in good)
        p50, p95, p99 = (intervals.percentile(durations, share) if good else None for share in (0.5, 0.95, 0.99))
        return cls(
            case_name=case_name,
            runs=runs,
            success_rate=len(good) / len(runs),
            average_duration_ms=_average(durations),
            average_quality_score=_average(run.quality_score for run in good),
            average_cost=_average(run.cost for run in good),
            latency_p50_ms=p50,
            latency_p95_ms=p95,
            latency_p99_ms=p99,
        )
