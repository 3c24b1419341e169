"""Each trial's value of each metric. Means, comparisons and races all start here."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from evalrun.records.metrics import MetricSpec
from evalrun.records.outcomes import Baseline, CellKey, CellValues, SuiteCases, outcomes_of
from evalrun.records.run import Results
from evalrun.records.trial import TrialSummary
from evalrun.stats import measure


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


def cell_values(trials: Sequence[TrialSummary], specs: Sequence[MetricSpec]) -> CellValues:
    by_metric = {name: measure.case_means(pairs) for name, pairs in observations(trials, specs).items()}
    return CellValues(outcomes_of(trials), by_metric)


def as_baseline(results: Results, name: str, cells: dict[CellKey, CellValues] | None = None) -> Baseline:
    """`cells` spares reading the trials again. The cells that a race stopped have no part in it."""
    run = results.run
    if cells is None:
        cells = {
            (suite.id, cell.label): cell_values(results.summaries(cell), suite.metrics)
            for suite in run.suites
            for cell in run.cells_of(suite)
        }
    stopped = {(cell.suite, cell.label) for cell in run.cells if cell.outraced}
    suites = {}
    for suite in run.suites:
        cases = results.layout.cases[suite.id]
        metrics = {spec.name: spec for spec in suite.metrics}
        suites[suite.id] = SuiteCases({case.id for case in cases}, metrics, measure.groups_of(cases))
    finished = {key: values for key, values in cells.items() if key not in stopped}
    return Baseline(name, finished, suites, has_values=run.format_version > 1, results=results)
