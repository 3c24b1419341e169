"""A suite's figures tag by tag, weakest first."""

from evalrun.records.metrics import Metric, show_value
from evalrun.records.run import CellSummary
from evalrun.report import wording
from evalrun.report.html.figures import figure, metric_heading, scale_of
from evalrun.report.html.markup import Content, Markup, badge, disclosure, long_table, row, tag
from evalrun.report.html.view import SuiteView

_TAGS_SHOWN = 8
_MOST_CELLS = 8
_SHADES = 5


def slices_card(view: SuiteView) -> Markup | None:
    cells = [cell for cell in view.columns if cell.slices]
    if not cells:
        return None
    if len(cells) == 1:
        return tag("div.card", _of_cell(view, cells[0]))
    # An outraced cell has run too few of a tag's cases to stand beside the others.
    shown = ([cell for cell in cells if not cell.outraced] or cells)[:_MOST_CELLS]
    left_out = None
    if len(shown) < len(cells):
        left_out = tag("p.asides.muted", f"The best {len(shown)} of {len(cells)} cells. The results file has them all.")
    in_full = (disclosure(cell.label, _of_cell(view, cell)) for cell in shown)
    return tag("div.card", _across_cells(view, shown), left_out, disclosure("Each cell, with intervals", in_full))


def _of_cell(view: SuiteView, cell: CellSummary) -> Content:
    specs = {spec.name: spec for spec in (view.objective, *view.headline)}.values()
    scales = {spec.name: scale_of(spec, (one.metrics.get(spec.name) for one in cell.slices.values())) for spec in specs}
    rows = [
        row(
            view.cell_link(cell, name, tag=name),
            f"{part.cases:,}",
            *(figure(part.metrics.get(spec.name), spec, scales[spec.name]) for spec in specs),
            badge("warn", f"{part.errors:,}") if part.errors else "0",
        )
        for name, part in cell.slices.items()
    ]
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
            if (value := part.metrics.get(spec.name, Metric()).value) is not None:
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

    rows = [
        tag("tr", tag("th", name, scope="row"), tag("td", f"{sizes[name]:,}"), (shaded(name, cell) for cell in cells))
        for name in wording.weakest_first(view.suite, cells)
        if name in values
    ]
    columns = [f"{spec.label} by tag, weakest first", "Cases", *map(heading, cells)]
    return long_table(f"Slices of {view.suite.id}", columns, rows, _TAGS_SHOWN, style="dense.shaded")
