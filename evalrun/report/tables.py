"""The tables that the terminal, Markdown and a notebook share. Each of them only draws a `TextTable`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evalrun.base.text import plural
from evalrun.records.comparison import CellComparison
from evalrun.records.metrics import Metric, MetricSpec, Table, show_value
from evalrun.records.run import CellSummary, SuiteSummary
from evalrun.report import wording

MOST_CELLS_IN_FULL = 8
"""More cells than this are a sweep: they are ranked, and take a line each."""
BEST_ROWS = 10
"""How many of a sweep's cells a short report shows."""
ERRORS = "Errors"
_LONGEST_WHOLE_LABEL = 48
_MOVED_ROWS = 3


class Entry(NamedTuple):
    """What stands in one place of a table."""

    text: str
    fraction: str = ""
    """Such as 18/24, after a rate."""
    asides: tuple[str, ...] = ()
    tone: str = ""
    """`figure`, or a status, for a format that has colours."""

    def __str__(self) -> str:
        main = f"{self.text} {self.fraction}".rstrip()
        return f"{main} ({', '.join(self.asides)})" if self.asides else main


Row = Sequence[Entry | str]


@dataclass
class TextTable:
    columns: Sequence[str]
    rows: Sequence[Row]
    """A row may stop short of the last column."""
    title: str = ""
    word_columns: int = 1
    """The first columns hold words, and the rest numbers."""
    notes: Sequence[str] = ()

    def plain_rows(self) -> Iterator[list[str]]:
        for row in self.rows:
            yield [*map(str, row), *[""] * (len(self.columns) - len(row))]


def cells_table(suite: SuiteSummary, cells: Sequence[CellSummary], *, wide: bool) -> TextTable:
    """Each figure with its interval. A `wide` table has room for the cost and the gate too."""
    specs = wording.column_metrics(suite, cells)
    if not wide and suite.objective == "costUsd" and suite.metric("costUsd") not in specs:
        specs = [*specs, suite.metric("costUsd")]
    rows: list[Row] = []
    for cell in sorted(cells, key=lambda cell: not cell.auto):
        label = Entry(wording.marked_label(cell), tone=_tone(cell))
        if cell.unavailable:
            rows.append([label, Entry("skipped", tone="skipped")])
            continue
        row = [label, *_figures(specs, cell.metrics), *_overheads(cell.metrics, cell.errored)]
        rows.append([*row, *_cost_and_gate(cell)] if wide else row)
    return TextTable(_columns("Cell", specs, wide=wide), rows)


def sweep_table(
    suite: SuiteSummary, cells: Sequence[CellSummary], others: Sequence[MetricSpec], *, wide: bool
) -> TextTable:
    """A line a cell, in the order given. Only the objective has its interval, and `others` their values."""
    objective = wording.objective_of(suite)
    names, key = _short_names(cells)
    recommended = suite.recommendation.cell if suite.recommendation else None
    rows: list[Row] = []
    for cell in cells:
        label = Entry(("*" if cell.label == recommended else " ") + names[cell.label], tone=_tone(cell))
        if cell.unavailable:
            rows.append([label, Entry("skipped", tone="skipped")])
            continue
        metric = cell.metrics[objective.name]
        aside = f"out at {cell.partial_cases}" if cell.partial else wording.interval(metric, objective)
        row = [label, _brief_figure(metric, objective)._replace(tone="figure"), Entry(aside, tone="skipped")]
        row += [_brief_figure(cell.metrics[spec.name], spec) for spec in others]
        row += _overheads(cell.metrics, cell.errored)
        rows.append([*row, *_cost_and_gate(cell)] if wide else row)
    columns = _columns("Cell", [objective, *others], wide=wide)
    columns.insert(2, "")
    notes = [f"Each cell is named by its {key}."] if key else []
    if any(cell.partial for cell in cells):
        notes.append('"out at N": the race stopped it after N cases, so its figures are partial.')
    return TextTable(columns, rows, notes=notes)


def ranked(suite: SuiteSummary, cells: Sequence[CellSummary]) -> list[CellSummary]:
    """Best first. A cell that a race stopped is placed by how long it lasted, since its figure is over other cases."""

    def rank(cell: CellSummary) -> tuple[float, float]:
        return -(cell.partial_cases or math.inf), -suite.strength(cell.metrics)

    return sorted(cells, key=rank)


def best_cells(suite: SuiteSummary, cells: Sequence[CellSummary]) -> list[CellSummary]:
    """The top of the ranking, and the recommended cell wherever it stands."""
    recommended = suite.recommendation.cell if suite.recommendation else None
    in_order = ranked(suite, cells)
    if len(in_order) <= BEST_ROWS + 2:
        return in_order
    return in_order[:BEST_ROWS] + [cell for cell in in_order[BEST_ROWS:] if cell.label == recommended]


def beside_objective(suite: SuiteSummary, cells: Sequence[CellSummary]) -> list[MetricSpec]:
    """The columns of a sweep that do not merely repeat the objective's, the most telling first."""
    objective = wording.objective_of(suite).name
    specs = []
    for spec in wording.column_metrics(suite, cells):
        if any(cell.metrics[spec.name].value != cell.metrics[objective].value for cell in cells):
            specs.append(spec)
    return sorted(specs, key=lambda spec: spec.name != wording.CONTEXT_WORDS)


