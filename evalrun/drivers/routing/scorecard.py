"""A routing cell's metrics, tables and warnings: those of the raw likelihood, and of what production would do."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from evalrun.base.jsonio import Json
from evalrun.drivers import tallies
from evalrun.drivers.decisions import production
from evalrun.drivers.decisions.thresholds import NEVER, Candidate, Floats, Rate, Sweep, Tally, Threshold
from evalrun.drivers.routing.oracle import NAME, LabelRule
from evalrun.drivers.tallies import rate_spec, share
from evalrun.records.limits import Gate
from evalrun.records.metrics import Metric, MetricSpec, Scorecard, Table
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
_USUAL_THRESHOLDS = [step / 100 for step in range(30, 91, 5)]
# By this much, production's switch recall must trail the likelihood's to be warned of.
_WIDE_GAP = 0.2


def _switches_in_time(facts: Json) -> bool:
    return bool(facts["switches"] and not facts["late"])


def trial_values(label: str, trial: TrialSummary) -> dict[str, float]:
    if label not in LABELS or not trial.facts:
        return {}
    ((stated, truth),) = trial.facts["samples"].values()
    switches = int(_switches_in_time(trial.facts))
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
        self.answers = tallies.answered(labelled)
        self.erred = [trial.case for trial in labelled if trial.errored]
        self._stated = measure.by_case((case, facts["samples"][rule.question][0]) for case, facts in self.answers)
        self.means = {case: round(sum(values) / len(values), 12) for case, values in self._stated.items()}
        self.samples = {case: (mean, self.labels[case] == rule.positive_label) for case, mean in self.means.items()}
        self.lost = sorted(set(self.erred) - self.means.keys())
        """The cases with no score, as every repeat erred."""

    def metrics(self) -> dict[str, Metric]:
        """The metrics that are more than the mean of the trials' values."""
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
        """Of the cases with these labels, the share with the right verdict."""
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


def summarise(likelihoods: Likelihoods, policy: Json, gate: Gate, cases: Mapping[str, Case]) -> Scorecard:
    card, rule = Scorecard(likelihoods.metrics()), likelihoods.rule
    if not likelihoods.answers:
        return card
    if (balanced := card.metrics["balancedAccuracy"].value) is not None and balanced <= 0.5:
        card.no_skill = "tells a switch from a continuation no better than a router that never switches"
    verdicts = ((likelihoods.labels[case], rule.verdict(mean)) for case, mean in likelihoods.means.items())
    matrix = tallies.confusion("Confusion matrix", verdicts, LABELS)
    card.tables = [matrix, _production_table(likelihoods), _by_agent(likelihoods, cases)]
    if gap := _gap_warning(likelihoods, policy):
        card.warnings.append(gap)
    production.add_warnings(card, likelihoods.answers, policy)
    _oracle_sweep(likelihoods).add_to(card, gate)
    # The first release did not store the confidence of a switch.
    if all("strength" in facts for _, facts in likelihoods.answers):
        _production_sweep(likelihoods, policy).add_to(card, gate)
    production.add_calibration(card, {rule.question: list(likelihoods.samples.values())})
    return card


def _production_table(likelihoods: Likelihoods) -> Table:
    answers, labels = likelihoods.answers, likelihoods.labels
    columns = ["verdicts", "accuracy", "right switches", "wrong switches", "missed switches"]
    table = Table(title="Production's verdicts, by trial", columns=columns, rows=[])
    due = sum(labels[case] == "switch" for case, _ in answers)
    switched = {
        "as in production": [case for case, facts in answers if _switches_in_time(facts)],
        "if never late": [case for case, facts in answers if facts["switches"]],
        "always continuing": [],
    }
    for name, switches in switched.items():
        right = sum(labels[case] == "switch" for case in switches)
        wrong, missed = len(switches) - right, due - right
        table.rows.append([name, share(len(answers) - wrong - missed, len(answers)), right, wrong, missed])
    return table


def _by_agent(likelihoods: Likelihoods, cases: Mapping[str, Case]) -> Table:
    """How well production leaves each agent."""
    hits: dict[str, tallies.Hits] = defaultdict(tallies.Hits)
    for case, facts in likelihoods.answers:
        of_agent = hits[str(cases[case].input["previous_agent"]["id"])]
        due, switches = likelihoods.labels[case] == "switch", _switches_in_time(facts)
        of_agent.labelled += due
        of_agent.picked += switches
        of_agent.right += due and switches
    return Table(
        title="By agent, weakest first: production's switches away from it",
        columns=["previous agent", "labelled", "made", "precision", "recall", "F1"],
        rows=[[agent, *hits[agent].figures()] for agent in tallies.weakest_first(hits)],
    )


