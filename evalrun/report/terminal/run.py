"""A run's tables, failures, findings and verdict."""

import math
from collections.abc import Iterator
from itertools import islice

from evalrun.base.errors import Exit, listing
from evalrun.base.text import excerpt, plural
from evalrun.records.comparison import CellComparison, Comparison
from evalrun.records.metrics import show_value
from evalrun.records.run import CellSummary, Results, SuiteSummary, Verdict
from evalrun.records.suite import Case
from evalrun.records.trial import Trial
from evalrun.report import wording
from evalrun.report.terminal.audit import print_audit
from evalrun.report.terminal.screen import Row, Screen, styled
from evalrun.report.terminal.tables import MOST_CELLS_IN_FULL, print_cells, print_scorecard, print_slices

_FAILURES_A_SUITE = 3
_CAUSES_A_CELL = 3
_MOST_WARNINGS = 24
_VERDICT_STYLES = {"worse": "red", "better": "green", "inconclusive": "yellow", "same": "dim"}
_OUTPUTS_A_CELL = 3


def print_run(results: Results, screen: Screen, *, verbose: bool, scorecards: bool, by_tag: bool = False) -> None:
    for suite in results.run.suites:
        cells = results.run.cells_of(suite)
        screen.paragraph((suite.id, "bold cyan"), (f"  {suite.title}" if suite.title else "", "bold"))
        screen.paragraph((f"{wording.describe_suite(results, suite)} · ranges are 95% intervals", "dim"))
        print_cells(suite, cells, screen)
        screen.line()
        if by_tag:
            print_slices(results.run, suite, screen)
        _print_notes(suite, cells, screen, no_gate=results.run.no_gate)
        for cell in cells if scorecards else ():
            print_scorecard(suite, cell, screen)
        _print_failures(results, suite, screen, verbose=verbose)
        for finding in wording.findings(suite, cells):
            screen.paragraph(("» ", "cyan"), finding)
        if not scorecards and any(cell.tables for cell in cells):
            screen.paragraph((f"» Confusion matrices and thresholds: evalrun show {results.run.run_id}", "dim"))
        screen.line()
    if results.run.comparison:
        print_comparison(results.run.comparison, screen, verbose=verbose)
    if results.run.audit:
        print_audit(results.run.audit, screen, verbose=verbose)
    print_verdict(results.run.verdict, results.run.exit_code, screen)


def print_verdict(verdict: Verdict | None, exit_code: int | None, screen: Screen) -> None:
    if verdict:
        colour = "green" if exit_code == Exit.GOOD else "red" if exit_code == Exit.NOT_GOOD_ENOUGH else "yellow"
        screen.line((verdict.headline, f"bold {colour}"), f": {verdict.reason}")


def _print_notes(suite: SuiteSummary, cells: list[CellSummary], screen: Screen, *, no_gate: bool) -> None:
    is_crowded = len(cells) > MOST_CELLS_IN_FULL
    notes = [] if is_crowded else [(note, "dim") for note in _own_notes(cells)]
    notes += [(warning, "dim") for warning in _warnings(cells)]
    notes += [(line, "dim") for line in wording.skipped_cells(cells)]
    if suite.setup_cost_usd:
        notes.append((f"Set-up cost {show_value(suite.setup_cost_usd, 'usd')}, apart from the cells", "dim"))
    if not no_gate:
        notes += [(line, "red") for line in _failed_gates(cells, grouped=is_crowded)]
    notes += [(line, "yellow") for line in _errors(cells, grouped=is_crowded)]
    for note in notes:
        screen.paragraph(note)
    if notes:
        screen.line()


def _own_notes(cells: list[CellSummary]) -> Iterator[str]:
    for cell in cells:
        if found := list(wording.cell_notes(cell)):
            yield f"{cell.label}: {'; '.join(found)}"


def _warnings(cells: list[CellSummary]) -> Iterator[str]:
    """Each once, with the cells that it concerns."""
    warned: dict[str, list[str]] = {}
    for cell in cells:
        for warning in cell.warnings:
            warned.setdefault(warning, []).append(cell.label)
    for warning, labels in islice(warned.items(), _MOST_WARNINGS):
        yield f"{'All cells' if len(labels) == len(cells) > 2 else listing(labels, 3)}: {warning}"
    if len(warned) > _MOST_WARNINGS:
        yield f"… and {plural(len(warned) - _MOST_WARNINGS, 'more warning')}, which the reports hold"


def _failed_gates(cells: list[CellSummary], *, grouped: bool) -> Iterator[str]:
    failed = [(cell, gate) for cell in cells for gate in cell.gates if gate.outcome == "failed"]
    if not grouped:
        yield from (f"Gate failed: {cell.label}: {gate.message}" for cell, gate in failed)
        return
    for name in dict.fromkeys(gate.name for _, gate in failed):
        labels = [cell.label for cell, gate in failed if gate.name == name]
        yield f"Gate failed in {len(labels)} of {len(cells)} cells: {name} ({listing(labels, 3)})"


