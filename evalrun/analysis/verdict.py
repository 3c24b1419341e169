"""The exit code, and one line that says why."""

from collections.abc import Iterator
from itertools import islice

from evalrun.analysis.gates import COVERED, MEASURED, regression_gate
from evalrun.analysis.recommendation import objective_value
from evalrun.base.errors import Exit, UsageError, listing
from evalrun.base.text import plural
from evalrun.records.comparison import Comparison, Regression
from evalrun.records.metrics import PASS_RATE
from evalrun.records.run import CellSummary, GateResult, Run, Verdict

_MOST_GATES = 3
NOT_GATED = "NOT GATED"
HEADLINES = {
    Exit.GOOD: "PASS",
    Exit.NOT_GOOD_ENOUGH: "FAIL",
    Exit.NOT_MEASURED: "COULD NOT MEASURE",
    Exit.INTERRUPTED: "INTERRUPTED",
}


Problem = tuple[str, GateResult]
"""A gate that did not pass, with its cell's name; or with no name, for one on the whole run."""


def decide(run: Run, write_failure: str | None = None) -> None:
    """Sets `run.exit_code` and `run.verdict` from the gates of its cells."""
    own = [GateResult(name=name, outcome="unmeasured", message=why) for name, why in _run_faults(run, write_failure)]
    named = [("", gate) for gate in own]
    named += [(f"{cell.suite} / {cell.label}", gate) for cell in run.cells for gate in _deciding_gates(run, cell)]
    unmeasured = [(cell, gate) for cell, gate in named if gate.outcome == "unmeasured"]
    failed = [(cell, gate) for cell, gate in named if gate.outcome == "failed"]
    if run.interrupted:
        code, reason = Exit.INTERRUPTED, f"what finished is stored; continue with --resume {run.run_id}"
    elif unmeasured:
        code, reason = Exit.NOT_MEASURED, _in_words(unmeasured)
    elif failed and not run.no_gate:
        code, reason = Exit.NOT_GOOD_ENOUGH, _in_words(failed)
    else:
        code, reason = Exit.GOOD, _why_good(run, len({cell for cell, _ in failed}))
    headline = NOT_GATED if code == Exit.GOOD and (run.no_gate or run.shard) else HEADLINES[code]
    run.exit_code, run.verdict = int(code), Verdict(headline=headline, reason=reason, gates=tuple(own))


def _deciding_gates(run: Run, cell: CellSummary) -> list[GateResult]:
    """A race is judged by its winner, though errors in any cell still count."""
    suite = next(suite for suite in run.suites if suite.id == cell.suite)
    if suite.race and suite.recommendation and suite.recommendation.cell not in (None, cell.label):
        return [gate for gate in cell.gates if gate.name == MEASURED]
    return list(cell.gates)


def _run_faults(run: Run, write_failure: str | None) -> Iterator[tuple[str, str]]:
    if write_failure:
        yield "results written", write_failure
    if run.stopped:
        yield "run finished", run.stopped
    if all(cell.unavailable and not cell.gates for cell in run.cells):
        yield "something scored", f"nothing was scored: {run.cells[0].label} {run.cells[0].unavailable}"
    for loss in run.comparison.lost if run.comparison else ():
        yield COVERED, loss
    for suite in run.suites:
        scored = [cell for cell in run.cells_of(suite) if cell.scored]
        is_asked_for = suite.objective != PASS_RATE.name or suite.race
        if is_asked_for and scored and not run.shard and all(objective_value(c, suite) is None for c in scored):
            yield "objective measured", f"{suite.id}: the objective {suite.objective} has no value in any cell"


def _in_words(problems: list[Problem]) -> str:
    """The first cell to fail each gate, and the others that failed that same gate."""
    first_cell, first_gate = problems[0]
    if not first_cell:
        return first_gate.message
    by_gate: dict[str, list[Problem]] = {}
    for cell, gate in problems:
        by_gate.setdefault(gate.name, []).append((cell, gate))
    parts = []
    for (cell, gate), *others in islice(by_gate.values(), _MOST_GATES):
        also = f" (also {listing((other for other, _ in others), 3)})" if others else ""
        parts.append(f"{cell}: {gate.message}{also}")
    if len(by_gate) > _MOST_GATES:
        parts.append(f"and {plural(len(by_gate) - _MOST_GATES, 'more gate')}")
    return " | ".join(parts)


def judge_comparison(comparison: Comparison, regression: Regression, *, no_gate: bool) -> tuple[Exit, Verdict]:
    """The verdict of a comparison that stands alone, outside any run."""
    if not any(cell.cases or cell.unscored for cell in comparison.cells):
        raise UsageError(
            "the two sides share no case in any cell. To set different cells side by side, pass --cell twice."
        )
    losses = [
        f"{cell.suite} / {cell.label}: no score now for {listing(cell.unscored, 5)}"
        for cell in comparison.cells
        if cell.unscored
    ]
    if losses := [*losses, *comparison.lost]:
        return Exit.NOT_MEASURED, Verdict(headline=HEADLINES[Exit.NOT_MEASURED], reason=losses[0])
    gates = [(f"{c.suite} / {c.label}", regression_gate(c, regression)) for c in comparison.cells if c.cases]
    failed = [(cell, gate) for cell, gate in gates if gate.outcome == "failed"]
    if failed and no_gate:
        return Exit.GOOD, Verdict(headline=NOT_GATED, reason=_in_words(failed))
    if failed:
        return Exit.NOT_GOOD_ENOUGH, Verdict(headline=HEADLINES[Exit.NOT_GOOD_ENOUGH], reason=_in_words(failed))
    reason = f"{gates[0][1].name}, in {plural(len(gates), 'cell')}"
    return Exit.GOOD, Verdict(headline=HEADLINES[Exit.GOOD], reason=reason)


def _why_good(run: Run, cells_failing: int) -> str:
    skipped = sum(bool(cell.unavailable) for cell in run.cells)
    errors = sum(cell.errored for cell in run.cells)
    asides = f"; {plural(skipped, 'optional cell')} skipped" if skipped else ""
    asides += f"; {plural(errors, 'error')} tolerated" if errors else ""
    measured = plural(len(run.cells) - skipped, "cell")
    if run.shard:
        return f"shard {run.shard.index}/{run.shard.count} was measured; evalrun merge applies the gates{asides}"
    if run.no_gate:
        return f"{measured} measured; without --no-gate, {cells_failing or 'none'} would fail{asides}"
    gated = [[gate.name for gate in _deciding_gates(run, cell) if gate.name != MEASURED] for cell in run.cells]
    names = list(dict.fromkeys(name for names in gated for name in names))
    if len(names) > 3:
        names = [name.partition(" >= ")[0].partition(" <= ")[0] for name in names]
    if winners := [suite.recommendation.cell or "" for suite in run.suites if suite.race and suite.recommendation]:
        return f"{listing(winners, 3)} won the race and met the gates ({listing(names, 8)}){asides}"
    return f"{plural(sum(map(bool, gated)), 'cell')} met the gates ({listing(names, 8)}){asides}"
