"""Routing's metrics: those of the raw likelihood, and those of what production would do."""

from collections.abc import Mapping, Sequence

from evalrun.drivers import tallies
from evalrun.drivers.decisions import production
from evalrun.drivers.routing.oracle import NAME, LabelRule
from evalrun.drivers.tallies import rate_spec
from evalrun.records.metrics import Metric, MetricSpec
from evalrun.records.suite import Case
from evalrun.records.trial import TrialSummary
from evalrun.stats import classification, measure

LABELS = ("continue", "switch")
SPECS = (
    rate_spec("accuracy", "Accuracy", headline=True),
    MetricSpec(name="balancedAccuracy", label="Balanced accuracy", headline=True),
    rate_spec("switchRecall", "Switch recall", headline=True),
    rate_spec("productionSwitchRecall", "Production switch recall", headline=True),
    rate_spec("productionFalseSwitchRate", "Production false switches", higher_is_better=False),
    MetricSpec(name="auc", label="AUC"),
    MetricSpec(name="brier", label="Brier", per_case=True, higher_is_better=False),
    MetricSpec(name="ece", label="ECE", higher_is_better=False),
    tallies.AGREEMENT,
    production.ON_TIME,
)


def trial_values(label: str, trial: TrialSummary) -> dict[str, float]:
    if label not in LABELS or not trial.facts:
        return {}
    ((stated, truth),) = trial.facts["samples"].values()
    switches = int(trial.facts["switches"] and not trial.facts["late"])
    values = {"brier": (stated - truth) ** 2}
    values["productionSwitchRecall" if label == "switch" else "productionFalseSwitchRate"] = switches
    for check in trial.checks:
        if check.oracle == NAME:
            values["accuracy"] = int(check.passed)
            if label == "switch":
                values["switchRecall"] = int(check.passed)
    return values


class Likelihoods:
    """Each labelled case's likelihood, as the mean over its repeats."""

    def __init__(self, rule: LabelRule, cases: Mapping[str, Case], trials: Sequence[TrialSummary]) -> None:
        self.rule = rule
        self.labels = {trial.case: cases[trial.case].expected["label"] for trial in trials}
        labelled = [trial for trial in trials if self.labels[trial.case] in LABELS]
        self.groups = tallies.groups_in(cases, labelled)
        self.answers = production.answered(labelled)
        self.erred = [trial.case for trial in labelled if trial.errored]
        self._stated = measure.by_case((case, facts["samples"][rule.question][0]) for case, facts in self.answers)
        self.means = {case: round(sum(values) / len(values), 12) for case, values in self._stated.items()}
        self.samples = {case: (mean, self.labels[case] == rule.positive_label) for case, mean in self.means.items()}
        self.lost = sorted(set(self.erred) - self.means.keys())
        """The cases with no score, as every repeat erred."""

    def metrics(self) -> dict[str, Metric]:
        """Those that are more than the mean of the trials' values."""
        accuracy = self._recall(*LABELS)
        accuracy.chance = tallies.majority_share([self.labels[case] for case in self.means])
        squared_errors = ((case, (stated - truth) ** 2) for case, (stated, truth) in self.samples.items())
        verdicts = ((case, self.rule.verdict(value)) for case, values in self._stated.items() for value in values)
        return {
            "accuracy": accuracy,
            "balancedAccuracy": self._balanced_accuracy(),
            "switchRecall": self._recall("switch"),
            "auc": self._metric(classification.auc(self.samples, self.groups)),
            "brier": measure.average(squared_errors, groups=self.groups),
            "ece": self._metric(classification.calibration_error(self.samples, self.groups)),
            "agreement": tallies.agreement(verdicts, self.groups),
            "onTimeRate": production.on_time(self.answers, self.groups),
        }

    def _recall(self, *wanted: str) -> Metric:
        right = [
            (case, self.rule.verdict(mean) == self.labels[case])
            for case, mean in self.means.items()
            if self.labels[case] in wanted
        ]
        return measure.rate(right, errors=sum(self.labels[case] in wanted for case in self.lost), groups=self.groups)

    def _balanced_accuracy(self) -> Metric:
        metric = self._metric(classification.balanced_accuracy(self.samples, self.rule.says_positive, self.groups))
        if metric.value is not None:
            metric.chance = 0.5
            if self.lost:
                metric.with_errors = sum(self._recall(label).strict_value or 0 for label in LABELS) / 2
        return metric

    def _metric(self, estimate: classification.Estimate | None) -> Metric:
        if estimate is None:
            return Metric()
        size = len(self.samples)
        return Metric(value=estimate.value, n=size, cases=size, low=estimate.low, high=estimate.high)
