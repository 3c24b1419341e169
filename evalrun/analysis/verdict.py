"""The exit code, and one line that says why."""

from collections.abc import Iterator
from itertools import islice

from evalrun.analysis.gates import lost_coverage, regression_gate
from evalrun.analysis.recommendation import objective_value
from evalrun.base.errors import Exit, UsageError, listing
from evalrun.base.text import plural
from evalrun.records.comparison import Comparison, Regression
from evalrun.records.metrics import PASS_RATE
from evalrun.records.run import GateResult, Run, Verdict

NOT_GATED = "NOT GATED"
HEADLINES = {
    Exit.GOOD: "PASS",
    Exit.NOT_GOOD_ENOUGH: "FAIL",
    Exit.NOT_MEASURED: "COULD NOT MEASURE",
    Exit.INTERRUPTED: "INTERRUPTED",
}
_MOST_GATES = 3

_CellGate = tuple[str, GateResult]
"""A gate with the name of its cell."""


def decide(run: Run, write_failure: str | None = None) -> None:
    """Sets `run.exit_code` and `run.verdict` from the gates of its cells."""
    run_faults = tuple(_run_faults(run, write_failure))
    gates = [(f"{cell.suite} / {cell.label}", gate) for cell in run.cells for gate in run.deciding_gates(cell)]
    unmeasured = [(cell, gate) for cell, gate in gates if gate.outcome == "unmeasured"]
    failed = [(cell, gate) for cell, gate in gates if gate.outcome == "failed"]
    if run.interrupted:
        code, reason = Exit.INTERRUPTED, f"what finished is stored; continue with --resume {run.run_id}"
    elif run_faults:
        code, reason = Exit.NOT_MEASURED, run_faults[0].message
    elif unmeasured:
        code, reason = Exit.NOT_MEASURED, _in_words(unmeasured)
    elif failed and not run.no_gate:
        code, reason = Exit.NOT_GOOD_ENOUGH, _in_words(failed)
    else:
        code, reason = Exit.GOOD, "; ".join([_why_good(run, failed), *_caveats(run)])
    headline = NOT_GATED if code == Exit.GOOD and (run.no_gate or run.shard) else HEADLINES[code]
    run.exit_code, run.verdict = int(code), Verdict(headline, reason, run_faults)


def judge_comparison(comparison: Comparison, regression: Regression, *, no_gate: bool) -> tuple[Exit, Verdict]:
    """The verdict of a comparison that stands alone, outside any run."""
    if not any(cell.cases or cell.unscored for cell in comparison.cells):
        raise UsageError(
            "the two sides share no case in any cell. To set different cells side by side, pass --cell twice."
        )
    comparison.regression = regression
    losses = [
        f"{cell.suite} / {cell.label}: no score now for {listing(cell.unscored, 5)}"
        for cell in comparison.cells
        if cell.unscored
    ]
    losses += comparison.lost
    if losses:
        return Exit.NOT_MEASURED, Verdict(HEADLINES[Exit.NOT_MEASURED], losses[0])
    compared = [cell for cell in comparison.cells if cell.cases]
    gates = [(f"{cell.suite} / {cell.label}", regression_gate(cell, regression)) for cell in compared]
    failed = [(cell, gate) for cell, gate in gates if gate.outcome == "failed"]
    if failed and no_gate:
        return Exit.GOOD, Verdict(NOT_GATED, _in_words(failed))
    if failed:
        return Exit.NOT_GOOD_ENOUGH, Verdict(HEADLINES[Exit.NOT_GOOD_ENOUGH], _in_words(failed))
    reasons = [f"{gates[0][1].name}, in {plural(len(gates), 'cell')}", *_blind_spot(comparison)]
    return Exit.GOOD, Verdict(HEADLINES[Exit.GOOD], "; ".join(reasons))


