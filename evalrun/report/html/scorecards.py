"""The tables and curves that a driver gives each cell."""

from collections.abc import Iterator

from evalrun.records.metrics import Table
from evalrun.records.run import CellSummary
from evalrun.report import wording
from evalrun.report.html.charts import curve_plot
from evalrun.report.html.markup import Content, Markup, disclosure, row, table, tag
from evalrun.report.html.view import SuiteView

_MOST_OPEN = 2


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
