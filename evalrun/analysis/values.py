"""Each trial's value of each metric. Means, comparisons and races all start here."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial

from evalrun.base.jsonio import digest
from evalrun.records.metrics import PASS_RATE, MetricSpec
from evalrun.records.outcomes import Baseline, CellKey, CellValues, Outcome, SuiteCases, outcomes_of
from evalrun.records.run import CellSummary, Results, SuiteSummary
from evalrun.records.suite import Case, SuiteHeader
from evalrun.records.trial import TrialSummary
from evalrun.stats import measure

_DIGEST_LENGTH = 8


def stage_rates(specs: Iterable[MetricSpec]) -> dict[str, str]:
    """By category of check, the metric that is its pass rate."""
    return {spec.category: spec.name for spec in specs if spec.category}


def trial_values(trial: TrialSummary, stages: dict[str, str]) -> dict[str, float]:
    """The values that a trial stores, and the pass rates and score that follow from its checks.

    A check that could not run leaves the trial and its own category with no verdict, and spoils nothing else.
    """
    values: dict[str, float] = {}
    if trial.checked:
        values["passRate"] = int(trial.status == "passed")
        if trial.score is not None:
            values["score"] = trial.score
    elif trial.failed_stage != "score":
        return trial.values
    for check in trial.checks:
        name = stages.get(check.category or "")
        if name and not check.advisory:
            values[name] = values.get(name, 1) if check.passed else 0
    for error in trial.check_errors:
        values.pop(stages.get(error.category or "", ""), None)
    values.update(trial.values)
    return values


def trial_overhead(trial: TrialSummary, metric: str) -> float | None:
    """The trial's own time, tokens or cost, from which a cell's figure of this name is made."""
    match metric:
        case "latencyP50Ms" | "latencyP95Ms":
            return trial.duration_ms
        case "firstTokenP50Ms" | "firstTokenP95Ms":
            return trial.first_token_ms
        case "inputTokens" if trial.usage:
            return trial.usage.input_tokens
        case "outputTokens" if trial.usage:
            return trial.usage.output_tokens
        case "costUsd":
            return trial.cost_usd
        case "judgeCostUsd" if trial.judge:
            return trial.judge.cost_usd
    return None


def cell_values(trials: Sequence[TrialSummary], specs: Sequence[MetricSpec]) -> CellValues:
    stages = stage_rates(specs)
    by_metric: dict[str, dict[str, float]] = defaultdict(dict)
    by_repeat: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for trial in trials:
        case = trial.case
        for name, value in trial_values(trial, stages).items():
            by_case = by_metric[name]
            if case in by_case:
                by_repeat[name].setdefault(case, [by_case[case]]).append(value)
            else:
                by_case[case] = value
    for name, repeated in by_repeat.items():
        for case, values in repeated.items():
            by_metric[name][case] = math.fsum(values) / len(values)
    outcomes = outcomes_of(trials)
    for spec in specs:
        if spec.tries and (chances := chances_over_tries(spec, outcomes.items())):
            by_metric[spec.name] = chances
    return CellValues(outcomes, dict(by_metric), dict(by_repeat))


def chances_over_tries(spec: MetricSpec, outcomes: Iterable[tuple[str, Outcome]]) -> dict[str, float]:
    """The unbiased estimate of pass^K or pass@K, for each case that has K verdicts."""
    tries, needs_all = spec.tries or 1, "^" in spec.name
    chances = {}
    for case, (passed, checked) in outcomes:
        if checked < tries:
            continue
        draws = math.comb(checked, tries)
        good_draws = math.comb(passed, tries) if needs_all else draws - math.comb(checked - passed, tries)
        chances[case] = good_draws / draws
    return chances


def objective_of(suite: SuiteHeader, cells: Sequence[CellSummary]) -> MetricSpec:
    """Where nothing passes or fails, the first column with values stands in for the pass rate."""
    if suite.objective == PASS_RATE.name and not any(cell.checked for cell in cells):
        for spec in suite.metrics:
            if spec.headline and any(cell.metrics[spec.name].value is not None for cell in cells if cell.metrics):
                return spec
    return suite.metric(suite.objective)


def as_baseline(results: Results, name: str, cells: dict[CellKey, CellValues] | None = None) -> Baseline:
    """`cells` spares reading the trials again. A partial cell has no part in it."""
    run = results.run
    whole = {}
    for suite in run.suites:
        for cell in run.cells_of(suite):
            key = (suite.id, cell.label)
            if not cell.partial:
                whole[key] = cell_values(results.summaries(cell), suite.metrics) if cells is None else cells[key]
    suites = {suite.id: _suite_cases(results, suite) for suite in run.suites}
    return Baseline(name, whole, suites, has_values=run.format_version > 1, results=results)


def _suite_cases(results: Results, suite: SuiteSummary) -> SuiteCases:
    cases = results.layout.cases[suite.id]
    return SuiteCases(
        ids={case.id for case in cases},
        metrics={spec.name: spec for spec in suite.metrics},
        groups=measure.groups_of(cases),
        repeats=suite.repeats,
        objective=objective_of(suite, results.run.cells_of(suite)).name,
        expectations=cache(partial(_expectations, cases)),
    )


def _expectations(cases: Sequence[Case]) -> dict[str, str]:
    return {
        case.id: digest(case.expected, *(turn.get("expected") for turn in case.turns))[:_DIGEST_LENGTH]
        for case in cases
    }
