"""The exit code, and one line that says why."""

from evalrun.analysis.gates import MEASURED
from evalrun.base.errors import Exit, listing
from evalrun.base.text import plural
from evalrun.records.run import GateResult, Run, Verdict

NOT_GATED = "NOT GATED"
HEADLINES = {
    Exit.GOOD: "PASS",
    Exit.NOT_GOOD_ENOUGH: "FAIL",
    Exit.NOT_MEASURED: "COULD NOT MEASURE",
    Exit.INTERRUPTED: "INTERRUPTED",
}


def decide(run: Run, write_failure: str | None = None) -> None:
    """Sets `run.exit_code` and `run.verdict` from the gates of its cells."""
    own = [
        GateResult(name=name, outcome="unmeasured", message=why) for name, why in _run_faults(run, write_failure) if why
    ]
    named = [("", gate) for gate in own]
    named += [(f"{cell.suite} / {cell.label}", gate) for cell in run.cells for gate in cell.gates]
    unmeasured = [(cell, gate) for cell, gate in named if gate.outcome == "unmeasured"]
    failed = [(cell, gate) for cell, gate in named if gate.outcome == "failed"]
    if run.interrupted:
        code, reason = Exit.INTERRUPTED, f"what finished is stored; continue with --resume {run.run_id}"
    elif unmeasured:
        code, reason = Exit.NOT_MEASURED, _first_of(unmeasured)
    elif failed and not run.no_gate:
        code, reason = Exit.NOT_GOOD_ENOUGH, _first_of(failed)
    else:
        code, reason = Exit.GOOD, _why_good(run, len({cell for cell, _ in failed}))
    headline = NOT_GATED if code == Exit.GOOD and (run.no_gate or run.shard) else HEADLINES[code]
    run.exit_code, run.verdict = int(code), Verdict(headline=headline, reason=reason, gates=tuple(own))


def _run_faults(run: Run, write_failure: str | None) -> list[tuple[str, str | None]]:
    nothing = None
    if all(cell.unavailable and not cell.gates for cell in run.cells):
        nothing = f"nothing was scored: {run.cells[0].label} {run.cells[0].unavailable}"
    return [("results written", write_failure), ("run finished", run.stopped), ("something scored", nothing)]


def _first_of(problems: list[tuple[str, GateResult]]) -> str:
    cell, gate = problems[0]
    others = list(dict.fromkeys(other for other, _ in problems if other and other != cell))
    also = f" (also {listing(others, 3)})" if others and cell else ""
    return f"{cell}: {gate.message}{also}" if cell else gate.message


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
    gated = [[gate.name for gate in cell.gates if gate.name != MEASURED] for cell in run.cells]
    names = list(dict.fromkeys(name for names in gated for name in names))
    if len(names) > 3:
        names = [name.partition(" >= ")[0].partition(" <= ")[0] for name in names]
    return f"{plural(sum(map(bool, gated)), 'cell')} met the gates ({listing(names, 8)}){asides}"
