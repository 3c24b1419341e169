"""Answer pass rate, context pass rate, and context recall, precision and F1."""

from collections.abc import Iterator, Sequence

from evalrun.records.metrics import Metric, MetricSpec
from evalrun.records.suite import Case
from evalrun.records.trial import TrialSummary

METRICS = (
    MetricSpec(name="answerPassRate", label="Answer pass", unit="rate", headline=True, per_case=True, category="ANS"),
    MetricSpec(name="contextPassRate", label="Context pass", unit="rate", headline=True, per_case=True, category="CTX"),
    MetricSpec(name="contextF1", label="Context F1", headline=True, per_case=True),
    MetricSpec(name="contextRecall", label="Context recall", per_case=True),
    MetricSpec(name="contextPrecision", label="Context precision", per_case=True),
)
_CHECKED_KEYS = {
    "answerPassRate": ("intents", "answerMustMention", "answerMustNotContain", "rubric", "answer", "unanswerable"),
    "contextPassRate": ("contextMustMention", "contextMustNotMention", "documents"),
}


def context_f1(recall: float, precision: float) -> float:
    total = recall + precision
    return 2 * recall * precision / total if total else 0.0


def rates_at_stake(case: Case, *, checks_every_case: bool) -> Iterator[str]:
    """`checks_every_case` when an oracle applies whatever a case expects, so that any error may hide a failure."""
    for name, keys in _CHECKED_KEYS.items():
        if checks_every_case or any(key in case.expected for key in keys):
            yield name


def context_values(case: Case, trial: TrialSummary) -> dict[str, float]:
    scores = {check.oracle: check.score or 0.0 for check in trial.checks if not check.advisory}
    if "context-recall" not in scores and "context-precision" not in scores:
        return {}
    # An empty list gives 1, but a list whose check was ignored gives nothing.
    recall = scores.get("context-recall") if "contextMustMention" in case.expected else 1.0
    precision = scores.get("context-precision") if "contextMustNotMention" in case.expected else 1.0
    values = {"contextRecall": recall, "contextPrecision": precision}
    if recall is not None and precision is not None:
        values["contextF1"] = context_f1(recall, precision)
    return {name: value for name, value in values.items() if value is not None}


def never_checked(trials: Sequence[TrialSummary]) -> dict[str, Metric]:
    """Recall or precision that no case checks is unknown, and not the 1 that stands in for it in F1."""
    checked = {check.oracle for trial in trials for check in trial.checks if not check.advisory}
    sources = {"contextRecall": "context-recall", "contextPrecision": "context-precision"}
    return {name: Metric() for name, oracle in sources.items() if oracle not in checked}
