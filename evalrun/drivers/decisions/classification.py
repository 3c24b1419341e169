"""Metrics of a probability against a true or false label, one sample a case."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from evalrun.records.metrics import Curve, Metric, Table
from evalrun.stats import calibration, intervals
from evalrun.stats.calibration import Sample

Floats = np.typing.NDArray[np.float64]
_BINS = 10


def _bin(probability: float) -> int:
    # The nudge keeps a mean such as 0.39999999999999997 in the bin of 0.4.
    return min(int(probability * _BINS + 1e-9), _BINS - 1)


class Samples:
    """Each statistic takes a row of counts for each resample, so one formula gives value and interval."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        kinds = Counter(samples)
        ordered = sorted(kinds)
        self._counts = [kinds[kind] for kind in ordered]
        self._stated = np.array([probability for probability, _ in ordered], dtype=np.float64)
        self._true = np.array([truth for _, truth in ordered], dtype=np.float64)
        self._bins = np.eye(_BINS)[[_bin(probability) for probability, _ in ordered]]

    def auc(self, counts: Floats) -> Floats:
        """The chance that a true case is ranked above a false one; ties count half."""
        starts = np.unique(self._stated, return_index=True)[1]
        true = np.add.reduceat(counts * self._true, starts, axis=1)
        false = np.add.reduceat(counts * (1 - self._true), starts, axis=1)
        wins = (true * (false.cumsum(axis=1) - false / 2)).sum(axis=1)
        return np.asarray(wins / (true.sum(axis=1) * false.sum(axis=1)))

    def brier(self, counts: Floats) -> Floats:
        return np.asarray(counts @ (self._stated - self._true) ** 2 / counts.sum(axis=1))

    def ece(self, counts: Floats) -> Floats:
        gaps = self._bins * (self._true - self._stated)[:, None]
        return np.asarray(np.abs(counts @ gaps).sum(axis=1) / counts.sum(axis=1))

    def balanced_accuracy(self, says_true: Callable[[float], bool]) -> Callable[[Floats], Floats]:
        said = np.array([says_true(stated) for stated in self._stated], dtype=np.float64)
        true, false = self._true, 1 - self._true

        def mean_recall(counts: Floats) -> Floats:
            recall_of_true = counts @ (said * true) / (counts @ true)
            recall_of_false = counts @ ((1 - said) * false) / (counts @ false)
            return np.asarray((recall_of_true + recall_of_false) / 2)

        return mean_recall

    def value(self, statistic: Callable[[Floats], Floats]) -> float | None:
        if not self._counts:
            return None
        with np.errstate(invalid="ignore", divide="ignore"):
            value = float(statistic(np.array([self._counts], dtype=np.float64))[0])
        return None if np.isnan(value) else value

    def metric(self, statistic: Callable[[Floats], Floats]) -> Metric:
        if (value := self.value(statistic)) is None:
            return Metric()
        low, high = intervals.bootstrap(self._counts, statistic) or (None, None)
        return Metric(value=value, n=sum(self._counts), cases=sum(self._counts), low=low, high=high)


def _reliability(samples: Sequence[Sample]) -> list[tuple[float, float]]:
    bins: dict[int, list[Sample]] = {}
    for sample in sorted(samples):
        bins.setdefault(_bin(sample[0]), []).append(sample)
    return [(sum(p for p, _ in held) / len(held), sum(t for _, t in held) / len(held)) for held in bins.values()]


def calibration_report(by_question: dict[str, list[Sample]]) -> tuple[Table, list[Curve]]:
    """Raw figures beside those that a calibration would give on cases that it has not seen."""
    table = Table(title="Calibration", columns=["question", "values", "cases", "Brier", "ECE", "AUC"], rows=[])
    curves = []
    for question, raw in by_question.items():
        versions = {"raw": raw}
        if not calibration.too_few(raw):
            versions["calibrated, out of fold"] = calibration.out_of_fold(raw)
        for name, samples in versions.items():
            held = Samples(samples)
            table.rows.append([question, name, len(samples), *map(held.value, (held.brier, held.ece, held.auc))])
        series = {name: _reliability(samples) for name, samples in versions.items()}
        curves.append(
            Curve(
                title=f"Calibration of {question}", x_label="stated", y_label="observed", series=series, diagonal=True
            )
        )
    return table, curves


def sweep_curve(table: Table, columns: Sequence[str]) -> Curve:
    """Plots some columns of a table whose first column is the threshold."""
    series = {}
    for name in columns:
        points = [(row[0], row[table.columns.index(name)]) for row in table.rows]
        series[name] = [(float(x), float(y)) for x, y in points if x is not None and y is not None]
    return Curve(title=table.title, x_label="threshold", y_label="rate", series=series)
