"""The stored runs, and a metric over them."""

from collections.abc import Sequence

from evalrun.base.errors import listing
from evalrun.base.text import excerpt, plural
from evalrun.records.history import HistoryPoint, HistorySeries
from evalrun.records.metrics import MetricSpec, show_value
from evalrun.records.run import Run
from evalrun.report import history, wording
from evalrun.report.terminal.screen import TONES, Row, Screen, styled

_MOST_SERIES_IN_FULL = 8
_BARS = "▁▂▃▄▅▆▇█"
_LONGEST_SPARKLINE = 60


def print_runs(runs: Sequence[tuple[Run, int]], screen: Screen) -> None:
    """Each run with its count of trials."""
    any_named = any(run.name for run, _ in runs)
    rows = []
    for run, trials in runs:
        name = [excerpt(run.name or "", 30)] if any_named else []
        suites = listing((suite.id for suite in run.suites), 2)
        ending = "unfinished" if run.exit_code is None else str(run.exit_code)
        rows.append([run.run_id, _when(run.started_at), *name, suites, _headline_figure(run), f"{trials:,}", ending])
    columns = ["Run", "Started (UTC)", *(["Name"] if any_named else []), "Suites", "Best cell", "Trials", "Exit"]
    screen.table(columns, rows, left=len(columns) - 3, one_line=True)


def _when(started_at: str) -> str:
    return started_at[:16].replace("T", " ")


def _headline_figure(run: Run) -> str:
    """The first suite's objective, in its best cell."""
    suite = run.suites[0]
    cells = [cell for cell in run.cells_of(suite) if cell.scored and not cell.partial]
    if run.exit_code is None or not cells:
        return ""
    spec = wording.objective_of(suite)
    best = max(cells, key=lambda cell: suite.strength(cell.metrics))
    return f"{spec.name} {show_value(best.metrics[spec.name].value, spec.unit)}"


def print_history(series: Sequence[HistorySeries], screen: Screen, *, verbose: bool) -> None:
    if not series:
        screen.line("No finished run has a value to show.")
    is_short = verbose or len(series) <= _MOST_SERIES_IN_FULL
    for number, line in enumerate(history.falls_first(series)):
        points, about = line.points, f"  {line.metric.name} · {history.size(line)}"
        screen.line((f"{line.suite} / {line.cell}", "bold cyan"), (about, "dim"))
        screen.line("  ", (_sparkline(points), "cyan"), f"  now {history.latest_value(line)}")
        if history.is_eventful(line) or is_short:
            screen.paragraph((history.what_happened(line), "red" if history.has_fallen(line) else ""), indent=2)
        if is_short or (history.has_fallen(line) and number < _MOST_SERIES_IN_FULL):
            _print_points(line, screen, verbose=verbose)
    if not is_short:
        screen.line(("Narrow it with --suite and --cell, or pass --verbose, to list the runs.", "dim"))


def _print_points(line: HistorySeries, screen: Screen, *, verbose: bool) -> None:
    points = line.points if verbose else [line.points[place] for place in history.notable_places(line)]
    columns = ["Run", "Started (UTC)", "Revision", "Name", line.metric.name, "", ""]
    screen.table(columns, [_row(point, line.metric) for point in points], left=4, one_line=True)
    if len(points) < len(line.points):
        screen.line((f"… and {plural(len(line.points) - len(points), 'earlier run')}; --verbose lists all", "dim"))
    screen.line()


def _row(point: HistoryPoint, spec: MetricSpec) -> Row:
    value, aside = history.value_and_interval(point, spec)
    event = (history.OUTAGE, "yellow") if point.unmeasured else (point.step or "", TONES.get(point.step or "", ""))
    names = [point.run_id[:8], _when(point.started_at), history.revision(point), excerpt(point.name or "", 40)]
    return [*names, styled((value, "bold")), styled((aside, "dim")), styled(event)]


def _sparkline(points: Sequence[HistoryPoint]) -> str:
    values = [history.measured_value(point) for point in points[-_LONGEST_SPARKLINE:]]
    known = [value for value in values if value is not None]
    lowest, highest = min(known, default=0), max(known, default=0)

    def bar(value: float | None) -> str:
        if value is None:
            return "!"
        share = (value - lowest) / (highest - lowest) if highest > lowest else 0.5
        return _BARS[round(share * (len(_BARS) - 1))]

    return "".join(map(bar, values))
