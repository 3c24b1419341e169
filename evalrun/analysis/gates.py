"""Whether each cell was measured, and whether it was good enough."""

from collections.abc import Iterator, Mapping, Sequence

from evalrun.base.errors import listing
from evalrun.base.text import excerpt, plural
from evalrun.records.metrics import MetricSpec, show_value
from evalrun.records.outcomes import Outcomes
from evalrun.records.run import CellSummary, GateResult
from evalrun.records.suite import Case, Limit
from evalrun.records.trial import TrialSummary

TOLERANCE = 1e-9
MEASURED = "measured"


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
        cause = excerpt(next(iter(cell.errors)), 300)
        return _unmeasured(MEASURED, f"{cell.errored:,} of {plural(tried, 'trial')} erred or timed out{over}: {cause}")
    if cell.not_run:
        return _unmeasured(MEASURED, f"{plural(cell.not_run, 'trial')} did not run")
    if not cell.scored and whole_size is None:
        return _unmeasured(MEASURED, "nothing was scored")
    return _result(MEASURED, True, f"{cell.scored} scored, {cell.errored} erred or timed out")


def quality_gates(
    cell: CellSummary,
    specs: Mapping[str, MetricSpec],
    cases: Mapping[str, Case],
    trials: Sequence[TrialSummary],
    covered: Outcomes,
) -> Iterator[GateResult]:
    """`covered` holds the cases that a baseline speaks for."""
    for name, limit in cell.gate.items():
        # A maximum on errors is the tolerance of the measurement gate.
        bounds = Limit(min=limit.min) if name == "errorRate" else limit
        if bounds.min is not None or bounds.max is not None:
            yield _limit_gate(cell, specs[name], bounds)
    if not any(specs[name].quality for name in cell.gate):
        failed = [trial.case for trial in trials if trial.status == "failed" and trial.case not in covered]
        name = "every trial outside the baseline passes" if covered else "every trial passes"
        found = f"{len(failed):,} of {plural(cell.scored, 'trial')} failed"
        yield _result(
            name,
            not failed,
            f"{found} ({listing(failed, 3)}); with no quality limit, all must pass" if failed else found,
        )
    required = [trial for trial in trials if cases[trial.case].must_pass]
    if missed := [trial.case for trial in required if trial.status not in ("passed", "skipped")]:
        yield _result("mustPass", False, f"mustPass did not hold for {listing(missed, 5)}")
    elif skipped := [trial.case for trial in required if trial.status == "skipped"]:
        yield _unmeasured("mustPass", f"mustPass cannot hold for {listing(skipped, 5)}, which had no score")
    elif required:
        yield _result("mustPass", True, "all passed")


def _limit_gate(cell: CellSummary, spec: MetricSpec, limit: Limit) -> GateResult:
    metric = cell.metrics.get(spec.name)
    bounds = [(sign, bound) for sign, bound in ((">=", limit.min), ("<=", limit.max)) if bound is not None]
    name = " and ".join(f"{spec.name} {sign} {bound:g}" for sign, bound in bounds)
    if metric is None or (value := metric.strict_value) is None:
        why = (
            " (cached and reused trials measure no latency)"
            if spec.unit == "ms" and (cell.cached or cell.reused)
            else ""
        )
        return _unmeasured(name, f"{spec.name} is gated, but has no value{why}")
    found = f"{spec.name} is {value:.6g}"
    if value != metric.value:
        found += " with errors as failures" if metric.with_errors is not None else " with cached and reused trials"
    if limit.min is not None and value < limit.min - TOLERANCE:
        return _result(name, False, f"{found}, under the minimum of {limit.min:g}")
    if limit.max is not None and value > limit.max + TOLERANCE:
        return _result(name, False, f"{found}, over the maximum of {limit.max:g}")
    return _result(name, True, found)
