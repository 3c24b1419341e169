"""Answer pass rate, context pass rate, and context recall, precision and F1."""

from collections.abc import Collection, Mapping, Sequence

from evalrun.records.metrics import Metric, MetricSpec
from evalrun.records.suite import Case
from evalrun.records.trial import TrialSummary
from evalrun.scoring import measure

METRICS = (
    MetricSpec(name="answerPassRate", label="Answer pass", unit="rate", headline=True),
    MetricSpec(name="contextPassRate", label="Context pass", unit="rate", headline=True),
    MetricSpec(name="contextF1", label="Context F1", unit="number", headline=True),
    MetricSpec(name="contextRecall", label="Context recall", unit="number"),
    MetricSpec(name="contextPrecision", label="Context precision", unit="number"),
)
_CONTEXT_KEYS = {"context-recall": "contextMustMention", "context-precision": "contextMustNotMention"}
_ANSWER_KEYS = ("intents", "answerMustMention", "answerMustNotContain", "rubric")


def context_f1(recall: float, precision: float) -> float:
    total = recall + precision
    return 2 * recall * precision / total if total else 0.0


def _pass_rate(category: str, trials: Sequence[TrialSummary], errors: int) -> Metric:
    outcomes = []
    for trial in trials:
        verdicts = [check.passed for check in trial.checks if check.category == category and not check.advisory]
        if verdicts and trial.scored:
            outcomes.append((trial.case, all(verdicts)))
    return measure.rate(outcomes, errors=errors)


def summarise(
    cases: Mapping[str, Case], trials: Sequence[TrialSummary], *, checks_every_case: bool
) -> dict[str, Metric]:
    """`checks_every_case` when an oracle applies whatever a case expects, so that any error may hide a failure."""
    lost = [cases[trial.case].expected for trial in trials if trial.errored]

    def errors(keys: Collection[str]) -> int:
        return sum(checks_every_case or any(key in expected for key in keys) for expected in lost)

    shares: dict[str, list[tuple[str, float]]] = {oracle: [] for oracle in _CONTEXT_KEYS}
    checked: set[str] = set()
    f1 = []
    for trial in trials:
        scores = {c.oracle: c.score or 0.0 for c in trial.checks if c.oracle in _CONTEXT_KEYS and not c.advisory}
        if not (scores and trial.scored):
            continue
        checked.update(scores)
        # An empty list gives 1, but a list whose check was ignored gives nothing.
        scores |= {o: 1.0 for o, key in _CONTEXT_KEYS.items() if key not in cases[trial.case].expected}
        for oracle, score in scores.items():
            shares[oracle].append((trial.case, score))
        if len(scores) == len(_CONTEXT_KEYS):
            f1.append((trial.case, context_f1(scores["context-recall"], scores["context-precision"])))
    recall, precision = (measure.average(shares[oracle] if oracle in checked else ()) for oracle in _CONTEXT_KEYS)
    return {
        "answerPassRate": _pass_rate("ANS", trials, errors(_ANSWER_KEYS)),
        "contextPassRate": _pass_rate("CTX", trials, errors(_CONTEXT_KEYS.values())),
        "contextF1": measure.average(f1),
        "contextRecall": recall,
        "contextPrecision": precision,
    }
