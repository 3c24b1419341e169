"""Whether each cell was measured, and whether it was good enough."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice

from evalrun.base.errors import listing
from evalrun.base.text import excerpt, plural
from evalrun.records.comparison import CellComparison, Regression
from evalrun.records.metrics import Metric, MetricSpec, show_value
from evalrun.records.run import CellSummary, GateResult
from evalrun.records.suite import Case, Gate, Limit, SuiteHeader
from evalrun.records.trial import TrialSummary

TOLERANCE = 1e-9
MEASURED = "measured"
COVERED = "scores what the baseline scored"
JUDGED = "something is judged"
ALL_PASS = "every trial passes"
ALL_OTHERS_PASS = "every trial outside the baseline passes"
_MOST_CAUSES = 3


def _result(name: str, holds: bool, message: str) -> GateResult:
    return GateResult(name=name, outcome="passed" if holds else "failed", message=message)


def _unmeasured(name: str, message: str) -> GateResult:
    return GateResult(name=name, outcome="unmeasured", message=message)


def measurement_gate(cell: CellSummary, in_baseline: bool, whole_size: int | None) -> GateResult | None:
    """None for a cell that may be skipped and was. For a shard, `whole_size` counts the trials of all shards."""
    if cell.unavailable:
        if cell.optional and not in_baseline:
            return None
        though = ", though the baseline scored it" if in_baseline else ""
        return _unmeasured(MEASURED, f"was skipped{though}: it {cell.unavailable}")
    tried = cell.scored + cell.errored
    allowed = cell.gate.get("errorRate", Limit()).max or 0.0
    # A shard fails only on errors that no result of the other shards could dilute.
    if cell.errored and cell.errored / (whole_size or tried) > allowed + TOLERANCE:
        over = f" (over the allowed {show_value(allowed, 'rate')})" if allowed else ""
        share = f"{cell.errored:,} of {plural(tried, 'trial')}"
        return _unmeasured(MEASURED, f"{share} erred or timed out{over}: {_causes(cell)}")
    if cell.not_run:
        return _unmeasured(MEASURED, f"{plural(cell.not_run, 'trial')} did not run")
    if not cell.scored and whole_size is None:
        return _unmeasured(MEASURED, "nothing was scored")
    return _result(MEASURED, True, f"{cell.scored} scored, {cell.errored} erred or timed out")


def _causes(cell: CellSummary) -> str:
    if cell.error_causes <= 1:
        return excerpt(next(iter(cell.errors)), 300)
    named = [f"{count:,} × {excerpt(cause, 120)}" for cause, count in islice(cell.errors.items(), _MOST_CAUSES)]
    if cell.error_causes > _MOST_CAUSES:
        named.append(f"and {plural(cell.error_causes - _MOST_CAUSES, 'more cause')}")
    return "; ".join(named)


def limit_gates(cell: CellSummary, suite: SuiteHeader) -> Iterator[GateResult]:
    """The limits on the cell, and on each of its tags that the selection holds."""
    replayed = bool(cell.cached or cell.reused)
    for name, limit in cell.gate.items():
        # A maximum on errors is the tolerance of the measurement gate.
        bounds = Limit(min=limit.min) if name == "errorRate" else limit
        if bounds.min is not None or bounds.max is not None:
            yield _limit_gate(cell.metrics[name], suite.metric(name), bounds, replayed=replayed)
    for tag, gate in suite.tag_gates.items():
        for name, limit in gate.items() if tag in cell.slices else ():
            result = _limit_gate(cell.slices[tag].metrics[name], suite.metric(name), limit, replayed=replayed)
            yield GateResult(name=f"{tag}: {result.name}", outcome=result.outcome, message=f"{tag}: {result.message}")


def default_gate(
    cell: CellSummary,
    suite: SuiteHeader,
    cases: Mapping[str, Case],
    trials: Sequence[TrialSummary],
    in_baseline: Collection[str],
) -> GateResult | None:
    """With no limit on quality, each trial must pass, unless a baseline or a tag's gate speaks for its case."""
    if not cell.checked or _limits_quality(cell.gate, suite):
        return None
    gated_tags = {tag for tag, gate in suite.tag_gates.items() if _limits_quality(gate, suite)}
    failed = [
        trial.case
        for trial in trials
        if trial.status == "failed" and trial.case not in in_baseline and gated_tags.isdisjoint(cases[trial.case].tags)
    ]
    found = f"{len(failed):,} of {plural(cell.checked, 'trial')} failed"
    if gated_tags:
        found += " outside the gated tags"
    if failed:
        found += f" ({listing(failed, 3)}); with no quality limit, all must pass"
    return _result(ALL_OTHERS_PASS if in_baseline else ALL_PASS, not failed, found)


