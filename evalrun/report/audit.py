"""An audit in words and tables, which the terminal, Markdown and a notebook share."""

from collections import defaultdict
from collections.abc import Iterator

from evalrun.base.errors import listing
from evalrun.base.text import plural
from evalrun.records.audit import Audit, CellAudit, Disagreement, Estimate, Tracking
from evalrun.records.metrics import show_value
from evalrun.report.tables import Entry, Row, TextTable

_COLUMNS = ("Cell", "Labels", "Agree", "Kappa", "False passes", "False fails", "Pass rate", "Corrected")
_FIT_COLUMNS = ("Metric", "Labels", "AUC", "Best threshold", "Agrees", "By chance")
_CASES_A_LINE = 8


def title(audit: Audit) -> str:
    return f"Audit against {audit.labels}"


def tables(audit: Audit) -> Iterator[TextTable]:
    if rows := [_row(audit, cell) for cell in audit.cells if cell.labelled]:
        yield TextTable(_COLUMNS, rows)
    yield from further_tables(audit)


def further_tables(audit: Audit, suite: str | None = None) -> Iterator[TextTable]:
    """Of several annotators, and of the answers with no verdict."""
    people: list[Row] = []
    rates: list[Row] = []
    for cell in (cell for cell in audit.cells if suite in (None, cell.suite)):
        if among := cell.annotators:
            agreements = [show_value(among.agreement, "rate"), _kappa(among.kappa), show_value(cell.agreement, "rate")]
            people.append([audit.name_of(cell), f"{among.answers:,}", *agreements])
        if (left := cell.without_verdict) and left.labelled:
            rates.append([audit.name_of(cell), f"{left.answers:,}", f"{left.labelled:,}", _rate(left.pass_rate)])
    if people:
        yield TextTable(("Cell", "Answers", "People agree", "Kappa", "evalrun agrees"), people, "Several annotators")
    if rates:
        yield TextTable(("Cell", "Answers", "Labels", "People pass"), rates, "Answers with no verdict")
    if fits := [_fit_row(audit, fit) for fit in audit.tracking if suite in (None, fit.suite)]:
        yield TextTable(_FIT_COLUMNS, fits, "Metrics against those labels")


def _fit_row(audit: Audit, fit: Tracking) -> Row:
    has_one_suite = all(other.suite == fit.suite for other in audit.tracking)
    name = fit.metric if has_one_suite else f"{fit.suite} / {fit.metric}"
    area = Entry(f"{fit.auc.value:.2f}", asides=(f"{fit.auc.low:.2f}–{fit.auc.high:.2f}",))
    agreements = [show_value(fit.agreement, "rate"), show_value(fit.chance, "rate")]
    return [name, f"{fit.labelled:,}", area, f"{fit.threshold:g}", *agreements]


def _kappa(kappa: float | None) -> str:
    return "–" if kappa is None else f"{kappa:.2f}"


def _row(audit: Audit, cell: CellAudit) -> Row:
    agreement = [f"{cell.labelled:,}", show_value(cell.agreement, "rate"), _kappa(cell.kappa)]
    mistakes = [f"{cell.false_passes:,}", f"{cell.false_fails:,}"]
    rates: Row = [show_value(cell.pass_rate, "rate"), _rate(cell.corrected_pass_rate)]
    return [audit.name_of(cell), *agreement, *mistakes, *rates]


def _rate(rate: Estimate) -> Entry:
    interval = () if rate.low == rate.high else (f"{(rate.low or 0) * 100:.0f}–{(rate.high or 0) * 100:.0f}%",)
    return Entry(show_value(rate.value, "rate"), asides=interval)


def disagreements(audit: Audit, *, verbose: bool = False) -> Iterator[str]:
    """A line for each cell, oracle and kind of mistake."""
    for cell in audit.cells:
        by_oracle: dict[tuple[str, bool], list[str]] = defaultdict(list)
        for disagreement in cell.disagreements:
            for oracle in disagreement.oracles:
                by_oracle[oracle, disagreement.label].append(_trial(disagreement))
        for (oracle, label), trials in sorted(by_oracle.items()):
            answers = plural(len(trials), "answer")
            mistake = f"failed {answers} labelled right" if label else f"passed {answers} labelled wrong"
            shown = listing(trials, len(trials) if verbose else _CASES_A_LINE)
            yield f"{audit.name_of(cell)}: {oracle} {mistake}: {shown}"


def _trial(disagreement: Disagreement) -> str:
    return f"{disagreement.case} (repeat {disagreement.repeat})" if disagreement.repeat else disagreement.case


def notes(audit: Audit) -> Iterator[str]:
    with_answers = [cell for cell in audit.cells if cell.pass_rate is not None or cell.without_verdict]
    if unlabelled := [audit.name_of(cell) for cell in with_answers if not cell.labels_used]:
        yield f"No label: {listing(unlabelled, 8)}."
    yield from audit.notes
