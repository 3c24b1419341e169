"""A run's tables, failures, findings and verdict."""

import math
from collections.abc import Iterator
from itertools import islice

from rich.text import Text

from evalrun.base.errors import Exit, listing
from evalrun.base.text import excerpt, plural
from evalrun.records.comparison import Comparison
from evalrun.records.metrics import Metric, MetricSpec, show_value
from evalrun.records.run import CellSummary, Results, SuiteSummary, Verdict
from evalrun.records.suite import Case
from evalrun.records.trial import Trial
from evalrun.report import wording
from evalrun.report.terminal.screen import Screen, styled

_FAILURES_A_SUITE = 3
_REASONS_A_CELL = 2
_STATUS_STYLES = {"passed": "green", "failed": "red", "unmeasured": "yellow", "skipped": "dim"}
_VERDICT_STYLES = {"worse": "red", "better": "green", "inconclusive": "yellow", "same": "dim"}


def print_run(results: Results, screen: Screen, *, verbose: bool, scorecards: bool) -> None:
    for suite in results.run.suites:
        cells = results.run.cells_of(suite)
        screen.paragraph((suite.id, "bold cyan"), (f"  {suite.title}" if suite.title else "", "bold"))
        screen.paragraph((f"{wording.describe_suite(results, suite)} · ranges are 95% intervals", "dim"))
        _print_cells(suite, cells, screen)
        screen.line()
        _print_notes(suite, cells, screen, no_gate=results.run.no_gate)
        for cell in cells if scorecards else ():
            _print_scorecard(suite, cell, screen)
        _print_failures(results, suite, screen, verbose=verbose)
        for finding in wording.findings(suite, cells):
            screen.paragraph(("» ", "cyan"), finding)
        if not scorecards and any(cell.tables for cell in cells):
            screen.paragraph((f"» Confusion matrices and thresholds: evalrun show {results.run.run_id}", "dim"))
        screen.line()
    if results.run.comparison:
        print_comparison(results.run.comparison, screen, verbose=verbose)
    print_verdict(results.run.verdict, results.run.exit_code, screen)


def print_verdict(verdict: Verdict | None, exit_code: int | None, screen: Screen) -> None:
    if verdict:
        colour = "green" if exit_code == Exit.GOOD else "red" if exit_code == Exit.NOT_GOOD_ENOUGH else "yellow"
        screen.line((verdict.headline, f"bold {colour}"), f": {verdict.reason}")


def _metric(metric: Metric, spec: MetricSpec) -> Text:
    value, _, denominator = wording.with_denominator(metric, spec).partition(" ")
    asides = filter(None, (wording.interval(metric, spec), wording.majority(metric, spec)))
    return styled((value, "bold"), f" {denominator}".rstrip(), *((f"\n{aside}", "dim") for aside in asides))


def _print_cells(suite: SuiteSummary, cells: list[CellSummary], screen: Screen) -> None:
    headline = suite.headline_metrics
    rows: list[list[Text | str]] = []
    for cell in sorted(cells, key=lambda cell: not cell.auto):
        label = styled((cell.label, _STATUS_STYLES.get(cell.status, "")))
        if cell.unavailable:
            rows.append([label, styled(("skipped", "dim"))])
            continue
        errors = styled((str(cell.errored), "bold yellow" if cell.errored else ""))
        latency = show_value(cell.metrics["latencyP50Ms"].value, "ms")
        rows.append([label, *(_metric(cell.metrics[spec.name], spec) for spec in headline), errors, latency])
    labels = [spec.label.replace(" ", "\n", 1) if " " in spec.label else f"\n{spec.label}" for spec in headline]
    screen.table(["\nCell", *labels, "\nErr", "Latency\np50"], rows)


def _print_notes(suite: SuiteSummary, cells: list[CellSummary], screen: Screen, *, no_gate: bool) -> None:
    notes = [
        (f"{cell.label}: {'; '.join(found)}", "dim") for cell in cells if (found := list(wording.cell_notes(cell)))
    ]
    notes += [(line, "dim") for line in wording.skipped_cells(cells)]
    if suite.setup_cost_usd:
        notes.append((f"Set-up cost {show_value(suite.setup_cost_usd, 'usd')}, apart from the cells", "dim"))
    for cell in cells:
        notes += [
            (f"Gate failed: {cell.label}: {g.message}", "red")
            for g in cell.gates
            if g.outcome == "failed" and not no_gate
        ]
        for reason, count in islice(cell.errors.items(), _REASONS_A_CELL):
            notes.append((f"{plural(count, 'error')} in {cell.label}: {excerpt(reason, 400)}", "yellow"))
    for note in notes:
        screen.paragraph(note)
    if notes:
        screen.line()