def judged_gate(cell: CellSummary, suite: SuiteHeader, *, compared: bool) -> GateResult | None:
    """Values alone say nothing about good enough."""
    gates = [cell.gate, *(gate for tag, gate in suite.tag_gates.items() if tag in cell.slices)]
    if cell.checked or compared or any(suite.metric(name).quality for gate in gates for name in gate):
        return None
    return _unmeasured(
        JUDGED,
        "has values, but nothing is checked, gated or compared. Add --min, --max or --baseline, or pass --no-gate",
    )


def _limits_quality(gate: Gate, suite: SuiteHeader) -> bool:
    """A user's own measure of time or money says as little about the answers as ours."""
    return any(spec.quality and spec.unit not in ("ms", "usd") for spec in map(suite.metric, gate))


def must_pass_gate(cases: Mapping[str, Case], trials: Sequence[TrialSummary]) -> GateResult | None:
    required = [trial for trial in trials if cases[trial.case].must_pass]
    if missed := [trial.case for trial in required if trial.status == "failed" or trial.errored]:
        return _result("mustPass", False, f"mustPass did not hold for {listing(missed, 5)}")
    if unchecked := [trial.case for trial in required if not trial.checked]:
        return _unmeasured("mustPass", f"mustPass cannot hold for {listing(unchecked, 5)}, which had no score")
    return _result("mustPass", True, "all passed") if required else None


def regression_gate(cell: CellComparison, regression: Regression) -> GateResult:
    if regression == "significant":
        name, holds = "not significantly worse than the baseline", cell.verdict != "worse"
    else:
        # Many cases can slip without one being broken; the stricter setting must not pass what the laxer fails.
        name, holds = "no case broken since the baseline", not cell.broken and cell.verdict != "worse"
    broke = f"{plural(len(cell.broken), 'case')} broke ({listing(cell.broken, 5)}); " if cell.broken else ""
    return _result(name, holds, f"{broke}{cell.summary}")


def coverage_gate(cell: CellComparison, erred: Collection[str]) -> GateResult | None:
    """The cases that `erred` are the measurement gate's to judge."""
    if lost := [case for case in cell.unscored if case not in erred]:
        return _unmeasured(
            COVERED,
            f"no score now for {plural(len(lost), 'case')} that the baseline scored ({listing(lost, 5)}). "
            "If that is meant, write the baseline again",
        )
    return None


def _limit_gate(metric: Metric, spec: MetricSpec, limit: Limit, *, replayed: bool) -> GateResult:
    bounds = [(sign, bound) for sign, bound in ((">=", limit.min), ("<=", limit.max)) if bound is not None]
    name = " and ".join(f"{spec.name} {sign} {bound:g}" for sign, bound in bounds)
    if (value := metric.strict_value) is None:
        message = f"{spec.name} is gated, but has no value"
        if spec.unit == "ms" and replayed:
            message += " (cached and reused trials measure no latency)"
        return _unmeasured(name, message)
    found = f"{spec.name} is {value:.6g}"
    if value != metric.value:
        found += " with errors as failures" if metric.with_errors is not None else " with cached and reused trials"
    if limit.min is not None and value < limit.min - TOLERANCE:
        return _result(name, False, f"{found}, under the minimum of {limit.min:g}")
    if limit.max is not None and value > limit.max + TOLERANCE:
        return _result(name, False, f"{found}, over the maximum of {limit.max:g}")
    return _result(name, True, found)