def _errors(cells: list[CellSummary], *, grouped: bool) -> Iterator[str]:
    erring = [cell for cell in cells if cell.errors]
    shown = erring[:_CAUSES_A_CELL] if grouped else erring
    for cell in shown:
        for reason, count in islice(cell.errors.items(), _CAUSES_A_CELL):
            yield f"{plural(count, 'error')} in {cell.label}: {excerpt(reason, 400)}"
        if cell.error_causes > _CAUSES_A_CELL:
            yield f"… and {plural(cell.error_causes - _CAUSES_A_CELL, 'more cause')} in {cell.label}"
    if len(erring) > len(shown):
        yield f"… and errors in {plural(len(erring) - len(shown), 'more cell')}; --verbose lists all"


def _failures(results: Results, cells: list[CellSummary], recommended: str | None, *, verbose: bool) -> Iterator[Trial]:
    """All of them, errors too; or a few different cases, taken from the cells in turn."""
    if verbose:
        yield from (
            trial for cell in cells for trial in results.trials(cell) if trial.status == "failed" or trial.errored
        )
        return
    # Those that decide the verdict come first.
    failing = sorted((cell for cell in cells if cell.counts["failed"]), key=lambda cell: cell.status != "failed")
    if len(cells) > MOST_CELLS_IN_FULL or any(cell.outraced for cell in cells):
        # In a sweep, what matters is where the cell to ship fails.
        failing = [cell for cell in failing if cell.label == recommended] or failing
    seen: set[str] = set()
    for cell in failing:
        fresh = (trial for trial in results.trials(cell) if trial.status == "failed" and trial.case not in seen)
        for trial in islice(fresh, min(math.ceil(_FAILURES_A_SUITE / len(failing)), _FAILURES_A_SUITE - len(seen))):
            seen.add(trial.case)
            yield trial


def _print_failures(results: Results, suite: SuiteSummary, screen: Screen, *, verbose: bool) -> None:
    cells = results.run.cells_of(suite)
    cases = {case.id: case for case in results.layout.cases[suite.id]}
    recommended = suite.recommendation.cell if suite.recommendation else None
    shown = 0
    for trial in _failures(results, cells, recommended, verbose=verbose):
        _print_failure(trial, cases[trial.case], suite, screen, 400 if verbose else screen.width - 14)
        shown += 1
    if (left := sum(cell.counts["failed"] for cell in cells) - shown) > 0:
        screen.line((f"… and {plural(left, 'more failure')}; --verbose lists all", "dim"))
    if shown:
        screen.line()


def _print_failure(trial: Trial, case: Case, suite: SuiteSummary, screen: Screen, length: int) -> None:
    repeat = f", repeat {trial.repeat}" if trial.repeat else ""
    screen.paragraph(("✗ ", "red"), (trial.case, "bold"), (f" in {trial.cell}{repeat}", "dim"))
    screen.paragraph(wording.case_text(case, length + 8), indent=2, hang=0)
    if trial.errored:
        screen.paragraph((trial.status.upper(), "bold yellow"), f" {trial.reason}", indent=2, hang=4)
    for check in wording.failed_checks(trial):
        screen.paragraph((check.category or "", "bold red"), f" {wording.failure(check, suite)}", indent=2, hang=4)
        if got := wording.obtained(trial, check, length):
            screen.paragraph((f"got: {got}", "dim"), indent=6)


def print_comparison(comparison: Comparison, screen: Screen, *, verbose: bool) -> None:
    screen.paragraph((f"Against {comparison.baseline}", "bold cyan"))
    unchanged = [c for c in comparison.cells if c.verdict == "same" and not (c.added or c.removed or c.unscored)]
    if len(unchanged) < 3 or verbose:
        unchanged = []
    for cell in wording.worst_first(comparison):
        if cell not in unchanged:
            _print_cell(cell, screen, verbose=verbose)
    if unchanged:
        screen.line((f"same: no case changed in {len(unchanged)} cells", "dim"))
    for loss in comparison.lost:
        screen.paragraph((f"Lost: {loss}.", "yellow"))
    for note in comparison.notes:
        screen.paragraph((note, "dim"))
    screen.line()


def _print_cell(cell: CellComparison, screen: Screen, *, verbose: bool) -> None:
    screen.paragraph((f"{cell.suite} / {cell.label}: ", "bold"), (cell.summary, _VERDICT_STYLES[cell.verdict]))
    length = 400 if verbose else screen.width - 16
    for name in ("broken", "fixed", "added", "removed", "unscored"):
        if cases := getattr(cell, name):
            screen.paragraph(f"{name}: {listing(cases, len(cases) if verbose else 10)}", indent=2)
        if name == "broken":
            for broken in cell.outputs if verbose else cell.outputs[:_OUTPUTS_A_CELL]:
                screen.paragraph((broken.case, "bold"), indent=4)
                screen.paragraph(("before: ", "dim"), excerpt(broken.before, length), indent=6)
                screen.paragraph(("after:  ", "dim"), excerpt(broken.after, length), indent=6)
    rows: list[Row] = [
        [*wording.metric_change(name, change), styled((change.verdict, _VERDICT_STYLES[change.verdict]))]
        for name, change in cell.metrics.items()
        if verbose or change.verdict != "same"
    ]
    if rows:
        screen.table([*wording.CHANGE_COLUMNS, ""], rows, indent=2)
