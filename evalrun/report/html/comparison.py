"""The run against its baseline: the cases that broke, then each cell, then each metric."""

from collections.abc import Mapping, Sequence

from evalrun.base.text import plural
from evalrun.records.comparison import CellComparison, Comparison, MetricComparison
from evalrun.records.metrics import MetricSpec, show_value
from evalrun.report.html.figures import CHANGE_TONES, change_figure, metric_heading, widest_of
from evalrun.report.html.markup import Content, Markup, badge, long_table, remark, row, tag
from evalrun.report.html.view import SuiteView

_ROWS_SHOWN = 5
_MOST_BROKEN = 100
_WORST_FIRST = ("worse", "better", "inconclusive", "same")

Views = Mapping[str, SuiteView]


def comparison_section(comparison: Comparison, views: Sequence[SuiteView]) -> Markup:
    by_suite = {view.suite.id: view for view in views}
    cells = sorted(comparison.cells, key=lambda cell: (_WORST_FIRST.index(cell.verdict), not cell.broken))
    notes = tag("div.asides", (remark("quiet", note) for note in comparison.notes)) if comparison.notes else None
    return tag(
        "section.baseline",
        tag("h2", f"Against {comparison.baseline}"),
        _broken_cases(cells, by_suite),
        tag("div.card", _cells(cells, by_suite), notes),
        _metrics(cells, by_suite),
    )


def _cell_name(cell: CellComparison) -> Content:
    return tag("b", cell.label), tag("small", cell.suite)


def _broken_cases(cells: Sequence[CellComparison], views: Views) -> Markup | None:
    broken = [(cell, case) for cell in cells for case in cell.broken]
    if not broken:
        return None
    has_outputs = any(cell.outputs for cell in cells)
    rows = []
    for cell, case in broken[:_MOST_BROKEN]:
        name = views[cell.suite].trial_link(cell.label, case)
        place = tag("small", f"{cell.suite} / {cell.label}") if len(cells) > 1 else None
        said = _before_and_after(cell, case) if has_outputs else None
        rows.append(tag("tr", tag("th", name, place, scope="row"), said))
    columns = [plural(len(broken), "broken case"), *(("Before", "After") if has_outputs else ())]
    unlisted = None
    if len(broken) > _MOST_BROKEN:
        unlisted = tag("p.asides.muted", f"The first {_MOST_BROKEN} are listed. Each cell's link below has them all.")
    return tag("div.card", long_table("Broken cases", columns, rows, _ROWS_SHOWN, style="broken"), unlisted)


def _before_and_after(cell: CellComparison, case: str) -> Content:
    output = next((output for output in cell.outputs if output.case == case), None)
    if output is None:
        return tag("td.muted", "The earlier answer is not in this report.", colspan=2)
    sides = (("Before", "good", output.before), ("After", "bad", output.after))
    return (
        tag("td", tag(f"p.said.{tone}", text or "(blank)", dir="auto"), data_name=name) for name, tone, text in sides
    )


def _cells(cells: Sequence[CellComparison], views: Views) -> Content:
    lists = ["broken", "fixed"]
    lists += [name for name in ("added", "removed", "unscored") if any(getattr(cell, name) for cell in cells)]

    def compared(cell: CellComparison) -> Markup:
        view = views[cell.suite]
        return row(
            _cell_name(cell),
            (badge(CHANGE_TONES[cell.verdict], cell.verdict), " ", cell.summary.removeprefix(f"{cell.verdict}: ")),
            *(view.case_list(getattr(cell, name), f"{cell.label}: {name}", cell.label) for name in lists),
        )

    columns = ["Cell", "Verdict", *map(str.capitalize, lists)]
    return long_table("Baseline comparison", columns, [*map(compared, cells)], _ROWS_SHOWN, style="prose")


def _metrics(cells: Sequence[CellComparison], views: Views) -> Markup | None:
    moved = [(cell, name, one) for cell in cells for name, one in cell.metrics.items() if one.verdict != "same"]
    if not moved:
        return None
    rows = [
        _metric_row(cell, views[cell.suite].specs.get(name) or MetricSpec(name=name), compared)
        for verdict in _WORST_FIRST
        for cell, name, compared in moved
        if compared.verdict == verdict
    ]
    columns = ["Metric", "Verdict", "Before → after", "Change", "Cases", "Adjusted p", "Cell"]
    return tag("div.card", long_table("Metrics against the baseline", columns, rows, _ROWS_SHOWN, style="dense"))


def _metric_row(cell: CellComparison, spec: MetricSpec, compared: MetricComparison) -> Markup:
    widest = widest_of(compared.low, compared.delta, compared.high)
    return row(
        metric_heading(spec),
        badge(CHANGE_TONES[compared.verdict], compared.verdict),
        f"{show_value(compared.before, spec.unit)} → {show_value(compared.after, spec.unit)}",
        change_figure(compared.delta, compared.low, compared.high, spec, widest),
        f"{compared.worse_cases:,} worse, {compared.better_cases:,} better of {compared.cases:,}",
        f"{compared.adjusted_p_value:.2g}",
        (cell.label, " ", tag("span.muted", cell.suite)),
    )
