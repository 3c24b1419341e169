"""The stored runs, and a metric over them."""

from collections.abc import Sequence

from evalrun.base.errors import listing
from evalrun.base.text import excerpt, plural
from evalrun.records.history import HistoryPoint, HistorySeries
from evalrun.records.metrics import Metric, MetricSpec, show_value
from evalrun.records.run import Run
from evalrun.report import wording
from evalrun.report.terminal.screen import Row, Screen, styled

_LATEST_POINTS = 10
_MOST_SERIES_IN_FULL = 8
_BARS = "▁▂▃▄▅▆▇█"
_LONGEST_SPARKLINE = 60


def print_runs(runs: Sequence[tuple[Run, int]], screen: Screen) -> None:
    """Each run with its count of trials."""
    any_named = any(run.name for run, _ in runs)
    rows = [
        [
            run.run_id,
            _when(run.started_at),
            *([excerpt(run.name or "", 30)] if any_named else []),
            listing((suite.id for suite in run.suites), 2),
            _headline_figure(run),
            f"{trials:,}",
            "unfinished" if run.exit_code is None else str(run.exit_code),
        ]
        for run, trials in runs
    ]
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
    in_full = verbose or len(series) <= _MOST_SERIES_IN_FULL
    for number, line in enumerate(series):
        spec, points = line.metric, line.points
        is_new_set = number > 0 and (series[number - 1].suite, series[number - 1].cell) == (line.suite, line.cell)
        cases = plural(points[-1].cases, "other case" if is_new_set else "case")
        about = f"  {spec.name} · {cases} · {plural(len(points), 'run')}"
        screen.line((f"{line.suite} / {line.cell}", "bold cyan"), (about, "dim"))
        steps = sum(bool(point.step) for point in points)
        latest = f"  now {show_value(points[-1].value, spec.unit)}, {plural(steps, 'significant step')}"
        screen.line("  ", (_sparkline(points), "cyan"), latest)
        if in_full:
            _print_points(line, screen, verbose=verbose)
    if not in_full:
        screen.line(("Narrow it with --suite and --combo, or pass --verbose, to list the runs.", "dim"))


def _print_points(line: HistorySeries, screen: Screen, *, verbose: bool) -> None:
    points = line.points
    if not verbose:
        earlier_steps = [point for point in points[:-_LATEST_POINTS] if point.step]
        points = [*earlier_steps[-_LATEST_POINTS:], *points[-_LATEST_POINTS:]]
    columns = ["Run", "Started (UTC)", "Revision", "Name", line.metric.name, "", ""]
    screen.table(columns, [_row(point, line.metric) for point in points], left=4, one_line=True)
    if len(points) < len(line.points):
        screen.line((f"… and {plural(len(line.points) - len(points), 'earlier run')}; --verbose lists all", "dim"))
    screen.line()


def _row(point: HistoryPoint, spec: MetricSpec) -> Row:
    return [
        point.run_id[:8],
        _when(point.started_at),
        (point.git_revision or "")[:8],
        excerpt(point.name or "", 30),
        styled((show_value(point.value, spec.unit), "bold")),
        styled((wording.interval(Metric(low=point.low, high=point.high), spec), "dim")),
        styled((point.step or "", "green" if point.step == "better" else "red")),
    ]


def _sparkline(points: Sequence[HistoryPoint]) -> str:
    values = [point.value for point in points[-_LONGEST_SPARKLINE:]]
    lowest, span = min(values), max(values) - min(values)
    return "".join(_BARS[round((value - lowest) / span * (len(_BARS) - 1)) if span else 3] for value in values)
