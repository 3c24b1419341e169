"""Whether each cell was measured, and whether it was good enough. Every gate is a pure function."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice

from msgspec.structs import replace

from evalrun.base.errors import listing
from evalrun.base.text import excerpt, plural
from evalrun.contracts.driver import Unjudged
from evalrun.records.comparison import CellComparison, Regression
from evalrun.records.limits import Gate, GateOutcome, Limit, check_limit, is_over
from evalrun.records.metrics import TOOL_CHECKS, Metric, MetricSpec, show_value
from evalrun.records.run import CellSummary, GateResult
from evalrun.records.suite import Case, SuiteHeader
from evalrun.records.trial import TrialSummary

_MOST_CAUSES = 3


def measurement_gate(cell: CellSummary, in_baseline: bool, whole_size: int | None) -> GateResult | None:
    """None for a cell that may be skipped and was. For a shard, `whole_size` counts the trials of all shards."""
    if cell.unavailable and cell.optional and not in_baseline:
        return None
    if problem := _why_unmeasured(cell, in_baseline, whole_size):
        return GateResult("measured", "unmeasured", problem, "measured")
    return GateResult("measured", "passed", f"{cell.scored} scored, {cell.errored} erred or timed out", "measured")


def _why_unmeasured(cell: CellSummary, in_baseline: bool, whole_size: int | None) -> str | None:
    if cell.unavailable:
        though = ", though the baseline scored it" if in_baseline else ""
        return f"was skipped{though}: it {cell.unavailable}"
    tried = cell.scored + cell.errored
    allowed = cell.gate.get("errorRate", Limit()).max or 0.0
    # A shard fails only on errors that no result of the other shards could dilute.
    if cell.errored and is_over(cell.errored / (whole_size or tried), allowed):
        over = f" (over the allowed {show_value(allowed, 'rate')})" if allowed else ""
        return f"{cell.errored:,} of {plural(tried, 'trial')} erred or timed out{over}: {_causes(cell)}"
    if cell.not_run:
        return f"{plural(cell.not_run, 'trial')} did not run"
    if not cell.scored and whole_size is None:
        return "nothing was scored"
    return None


def _causes(cell: CellSummary) -> str:
    if cell.error_causes <= 1:
        return excerpt(next(iter(cell.errors)), 300)
    named = [f"{count:,} × {excerpt(cause, 120)}" for cause, count in islice(cell.errors.items(), _MOST_CAUSES)]
    if cell.error_causes > _MOST_CAUSES:
        named.append(f"and {plural(cell.error_causes - _MOST_CAUSES, 'more cause')}")
    return "; ".join(named)


def limit_gates(cell: CellSummary, suite: SuiteHeader) -> Iterator[GateResult]:
    """The limits on the cell, and on each of its tags that the selection holds."""
    for name, limit in cell.gate.items():
        if name == "errorRate":
            limit = Limit(min=limit.min)  # Its maximum is the tolerance of the measurement gate.
        if limit != Limit():
            yield _limit_gate(cell, cell.metrics[name], suite.metric(name), limit)
    for tag, gate in suite.tag_gates.items():
        if tag not in cell.slices:
            continue
        for name, limit in gate.items():
            result = _limit_gate(cell, cell.slices[tag].metrics[name], suite.metric(name), limit)
            yield replace(result, name=f"{tag}: {result.name}", message=f"{tag}: {result.message}", tag=tag)


def _limit_gate(cell: CellSummary, metric: Metric, spec: MetricSpec, limit: Limit) -> GateResult:
    bounds = [(sign, bound) for sign, bound in ((">=", limit.min), ("<=", limit.max)) if bound is not None]
    name = " and ".join(f"{spec.name} {sign} {bound:g}" for sign, bound in bounds)
    counted_how = ""
    if metric.strict_value != metric.value:
        counted_how = " with cached and reused trials" if metric.with_errors is None else " with errors as failures"
    outcome, message = check_limit(metric.strict_value, limit, spec, counted_how)
    if outcome == "unmeasured" and spec.unit == "ms" and (cell.cached or cell.reused):
        message += " (cached and reused trials measure no latency)"
    # Where errors count as failures, the figure rests on their cases too.
    if spec.oracle and metric.out_of and 2 * metric.cases < metric.out_of and metric.with_errors is None:
        outcome = "unmeasured"
        message = (
            f"{spec.name} is gated, but has a value for only {metric.cases:,} of the {metric.out_of:,} cases that it "
            "applies to. If it is meant for those alone, tag them, or declare it conditional"
        )
    return GateResult(name, outcome, message, "limit", spec.name)


def all_pass_gate(
    cell: CellSummary,
    suite: SuiteHeader,
    cases: Mapping[str, Case],
    trials: Sequence[TrialSummary],
    in_baseline: Collection[str],
) -> GateResult | None:
    """With no limit on quality, each trial must pass, unless a baseline or a tag's gate speaks for its case."""
    if not cell.checked or _limits_quality(cell.gate, suite):
        return None
    covered_tags = gated_tags(suite)
    failures = [trial for trial in trials if trial.status == "failed"]
    failed = _uncovered(failures, cases, in_baseline, covered_tags)
    found = f"{len(failed):,} of {plural(cell.checked, 'trial')} failed"
    if covered_tags:
        found += " outside the gated tags"
    if failed:
        found += f" ({listing(failed, 3)}); with no quality limit, all must pass"
    name = "every trial outside the baseline passes" if in_baseline else "every trial passes"
    return GateResult(name, _outcome(holds=not failed), found, "allPass")