def _gap_warning(likelihoods: Likelihoods, policy: Json) -> str | None:
    """Warns where production makes far fewer switches than `switchRecall`, which reads the likelihood alone."""
    due = [answer for answer in likelihoods.answers if likelihoods.labels[answer.case] == "switch"]
    called = [facts for case, facts in due if likelihoods.rule.verdict(likelihoods.means[case]) == "switch"]
    made = sum(_switches_in_time(facts) for _, facts in due)
    if not due or (len(called) - made) / len(due) < _WIDE_GAP:
        return None
    reasons = Counter(_why_it_stays(facts, policy) for facts in called if not _switches_in_time(facts))
    return (
        f"production would make {made} of {len(due)} switches, though switchRecall counts {len(called)}: "
        f"mostly, {reasons.most_common(1)[0][0]} (gate productionSwitchRecall to catch this)"
    )


def _why_it_stays(facts: Json, policy: Json) -> str:
    if facts["switches"]:
        return f"the answer takes over {policy['timeoutMs']:g} ms"
    if facts["uncalibrated"] and policy["requireCalibration"]:
        return "the model has no calibration"
    if facts.get("strength", 0) is None:
        return "route names the previous agent"
    return f"the confidence is under {policy['minConfidence']:g}"


def _oracle_sweep(likelihoods: Likelihoods) -> Sweep:
    rule, labels = likelihoods.rule, likelihoods.labels
    positive = rule.positive_label
    negative = "switch" if positive == "continue" else "continue"

    def accuracy(tally: Tally) -> Floats:
        return (tally.acted(positive) + tally.held(negative)) / tally.total(*LABELS)

    def positive_recall(tally: Tally) -> Floats:
        return tally.acted(positive) / tally.total(positive)

    def negative_recall(tally: Tally) -> Floats:
        return tally.held(negative) / tally.total(negative)

    def balanced_accuracy(tally: Tally) -> Floats:
        return (positive_recall(tally) + negative_recall(tally)) / 2

    gated_as = {"switch": "switchRecall", "continue": ""}
    rates = [
        Rate(accuracy, "accuracy", "accuracy"),
        Rate(balanced_accuracy, metric="balancedAccuracy"),
        Rate(lambda tally: tally.acted(positive) / tally.acted(*LABELS), f"{positive} precision"),
        Rate(positive_recall, f"{positive} recall", gated_as[positive], favours="low"),
        Rate(lambda tally: tally.held(negative) / tally.held(*LABELS), f"{negative} precision"),
        Rate(negative_recall, f"{negative} recall", gated_as[negative], favours="high"),
    ]
    candidates = [Candidate(case, labels[case], mean) for case, mean in likelihoods.means.items()]
    always_wrong = {positive: NEVER, negative: math.inf}
    candidates += [Candidate(case, labels[case], always_wrong[labels[case]], erred=True) for case in likelihoods.lost]
    threshold = Threshold(
        "Threshold sweep", "oracle threshold", rule.threshold, rates, balanced_accuracy, _USUAL_THRESHOLDS
    )
    return Sweep(threshold, candidates, likelihoods.groups)


def _production_sweep(likelihoods: Likelihoods, policy: Json) -> Sweep:
    def recall(tally: Tally) -> Floats:
        return tally.acted("switch") / tally.total("switch")

    def false_switches(tally: Tally) -> Floats:
        return tally.acted("continue") / tally.total("continue")

    rates = [
        Rate(recall, "switch recall", "productionSwitchRecall", favours="low"),
        Rate(lambda tally: tally.acted("switch") / tally.acted(*LABELS), "switch precision"),
        Rate(false_switches, "false switches", "productionFalseSwitchRate", favours="high"),
    ]
    labels = likelihoods.labels
    candidates = [
        Candidate(case, "switch", NEVER, erred=True) for case in likelihoods.erred if labels[case] == "switch"
    ]
    for case, facts in likelihoods.answers:
        stays_anyway = facts["strength"] is None or facts["late"]
        candidates.append(Candidate(case, labels[case], NEVER if stays_anyway else facts["strength"]))
    threshold = Threshold(
        "Sweep of minConfidence",
        "policy.minConfidence",
        policy["minConfidence"],
        rates,
        merit=lambda tally: recall(tally) - false_switches(tally),
    )
    return Sweep(threshold, candidates, likelihoods.groups)
