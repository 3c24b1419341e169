"""The run's verdict, and each cell that stands in the way of a pass."""

from collections.abc import Sequence

from evalrun.base.errors import Exit
from evalrun.base.text import plural
from evalrun.records.run import CellSummary, GateResult, Run
from evalrun.report.html.cells import GATE_TONES, unmet_gates
from evalrun.report.html.markup import Content, Markup, long_list, remark, sign, tag
from evalrun.report.html.view import SuiteView

_CELLS_SHOWN = 4


def headline(run: Run) -> str:
    return run.verdict.headline if run.verdict else "UNFINISHED"


def verdict(run: Run, views: Sequence[SuiteView]) -> Markup:
    reason = run.verdict.reason if run.verdict else "it has no verdict yet"
    own_faults = [gate for gate in run.verdict.gates if gate.outcome != "passed"] if run.verdict else []
    failing = []
    if run.exit_code in (Exit.NOT_GOOD_ENOUGH, Exit.NOT_MEASURED):
        failing = [_failing_cell(view, cell) for view in views for cell in view.cells if unmet_gates(view, cell)]
    if failing:
        # The stored reason says in one line what the list says in full.
        gated = sum(bool(cell.gates) for cell in run.cells)
        reason = f"{len(failing):,} of {plural(gated, 'cell')} did not meet the gates"
    faults = (remark(GATE_TONES[gate.outcome], gate.message) for gate in own_faults if gate.message != reason)
    return tag(
        f"section.verdict.{_tone(run)}",
        tag("h1", sign(_tone(run)), headline(run)),
        tag("div.reason", tag("p", reason), faults),
        None if run.exit_code is None else tag("span.muted.unbroken", f"exit {run.exit_code}"),
        tag("div.failing", long_list(failing, _CELLS_SHOWN)) if failing else None,
    )


def _tone(run: Run) -> str:
    if run.exit_code == Exit.GOOD:
        return "quiet" if run.no_gate or run.shard else "good"
    return "bad" if run.exit_code == Exit.NOT_GOOD_ENOUGH else "warn"


def _failing_cell(view: SuiteView, cell: CellSummary) -> Markup:
    name = view.cell_link(cell, (tag("span.muted", f"{cell.suite} / "), tag("b", cell.label)))
    gates = (remark(GATE_TONES[gate.outcome], _gate_link(view, cell, gate)) for gate in unmet_gates(view, cell))
    return tag("div.failing-cell", tag("p", name), tag("div", gates))


def _gate_link(view: SuiteView, cell: CellSummary, gate: GateResult) -> Content:
    """Leads to the cases that explain the gate."""
    compared = view.comparison(cell)
    if compared and compared.broken and gate.name.endswith("the baseline"):
        return view.cell_link(cell, gate.message, broken="1")
    if gate.outcome == "unmeasured" and cell.errored:
        return view.cell_link(cell, gate.message, status="error or timeout")
    if gate.outcome == "failed" and cell.counts.get("failed"):
        return view.cell_link(cell, gate.message, status="failed")
    return view.cell_link(cell, gate.message)
