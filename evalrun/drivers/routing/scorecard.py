"""Routing metrics, over each case's mean across repeats."""

from collections.abc import Mapping, Sequence

from evalrun.base.jsonio import Json
from evalrun.drivers import tallies
from evalrun.drivers.decisions import notes
from evalrun.drivers.decisions.classification import Samples, calibration_report, sweep_curve
from evalrun.drivers.decisions.driver import TOLERANCE
from evalrun.drivers.routing.oracle import LabelRule
from evalrun.drivers.tallies import share
from evalrun.records.metrics import Metric, Scorecard, Table
from evalrun.records.suite import Case
from evalrun.records.trial import TrialSummary
from evalrun.scoring import measure
from evalrun.stats.calibration import Sample

_THRESHOLDS = [step / 100 for step in range(30, 91, 5)]
_LABELS = ("continue", "switch")


def summarise(rule: LabelRule, policy: Json, cases: Mapping[str, Case], trials: Sequence[TrialSummary]) -> Scorecard:
    decisions = notes.decided(trials)
    stated = measure.by_case((case, facts["samples"][rule.question][0]) for case, facts in decisions)
    means = {case: round(sum(values) / len(values), 12) for case, values in stated.items()}
    labels = {case: cases[case].expected["label"] for case in means}
    raw: list[Sample] = [(means[case], labels[case] == rule.positive_label) for case in means]
    samples = Samples(raw)
    lost = {trial.case for trial in trials if trial.errored} - means.keys()

    def recall(*wanted: str) -> Metric:
        right = ((case, rule.verdict(means[case]) == label) for case, label in labels.items() if label in wanted)
        return measure.rate(right, errors=sum(cases[case].expected["label"] in wanted for case in lost))

    metrics = {
        "accuracy": recall(*_LABELS),
        "balancedAccuracy": samples.metric(samples.balanced_accuracy(rule.says_positive)),
        "switchRecall": recall("switch"),
        "auc": samples.metric(samples.auc),
        "brier": samples.metric(samples.brier),
        "ece": samples.metric(samples.ece),
        "agreement": tallies.agreement((case, rule.verdict(v)) for case, values in stated.items() for v in values),
        "onTimeRate": notes.on_time(decisions),
    }
    if not decisions:
        return Scorecard(metrics)
    metrics["accuracy"].chance = tallies.majority_share(list(labels.values()))
    if metrics["balancedAccuracy"].value is not None:
        metrics["balancedAccuracy"].chance = 0.5
        if lost:
            each = [recall(label) for label in _LABELS]
            metrics["balancedAccuracy"].with_errors = sum(m.strict_value or 0 for m in each) / 2

    matrix = tallies.confusion("Confusion matrix", ((labels[c], rule.verdict(means[c])) for c in means), _LABELS)
    sweep = _sweep(raw, rule.positive_label)
    calibration, curves = calibration_report({rule.question: raw})
    tables = [matrix, _production(decisions, labels), sweep, calibration]
    plot = sweep_curve(sweep, sweep.columns[2:])
    return Scorecard(metrics, tables, [*curves, plot], notes.production_warnings(decisions, policy))


def _sweep(samples: Sequence[Sample], positive: str) -> Table:
    negative = "switch" if positive == "continue" else "continue"
    rates = [f"{label} {rate}" for label in (positive, negative) for rate in ("precision", "recall")]
    table = Table(title="Threshold sweep", columns=["threshold", "accuracy", *rates], rows=[])
    positives = sum(truth for _, truth in samples)
    for threshold in _THRESHOLDS:
        above = [truth for stated, truth in samples if stated >= threshold - TOLERANCE]
        hits, below = sum(above), len(samples) - len(above)
        rejections = below - (positives - hits)
        accuracy = share(hits + rejections, len(samples))
        of_positives = [share(hits, len(above)), share(hits, positives)]
        of_negatives = [share(rejections, below), share(rejections, len(samples) - positives)]
        table.rows.append([threshold, accuracy, *of_positives, *of_negatives])
    return table


def _production(decisions: notes.Decided, labels: Mapping[str, str]) -> Table:
    columns = ["verdicts", "accuracy", "right switches", "wrong switches", "missed switches"]
    table = Table(title="Production's verdicts, by trial", columns=columns, rows=[])
    for name, heeds_time in (("as in production", True), ("if never late", False)):
        pairs = [
            (facts["switches"] and not (heeds_time and facts["late"]), labels[case] == "switch")
            for case, facts in decisions
        ]
        right, wrong, missed = pairs.count((True, True)), pairs.count((True, False)), pairs.count((False, True))
        table.rows.append([name, share(len(pairs) - wrong - missed, len(pairs)), right, wrong, missed])
    stays = sum(labels[case] == "continue" for case, _ in decisions)
    table.rows.append(["always continuing", share(stays, len(decisions)), 0, 0, len(decisions) - stays])
    return table