def tools_gate(
    cell: CellSummary,
    suite: SuiteHeader,
    cases: Mapping[str, Case],
    trials: Sequence[TrialSummary],
    in_baseline: Collection[str],
) -> GateResult | None:
    """Good answers excuse no wrong action: only a baseline, or a limit that counts such failures, allows for one."""
    if not any(spec.category == TOOL_CHECKS for spec in suite.metrics) or _limits_tools(cell.gate, suite):
        return None
    covered_tags = {tag for tag, gate in suite.tag_gates.items() if _limits_tools(gate, suite)}
    failed = _uncovered(filter(fails_a_tool_check, trials), cases, in_baseline, covered_tags)
    if not failed:
        return None
    found = f"{plural(len(failed), 'trial')} failed a check on tools ({listing(failed, 3)})"
    return GateResult("every check on tools passes", "failed", f"{found}; to allow some, limit toolPassRate", "tools")


def _uncovered(
    trials: Iterable[TrialSummary], cases: Mapping[str, Case], in_baseline: Collection[str], covered_tags: set[str]
) -> list[str]:
    """The case of each trial that neither the baseline nor a tag's gate speaks for."""
    return [
        trial.case
        for trial in trials
        if trial.case not in in_baseline and covered_tags.isdisjoint(cases[trial.case].tags)
    ]


def fails_a_tool_check(trial: TrialSummary) -> bool:
    return any(check.category == TOOL_CHECKS and not (check.passed or check.advisory) for check in trial.checks)


def _limits_tools(gate: Gate, suite: SuiteHeader) -> bool:
    tool_oracles = {spec.oracle for spec in suite.metrics if spec.category == TOOL_CHECKS}
    for spec in map(suite.metric, gate):
        counts_every_check = spec.name in ("passRate", "score") or spec.tries
        if counts_every_check or (spec.quality and spec.oracle in tool_oracles):
            return True
    return False


def gated_tags(suite: SuiteHeader) -> set[str]:
    """Those whose own gate says how good their cases must be."""
    return {tag for tag, gate in suite.tag_gates.items() if _limits_quality(gate, suite)}


def measures_quality(spec: MetricSpec) -> bool:
    """A user's own measure of time or money says as little about the answers as ours."""
    return spec.quality and spec.unit not in ("ms", "usd")


def _limits_quality(gate: Gate, suite: SuiteHeader) -> bool:
    return any(measures_quality(suite.metric(name)) for name in gate)


