"""Fits a calibration for each question and model in a run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from evalrun.core import calibration
from evalrun.core.jsonio import Json
from evalrun.core.run import Results
from evalrun.core.suite import Cell
from evalrun.core.version import FORMAT_VERSION


@dataclass
class Fit:
    question: str
    model: str
    cases: int
    platt: calibration.Platt | None = None
    refusal: str | None = None
    raw_brier: float | None = None
    calibrated_brier: float | None = None
    """Out of fold."""


def _brier(samples: Sequence[calibration.Sample]) -> float:
    return sum((stated - truth) ** 2 for stated, truth in samples) / len(samples)


def fit_calibrations(results: Results, cells: Sequence[Cell]) -> list[Fit]:
    by_model: dict[str, list[tuple[tuple[str, str], Json]]] = defaultdict(list)
    for cell in cells:
        for trial in results.briefs(cell):
            if trial.scored and trial.facts and trial.facts.get("samples"):
                by_model[trial.facts["model"]].append(((trial.suite, trial.case), trial.facts["samples"]))
    fits = []
    for model, trials in sorted(by_model.items()):
        for question, samples in sorted(calibration.case_means(trials).items()):
            fits.append(fit := Fit(question, model, len(samples), refusal=calibration.too_few(samples)))
            if not fit.refusal:
                fit.platt, fit.raw_brier = calibration.fit(samples), _brier(samples)
                fit.calibrated_brier = _brier(calibration.out_of_fold(samples))
    return fits


def calibration_file(fits: Sequence[Fit]) -> Json:
    """What a suite's `calibrationFile` holds."""
    entries = [
        {"question": fit.question, "model": fit.model, "A": fit.platt.a, "B": fit.platt.b, "cases": fit.cases}
        for fit in fits
        if fit.platt
    ]
    return {"formatVersion": FORMAT_VERSION, "calibrations": entries}
