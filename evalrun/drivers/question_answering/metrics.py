"""Answer pass rate, context pass rate, and context recall, precision and F1."""

from collections.abc import Iterator, Mapping, Sequence

from evalrun.drivers.question_answering.expected import expects_of_steps
from evalrun.drivers.question_answering.retrieval import recall_and_precision
from evalrun.records.metrics import Metric, MetricSpec
from evalrun.records.suite import Case, SuiteHeader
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
    "contextPassRate": ("contextMustMention", "contextMustNotMention", "documents", "evidence"),
}
# These give both recall and precision, to a case that has no contextMustMention.
_SET_CHECKS = ("evidence-recall", "document-recall")


def context_f1(recall: float, precision: float) -> float:
    total = recall + precision
    return 2 * recall * precision / total if total else 0.0


def rates_at_stake(case: Case, *, checks_every_case: bool) -> Iterator[str]:
    """`checks_every_case` when an oracle applies whatever a case expects, so that any error may hide a failure."""
    for name, keys in _CHECKED_KEYS.items():
        if checks_every_case or any(key in case.expected for key in keys):
            yield name
    if expects_of_steps(case):
        yield "toolPassRate"


def context_values(case: Case, trial: TrialSummary) -> dict[str, float]:
    """From the terms, or else from the evidence, or else from the documents."""
    scores = {check.oracle: check.score or 0.0 for check in trial.checks if not check.advisory}
    of_set = None
    if trial.facts and "contextMustMention" not in case.expected:
        of_set = recall_and_precision(trial.facts, scores)
    if not of_set and "context-recall" not in scores and "context-precision" not in scores:
        return {}
    # An empty list gives 1, but a list whose check was ignored gives nothing.
    recall: float | None = 1.0
    precision: float | None = 1.0
    if of_set:
        recall, precision = of_set
    if "contextMustMention" in case.expected:
        recall = scores.get("context-recall")
    if "contextMustNotMention" in case.expected:
        precision = scores.get("context-precision")
    values = {"contextRecall": recall, "contextPrecision": precision}
    if recall is not None and precision is not None:
        values["contextF1"] = context_f1(recall, precision)
    return {name: value for name, value in values.items() if value is not None}


def never_checked(cases: Mapping[str, Case], trials: Sequence[TrialSummary]) -> dict[str, Metric]:
    """Recall or precision that no case checks is unknown, and not the 1 that stands in for it in F1."""
    checked: set[str] = set()
    for trial in trials:
        oracles = {check.oracle for check in trial.checks if not check.advisory}
        if not oracles.isdisjoint(_SET_CHECKS) and "contextMustMention" not in cases[trial.case].expected:
            return {}
        checked |= oracles
    sources = {"contextRecall": "context-recall", "contextPrecision": "context-precision"}
    return {name: Metric() for name, oracle in sources.items() if oracle not in checked}


def f1_warnings(suite: SuiteHeader, unchecked: Mapping[str, Metric]) -> Iterator[str]:
    if suite.metric("contextF1").headline and list(unchecked) == ["contextPrecision"]:
        yield "context F1 stands on recall alone: no case has contextMustNotMention"
