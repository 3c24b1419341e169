"""A run against its baseline: broken cases first, then each metric that moved."""

from evalrun.base.errors import listing
from evalrun.base.text import excerpt
from evalrun.records.comparison import CellComparison, Comparison
from evalrun.report import wording
from evalrun.report.terminal.screen import Row, Screen, styled

_VERDICT_STYLES = {"worse": "red", "better": "green", "inconclusive": "yellow", "same": "dim"}
_OUTPUTS_A_CELL = 3


def print_comparison(comparison: Comparison, screen: Screen, *, verbose: bool) -> None:
    screen.paragraph((f"Against {comparison.baseline}", "bold cyan"))
    unchanged = [c for c in comparison.cells if c.verdict == "same" and not (c.added or c.removed or c.unscored)]
    if len(unchanged) < 3 or verbose:
        unchanged = []
    for cell in wording.worst_first(comparison):
        if cell not in unchanged:
            _print_cell(cell, screen, verbose=verbose)
    if unchanged:
        screen.line((f"same: no case changed in {len(unchanged)} cells", "dim"))
    for loss in comparison.lost:
        screen.paragraph((f"Lost: {loss}.", "yellow"))
    for note in comparison.notes:
        screen.paragraph((note, "dim"))
    screen.line()


def _print_cell(cell: CellComparison, screen: Screen, *, verbose: bool) -> None:
    screen.paragraph((f"{cell.suite} / {cell.label}: ", "bold"), (cell.summary, _VERDICT_STYLES[cell.verdict]))
    length = 400 if verbose else screen.width - 16
    for name in ("broken", "fixed", "added", "removed", "unscored"):
        if cases := getattr(cell, name):
            screen.paragraph(f"{name}: {listing(cases, len(cases) if verbose else 10)}", indent=2)
        if name == "broken":
            for broken in cell.outputs if verbose else cell.outputs[:_OUTPUTS_A_CELL]:
                screen.paragraph((broken.case, "bold"), indent=4)
                screen.paragraph(("before: ", "dim"), excerpt(broken.before, length), indent=6)
                screen.paragraph(("after:  ", "dim"), excerpt(broken.after, length), indent=6)
    rows: list[Row] = [
        [*wording.metric_change(name, change), styled((change.verdict, _VERDICT_STYLES[change.verdict]))]
        for name, change in cell.metrics.items()
        if verbose or change.verdict != "same"
    ]
    if rows:
        screen.table([*wording.CHANGE_COLUMNS, ""], rows, indent=2)
