"""A suite's cells in tables: their metrics, gates and notes, their figures by tag, and their drivers' scorecards."""

from collections.abc import Iterator, Sequence

from evalrun.base.jsonio import to_text
from evalrun.base.text import excerpt, plural
from evalrun.records.metrics import Metric, MetricSpec, Table, show_value
from evalrun.records.run import CellSummary, GateResult
from evalrun.report import wording
from evalrun.report.html.markup import (
    Content,
    Markup,
    badge,
    disclosure,
    long_list,
    long_table,
    remark,
    row,
    styled,
    table,
    tag,
)
from evalrun.report.html.plots import curve_plot, figure, metric_heading, scale_of
from evalrun.report.html.view import SuiteView
from evalrun.report.steps import steps_table

GATE_TONES = {"passed": "good", "failed": "bad", "unmeasured": "warn"}
_CAUSES_SHOWN = 5
_TAGS_SHOWN = 8
_MOST_CELLS = 8
_SHADES = 5
_MOST_OPEN = 2


def cells_card(view: SuiteView) -> Markup:
    suite = view.suite
    warnings = [*suite.warnings, *wording.warnings(view.cells, with_notes=False)]
    asides: list[Content] = [long_list([remark("warn", f"Warning: {line}") for line in warnings], _CAUSES_SHOWN)]
    remarks = [*wording.table_remarks(suite, view.cells), *wording.skipped_cells(view.cells)]
    if any(cell.partial for cell in view.columns):
        remarks.append("A partial cell's figures cover only the cases that it ran.")
    asides += [remark("quiet", line) for line in remarks]
    return tag(
        "div.card",
        _cells_table(view) if view.columns else None,
        tag("div.asides", asides) if warnings or remarks else None,
        _sweep_errors(view) if view.is_sweep else None,
        disclosure("All metrics", _all_metrics(view)) if view.columns else None,
        disclosure("Gates, settings and notes", _gates_and_settings(view)),
    )


def shown_cost(cell: CellSummary) -> str:
    if cell.free:
        return "free"
    cost = cell.metrics["costUsd"].value
    return "unknown" if cost is None else show_value(cost, "usd")


def unmet_gates(view: SuiteView, cell: CellSummary) -> list[GateResult]:
    harmless = ("passed", "failed") if view.results.run.no_gate else ("passed",)
    return [gate for gate in view.results.run.deciding_gates(cell) if gate.outcome not in harmless]


def _cells_table(view: SuiteView) -> Markup:
    specs = view.headline
    if view.is_sweep:
        specs = [view.objective, *(spec for spec in specs if spec.name != view.objective.name)]
    columns = ["Cell", "Gate", *map(metric_heading, specs), "Errors", "Latency p50", "Cost"]
    rows = []
    for cell in view.columns:
        rows.append(_cell_row(view, cell, specs))
        if cell.errored and not view.is_sweep:
            rows.append(tag("tr.problems", tag("td", _errors(cell), colspan=len(columns))))
    return table(f"Cells of {view.suite.id}", columns, rows, "cells.dense.sweep" if view.is_sweep else "cells.roomy")


def _cell_row(view: SuiteView, cell: CellSummary, specs: Sequence[MetricSpec]) -> Markup:
    statuses = [status for status in ("passed", "failed", "measured", "skipped") if cell.counts.get(status)]
    counts = " · ".join(f"{cell.counts[status]:,} {status}" for status in statuses)
    latency = cell.metrics["latencyP50Ms"].value
    errors: Content = "0"
    if cell.errored:
        errors = view.cell_link(cell, badge("warn", f"{cell.errored:,}"), status="error or timeout")
    figures: list[tuple[str, Content]] = [(spec.label, _metric(view, cell, spec)) for spec in specs]
    figures += [
        ("Errors", errors),
        ("Latency p50", "unknown" if latency is None else show_value(latency, "ms")),
        ("Cost", (shown_cost(cell), tag("small", f"{cell.cached:,} cached") if cell.cached else None)),
    ]
    is_chosen = len(view.columns) > 1 and cell.label == view.recommended
    return tag(
        styled("tr", chosen=is_chosen, partial=bool(cell.partial)),
        tag("th", view.cell_link(cell, view.cell_name(cell)), tag("small.counts", counts), scope="row"),
        tag("td.gate", _outcome(view, cell, cell.status), tag("small", _place_in_choice(view, cell))),
        # A phone has no room for the heading row, so each figure carries its name.
        (tag("td", content, data_name=name) for name, content in figures),
    )


