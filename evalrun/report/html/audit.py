"""How far the verdicts agree with a person's labels, and the pass rates that those labels imply."""

from collections import defaultdict
from collections.abc import Sequence

from evalrun.base.text import plural
from evalrun.records.audit import Audit, CellAudit, Disagreement
from evalrun.records.metrics import PASS_RATE, Metric, show_value
from evalrun.report import wording
from evalrun.report.audit import further_tables
from evalrun.report.html.markup import Content, Markup, disclosure, long_table, remark, row, table, tag
from evalrun.report.html.plots import interval_bar
from evalrun.report.html.view import SuiteView

_ROWS_SHOWN = 10
_COLUMNS = (
    "Cell",
    "Answer pass",
    "Corrected by the labels",
    "Labelled",
    "Agreement",
    "Kappa",
    "False passes",
    "False fails",
)


def audit_card(view: SuiteView, audit: Audit | None) -> Markup | None:
    if audit is None:
        return None
    cells = [cell for cell in audit.cells if cell.suite == view.suite.id and cell.labelled]
    tables: list[Markup] = []
    source = f"Labels from {audit.labels}."
    if cells:
        tables.append(table(f"Audit of {view.suite.id}", _COLUMNS, (_cell_row(view, cell) for cell in cells)))
        source += " The tick is the rate before the correction."
    for further in further_tables(audit, view.suite.id):
        rows = [row(*map(str, entries)) for entries in further.rows]
        tables += [tag("h4", further.title), table(further.title, further.columns, rows)]
    if not tables:
        return None
    notes = [source, *audit.notes]
    return tag(
        "div.card.audit",
        tables,
        tag("div.asides", (remark("quiet", note) for note in notes)),
        _disagreements(view, cells),
    )


def _cell_row(view: SuiteView, cell: CellAudit) -> Markup:
    def disputed(count: int, *, label: bool, meaning: str) -> Content:
        cases = [one.case for one in cell.disagreements if one.label is label]
        if len(cases) != count:
            return f"{count:,}"
        return view.case_list(cases, f"{cell.label}: {meaning}", cell.label)

    return row(
        tag("b", cell.label),
        show_value(cell.pass_rate, "rate"),
        _corrected(cell),
        f"{cell.labelled:,}",
        show_value(cell.agreement, "rate"),
        show_value(cell.kappa, "number"),
        disputed(cell.false_passes, label=False, meaning="passed, but labelled wrong"),
        disputed(cell.false_fails, label=True, meaning="failed, but labelled right"),
    )


def _corrected(cell: CellAudit) -> Markup:
    rate = cell.corrected_pass_rate
    if rate.value is None:
        return tag("span.muted", "–")
    return tag(
        "div.metric",
        tag("b", show_value(rate.value, "rate")),
        interval_bar(rate.value, rate.low, rate.high, (0, 1), cell.pass_rate),
        tag("small", wording.interval(Metric(low=rate.low, high=rate.high), PASS_RATE)),
    )


def _disagreements(view: SuiteView, cells: Sequence[CellAudit]) -> Content:
    def disagreement(cell: CellAudit, one: Disagreement, oracle: str) -> Markup:
        verdicts = ("failed", "right") if one.label else ("passed", "wrong")
        return row(view.trial_link(cell.label, one.case, oracle, one.repeat), cell.label, *verdicts)

    by_oracle: dict[str, list[Markup]] = defaultdict(list)
    for cell in cells:
        for one in cell.disagreements:
            for oracle in one.oracles:
                by_oracle[oracle].append(disagreement(cell, one, oracle))
    return (
        disclosure(
            f"{oracle}: {plural(len(rows), 'disagreement')}",
            long_table(f"Disagreements with {oracle}", ["Case", "Cell", "Check", "Label"], rows, _ROWS_SHOWN),
        )
        for oracle, rows in sorted(by_oracle.items(), key=lambda item: -len(item[1]))
    )
