"""How production would see an answer: calibrated where it can be, and perhaps too late."""

from collections.abc import Sequence
from typing import NamedTuple

from evalrun.base.jsonio import Json
from evalrun.records.metrics import Metric, MetricSpec
from evalrun.records.suite import SuiteHeader
from evalrun.records.trial import Output, TrialSummary
from evalrun.stats import measure
from evalrun.stats.calibration import Platt
from evalrun.stats.intervals import Groups

TOLERANCE = 1e-9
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

    def calibrates(self, question: str) -> bool:
        return question in self._fits

    def value(self, question: str, raw: float) -> float:
        return Platt(*self._fits[question]).apply(raw) if question in self._fits else raw


class Answered(NamedTuple):
    """A scored trial."""

    case: str
    facts: Json


def answered(trials: Sequence[TrialSummary]) -> list[Answered]:
    return [Answered(trial.case, trial.facts) for trial in trials if trial.scored and trial.facts]


def on_time(answers: Sequence[Answered], groups: Groups) -> Metric:
    timed = ((case, not facts["late"]) for case, facts in answers if facts["late"] is not None)
    return measure.rate(timed, groups=groups)


def production_warnings(answers: Sequence[Answered], policy: Json) -> list[str]:
    warnings = []
    if any(facts["late"] is None for _, facts in answers):
        warnings.append("some outputs have no latency, and are taken to be in time")
    if bare := sum("bareName" in facts for _, facts in answers):
        warnings.append(f"{bare:,} of {len(answers):,} replies state no confidence, and are taken to be certain")
    consequence = "never acts (requireCalibration)" if policy["requireCalibration"] else "is judged on raw values"
    for model, questions in sorted({(facts["model"], tuple(facts["uncalibrated"])) for _, facts in answers}):
        if questions:
            warnings.append(f"with no calibration of {' and '.join(questions)} for {model}, it {consequence}")
    return warnings
