"""A suite's cells: their metrics, gates and notes."""

from collections.abc import Sequence

from evalrun.base.jsonio import to_text
from evalrun.base.text import excerpt, plural
from evalrun.records.metrics import MetricSpec, show_value
from evalrun.records.run import CellSummary, GateResult
from evalrun.report import wording
from evalrun.report.html.figures import figure, metric_heading
from evalrun.report.html.markup import Content, Markup, badge, disclosure, long_list, remark, row, table, tag
from evalrun.report.html.view import SuiteView

GATE_TONES = {"passed": "good", "failed": "bad", "unmeasured": "warn"}
_CAUSES_SHOWN = 5


def cells_card(view: SuiteView) -> Markup:
    suite = view.suite
    asides = [remark("warn", f"Warning: {warning}") for warning in suite.warnings]
    asides += [remark("quiet", line) for line in wording.skipped_cells(view.cells)]
    if any(cell.outraced for cell in view.columns):
        asides.append(remark("quiet", "An outraced cell's figures are partial: they cover only the cases that it ran."))
    if suite.setup_cost_usd:
        asides.append(remark("quiet", f"Set-up cost {show_value(suite.setup_cost_usd, 'usd')}, apart from the cells"))
    return tag(
        "div.card",
        _cells_table(view) if view.columns else None,
        tag("div.asides", asides) if asides else None,
        _sweep_problems(view) if view.is_sweep else None,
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
    return [gate for gate in cell.gates if gate.outcome not in harmless]


def _cells_table(view: SuiteView) -> Markup:
    specs = view.headline
    if view.is_sweep:
        specs = [view.objective, *(spec for spec in specs if spec.name != view.objective.name)]
    columns = ["Cell", "Gate", *map(metric_heading, specs), "Errors", "Latency p50", "Cost"]
    rows = []
    for cell in view.columns:
        rows.append(_cell_row(view, cell, specs))
        if not view.is_sweep and (problems := _problems(view, cell)):
            rows.append(tag("tr.problems", tag("td", problems, colspan=len(columns))))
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
        "tr" + ".chosen" * is_chosen + ".partial" * bool(cell.outraced),
        tag("th", view.cell_link(cell, view.cell_name(cell)), tag("small.counts", counts), scope="row"),
        tag("td.gate", _outcome(view, cell.status), tag("small", _place_in_choice(view, cell))),
        # A phone has no room for the heading row, so each figure carries its name.
        (tag("td", content, data_name=name) for name, content in figures),
    )


def _place_in_choice(view: SuiteView, cell: CellSummary) -> str | None:
    if cell.outraced:
        return f"partial: {plural(cell.outraced.after_cases, 'case')}"
    advised = view.suite.recommendation
    if advised is None or len(view.columns) == 1:
        return None
    if cell.label == advised.cell:
        return "recommended"
    return "too close to call" if cell.label in advised.indistinguishable else None


def _problems(view: SuiteView, cell: CellSummary) -> list[Content]:
    problems: list[Content] = [
        remark(GATE_TONES[gate.outcome], f"Gate: {gate.message}") for gate in unmet_gates(view, cell)
    ]
    if cell.errored:
        problems.append(_errors(cell))
    return problems + [remark("warn", f"Warning: {warning}") for warning in cell.warnings]


def _errors(cell: CellSummary) -> Content:
    causes = [remark("warn", f"{plural(count, 'error')}: {excerpt(why, 400)}") for why, count in cell.errors.items()]
    unlisted = cell.errored - sum(cell.errors.values())
    others = remark("warn", f"{plural(unlisted, 'error')} with other causes") if unlisted > 0 else None
    return long_list(causes, _CAUSES_SHOWN), others


def _sweep_problems(view: SuiteView) -> Markup | None:
    troubled = [cell for cell in view.columns if cell.errored or cell.warnings]
    if not troubled:
        return None
    problems = (tag("div.asides", view.cell_name(cell), _problems(view, cell)) for cell in troubled)
    return disclosure(f"Errors and warnings of {plural(len(troubled), 'cell')}", problems)


def _outcome(view: SuiteView, outcome: str) -> Markup:
    if outcome == "failed" and view.results.run.no_gate:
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
    def gate_line(gate: GateResult) -> Markup:
        return tag("p", _outcome(view, gate.outcome), " ", gate.name, tag("small", gate.message))

    def notes(cell: CellSummary) -> Content:
        return (tag("p", note) for note in wording.cell_notes(cell))

    rows = (
        row(cell.label, [*map(gate_line, cell.gates)] or _outcome(view, cell.status), _settings(cell), notes(cell))
        for cell in view.cells
    )
    return table(f"Gates of {view.suite.id}", ["Cell", "Gates", "Settings", "Notes"], rows, "prose")


def _settings(cell: CellSummary) -> Content:
    settings = {"target": cell.target} | cell.config
    return (tag("p", tag("span.muted", key), " ", excerpt(to_text(value), 400)) for key, value in settings.items())
