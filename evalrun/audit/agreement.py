"""Compares a run's verdicts with a labels file."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import get_args

from evalrun.audit.labelling import seed_of
from evalrun.audit.matching import CellAnswers, Match, RunIndex, TrialId
from evalrun.audit.sheet import read_sheet
from evalrun.base.errors import listing
from evalrun.base.text import plural
from evalrun.loading.decoding import Warn, shown
from evalrun.records.audit import (
    Annotators,
    Audit,
    CellAudit,
    Disagreement,
    Estimate,
    Sampling,
    Tracking,
    WithoutVerdict,
)
from evalrun.records.run import Results
from evalrun.records.suite import Cell, SuiteHeader
from evalrun.stats.agreement import Confusion, among_people, best_threshold, corrected_rate
from evalrun.stats.classification import auc

# A threshold fitted to the labels gains about this much by luck alone.
_LEAST_GAIN = 0.05
_SAMPLING_DOUBTS: dict[Sampling, str] = {
    "skipped": "some drawn trials were passed over, so the labels may not be a random sample",
    "changed": "some drawn answers have changed, so the labels that are left are no random sample",
    "unknown": "the labels are not a random sample that evalrun label drew",
}


class _Labels:
    """What people said of one cell's answers."""

    def __init__(self, matches: Sequence[Match]) -> None:
        self.rows = len(matches)
        self.listed = {match.trial_id for match in matches}
        self.stale: set[TrialId] = set()
        self.by_person: dict[TrialId, dict[str, bool]] = defaultdict(dict)
        for row, trial_id, is_current in matches:
            if row.label is not None and is_current:
                self.by_person[trial_id][row.annotator] = row.label
            elif row.label is not None:
                self.stale.add(trial_id)
        self.majority: dict[TrialId, bool] = {}
        for trial_id, labels in self.by_person.items():
            if lead := 2 * sum(labels.values()) - len(labels):
                self.majority[trial_id] = lead > 0

    def among(self, trial_ids: Iterable[TrialId]) -> dict[TrialId, bool]:
        return {trial_id: self.majority[trial_id] for trial_id in trial_ids if trial_id in self.majority}


def audit_run(results: Results, file: Path, warn: Warn = lambda message: None) -> Audit:
    """Raises UsageError for a labels file that is unreadable, or does not fit the run."""
    index = RunIndex(results)
    matches = index.match(read_sheet(file, warn))
    by_cell: dict[tuple[str, str], list[Match]] = defaultdict(list)
    for match in matches:
        by_cell[match.trial_id.suite, match.trial_id.cell].append(match)
    audit = Audit(labels=shown(file), cells=[])
    order_notes = []
    for suite in results.run.suites:
        cells = []
        without_verdict: list[tuple[Mapping[str, float], bool]] = []
        for cell in results.run.cells_of(suite):
            answers, labels = index.answers[suite.id, cell.label], _Labels(by_cell[suite.id, cell.label])
            cells.append(_audit_cell(cell, answers, labels))
            for trial_id, label in labels.among(answers.without_verdict).items():
                without_verdict.append((answers.without_verdict[trial_id], label))
        audit.cells += cells
        audit.tracking += _tracking(suite, without_verdict)
        if len(compared := [cell for cell in cells if cell.labelled]) > 1:
            swaps = _swaps(compared)
            audit.order_changes = bool(audit.order_changes or swaps)
            order_notes.append(_order_note(suite.id, compared, swaps))
    audit.stale = sum(cell.stale for cell in audit.cells)
    audit.notes = [
        *_stale_note(matches, audit.stale),
        *_tie_notes(audit),
        *_sampling_notes(audit),
        *order_notes,
        *_threshold_notes(audit),
    ]
    return audit


