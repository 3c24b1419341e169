"""Compares a run's verdicts with a labels file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

from evalrun.audit.labelling import seed_of
from evalrun.audit.matching import AnswerChecks, Match, RunIndex, TrialId
from evalrun.audit.sheet import read_sheet
from evalrun.base.errors import listing
from evalrun.base.text import plural
from evalrun.loading.decoding import Warn, shown
from evalrun.records.audit import Audit, CellAudit, Disagreement, Estimate, Sampling
from evalrun.records.run import Results
from evalrun.records.suite import Cell
from evalrun.stats.agreement import Confusion, corrected_rate

_SAMPLING_DOUBTS: dict[Sampling, str] = {
    "skipped": "some drawn trials were passed over, so the labels may not be a random sample",
    "changed": "some drawn answers have changed, so the labels that are left are no random sample",
    "unknown": "the labels are not a random sample that evalrun label drew",
}


def audit_run(results: Results, labels: Path, warn: Warn = lambda message: None) -> Audit:
    """Raises UsageError for a labels file that is unreadable, or does not fit the run."""
    index = RunIndex(results)
    matches = index.match(read_sheet(labels, warn))
    by_cell: dict[tuple[str, str], list[Match]] = defaultdict(list)
    for match in matches:
        by_cell[match.slot.suite, match.slot.cell].append(match)
    cells = [
        _audit_cell(cell, index.verdicts[cell.suite, cell.label], by_cell[cell.suite, cell.label])
        for cell in results.run.cells
    ]
    audit = Audit(labels=shown(labels), cells=cells, stale=sum(cell.stale for cell in cells))
    audit.notes = [*_stale_note(matches, audit.stale), *_sampling_notes(audit)]
    for suite in results.run.suites:
        compared = [cell for cell in cells if cell.suite == suite.id and cell.labelled]
        if len(compared) > 1:
            swaps = _swaps(compared)
            audit.order_changes = bool(audit.order_changes or swaps)
            audit.notes.append(_order_note(suite.id, compared, swaps))
    return audit


def _audit_cell(cell: Cell, verdicts: dict[TrialId, AnswerChecks], matches: Sequence[Match]) -> CellAudit:
    labels = {slot: row.label for row, slot, is_current in matches if is_current and row.label is not None}
    stale = {slot for row, slot, is_current in matches if not is_current and row.label is not None}
    confusion = Confusion.of((verdicts[slot].passed, label) for slot, label in labels.items())
    passed = sum(verdict.passed for verdict in verdicts.values())
    corrected = Estimate(*corrected_rate(passed, len(verdicts) - passed, confusion)) if labels else Estimate()
    return CellAudit(
        suite=cell.suite,
        label=cell.label,
        labelled=confusion.labelled,
        agreement=confusion.agreement,
        kappa=confusion.kappa,
        false_passes=confusion.false_passes,
        false_fails=confusion.false_fails,
        pass_rate=passed / len(verdicts) if verdicts else None,
        corrected_pass_rate=corrected,
        disagreements=[
            Disagreement(slot.case, slot.repeat, labels[slot], _contradicted(verdict, labels[slot]))
            for slot, verdict in verdicts.items()
            if labels.get(slot, verdict.passed) != verdict.passed
        ],
        rows=len(matches),
        stale=len(stale),
        sampling=_sampling(set(labels), stale, {match.slot for match in matches}, set(verdicts)) if labels else None,
    )


def _contradicted(verdict: AnswerChecks, label: bool) -> list[str]:
    return [check.oracle for check in verdict.checks if check.passed != label]


def _sampling(labelled: set[TrialId], stale: set[TrialId], listed: set[TrialId], scored: set[TrialId]) -> Sampling:
    if seed_of(labelled, scored) is not None:
        return "random"
    if seed_of(listed & scored, scored) is None:
        return "unknown"
    return "changed" if (stale & scored) - labelled else "skipped"


def _stale_note(matches: Sequence[Match], count: int) -> Iterator[str]:
    if count:
        cases = (slot.case for row, slot, is_current in matches if not is_current and row.label is not None)
        yield (
            f"Left out, as the answer has changed or has no verdict: {plural(count, 'label')} ({listing(cases, 5)})."
        )


def _sampling_notes(audit: Audit) -> Iterator[str]:
    for sampling, doubt in _SAMPLING_DOUBTS.items():
        if names := [audit.name_of(cell) for cell in audit.cells if cell.sampling == sampling]:
            yield f"{listing(names, 5)}: {doubt}. The corrected pass rate holds only for one that is."


def _corrected(cell: CellAudit) -> float:
    return cell.corrected_pass_rate.value or 0.0


def _swaps(cells: Sequence[CellAudit]) -> list[tuple[CellAudit, CellAudit]]:
    """Pairs of which the labels put the first ahead, and evalrun the second."""
    by_labels = sorted(cells, key=_corrected, reverse=True)
    return [
        (ahead, behind)
        for ahead, behind in combinations(by_labels, 2)
        if _corrected(ahead) > _corrected(behind) and (ahead.pass_rate or 0.0) < (behind.pass_rate or 0.0)
    ]


def _order_note(suite: str, cells: Sequence[CellAudit], swaps: Sequence[tuple[CellAudit, CellAudit]]) -> str:
    if not swaps:
        return f"The order of the cells of {suite} does not change."
    by_labels = sorted(cells, key=_corrected, reverse=True)
    by_evalrun = sorted(cells, key=lambda cell: cell.pass_rate or 0.0, reverse=True)
    clear = [
        f"{ahead.label} is ahead of {behind.label}"
        for ahead, behind in swaps
        if (ahead.corrected_pass_rate.low or 0.0) > (behind.corrected_pass_rate.high or 0.0)
    ]
    certainty = "The intervals of the cells that swap overlap, so this may be chance."
    if clear:
        certainty = f"With intervals that do not overlap, {listing(clear, 3)}."
    return (
        f"The order of the cells of {suite} changes. By evalrun: {listing((cell.label for cell in by_evalrun), 8)}. "
        f"By the labels: {listing((cell.label for cell in by_labels), 8)}. {certainty}"
    )
