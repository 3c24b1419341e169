"""Panels that set a suite's cells against each other, and each cell's scorecard."""

from collections.abc import Iterator

from evalrun.records.choice import HeadToHead
from evalrun.records.metrics import Table, Unit, show_value
from evalrun.records.run import CellSummary
from evalrun.report import wording
from evalrun.report.html.cells import shown_cost
from evalrun.report.html.charts import Point, count_bars, curve_plot, scatter_plot
from evalrun.report.html.markup import Content, Markup, disclosure, panel, row, table, tag
from evalrun.report.html.view import SuiteView

_MOST_ROUTES = 12
_MOST_SCORECARDS_OPEN = 2


def analysis_panels(view: SuiteView) -> Iterator[Markup]:
    scored = [cell for cell in view.columns if cell.scored]
    if len(scored) > 1:
        yield _trade_off(view, scored, "cost", "costUsd", "usd")
        yield _trade_off(view, scored, "latency", "latencyP50Ms", "ms")
    if blamed := [cell for cell in scored if cell.blame]:
        most = max(count for cell in blamed for count in cell.blame.values())
        bars = ((tag("h5", cell.label), count_bars(dict(sorted(cell.blame.items())), most)) for cell in blamed)
        yield panel("Blame", tag("p.muted", "Failed trials, by the stage at fault."), bars)
    if planners := [cell for cell in scored if cell.auto and (_choices(cell) or cell.regret)]:
        yield panel("Routes and regret", tag("div.columns", (_routes(view, cell) for cell in planners)), wide=True)
    if contrasts := view.suite.head_to_head:
        columns = ["Setting", "Cell", "Against", "Wins", "Losses", "p", "By check"]
        rows = (_contrast(view, contrast) for contrast in contrasts)
        yield panel("Head to head", table(f"Head to head in {view.suite.id}", columns, rows, "prose"), wide=True)


def _amount(cell: CellSummary, metric: str) -> tuple[float | None, str]:
    """Where the cell stands on the axis, if anywhere, and that in words."""
    if metric == "costUsd":
        return cell.comparable_cost_usd, "unknown (cached)" if cell.cached and not cell.free else shown_cost(cell)
    value = cell.metrics[metric].value
    return value, "unknown" if value is None else show_value(value, "ms")


def _trade_off(view: SuiteView, cells: list[CellSummary], noun: str, metric: str, unit: Unit) -> Markup:
    title = f"Quality against {noun}"
    recommended = view.suite.recommendation.cell if view.suite.recommendation else None
    points, key = [], []
    for number, cell in enumerate(cells, 1):
        amount, words = _amount(cell, metric)
        rate = cell.metrics["passRate"]
        figures = f"{show_value(rate.value, 'rate')} of {rate.n:,} · {words}"
        if amount is not None:
            points.append(Point(number, f"{cell.label}: {figures}", amount, rate, cell.label == recommended))
        name = tag("span", cell.label, tag("span.muted", " (recommended)") if cell.label == recommended else None)
        key.append(tag("li", tag("b", str(number)), name, tag("span.muted", figures)))
    if not any(point.amount > 0 for point in points):
        why = "No cell made a model call" if all(cell.free for cell in cells) and unit == "usd" else None
        nothing = tag("p.no-plot", f"{why or f'No cell has a known {noun} above zero'}, so there is nothing to plot.")
        return panel(title, nothing, tag("ul.key", key))
    axis = "total cost" if unit == "usd" else "latency p50"
    left_out = tag("p.muted", f"A cell of unknown {noun} is not plotted.") if len(points) < len(cells) else None
    return panel(title, scatter_plot(title, (axis, "pass rate"), unit, points), tag("ul.key", key), left_out)


def _choices(cell: CellSummary) -> dict[str, dict[str, int]]:
    return {key: seen for key, seen in cell.routes.items() if key not in cell.config}


def _routes(view: SuiteView, cell: CellSummary) -> Markup:
    parts: list[Content] = [tag("h5", cell.label)]
    for key, seen in _choices(cell).items():
        parts += [tag("small", key), count_bars(dict(list(seen.items())[:_MOST_ROUTES]), cell.scored)]
        if len(seen) > _MOST_ROUTES:
            parts.append(tag("small", f"and {len(seen) - _MOST_ROUTES:,} more"))
    if cell.unavailable_plugins:
        parts.append(tag("p.muted", f"Unavailable: {', '.join(cell.unavailable_plugins)}"))
    if cell.regret:
        for meaning, cases in (
            ("Failed where a pinned cell passed", cell.regret.failed),
            ("Passed at a higher cost than needed", cell.regret.overspent),
        ):
            parts.append(tag("p", f"{meaning}: ", view.case_list(cases, f"{cell.label}: {meaning.lower()}")))
    return tag("div", parts)


def _contrast(view: SuiteView, contrast: HeadToHead) -> Markup:
    def side(value: str, label: str) -> Content:
        return value, None if value == label else tag("small", label)

    return row(
        contrast.setting,
        side(contrast.value, contrast.cell),
        side(contrast.other_value, contrast.other_cell),
        view.case_list(contrast.wins, f"{contrast.cell} wins against {contrast.other_cell}"),
        view.case_list(contrast.losses, f"{contrast.cell} loses to {contrast.other_cell}"),
        tag("span.unbroken", f"{contrast.p_value:.2g}"),
        (tag("p.unbroken", f"{name} +{wins} −{losses}") for name, (wins, losses) in contrast.by_category.items()),
    )


def scorecards(view: SuiteView) -> Iterator[Markup]:
    cells = [cell for cell in view.columns if cell.scored and (cell.tables or cell.curves)]
    for cell in cells:
        plots = (tag("div.panel", tag("h4", curve.title), curve_plot(curve)) for curve in cell.curves)
        tables = (_score_table(cell, one) for one in cell.tables if one.rows)
        content = tag("div.plots", plots), tag("div.tables", tables)
        yield tag("div.card.scorecard", disclosure(cell.label, content, is_open=len(cells) <= _MOST_SCORECARDS_OPEN))


def _score_table(cell: CellSummary, scores: Table) -> Markup:
    rows = (row(*map(wording.table_value, values)) for values in scores.rows if values)
    drawn = table(f"{scores.title} of {cell.label}", scores.columns, rows, "figures")
    return tag("div.panel", tag("h4", scores.title), drawn)
