"""One cell's counts, metrics and scorecard."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from evalrun.contracts.driver import Driver
from evalrun.records.metrics import Metric
from evalrun.records.outcomes import Outcomes
from evalrun.records.run import CellSummary
from evalrun.records.suite import Case, SuiteHeader
from evalrun.records.trial import STATUSES, TrialSummary
from evalrun.scoring import measure
from evalrun.stats import intervals

_MOST_REASONS = 5


def summarise_cell(
    cell: CellSummary,
    suite: SuiteHeader,
    driver: Driver,
    cases: Mapping[str, Case],
    trials: Sequence[TrialSummary],
    outcomes: Outcomes,
    planned: int,
) -> None:
    """Fills in `cell`. A planned trial that was never stored counts as not run."""
    scored = [trial for trial in trials if trial.scored]
    statuses = Counter(trial.status for trial in trials)
    statuses["skipped"] += planned - len(trials)
    cell.counts = {status: statuses[status] for status in STATUSES}
    cell.not_run = planned - len(trials) + sum(trial.skip_reason == "notRun" for trial in trials)
    cell.flaky = tuple(case for case, (passed, total) in outcomes.items() if 0 < passed < total)
    cell.blame = dict(Counter(trial.blame for trial in scored if trial.blame).most_common())
    cell.errors = dict(Counter(trial.reason or "" for trial in trials if trial.errored).most_common(_MOST_REASONS))
    cell.routes = _routes(scored)
    cell.cached, cell.reused = sum(trial.cached for trial in scored), sum(trial.reused for trial in scored)
    cell.free = bool(scored) and all(trial.model_calls == 0 for trial in scored)

    card = driver.summarise(suite, cell, cases, trials)
    cell.metrics = (
        {spec.name: Metric() for spec in driver.metrics} | card.metrics | _common_metrics(trials, scored, cell.errored)
    )
    cell.tables, cell.curves = tuple(card.tables), tuple(card.curves)
    cell.warnings = tuple(card.warnings)
    if strayed := sum(bool(trial.ran.get("failedOver")) for trial in scored):
        cell.warnings += (f"{strayed} of {len(scored)} trials failed over to another model",)


def _routes(trials: Sequence[TrialSummary]) -> dict[str, dict[str, int]]:
    routes: dict[str, Counter[str]] = defaultdict(Counter)
    for trial in trials:
        for key, value in trial.ran.items():
            if isinstance(value, str):
                routes[key][value] += 1
    return {key: dict(seen.most_common()) for key, seen in routes.items()}


def _common_metrics(trials: Sequence[TrialSummary], scored: Sequence[TrialSummary], errors: int) -> dict[str, Metric]:
    spenders = [trial for trial in trials if trial.model_calls != 0]
    return {
        "passRate": measure.rate(((trial.case, trial.status == "passed") for trial in scored), errors=errors),
        "score": measure.average((trial.case, trial.score) for trial in scored if trial.score is not None),
        "errorRate": measure.rate((trial.case, trial.errored) for trial in trials if trial.status != "skipped"),
        "latencyP50Ms": _latency(scored, 0.5),
        "latencyP95Ms": _latency(scored, 0.95),
        "inputTokens": _total(spenders, lambda trial: trial.usage.input_tokens if trial.usage else None),
        "outputTokens": _total(spenders, lambda trial: trial.usage.output_tokens if trial.usage else None),
        "costUsd": _total(spenders, lambda trial: trial.cost_usd),
        "judgeCostUsd": _total(
            [t for t in trials if t.judge], lambda trial: trial.judge.cost_usd if trial.judge else None
        ),
    }


def _latency(trials: Sequence[TrialSummary], share: float) -> Metric:
    timed = [(trial, trial.duration_ms) for trial in trials if trial.duration_ms is not None]
    metric = measure.percentile(((t.case, ms) for t, ms in timed if not (t.cached or t.reused)), share)
    if 0 < metric.n < len(timed):
        metric.with_replayed = intervals.percentile(sorted(ms for _, ms in timed), share)
    return metric


def _total(trials: Sequence[TrialSummary], amount: Callable[[TrialSummary], float | None]) -> Metric:
    """A total that lacks one scored trial's share is unknown, not smaller."""
    known = []
    for trial in trials:
        if (value := amount(trial)) is not None:
            known.append((trial.case, value))
        elif trial.scored:
            return Metric()
    return measure.total(known)
