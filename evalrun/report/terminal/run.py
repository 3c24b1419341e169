"""A run in the terminal: its tables, failures, findings, comparison, audit and verdict.

By default it holds only what a reader can act on. `verbose` adds the rest.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from evalrun.base.errors import Exit, listing
from evalrun.base.text import excerpt, plural
from evalrun.records.audit import Audit
from evalrun.records.comparison import CaseChange, CellComparison, Comparison
from evalrun.records.run import CellSummary, Results, Run, SuiteSummary, Verdict
from evalrun.records.suite import Case
from evalrun.records.trial import Trial
from evalrun.report import audit as audit_wording
from evalrun.report import failures, gates, tables, wording
from evalrun.report.steps import steps_table
from evalrun.report.terminal.screen import TONES, Screen

Item = TypeVar("Item")
_FAILURES_A_SUITE = 3
_CAUSES_A_CELL = 3
_CHANGES_A_CELL = 3
_CHANGED_CELLS = 8
_VERBOSE_LENGTH = 400


def print_run(results: Results, screen: Screen, *, verbose: bool, scorecards: bool, by_tag: bool = False) -> None:
    run = results.run
    skips_told: set[str | None] = set()
    for suite in run.suites:
        cells = run.cells_of(suite)
        screen.paragraph((suite.id, "bold cyan"), (f"  {suite.title}" if suite.title else "", "bold"))
        screen.paragraph((f"{wording.describe_suite(results, suite)} · 95% intervals", "dim"))
        _print_cells(suite, cells, screen, verbose=verbose)
        if by_tag:
            print_slices(run, suite, screen)
        # Many suites lack the same thing, such as a model, which needs saying only once.
        skipped = cells
        if not verbose and not all(cell.unavailable for cell in cells):
            skipped = [cell for cell in cells if cell.unavailable not in skips_told]
        skips_told.update(cell.unavailable for cell in cells)
        for note in _set_apart(_notes(run, suite, skipped, verbose=verbose), screen):
            screen.paragraph(note)
        if scorecards:
            _print_scorecards(results, suite, screen, verbose=verbose)
        _print_failures(results, suite, screen, verbose=verbose)
        for finding in _set_apart(wording.findings(suite, cells, in_full=verbose), screen):
            screen.paragraph(("» ", "cyan"), finding)
        screen.line()
    if run.comparison:
        print_comparison(run.comparison, screen, verbose=verbose)
    if run.audit:
        print_audit(run.audit, screen, verbose=verbose)
    if not verbose and (more := _what_is_left_out(run)):
        screen.paragraph((f"Add --verbose, here or to evalrun show, for {more}.", "dim"))
    print_verdict(run.verdict, run.exit_code, screen)


def print_verdict(verdict: Verdict | None, exit_code: int | None, screen: Screen) -> None:
    if verdict:
        colours: dict[int | None, str] = {Exit.GOOD: "green", Exit.NOT_GOOD_ENOUGH: "red"}
        screen.line((verdict.headline, f"bold {colours.get(exit_code, 'yellow')}"), f": {verdict.reason}")


def _set_apart(items: Iterable[Item], screen: Screen) -> Iterator[Item]:
    """Prints a blank line before the first of them, if there is one."""
    for number, item in enumerate(items):
        if not number:
            screen.line()
        yield item


def _what_is_left_out(run: Run) -> str:
    parts = []
    if failed := sum(cell.counts["failed"] for cell in run.cells):
        parts.append(plural(failed, "failure"))
    if any(cell.tables for cell in run.cells):
        parts.append("the scorecards")
    return " and ".join(parts)


def _print_cells(suite: SuiteSummary, cells: Sequence[CellSummary], screen: Screen, *, verbose: bool) -> None:
    if len(cells) <= tables.MOST_CELLS_IN_FULL:
        screen.draw(tables.cells_table(suite, cells, wide=False))
        return
    shown = tables.ranked(suite, cells) if verbose else tables.best_cells(suite, cells)
    others = tables.beside_objective(suite, cells)
    for count in range(len(others), -1, -1):
        table = tables.sweep_table(suite, shown, others[:count], wide=False)
        if screen.fits(table):
            break
    screen.draw(table, one_line=True)
    if len(shown) < len(cells):
        screen.line((f"… and {plural(len(cells) - len(shown), 'more cell')}; --verbose lists all", "dim"))
    if left_out := others[count:]:
        screen.paragraph((f"No room for {', '.join(spec.label for spec in left_out)}; --verbose has them.", "dim"))


def print_slices(run: Run, suite: SuiteSummary, screen: Screen) -> None:
    sliced = list(tables.slice_tables(suite, run.cells_of(suite)))
    for table in sliced:
        screen.line()
        screen.draw(table)
    if not sliced and run.format_version == 1:
        screen.paragraph(("This run is too old to hold figures by tag. evalrun rescore --by tag gives them.", "dim"))
    elif not sliced:
        screen.paragraph((f"No scored case of {suite.id} has a tag.", "dim"))


def _notes(
    run: Run, suite: SuiteSummary, skipped: Sequence[CellSummary], *, verbose: bool
) -> Iterator[tuple[str, str]]:
    """The lines under a suite's table, each with its style."""
    cells = run.cells_of(suite)
    grouped = len(cells) > tables.MOST_CELLS_IN_FULL and not verbose
    if not grouped:
        for cell in cells:
            if found := list(wording.cell_notes(cell, in_full=verbose)):
                yield f"{cell.label}: {'; '.join(found)}", "dim"
    remarks = [*wording.table_remarks(suite, cells), *wording.warnings(cells, with_notes=verbose)]
    for line in (*remarks, *wording.skipped_cells(skipped)):
        yield line, "dim"
    if not run.no_gate:
        for line in gates.unmet_gate_lines(run, cells, ["failed"], grouped=grouped):
            yield line, "red"
    for line in _errors(cells, grouped=grouped):
        yield line, "yellow"