def _short_names(cells: Sequence[CellSummary]) -> tuple[dict[str, str], str]:
    """A matrix's long labels repeat the names of its settings. Gives the labels without them, and those names."""
    short, keys = {}, set()
    for cell in cells:
        settings = [part.rpartition("=") for part in cell.label.split(" + ")]
        keys.add(tuple(key for key, _, _ in settings))
        short[cell.label] = " / ".join(value for _, _, value in settings)
    if len(keys) > 1 or not all(*keys) or max(map(len, short)) <= _LONGEST_WHOLE_LABEL:
        return {label: label for label in short}, ""
    return short, " / ".join(*keys)


def slice_tables(suite: SuiteSummary, cells: Sequence[CellSummary]) -> Iterator[TextTable]:
    """Weakest tag first: one table for a single cell, or else one for each tag."""
    specs = suite.headline_metrics
    sliced = [cell for cell in cells if cell.slices]
    tags = wording.weakest_first(suite, cells)

    def row(name: str, cell: CellSummary, tag: str) -> Row:
        part = cell.slices[tag]
        return [name, *_figures(specs, part.metrics), *_overheads(part.metrics, part.errors)]

    if len(sliced) == 1:
        (cell,) = sliced
        rows = [row(f"{tag} ({cell.slices[tag].cases})", cell, tag) for tag in tags]
        yield TextTable(_columns("Tag (cases)", specs), rows)
        return
    for tag in tags:
        tagged = [cell for cell in sliced if tag in cell.slices]
        cases = max(cell.slices[tag].cases for cell in tagged)
        rows = [row(wording.marked_label(cell), cell, tag) for cell in tagged]
        yield TextTable(_columns("Cell", specs), rows, f"Tag {tag} · {plural(cases, 'case')}")


def metrics_table(suite: SuiteSummary, cell: CellSummary) -> TextTable:
    rows = []
    for spec in suite.metrics:
        metric = cell.metrics[spec.name]
        if metric.value is not None:
            asides = ", ".join(filter(None, (wording.majority(metric, spec), wording.coverage(metric))))
            rows.append([spec.name, wording.with_denominator(metric, spec), wording.interval(metric, spec), asides])
    return TextTable(["metric", "value", "95% interval", ""], rows)


def driver_table(table: Table) -> TextTable:
    return TextTable(table.columns, [wording.table_row(row) for row in table.rows], table.title)


def changes_table(cell: CellComparison, *, in_full: bool) -> TextTable:
    """The metrics that moved clearly or most. `in_full` has them all, with their intervals and p-values."""
    rows: list[Row] = []
    for name, change in cell.metrics.items():
        is_telling = change.verdict in ("worse", "better") or (change.verdict != "same" and len(rows) < _MOVED_ROWS)
        if not (is_telling or in_full):
            continue
        points = " points" if change.unit == "rate" else ""
        row = [name, show_value(change.before, change.unit), show_value(change.after, change.unit)]
        row.append(wording.signed(change.delta, change.unit) + points)
        if in_full:
            row += [wording.signed_interval(change.low, change.high, change.unit), f"{change.deciding_p_value:.2g}"]
        rows.append([*row, Entry(change.verdict, tone=change.verdict)])
    columns = ["Metric", "Before", "After", "Change"]
    if not in_full:
        return TextTable([*columns, ""], rows)
    notes = wording.interval_remarks(cell.metrics.values())
    return TextTable([*columns, "95% interval", "Adjusted p", ""], rows, notes=notes)


def _columns(first: str, specs: Sequence[MetricSpec], *, wide: bool = False) -> list[str]:
    columns = [first, *map(wording.column_label, specs), ERRORS, "Latency p50"]
    return [*columns, "Cost", "Gate"] if wide else columns


def _figures(specs: Sequence[MetricSpec], metrics: Mapping[str, Metric]) -> Iterator[Entry]:
    for spec in specs:
        metric = metrics[spec.name]
        value, _, fraction = wording.with_denominator(metric, spec).partition(" ")
        asides = (wording.interval(metric, spec), wording.majority(metric, spec), wording.coverage(metric))
        yield Entry(value, fraction, tuple(filter(None, asides)), "figure")


def _brief_figure(metric: Metric, spec: MetricSpec) -> Entry:
    return Entry(show_value(metric.value, spec.unit), f"({metric.cases:,} cases)" if wording.coverage(metric) else "")


def _overheads(metrics: Mapping[str, Metric], errors: int) -> list[Entry]:
    latency = show_value(metrics["latencyP50Ms"].value, "ms")
    return [Entry(str(errors), tone="unmeasured" if errors else ""), Entry(latency)]


def _cost_and_gate(cell: CellSummary) -> list[Entry]:
    return [Entry(show_value(cell.metrics["costUsd"].value, "usd")), Entry(cell.status)]


def _tone(cell: CellSummary) -> str:
    return "skipped" if cell.partial and cell.was_measured else cell.status
