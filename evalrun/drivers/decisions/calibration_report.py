"""The table and curves that show whether stated probabilities come true."""

from collections.abc import Sequence

from evalrun.records.metrics import Curve, Scorecard, Table
from evalrun.stats import calibration, classification
from evalrun.stats.calibration import Sample


def add_calibration(card: Scorecard, by_question: dict[str, list[Sample]]) -> None:
    """Raw figures beside those that a calibration would give on cases that it has not seen."""
    table = Table(title="Calibration", columns=["question", "values", "cases", "Brier", "ECE", "AUC"], rows=[])
    for question, raw in by_question.items():
        versions = {"raw": raw}
        if not calibration.too_few(raw):
            versions["calibrated, out of fold"] = calibration.out_of_fold(raw)
        table.rows += [[question, name, len(samples), *_figures(samples)] for name, samples in versions.items()]
        series = {name: _reliability(samples) for name, samples in versions.items()}
        title = f"Calibration of {question}"
        card.curves.append(Curve(title=title, x_label="stated", y_label="observed", series=series, diagonal=True))
    if table.rows:
        card.tables.append(table)


def _figures(samples: Sequence[Sample]) -> list[float | None]:
    by_case = {str(number): sample for number, sample in enumerate(samples)}
    estimates = classification.calibration_error(by_case), classification.auc(by_case)
    return [calibration.brier(samples), *(estimate.value if estimate else None for estimate in estimates)]


def _reliability(samples: Sequence[Sample]) -> list[tuple[float, float]]:
    bins: dict[int, list[Sample]] = {}
    for stated, truth in sorted(samples):
        bins.setdefault(classification.bin_of(stated), []).append((stated, truth))
    return [(sum(p for p, _ in held) / len(held), sum(t for _, t in held) / len(held)) for held in bins.values()]