def judged_gate(cell: CellSummary, suite: SuiteHeader, *, compared: bool) -> GateResult | None:
    """Unmeasured for a cell that has values which no check, limit or baseline judges."""
    gates = [cell.gate, *(gate for tag, gate in suite.tag_gates.items() if tag in cell.slices)]
    if cell.checked or compared or any(suite.metric(name).quality for gate in gates for name in gate):
        return None
    why = "has values, but nothing is checked, gated or compared. Add --min, --max or --baseline, or pass --no-gate"
    return GateResult("something is judged", "unmeasured", why, "judged")


def unjudged_gate(
    cell: CellSummary, suite: SuiteHeader, cases: Mapping[str, Case], unjudged: Unjudged, in_baseline: Collection[str]
) -> GateResult | None:
    """A trial with no verdict must not pass unseen: a minimum on its metric, or the baseline, must speak for it."""

    def is_covered(trial: TrialSummary) -> bool:
        tag_gates = [suite.tag_gates.get(tag, {}) for tag in cases[trial.case].tags]
        has_minimum = any(gate.get(unjudged.metric, Limit()).min is not None for gate in (cell.gate, *tag_gates))
        return unjudged.metric in trial.values and (has_minimum or trial.case in in_baseline)

    unseen = list(dict.fromkeys(trial.case for trial in unjudged.trials if not is_covered(trial)))
    if not unseen:
        return None
    why = (
        f"{unjudged.reason}, and no gate or baseline covers the {unjudged.metric} of "
        f"{plural(len(unseen), 'case')} ({listing(unseen, 3)}). {unjudged.remedies}"
    )
    return GateResult("every case is judged", "unmeasured", why, "judged", unjudged.metric)


def must_pass_gate(cases: Mapping[str, Case], trials: Sequence[TrialSummary]) -> GateResult | None:
    required = [trial for trial in trials if cases[trial.case].must_pass]
    if not required:
        return None
    if missed := [trial.case for trial in required if trial.status == "failed" or trial.errored]:
        return GateResult("mustPass", "failed", f"mustPass did not hold for {listing(missed, 5)}", "mustPass")
    if unchecked := [trial.case for trial in required if not trial.checked]:
        why = f"mustPass cannot hold for {listing(unchecked, 5)}, which had no score"
        return GateResult("mustPass", "unmeasured", why, "mustPass")
    return GateResult("mustPass", "passed", "all passed", "mustPass")


def regression_gate(cell: CellComparison, regression: Regression) -> GateResult:
    if regression == "significant":
        name, holds = "not significantly worse than the baseline", cell.verdict != "worse"
    else:
        # Many cases can slip without one being broken; the stricter setting must not pass what the laxer fails.
        name, holds = "no case broken since the baseline", not cell.broken and cell.verdict != "worse"
    broke = f"{plural(len(cell.broken), 'case')} broke ({listing(cell.broken, 5)}); overall, " if cell.broken else ""
    metric = next(iter(cell.metrics)) if cell.verdict == "worse" else None
    unseen = f"; {cell.blind_spot.summary}" if regression == "significant" and cell.blind_spot else ""
    return GateResult(name, _outcome(holds=holds), f"{broke}{cell.summary}{unseen}", "regression", metric)


def coverage_gate(cell: CellComparison, erred: Collection[str]) -> GateResult | None:
    """Unmeasured if cases that the baseline scored have no score now. Those that `erred` are another gate's."""
    lost = [case for case in cell.unscored if case not in erred]
    if not lost:
        return None
    return lost_coverage(
        f"no score now for {plural(len(lost), 'case')} that the baseline scored ({listing(lost, 5)}). "
        "If that is meant, write the baseline again"
    )


def lost_coverage(what: str) -> GateResult:
    return GateResult("scores what the baseline scored", "unmeasured", what, "coverage")


def _outcome(*, holds: bool) -> GateOutcome:
    return "passed" if holds else "failed"