def _errors(cells: Sequence[CellSummary], *, grouped: bool) -> Iterator[str]:
    erring = [cell for cell in cells if cell.errors]
    shown = erring[:_CAUSES_A_CELL] if grouped else erring
    for cell in shown:
        for reason, count in islice(cell.errors.items(), _CAUSES_A_CELL):
            yield f"{plural(count, 'error')} in {cell.label}: {excerpt(reason, 400)}"
        if cell.error_causes > _CAUSES_A_CELL:
            yield f"… and {plural(cell.error_causes - _CAUSES_A_CELL, 'more cause')} in {cell.label}"
    if len(erring) > len(shown):
        yield f"… and errors in {plural(len(erring) - len(shown), 'more cell')}; --verbose lists all"


def _print_scorecards(results: Results, suite: SuiteSummary, screen: Screen, *, verbose: bool) -> None:
    """Each cell's steps, and its driver's tables. All its metrics come with the latter, or with `verbose`."""
    cells = results.run.cells_of(suite)
    if len(cells) > tables.MOST_CELLS_IN_FULL and not verbose:
        cells = tables.best_cells(suite, cells)
    for cell in cells:
        drawn = []
        if cell.scored and (verbose or cell.tables):
            drawn = [tables.metrics_table(suite, cell), *map(tables.driver_table, cell.tables)]
        if steps := steps_table(results.trials(cell)):
            drawn.append(steps)
        if not drawn:
            continue
        screen.line()
        screen.line((f"Scorecard of {cell.label}", "bold"))
        if cell.blame:
            screen.paragraph("Blame: " + ", ".join(f"{stage} {count}" for stage, count in cell.blame.items()), indent=2)
        for number, table in enumerate(drawn):
            if number:
                screen.line()
            screen.draw(table, indent=2)


def _print_failures(results: Results, suite: SuiteSummary, screen: Screen, *, verbose: bool) -> None:
    cases = {case.id: case for case in results.layout.cases[suite.id]}
    found = _all_failures(results, suite) if verbose else _few_failures(results, suite)
    for trial, figure in _set_apart(found, screen):
        _print_failure(trial, cases[trial.case], suite, screen, _VERBOSE_LENGTH if verbose else screen.width - 14)
        if figure:
            screen.paragraph((figure, "red"), indent=2)


def _all_failures(results: Results, suite: SuiteSummary) -> Iterator[tuple[Trial, str]]:
    for cell in results.run.cells_of(suite):
        for trial in results.trials(cell):
            if trial.status == "failed" or trial.errored:
                yield trial, ""


def _few_failures(results: Results, suite: SuiteSummary) -> Iterator[tuple[Trial, str]]:
    """A few trials from behind the failed gates, each with its value of the gated metric where that says why."""
    cells = results.run.cells_of(suite)
    if len(cells) > tables.MOST_CELLS_IN_FULL:
        cells = tables.ranked(suite, cells)
    for summary, figure in gates.examples(results, suite, cells, _FAILURES_A_SUITE):
        if trial := results.trial(summary.suite, summary.cell, summary.case, summary.repeat):
            yield trial, figure