def _run_faults(run: Run, write_failure: str | None) -> Iterator[GateResult]:
    if write_failure:
        yield GateResult("results written", "unmeasured", write_failure, "run")
    if run.stopped:
        yield GateResult("run finished", "unmeasured", run.stopped, "run")
    if all(cell.unavailable and not cell.gates for cell in run.cells):
        why = f"nothing was scored: {run.cells[0].label} {run.cells[0].unavailable}"
        yield GateResult("something scored", "unmeasured", why, "run")
    if run.comparison:
        yield from map(lost_coverage, run.comparison.lost)
    for suite in run.suites:
        scored = [cell for cell in run.cells_of(suite) if cell.scored]
        is_asked_for = suite.objective != PASS_RATE.name or suite.race
        if is_asked_for and scored and not run.shard and all(objective_value(c, suite) is None for c in scored):
            why = f"{suite.id}: the objective {suite.objective} has no value in any cell"
            yield GateResult("objective measured", "unmeasured", why, "run", suite.objective)


def _in_words(problems: list[_CellGate]) -> str:
    """The first cell to fail each gate, and the others that failed that same gate."""
    by_gate: dict[str, list[_CellGate]] = {}
    for cell, gate in problems:
        by_gate.setdefault(gate.name, []).append((cell, gate))
    parts = []
    for (cell, gate), *others in islice(by_gate.values(), _MOST_GATES):
        also = f" (also {listing((other for other, _ in others), 3)})" if others else ""
        parts.append(f"{cell}: {gate.message}{also}")
    if len(by_gate) > _MOST_GATES:
        parts.append(f"and {plural(len(by_gate) - _MOST_GATES, 'more gate')}")
    return " | ".join(parts)


def _why_good(run: Run, failed: list[_CellGate]) -> str:
    if run.shard:
        return f"shard {run.shard.index}/{run.shard.count} was measured; evalrun merge applies the gates"
    if run.no_gate:
        measured = sum(not cell.unavailable for cell in run.cells)
        failing = len({cell for cell, _ in failed})
        # Not "none would fail": values that nothing gates would still be exit 3.
        outlook = f"without --no-gate, {failing} would fail" if failing else "no limit was missed"
        return f"{plural(measured, 'cell')} measured; {outlook}"
    gated_cells = 0
    met: dict[str, GateResult] = {}
    for cell in run.cells:
        on_quality = {gate.name: gate for gate in run.deciding_gates(cell) if gate.kind != "measured"}
        gated_cells += bool(on_quality)
        met |= on_quality
    names = listing(map(_short_name, met.values()) if len(met) > _MOST_GATES else met, 8)
    if winners := [suite.recommendation.cell or "" for suite in run.suites if suite.race and suite.recommendation]:
        return f"{listing(winners, 3)} won the race and met the gates ({names})"
    return f"{plural(gated_cells, 'cell')} met the gates ({names})"


def _short_name(gate: GateResult) -> str:
    if gate.kind != "limit" or gate.metric is None:
        return gate.name
    return f"{gate.tag}: {gate.metric}" if gate.tag else gate.metric


def _caveats(run: Run) -> Iterator[str]:
    """What a reader of a good verdict would otherwise take to have been measured."""
    if skipped := sum(bool(cell.unavailable) for cell in run.cells):
        yield f"{plural(skipped, 'optional cell')} skipped"
    if errors := sum(cell.errored for cell in run.cells):
        yield f"{plural(errors, 'error')} tolerated"
    ran = {cell.suite for cell in run.cells if not cell.unavailable}
    if idle := [suite.id for suite in run.suites if suite.id not in ran]:
        yield f"{listing(idle, 8)} did not run: every cell was skipped"
    planned = {suite.id for suite in run.suites}
    if unmatched := [suite for suite, _ in run.filtered_out or () if suite not in planned]:
        yield f"{listing(unmatched, 8)} did not run: nothing there matches the filters"
    if run.comparison:
        yield from _blind_spot(run.comparison)


def _blind_spot(comparison: Comparison) -> Iterator[str]:
    """The largest, under the rule that lets a drop through."""
    spots = [cell.blind_spot for cell in comparison.cells if cell.blind_spot]
    if spots and comparison.regression == "significant":
        yield max(spots, key=lambda spot: spot.drop).summary
