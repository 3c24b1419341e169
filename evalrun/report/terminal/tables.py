"""A suite's cells, side by side: whole, by tag, and each with its scorecard."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rich.text import Text

from evalrun.base.text import plural
from evalrun.records.metrics import Metric, MetricSpec, show_value
from evalrun.records.run import CellSummary, Run, SuiteSummary
from evalrun.report import wording
from evalrun.report.terminal.screen import Screen, styled

MOST_CELLS_IN_FULL = 8
_STATUS_STYLES = {"passed": "green", "failed": "red", "unmeasured": "yellow", "skipped": "dim", "outraced": "dim"}
_LONGEST_WHOLE_LABEL = 48

Row = list[Text | str]


def print_cells(suite: SuiteSummary, cells: Sequence[CellSummary], screen: Screen) -> None:
    if len(cells) > MOST_CELLS_IN_FULL:
        _print_ranked(suite, cells, screen)
        return
    rows: list[Row] = []
    for cell in sorted(cells, key=lambda cell: not cell.auto):
        if cell.unavailable:
            rows.append([_label(cell), styled(("skipped", "dim"))])
        else:
            rows.append([_label(cell), *_figures(suite, cell.metrics, cell.errored)])
    screen.table(_header("Cell", suite.headline_metrics), rows)


def _label(cell: CellSummary) -> Text:
    return styled((cell.label, _style(cell)))


def _style(cell: CellSummary) -> str:
    return _STATUS_STYLES.get(cell.status, "")


def _two_lines(spec: MetricSpec) -> str:
    return (spec.label.replace(" ", "\n", 1) if " " in spec.label else f"\n{spec.label}") + wording.direction(spec)


def _header(first: str, specs: Sequence[MetricSpec]) -> list[str]:
    return [f"\n{first}", *map(_two_lines, specs), "\nErr", "Latency\np50"]


def _figures(suite: SuiteSummary, metrics: Mapping[str, Metric], errors: int) -> Row:
    return [*(_in_full(metrics[spec.name], spec) for spec in suite.headline_metrics), *_overheads(metrics, errors)]


def _overheads(metrics: Mapping[str, Metric], errors: int) -> Row:
    return [styled((str(errors), "bold yellow" if errors else "")), show_value(metrics["latencyP50Ms"].value, "ms")]


def _in_full(metric: Metric, spec: MetricSpec) -> Text:
    value, _, denominator = wording.with_denominator(metric, spec).partition(" ")
    asides = filter(None, (wording.interval(metric, spec), wording.majority(metric, spec)))
    return styled((value, "bold"), f" {denominator}".rstrip(), *((f"\n{aside}", "dim") for aside in asides))


def _print_ranked(suite: SuiteSummary, cells: Sequence[CellSummary], screen: Screen) -> None:
    """A line a cell, best first, with an interval for the objective alone. Columns that do not fit are named."""
    objective = suite.metric(suite.recommendation.objective if suite.recommendation else suite.objective)
    ranked = sorted(cells, key=lambda cell: _rank(suite, cell))
    names = _short_names(ranked)
    others = [spec for spec in suite.headline_metrics if not _repeats(spec, objective, cells)]
    chosen = suite.recommendation and suite.recommendation.cell

    def row(cell: CellSummary, shown: Sequence[MetricSpec]) -> Row:
        label = styled(("*" if cell.label == chosen else " ", "cyan"), (names.of[cell.label], _style(cell)))
        if cell.unavailable:
            return [label, styled(("skipped", "dim"))]
        metric = cell.metrics[objective.name]
        aside = f"out at {cell.outraced.after_cases}" if cell.outraced else wording.interval(metric, objective)
        values = [show_value(cell.metrics[spec.name].value, spec.unit) for spec in shown]
        leading = [styled((show_value(metric.value, objective.unit), "bold")), styled((aside, "dim"))]
        return [label, *leading, *values, *_overheads(cell.metrics, cell.errored)]

    for count in range(len(others), -1, -1):
        header = _header("Cell", [objective, *others[:count]])
        header.insert(2, "")
        rows = [row(cell, others[:count]) for cell in ranked]
        if screen.fits(header, rows):
            break
    screen.table(header, rows, one_line=True)
    if names.key:
        screen.paragraph((f"Each cell is named by its {names.key}.", "dim"))
    if any(cell.outraced for cell in cells):
        screen.paragraph(('"out at N": the race stopped it after N cases, so its figures are partial.', "dim"))
    if left_out := others[count:]:
        screen.paragraph((f"No room for {', '.join(spec.label for spec in left_out)}; --verbose has them.", "dim"))


def _rank(suite: SuiteSummary, cell: CellSummary) -> tuple[float, float]:
    """A cell that a race stopped is placed by how long it lasted, since its figure is over other cases."""
    return -(cell.outraced.after_cases if cell.outraced else math.inf), -suite.strength(cell.metrics)


def _repeats(spec: MetricSpec, objective: MetricSpec, cells: Sequence[CellSummary]) -> bool:
    return all(cell.metrics[spec.name].value == cell.metrics[objective.name].value for cell in cells)


class _Names(NamedTuple):
    of: dict[str, str]
    key: str


def _short_names(cells: Sequence[CellSummary]) -> _Names:
    """A matrix's long labels repeat the names of its settings, which need saying only once."""
    parts = [[part.rpartition("=") for part in cell.label.split(" + ")] for cell in cells]
    keys = {tuple(key for key, _, _ in label) for label in parts}
    if len(keys) > 1 or not all(*keys) or max(len(cell.label) for cell in cells) <= _LONGEST_WHOLE_LABEL:
        return _Names({cell.label: cell.label for cell in cells}, "")
    short = {cell.label: " / ".join(value for _, _, value in label) for cell, label in zip(cells, parts, strict=True)}
    return _Names(short, " / ".join(*keys))


def print_slices(run: Run, suite: SuiteSummary, screen: Screen) -> None:
    cells = run.cells_of(suite)
    tags = wording.weakest_first(suite, cells)
    sliced = [cell for cell in cells if cell.slices]
    if not tags and run.format_version == 1:
        screen.paragraph(("This run is too old to hold figures by tag. evalrun rescore --by tag gives them.", "dim"))
    elif not tags:
        screen.paragraph((f"No scored case of {suite.id} has a tag.", "dim"))
    elif len(sliced) == 1:
        parts = sliced[0].slices
        rows = (
            [f"{tag} ({parts[tag].cases})", *_figures(suite, parts[tag].metrics, parts[tag].errors)] for tag in tags
        )
        screen.table(_header("Tag (cases)", suite.headline_metrics), rows)
    else:
        for number, tag in enumerate(tags):
            _print_slice(suite, [cell for cell in sliced if tag in cell.slices], tag, screen, first=not number)
    screen.line()


def _print_slice(suite: SuiteSummary, cells: Sequence[CellSummary], tag: str, screen: Screen, *, first: bool) -> None:
    if not first:
        screen.line()
    screen.line((f"Tag {tag}", "bold"), (f" · {plural(max(c.slices[tag].cases for c in cells), 'case')}", "dim"))
    rows = ([wording.marked_label(c), *_figures(suite, c.slices[tag].metrics, c.slices[tag].errors)] for c in cells)
    screen.table(_header("Cell", suite.headline_metrics), rows)


def print_scorecard(suite: SuiteSummary, cell: CellSummary, screen: Screen) -> None:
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
        screen.table(table.columns, map(wording.table_row, table.rows), indent=2)
        screen.line()
