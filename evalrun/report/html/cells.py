"""A suite's cells: their metrics, gates and notes."""

from collections.abc import Iterator, Sequence

from evalrun.base.jsonio import to_text
from evalrun.base.text import excerpt, plural
from evalrun.records.metrics import Metric, MetricSpec, show_value
from evalrun.records.run import CellSummary, GateResult
from evalrun.report import wording
from evalrun.report.html.charts import interval_bar
from evalrun.report.html.markup import Content, Markup, badge, disclosure, remark, row, table, tag
from evalrun.report.html.view import SuiteView

_TONES = {"passed": "good", "failed": "bad", "unmeasured": "warn"}


def cells_card(view: SuiteView) -> Markup:
    suite = view.suite
    headline = suite.headline_metrics
    columns = ["Cell", *(spec.label for spec in headline), "Errors", "Latency p50", "Cost", "Gate"]
    rows = (_cell_rows(view, cell, headline, len(columns)) for cell in view.columns)
    setup = suite.setup_cost_usd
    asides = [
        *(remark("warn", f"Warning: {warning}") for warning in suite.warnings),
        *(remark("quiet", line) for line in wording.skipped_cells(view.cells)),
        *([remark("quiet", f"Set-up cost {show_value(setup, 'usd')}, apart from the cells")] if setup else []),
    ]
    return tag(
        "div.card",
        table(f"Cells of {suite.id}", columns, rows, "cells") if view.columns else None,
        tag("div.asides", asides) if asides else None,
        disclosure("All metrics", _all_metrics(view)) if view.columns else None,
        disclosure("Gates, settings and notes", _gates_and_settings(view)),
    )


def shown_cost(cell: CellSummary) -> str:
    cost = cell.metrics["costUsd"].value
    return "free" if cell.free else "unknown" if cost is None else show_value(cost, "usd")


def _cell_rows(view: SuiteView, cell: CellSummary, headline: Sequence[MetricSpec], width: int) -> Iterator[Markup]:
    statuses = [status for status in ("passed", "failed", "skipped") if cell.counts.get(status)]
    counts = " · ".join(f"{cell.counts[status]:,} {status}" for status in statuses)
    latency = cell.metrics["latencyP50Ms"].value
    yield row(
        (tag("b", cell.label), tag("small", counts)),
        *(_metric(view, cell, spec) for spec in headline),
        badge("warn", f"{cell.errored:,}") if cell.errored else "0",
        "unknown" if latency is None else show_value(latency, "ms"),
        (shown_cost(cell), tag("small", f"{cell.cached:,} cached") if cell.cached else None),
        _outcome(view, cell.status),
    )
    problems = [remark(_TONES[gate.outcome], f"Gate: {gate.message}") for gate in _unmet(view, cell)]
    problems += [
        remark("warn", f"{plural(count, 'error')}: {excerpt(reason, 400)}") for reason, count in cell.errors.items()
    ]
    problems += [remark("warn", f"Warning: {warning}") for warning in cell.warnings]
    if problems:
        yield tag("tr.problems", tag("td", problems, colspan=width))


def _unmet(view: SuiteView, cell: CellSummary) -> list[GateResult]:
    harmless = ("passed", "failed") if view.results.run.no_gate else ("passed",)
    return [gate for gate in cell.gates if gate.outcome not in harmless]


def _outcome(view: SuiteView, outcome: str) -> Markup:
    if outcome == "failed" and view.results.run.no_gate:
        return badge("quiet", "would fail")
    return badge(_TONES.get(outcome, "quiet"), outcome)


def _metric(view: SuiteView, cell: CellSummary, spec: MetricSpec) -> Markup:
    metric = cell.metrics.get(spec.name, Metric())
    if metric.value is None:
        return tag("span.muted", shown_cost(cell) if spec.name == "costUsd" else "–")
    value, _, denominator = wording.with_denominator(metric, spec).partition(" ")
    strict = metric.with_errors
    return tag(
        "div.metric",
        tag("b", value),
        " ",
        tag("span.muted", denominator or f"n = {metric.n:,}"),
        interval_bar(metric, *_scale(view, spec)),
        tag("small", " · ".join(filter(None, (wording.interval(metric, spec), wording.majority(metric, spec))))),
        None if strict is None else tag("small", f"{show_value(strict, spec.unit)} if errors fail"),
    )


def _scale(view: SuiteView, spec: MetricSpec) -> tuple[float, float]:
    """One scale for all cells, so that their bars can be compared."""
    metrics = [cell.metrics[spec.name] for cell in view.columns if spec.name in cell.metrics]
    ends = [0.0, *(end for metric in metrics for end in (metric.low, metric.value, metric.high) if end is not None)]
    return min(ends), max(*ends, float(spec.unit in ("rate", "number"))) or 1.0


def _all_metrics(view: SuiteView) -> Markup:
    rows = (
        row((spec.label, tag("small", spec.name)), *(_metric(view, cell, spec) for cell in view.columns))
        for spec in view.suite.metrics
        if any(cell.metrics.get(spec.name, Metric()).value is not None for cell in view.columns)
    )
    return table(f"All metrics of {view.suite.id}", ["Metric", *(cell.label for cell in view.columns)], rows)


def _gates_and_settings(view: SuiteView) -> Markup:
    def gate_line(gate: GateResult) -> Markup:
        return tag("p", _outcome(view, gate.outcome), " ", gate.name, tag("small", gate.message))

    def notes(cell: CellSummary) -> Content:
        return (tag("p", note) for note in wording.cell_notes(cell) if note not in cell.warnings)

    rows = (
        row(cell.label, [*map(gate_line, cell.gates)] or _outcome(view, cell.status), _settings(cell), notes(cell))
        for cell in view.cells
    )
    return table(f"Gates of {view.suite.id}", ["Cell", "Gates", "Settings", "Notes"], rows, "prose")


def _settings(cell: CellSummary) -> Content:
    settings = {"target": cell.target} | cell.config
    return (tag("p", tag("span.muted", key), " ", excerpt(to_text(value), 400)) for key, value in settings.items())