def _print_scorecard(suite: SuiteSummary, cell: CellSummary, screen: Screen) -> None:
    if not cell.scored:
        return
    screen.line((f"Scorecard of {cell.label}", "bold"))
    known = [(spec, cell.metrics[spec.name]) for spec in suite.metrics if cell.metrics[spec.name].value is not None]
    rows = ([s.name, wording.with_denominator(m, s), wording.interval(m, s), wording.majority(m, s)] for s, m in known)
    screen.table(["metric", "value", "95% interval", ""], rows, indent=2)
    if cell.blame:
        screen.paragraph("Blame: " + ", ".join(f"{stage} {count}" for stage, count in cell.blame.items()), indent=2)
    screen.line()
    for table in cell.tables:
        screen.line((f"  {table.title}", "italic"))
        screen.table(table.columns, ([*map(wording.table_value, row)] for row in table.rows), indent=2)
        screen.line()


def _failures(results: Results, cells: list[CellSummary], *, verbose: bool) -> Iterator[Trial]:
    """All of them, errors too; or a few different cases, taken from the cells in turn."""
    if verbose:
        yield from (
            trial for cell in cells for trial in results.trials(cell) if trial.status == "failed" or trial.errored
        )
        return
    # Those that decide the verdict come first.
    failing = sorted((cell for cell in cells if cell.counts["failed"]), key=lambda cell: cell.status != "failed")
    seen: set[str] = set()
    for cell in failing:
        fresh = (trial for trial in results.trials(cell) if trial.status == "failed" and trial.case not in seen)
        for trial in islice(fresh, min(math.ceil(_FAILURES_A_SUITE / len(failing)), _FAILURES_A_SUITE - len(seen))):
            seen.add(trial.case)
            yield trial


def _print_failures(results: Results, suite: SuiteSummary, screen: Screen, *, verbose: bool) -> None:
    cells = results.run.cells_of(suite)
    cases = {case.id: case for case in results.layout.cases[suite.id]}
    shown = 0
    for trial in _failures(results, cells, verbose=verbose):
        _print_failure(trial, cases[trial.case], screen, 400 if verbose else screen.width - 14)
        shown += 1
    if (left := sum(cell.counts["failed"] for cell in cells) - shown) > 0:
        screen.line((f"… and {plural(left, 'more failure')}; --verbose lists all", "dim"))
    if shown:
        screen.line()


def _print_failure(trial: Trial, case: Case, screen: Screen, length: int) -> None:
    repeat = f", repeat {trial.repeat}" if trial.repeat else ""
    screen.paragraph(("✗ ", "red"), (trial.case, "bold"), (f" in {trial.cell}{repeat}", "dim"))
    screen.paragraph(wording.case_text(case, length + 8), indent=2, hang=0)
    if trial.errored:
        screen.paragraph((trial.status.upper(), "bold yellow"), f" {trial.reason}", indent=2, hang=4)
    for check in wording.failed_checks(trial):
        screen.paragraph((check.category or "", "bold red"), f" {check.message or check.oracle}", indent=2, hang=4)
        if got := wording.obtained(trial, check, length):
            screen.paragraph((f"got: {got}", "dim"), indent=6)


def print_comparison(comparison: Comparison, screen: Screen, *, verbose: bool) -> None:
    screen.paragraph((f"Against {comparison.baseline}", "bold cyan"))
    unchanged = [c for c in comparison.cells if c.verdict == "same" and not (c.added or c.removed or c.unscored)]
    if len(unchanged) < 3 or verbose:
        unchanged = []
    for cell in (cell for cell in comparison.cells if cell not in unchanged):
        screen.paragraph((f"{cell.suite} / {cell.label}: ", "bold"), (cell.summary, _VERDICT_STYLES[cell.verdict]))
        for name in ("broken", "fixed", "added", "removed", "unscored"):
            if cases := getattr(cell, name):
                screen.paragraph(f"{name}: {listing(cases, len(cases) if verbose else 10)}", indent=2)
    if unchanged:
        screen.line((f"same: no case changed in {len(unchanged)} cells", "dim"))
    for note in comparison.notes:
        screen.paragraph((note, "dim"))
    screen.line()
