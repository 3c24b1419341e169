"""An audit in words and rows, which the terminal and Markdown share."""

from collections import defaultdict
from collections.abc import Iterator

from evalrun.base.errors import listing
from evalrun.base.text import plural
from evalrun.records.audit import Audit, CellAudit, Disagreement
from evalrun.records.metrics import show_value

COLUMNS = ("Cell", "Labels", "Agree", "Kappa", "False passes", "False fails", "Pass rate", "Corrected")
_CASES_A_LINE = 8


def title(audit: Audit) -> str:
    return f"Audit against {audit.labels}"


def rows(audit: Audit) -> Iterator[list[str]]:
    for cell in audit.cells:
        if cell.labelled:
            kappa = "–" if cell.kappa is None else f"{cell.kappa:.2f}"
            yield [
                *(audit.name_of(cell), f"{cell.labelled:,}", show_value(cell.agreement, "rate"), kappa),
                *(f"{cell.false_passes:,}", f"{cell.false_fails:,}", show_value(cell.pass_rate, "rate")),
                _corrected(cell),
            ]


def _corrected(cell: CellAudit) -> str:
    rate = cell.corrected_pass_rate
    if rate.low == rate.high:
        return show_value(rate.value, "rate")
    return f"{show_value(rate.value, 'rate')} ({(rate.low or 0) * 100:.0f}–{(rate.high or 0) * 100:.0f}%)"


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
