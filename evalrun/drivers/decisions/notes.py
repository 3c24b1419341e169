"""The metrics and warnings that follow from production's deadline and calibration."""

from collections.abc import Sequence

from evalrun.base.jsonio import Json
from evalrun.records.metrics import Metric, MetricSpec
from evalrun.records.trial import TrialSummary
from evalrun.scoring import measure

ON_TIME = MetricSpec(name="onTimeRate", label="On time", unit="rate", quality=False)

Decided = Sequence[tuple[str, Json]]
"""The case and the facts of each scored trial."""


def decided(trials: Sequence[TrialSummary]) -> Decided:
    return [(trial.case, trial.facts) for trial in trials if trial.scored and trial.facts]


def on_time(decisions: Decided) -> Metric:
    return measure.rate((case, not facts["late"]) for case, facts in decisions if facts["late"] is not None)


def production_warnings(decisions: Decided, policy: Json) -> list[str]:
    warnings = []
    if any(facts["late"] is None for _, facts in decisions):
        warnings.append("some outputs have no latency, and are taken to be in time")
    consequence = "never acts (requireCalibration)" if policy["requireCalibration"] else "is judged on raw values"
    for model, questions in sorted({(facts["model"], tuple(facts["uncalibrated"])) for _, facts in decisions}):
        if questions:
            warnings.append(f"with no calibration of {' and '.join(questions)} for {model}, it {consequence}")
    return warnings