def _audit_cell(cell: Cell, answers: CellAnswers, labels: _Labels) -> CellAudit:
    verdicts, given = answers.judged, labels.among(answers.judged)
    confusion = Confusion.of((verdicts[trial_id].passed, label) for trial_id, label in given.items())
    passed = sum(verdict.passed for verdict in verdicts.values())
    corrected = Estimate(*corrected_rate(passed, len(verdicts) - passed, confusion)) if given else Estimate()
    disagreements = []
    for trial_id, label in given.items():
        if label != verdicts[trial_id].passed:
            contradicted = [check.oracle for check in verdicts[trial_id].checks if check.passed != label]
            disagreements.append(Disagreement(trial_id.case, trial_id.repeat, label, contradicted))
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
        disagreements=disagreements,
        rows=labels.rows,
        stale=len(labels.stale),
        sampling=_sampling(answers, labels),
        without_verdict=_without_verdict(answers.without_verdict.keys(), labels),
        annotators=_annotators(labels),
    )


def _without_verdict(trial_ids: Collection[TrialId], labels: _Labels) -> WithoutVerdict | None:
    if not trial_ids:
        return None
    given = Confusion.of((True, label) for label in labels.among(trial_ids).values())
    rate = Estimate(*corrected_rate(len(trial_ids), 0, given)) if given.labelled else Estimate()
    return WithoutVerdict(len(trial_ids), given.labelled, rate)


def _annotators(labels: _Labels) -> Annotators | None:
    shared = [list(given.values()) for given in labels.by_person.values() if len(given) > 1]
    if not shared:
        return None
    pairs = among_people(shared)
    ties = [trial_id.case for trial_id in labels.by_person if trial_id not in labels.majority]
    return Annotators(len(shared), pairs.agreement, pairs.kappa, list(dict.fromkeys(ties)))


def _tracking(suite: SuiteHeader, labelled: Sequence[tuple[Mapping[str, float], bool]]) -> list[Tracking]:
    """For each metric of quality that tells these answers apart, the best first."""
    tracked = []
    for spec in suite.metrics:
        pairs = [(spec.direction * values[spec.name], label) for values, label in labelled if spec.name in values]
        area = auc({str(number): pair for number, pair in enumerate(pairs)})
        fitted = best_threshold(pairs)
        if spec.quality and area and fitted:
            threshold, agreement = fitted
            right = fmean(label for _, label in pairs)
            chance = max(right, 1 - right)
            threshold *= spec.direction
            tracked.append(Tracking(suite.id, spec.name, len(pairs), Estimate(*area), threshold, agreement, chance))
    return sorted(tracked, key=lambda one: one.auc.value or 0.0, reverse=True)


def _sampling(answers: CellAnswers, labels: _Labels) -> Sampling | None:
    """The answers with a verdict and those without are drawn apart, and the worse of the two counts."""
    found: set[Sampling] = set()
    for kind in (answers.judged.keys(), answers.without_verdict.keys()):
        labelled = labels.by_person.keys() & kind
        if not labelled:
            continue
        if seed_of(labelled, kind) is not None:
            found.add("random")
        elif seed_of(labels.listed & kind, kind) is None:
            found.add("unknown")
        else:
            found.add("changed" if (labels.stale & kind) - labelled else "skipped")
    return next((sampling for sampling in reversed(get_args(Sampling)) if sampling in found), None)


def _stale_note(matches: Sequence[Match], count: int) -> Iterator[str]:
    if count:
        cases = [trial_id.case for row, trial_id, is_current in matches if not is_current and row.label is not None]
        yield f"Left out, as the answer has changed or is gone: {plural(count, 'label')} ({listing(cases, 5)})."


def _tie_notes(audit: Audit) -> Iterator[str]:
    for cell in audit.cells:
        if cell.annotators and cell.annotators.ties:
            yield f"{audit.name_of(cell)}: left out, as the labels tie: {listing(cell.annotators.ties, 20)}."


def _threshold_notes(audit: Audit) -> Iterator[str]:
    for fit in audit.tracking:
        if fit.metric != "completeness":
            continue
        config = f'{{"passAt": {fit.threshold:g}}}'
        if fit.agreement - fit.chance >= _LEAST_GAIN:
            yield f"{fit.suite}: for a verdict on long references, give reference-answer the config {config}."
        else:
            yield f"{fit.suite}: even {config} does little better than one verdict for every answer. Use a judge."
    if audit.tracking:
        yield (
            "A threshold is fitted to these labels, so it agrees with them better than it will with others. "
            "Check it on a fresh sample, with evalrun label --seed."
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
