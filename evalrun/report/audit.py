"""An audit in words and tables, which the terminal, Markdown and a notebook share."""

from collections import defaultdict
from collections.abc import Iterator

from evalrun.base.errors import listing
from evalrun.base.text import plural
from evalrun.records.audit import Audit, CellAudit, Disagreement
from evalrun.records.metrics import show_value
from evalrun.report.tables import Entry, Row, TextTable

_COLUMNS = ("Cell", "Labels", "Agree", "Kappa", "False passes", "False fails", "Pass rate", "Corrected")
_CASES_A_LINE = 8


def title(audit: Audit) -> str:
    return f"Audit against {audit.labels}"


def tables(audit: Audit) -> Iterator[TextTable]:
    if rows := [_row(audit, cell) for cell in audit.cells if cell.labelled]:
        yield TextTable(_COLUMNS, rows)


def _row(audit: Audit, cell: CellAudit) -> Row:
    kappa = "–" if cell.kappa is None else f"{cell.kappa:.2f}"
    agreement = [f"{cell.labelled:,}", show_value(cell.agreement, "rate"), kappa]
    mistakes = [f"{cell.false_passes:,}", f"{cell.false_fails:,}"]
    return [audit.name_of(cell), *agreement, *mistakes, show_value(cell.pass_rate, "rate"), _corrected(cell)]


def _corrected(cell: CellAudit) -> Entry:
    rate = cell.corrected_pass_rate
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
    if unlabelled := [audit.name_of(cell) for cell in audit.cells if not cell.labelled and cell.pass_rate is not None]:
        yield f"No label: {listing(unlabelled, 8)}."
    yield from audit.notes