def _place_in_choice(view: SuiteView, cell: CellSummary) -> str | None:
    if cell.partial_cases:
        return f"partial: {plural(cell.partial_cases, 'case')}"
    advised = view.suite.recommendation
    if advised is None or len(view.columns) == 1:
        return None
    if cell.label == advised.cell:
        return "recommended"
    return "too close to call" if cell.label in advised.indistinguishable else None


def _errors(cell: CellSummary) -> Content:
    causes = [remark("warn", f"{plural(count, 'error')}: {excerpt(why, 400)}") for why, count in cell.errors.items()]
    unlisted = cell.errored - sum(cell.errors.values())
    others = remark("warn", f"{plural(unlisted, 'error')} with other causes") if unlisted > 0 else None
    return long_list(causes, _CAUSES_SHOWN), others


def _sweep_errors(view: SuiteView) -> Markup | None:
    erring = [cell for cell in view.columns if cell.errored]
    if not erring:
        return None
    errors = (tag("div.asides", view.cell_name(cell), _errors(cell)) for cell in erring)
    return disclosure(f"Errors of {plural(len(erring), 'cell')}", errors)


def _outcome(view: SuiteView, cell: CellSummary, outcome: str) -> Markup:
    """As the verdict counts it."""
    run = view.results.run
    if outcome == "failed" and not any(gate.outcome == "failed" for gate in run.deciding_gates(cell)):
        return badge("quiet", "not the winner")
    if outcome == "failed" and run.no_gate:
        return badge("quiet", "would fail")
    return badge(GATE_TONES.get(outcome, "quiet"), outcome)


def _metric(view: SuiteView, cell: CellSummary, spec: MetricSpec) -> Markup:
    if spec.name == "costUsd" and cell.metrics["costUsd"].value is None:
        return tag("span.muted", shown_cost(cell))
    return figure(cell.metrics.get(spec.name), spec, view.scales[spec.name])


def _all_metrics(view: SuiteView) -> Markup:
    specs = [spec for spec in view.suite.metrics if view.has(spec)]
    names = [(metric_heading(spec), tag("small", spec.name) if spec.name != spec.label else None) for spec in specs]
    title = f"All metrics of {view.suite.id}"
    if view.is_sweep:
        rows = (row(view.cell_name(cell), *(_metric(view, cell, spec) for spec in specs)) for cell in view.columns)
        return table(title, ["Cell", *names], rows, "cells.dense")
    rows = (
        row(name, *(_metric(view, cell, spec) for cell in view.columns))
        for name, spec in zip(names, specs, strict=True)
    )
    return table(title, ["Metric", *(cell.label for cell in view.columns)], rows)


def _gates_and_settings(view: SuiteView) -> Markup:
    def gate_line(cell: CellSummary, gate: GateResult) -> Markup:
        return tag("p", _outcome(view, cell, gate.outcome), " ", gate.name, tag("small", gate.message))

    def gates(cell: CellSummary) -> Content:
        return [gate_line(cell, gate) for gate in cell.gates] or _outcome(view, cell, cell.status)

    def notes(cell: CellSummary) -> Content:
        return (tag("p", note) for note in (*wording.cell_notes(cell), *cell.notes))

    rows = (row(cell.label, gates(cell), _settings(cell), notes(cell)) for cell in view.cells)
    return table(f"Gates of {view.suite.id}", ["Cell", "Gates", "Settings", "Notes"], rows, "prose")


def _settings(cell: CellSummary) -> Content:
    settings = {"target": cell.target} | cell.config
    return (tag("p", tag("span.muted", key), " ", excerpt(to_text(value), 400)) for key, value in settings.items())


def slices_card(view: SuiteView) -> Markup | None:
    cells = [cell for cell in view.columns if cell.slices]
    if not cells:
        return None
    if len(cells) == 1:
        return tag("div.card", _of_cell(view, cells[0]))
    # A partial cell has run too few of a tag's cases to stand beside the others.
    shown = ([cell for cell in cells if not cell.partial] or cells)[:_MOST_CELLS]
    left_out = None
    if len(shown) < len(cells):
        left_out = tag("p.asides.muted", f"The best {len(shown)} of {len(cells)} cells. The results file has them all.")
    in_full = (disclosure(cell.label, _of_cell(view, cell)) for cell in shown)
    return tag("div.card", _across_cells(view, shown), left_out, disclosure("Each cell, with intervals", in_full))


