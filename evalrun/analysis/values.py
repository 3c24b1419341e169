"""Each trial's value of each metric. Means, comparisons and races all start here."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from evalrun.records.metrics import MetricSpec
from evalrun.records.trial import TrialSummary


def stage_rates(specs: Iterable[MetricSpec]) -> dict[str, str]:
    """By category of check, the metric that is its pass rate."""
    return {spec.category: spec.name for spec in specs if spec.category}


def trial_values(trial: TrialSummary, stages: dict[str, str]) -> dict[str, float]:
    """Those that it stores, and the pass rates and score that follow from its checks."""
    if not trial.checked:
        return trial.values
    values: dict[str, float] = {"passRate": int(trial.status == "passed")}
    if trial.score is not None:
        values["score"] = trial.score
    for check in trial.checks:
        if not check.advisory and (name := stages.get(check.category or "")):
            values[name] = values.get(name, 1) if check.passed else 0
    values.update(trial.values)
    return values


def observations(trials: Iterable[TrialSummary], specs: Sequence[MetricSpec]) -> dict[str, list[tuple[str, float]]]:
    """By metric: a case's id and a value, for each trial that has one."""
    stages = stage_rates(specs)
    found: dict[str, list[tuple[str, float]]] = defaultdict(list)
    for trial in trials:
        for name, value in trial_values(trial, stages).items():
            found[name].append((trial.case, value))
    return found
