"""How production would see an answer, after calibration and its time limit; and the table of calibration."""

from collections.abc import Sequence

from evalrun.base.jsonio import Json
from evalrun.drivers.tallies import Answered
from evalrun.records.metrics import Curve, Metric, MetricSpec, Scorecard, Table
from evalrun.records.suite import SuiteHeader
from evalrun.records.trial import Output
from evalrun.stats import calibration, classification, measure
from evalrun.stats.calibration import Platt, Sample
from evalrun.stats.intervals import Groups

ON_TIME = MetricSpec(name="onTimeRate", label="On time", unit="rate", quality=False)


class ProductionView:
    def __init__(self, suite: SuiteHeader, output: Output, needs: tuple[str, ...]) -> None:
        """`needs` names the questions that must have a calibration for the model to count as calibrated."""
        self.policy: Json = suite.options["policy"]
        self._model = output["model"]
        self._states_confidence = "confidence" not in output.get("implied", ())
        self._fits = suite.options["calibration"].get(self._model, {})
        self._uncalibrated = [question for question in needs if question not in self._fits]
        self.calibrated = not self._uncalibrated
        self.may_act = self.calibrated or not self.policy["requireCalibration"]
        latency = output["latencyMs"]
        self.late: bool | None = None if latency is None else latency > self.policy["timeoutMs"]

    def facts(self) -> Json:
        facts = {"model": self._model, "late": self.late, "uncalibrated": self._uncalibrated}
        return facts if self._states_confidence else facts | {"bareName": True}

    def has_fit(self, question: str) -> bool:
        return question in self._fits

    def calibrate(self, question: str, raw: float) -> float:
        return Platt(*self._fits[question]).apply(raw) if question in self._fits else raw


def on_time(answers: Sequence[Answered], groups: Groups) -> Metric:
    timed = ((case, not facts["late"]) for case, facts in answers if facts["late"] is not None)
    return measure.rate(timed, groups=groups)


def add_warnings(card: Scorecard, answers: Sequence[Answered], policy: Json) -> None:
    if any(facts["late"] is None for _, facts in answers):
        card.warnings.append("some outputs have no latency, and are taken to be in time")
    if bare := sum("bareName" in facts for _, facts in answers):
        card.warnings.append(f"{bare:,} of {len(answers):,} replies state no confidence, and are taken to be certain")
    uncalibrated = {(facts["model"], tuple(facts["uncalibrated"])) for _, facts in answers if facts["uncalibrated"]}
    for model, questions in sorted(uncalibrated):
        lack = f"with no calibration of {' and '.join(questions)} for {model}"
        if policy["requireCalibration"]:
            card.warnings.append(f"{lack}, it never acts (requireCalibration)")
        else:
            card.notes.append(f"{lack}, it is judged on raw values")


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
    """Brier, ECE and AUC."""
    by_case = {str(number): sample for number, sample in enumerate(samples)}
    ece, auc = classification.calibration_error(by_case), classification.auc(by_case)
    return [calibration.brier(samples), ece.value if ece else None, auc.value if auc else None]


def _reliability(samples: Sequence[Sample]) -> list[tuple[float, float]]:
    """For each bin, the mean stated probability and the observed rate."""
    bins: dict[int, list[Sample]] = {}
    for stated, truth in sorted(samples):
        bins.setdefault(classification.bin_of(stated), []).append((stated, truth))
    points = []
    for held in bins.values():
        probabilities, truths = zip(*held, strict=True)
        points.append((sum(probabilities) / len(held), sum(truths) / len(held)))
    return points
