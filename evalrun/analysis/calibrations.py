"""Fits a calibration for each question and model in a run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalrun.base.errors import listing
from evalrun.base.jsonio import Json
from evalrun.records.run import Results
from evalrun.records.suite import Cell
from evalrun.stats import calibration

_FORMAT_VERSION = 1


@dataclass
class Fit:
    question: str
    model: str
    cases: int
    cells: list[str]
    """The labels of the cells whose answers were pooled."""
    platt: calibration.Platt | None = None
    refusal: str | None = None
    raw_brier: float | None = None
    calibrated_brier: float | None = None
    """Out of fold."""

    def cautions(self) -> Iterator[str]:
        subject = f"{self.question} of {self.model}"
        if self.platt is None:
            yield f"{subject} is not calibrated: {self.refusal}."
            return
        if len(self.cells) > 1:
            yield f"{subject} pools the cells {listing(self.cells, 5)}. If they ask differently, pick one with --cell."
        if self.platt.a <= 0:
            yield f"{subject} does no better than chance here (A is not above 0), so do not rely on its fit."


def fit_calibrations(results: Results, cells: Sequence[Cell]) -> list[Fit]:
    answers: dict[tuple[str, str], list[tuple[tuple[str, str], Json]]] = defaultdict(list)
    labels: dict[tuple[str, str], set[str]] = defaultdict(set)
    for cell in cells:
        for trial in results.summaries(cell):
            if not trial.scored:
                continue
            facts = trial.facts or {}
            for question, sample in facts.get("samples", {}).items():
                answers[facts["model"], question].append(((trial.suite, trial.case), {question: sample}))
                labels[facts["model"], question].add(cell.label)
    fits = []
    for model, question in sorted(answers):
        samples = calibration.case_means(answers[model, question])[question]
        fit = Fit(question, model, len(samples), sorted(labels[model, question]), refusal=calibration.too_few(samples))
        if not fit.refusal:
            fit.platt, fit.raw_brier = calibration.fit(samples), calibration.brier(samples)
            fit.calibrated_brier = calibration.brier(calibration.out_of_fold(samples))
        fits.append(fit)
    return fits


def calibration_file(fits: Sequence[Fit]) -> Json:
    """What a suite's `calibrationFile` holds."""
    entries = [
        {"question": fit.question, "model": fit.model, "A": fit.platt.a, "B": fit.platt.b, "cases": fit.cases}
        for fit in fits
        if fit.platt
    ]
    return {"formatVersion": _FORMAT_VERSION, "calibrations": entries}
