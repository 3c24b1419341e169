"""A run as a short document, which Markdown and a notebook each draw in their own markup."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from evalrun.base.errors import listing
from evalrun.base.text import excerpt
from evalrun.records.audit import Audit
from evalrun.records.comparison import Comparison
from evalrun.records.run import CellSummary, Results, SuiteSummary
from evalrun.report import audit as audit_wording
from evalrun.report import failures, gates, tables, wording
from evalrun.report.tables import TextTable

_FAILURES_A_CELL = 5
_MOST_SLICE_ROWS = 500


class Heading(NamedTuple):
    text: str


class Bullets(NamedTuple):
    lines: Sequence[str]


class Folded(NamedTuple):
    """Hidden until its title is clicked."""

    title: str
    blocks: "Sequence[Block]"


Block = str | Heading | Bullets | TextTable | Folded


def run_blocks(results: Results) -> Iterator[Block]:
    run = results.run
    if run.comparison:
        yield from comparison_blocks(run.comparison)
    for suite in run.suites:
        yield from _suite(results, suite)
    if run.audit:
        yield from _audit(run.audit)


def comparison_blocks(comparison: Comparison) -> Iterator[Block]:
    yield Heading(f"Against {comparison.baseline}")
    verdicts, broken, moved = [], [], []
    for cell in wording.worst_first(comparison):
        name = f"{cell.suite} / {cell.label}"
        verdicts.append([name, cell.summary, listing(cell.broken, 10), listing(cell.fixed, 10)])
        for change in cell.changes[:_FAILURES_A_CELL]:
            before = "–" if change.before is None else excerpt(change.before)
            broken.append([name, change.case, before, excerpt(change.after), excerpt(wording.why_broken(cell, change))])
        changes = tables.changes_table(cell, in_full=False)
        moved += [[name, *row] for row in changes.rows]
    yield TextTable(["Cell", "Verdict", "Broken", "Fixed"], verdicts)
    if broken:
        yield TextTable(["Cell", "Broken case", "Before", "After", "Why"], broken)
    if moved:
        yield TextTable(["Cell", *changes.columns], moved)
    yield Bullets([*comparison.lost, *comparison.notes])


def _audit(audit: Audit) -> Iterator[Block]:
    yield Heading(audit_wording.title(audit))
    yield from audit_wording.tables(audit)
    yield Bullets([*audit_wording.disagreements(audit), *audit_wording.notes(audit)])


def _suite(results: Results, suite: SuiteSummary) -> Iterator[Block]:
    cells = results.run.cells_of(suite)
    yield Heading(f"{suite.id}: {suite.title}" if suite.title else suite.id)
    yield wording.describe_suite(results, suite)
    shown, is_sweep = cells, len(cells) > tables.MOST_CELLS_IN_FULL
    if is_sweep:
        shown, others = tables.best_cells(suite, cells), tables.beside_objective(suite, cells)
        yield tables.sweep_table(suite, shown, others, wide=True)
        if len(shown) < len(cells):
            whole = tables.sweep_table(suite, tables.ranked(suite, cells), others, wide=True)
            yield Folded(f"All {len(cells):,} cells", [whole])
    else:
        yield tables.cells_table(suite, cells, wide=True)
    remarks = list(gates.unmet_gate_lines(results.run, cells, ("failed", "unmeasured"), grouped=is_sweep))
    remarks += [*wording.findings(suite, cells), *wording.table_remarks(suite, cells), *wording.skipped_cells(cells)]
    remarks += [f"Warning: {warning}" for warning in wording.warnings(cells, with_notes=False)]
    yield Bullets(remarks)
    if slices := _slices(suite, shown):
        yield Folded("By tag, weakest first", slices)
    if rows := [row for cell in shown for row in islice(_failures(results, cell), _FAILURES_A_CELL)]:
        total = sum(cell.counts["failed"] + cell.errored for cell in cells)
        yield Folded(f"{len(rows)} of {total} failures and errors", [TextTable(["Cell", "Case", "Why", "Got"], rows)])


def _slices(suite: SuiteSummary, cells: Sequence[CellSummary]) -> list[TextTable]:
    kept, room = [], _MOST_SLICE_ROWS
    for table in tables.slice_tables(suite, cells):
        if room <= 0:
            break
        table.rows = table.rows[:room]
        room -= len(table.rows)
        kept.append(table)
    return kept


def _failures(results: Results, cell: CellSummary) -> Iterator[list[str]]:
    if not (cell.counts["failed"] or cell.errored):
        return
    for trial in results.trials(cell):
        if trial.status == "failed" or trial.errored:
            checks = failures.failed_checks(trial)
            got = failures.obtained(trial, checks[0], 160) if checks else None
            yield [cell.label, trial.case, (trial.reason or "")[:300], got or ""]