def _of_cell(view: SuiteView, cell: CellSummary) -> Content:
    specs = {spec.name: spec for spec in (view.objective, *view.headline)}.values()
    scales = {}
    for spec in specs:
        scales[spec.name] = scale_of(spec, (part.metrics.get(spec.name) for part in cell.slices.values()))
    rows = []
    for name, part in cell.slices.items():
        figures = [figure(part.metrics.get(spec.name), spec, scales[spec.name]) for spec in specs]
        errors = badge("warn", f"{part.errors:,}") if part.errors else "0"
        rows.append(row(view.cell_link(cell, name, tag=name), f"{part.cases:,}", *figures, errors))
    columns = ["Tag, weakest first", "Cases", *map(metric_heading, specs), "Errors"]
    return long_table(f"Slices of {cell.label} in {view.suite.id}", columns, rows, _TAGS_SHOWN, style="dense")


def _across_cells(view: SuiteView, cells: list[CellSummary]) -> Content:
    """The objective alone. The weaker a figure, the darker its shade."""
    spec = view.objective
    values: dict[str, dict[str, float]] = {}
    sizes: dict[str, int] = {}
    for cell in cells:
        for name, part in cell.slices.items():
            sizes[name] = max(sizes.get(name, 0), part.cases)
            value = part.metrics.get(spec.name, Metric()).value
            if value is not None:
                values.setdefault(name, {})[cell.label] = value
    strengths = [spec.direction * value for by_cell in values.values() for value in by_cell.values()]
    strongest, weakest = max(strengths, default=0), min(strengths, default=0)

    def shaded(name: str, cell: CellSummary) -> Markup:
        if (value := values[name].get(cell.label)) is None:
            return tag("td.muted", "–")
        weakness = (strongest - spec.direction * value) / ((strongest - weakest) or 1)
        link = view.cell_link(cell, show_value(value, spec.unit), tag=name)
        return tag(f"td.shade-{round(weakness * (_SHADES - 1))}", link)

    def heading(cell: CellSummary) -> Content:
        return tag("span", f"cell {view.cell_number(cell.label)}", title=cell.label) if view.is_sweep else cell.label

    rows = []
    for name in wording.weakest_first(view.suite, cells):
        if name in values:
            figures = [shaded(name, cell) for cell in cells]
            rows.append(tag("tr", tag("th", name, scope="row"), tag("td", f"{sizes[name]:,}"), figures))
    columns = [f"{spec.label} by tag, weakest first", "Cases", *map(heading, cells)]
    return long_table(f"Slices of {view.suite.id}", columns, rows, _TAGS_SHOWN, style="dense.shaded")


def steps_cards(view: SuiteView) -> Iterator[Markup]:
    """Time, cost and errors by the steps' names."""
    for number, cell in enumerate(view.columns[:_MOST_CELLS]):
        if steps := steps_table(view.results.trials(cell)):
            rows = (row(*texts) for texts in steps.plain_rows())
            drawn = table(f"Steps of {cell.label} in {view.suite.id}", steps.columns, rows, "dense")
            yield tag("div.card.scorecard", disclosure(cell.label, drawn, is_open=number < _MOST_OPEN))


def scorecards(view: SuiteView) -> Iterator[Markup]:
    cells = [cell for cell in view.columns if cell.scored and (cell.tables or cell.curves)]
    for cell in cells:
        plots = (tag("div.panel", tag("h4", curve.title), curve_plot(curve)) for curve in cell.curves)
        tables = (_score_table(cell, one) for one in cell.tables if one.rows)
        content = tag("div.plots", plots), tag("div.tables", tables)
        yield tag("div.card.scorecard", disclosure(cell.label, content, is_open=len(cells) <= _MOST_OPEN))


def _score_table(cell: CellSummary, scores: Table) -> Markup:
    columns: list[Content] = list(scores.columns)
    across = None
    if scores.axes:
        rows_are, columns_are = scores.axes
        columns[0] = f"{rows_are} ↓"
        across = tag("small.across", f"{columns_are} →")
    rows = (row(*wording.table_row(values)) for values in scores.rows if values)
    drawn = table(f"{scores.title} of {cell.label}", columns, rows, "figures")
    return tag("div.panel", tag("h4", scores.title), across, drawn)