def _print_failure(trial: Trial, case: Case, suite: SuiteSummary, screen: Screen, length: int) -> None:
    repeat = f", repeat {trial.repeat}" if trial.repeat else ""
    screen.paragraph(("✗ ", "red"), (trial.case, "bold"), (f" in {trial.cell}{repeat}", "dim"))
    screen.paragraph(wording.case_text(case, length + 8), indent=2, hang=0)
    if trial.errored:
        screen.paragraph((trial.status.upper(), "bold yellow"), f" {trial.reason}", indent=2, hang=4)
    for check in failures.failed_checks(trial):
        message = failures.message_of(check, suite)
        screen.paragraph((check.category or "", "bold red"), f" {message}", indent=2, hang=4)
        if check.turn and check.turn > 1 and (asked := failures.judged_output(trial, check).get("input")):
            screen.paragraph((f"asked: {excerpt(str(asked), length - 2)}", "dim"), indent=6)
        if got := failures.obtained(trial, check, length):
            screen.paragraph((f"got: {got}", "dim"), indent=6)


def print_comparison(comparison: Comparison, screen: Screen, *, verbose: bool) -> None:
    screen.paragraph((f"Against {comparison.baseline}", "bold cyan"))
    cells = wording.worst_first(comparison)
    unchanged = sum(map(_is_unchanged, cells))
    sums_up = unchanged >= 3 and not verbose
    if sums_up:
        cells = [cell for cell in cells if not _is_unchanged(cell)]
    shown = cells if verbose else cells[:_CHANGED_CELLS]
    told: list[CaseChange] = []
    for cell in shown:
        # What broke in several cells in the same way is told once.
        changes = cell.changes if verbose else [one for one in cell.changes[:_CHANGES_A_CELL] if one not in told]
        told += changes
        _print_compared_cell(cell, changes, screen, verbose=verbose)
    if len(shown) < len(cells):
        screen.line((f"… and {plural(len(cells) - len(shown), 'more cell')}; --verbose lists all", "dim"))
    if sums_up:
        screen.line((f"same: no case changed in {unchanged} cells", "dim"))
    for loss in comparison.lost:
        screen.paragraph((f"Lost: {loss}.", "yellow"))
    for note in comparison.notes:
        screen.paragraph((note, "dim"))
    screen.line()


def _is_unchanged(cell: CellComparison) -> bool:
    return cell.verdict == "same" and not (cell.added or cell.removed or cell.unscored)


def _print_compared_cell(cell: CellComparison, changes: Sequence[CaseChange], screen: Screen, *, verbose: bool) -> None:
    screen.paragraph((f"{cell.suite} / {cell.label}: ", "bold"), (cell.summary, TONES[cell.verdict]))
    for name in ("broken", "fixed", "added", "removed", "unscored"):
        if cases := getattr(cell, name):
            screen.paragraph(f"{name}: {listing(cases, len(cases) if verbose else 10)}", indent=2)
        if name == "broken":
            for change in changes:
                _print_change(cell, change, screen, _VERBOSE_LENGTH if verbose else 2 * screen.width)
    table = tables.changes_table(cell, in_full=verbose)
    if table.rows:
        screen.draw(table, indent=2)


def _print_change(cell: CellComparison, change: CaseChange, screen: Screen, length: int) -> None:
    screen.paragraph((change.case, "bold"), indent=4)
    if change.before is None or change.before == change.after:
        screen.paragraph((f"{change.part}: ", "dim"), excerpt(change.after, length), indent=6)
    elif change.part != "answer" and len(change.before + change.after) < length:
        screen.paragraph((f"{change.part}: ", "dim"), f"{change.before} → {change.after}", indent=6)
    else:
        screen.paragraph(("before: ", "dim"), excerpt(change.before, length), indent=6)
        screen.paragraph(("after:  ", "dim"), excerpt(change.after, length), indent=6)
    if why := wording.why_broken(cell, change):
        screen.paragraph(("why: ", "dim"), excerpt(why, length), indent=6)


def print_audit(audit: Audit, screen: Screen, *, verbose: bool = False) -> None:
    screen.line((audit_wording.title(audit), "bold"))
    for table in audit_wording.tables(audit):
        screen.draw(table)
        screen.line()
    for lines in (list(audit_wording.disagreements(audit, verbose=verbose)), list(audit_wording.notes(audit))):
        for line in lines:
            screen.paragraph(line)
        if lines:
            screen.line()
