"""The metrics of a set of trials: a cell's, or those of one of its tags."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from evalrun.analysis.values import observations
from evalrun.contracts.driver import Driver
from evalrun.records.metrics import PASS_RATE, Metric, Scorecard
from evalrun.records.suite import Case, Cell, SuiteHeader
from evalrun.records.trial import TrialSummary
from evalrun.stats import intervals, measure


class SuiteMeasurer:
    def __init__(self, suite: SuiteHeader, driver: Driver, cases: Mapping[str, Case]) -> None:
        self.suite = suite
        self.cases = cases
        self.groups = measure.groups_of(cases.values())
        self.has_too_few_groups = intervals.too_few_groups(cases, self.groups)
        self.driver = driver

    def scorecard(self, cell: Cell, trials: Sequence[TrialSummary]) -> Scorecard:
        card = self.driver.summarise(self.suite, cell, self.cases, trials)
        card.metrics = self._completed(card.metrics, cell, trials)
        return card

    def metrics(self, cell: Cell, trials: Sequence[TrialSummary]) -> dict[str, Metric]:
        return self._completed(self.driver.measure(self.suite, cell, self.cases, trials), cell, trials)

    def _completed(self, own: dict[str, Metric], cell: Cell, trials: Sequence[TrialSummary]) -> dict[str, Metric]:
        """A value, or an empty one, for each of the suite's metrics. The driver's `own` beat the plain means."""
        empty = {spec.name: Metric() for spec in self.suite.metrics}
        return empty | self._means(cell, trials) | own | self._overheads(trials)

    def _means(self, cell: Cell, trials: Sequence[TrialSummary]) -> dict[str, Metric]:
        lost: Counter[str] = Counter()
        for trial in trials:
            if trial.errored:
                lost.update([PASS_RATE.name, *self.driver.rates_at_stake(self.suite, cell, self.cases[trial.case])])
        observed = observations(trials, self.suite.metrics)
        means = {}
        for spec in self.suite.metrics:
            if spec.name not in observed:
                continue
            if spec.unit == "rate":
                means[spec.name] = measure.rate(observed[spec.name], errors=lost[spec.name], groups=self.groups)
            else:
                means[spec.name] = measure.average(observed[spec.name], bounds=spec.bounds, groups=self.groups)
        return means

    def _overheads(self, trials: Sequence[TrialSummary]) -> dict[str, Metric]:
        durations = [(t, t.duration_ms) for t in trials if t.scored and t.duration_ms is not None]
        first_tokens = [(t, t.first_token_ms) for t in trials if t.scored and t.first_token_ms is not None]
        spenders = [trial for trial in trials if trial.model_calls != 0]
        judged = [trial for trial in trials if trial.judge]
        tried = ((trial.case, trial.errored) for trial in trials if trial.status != "skipped")
        return {
            "errorRate": measure.rate(tried, groups=self.groups),
            "latencyP50Ms": self._time(durations, 0.5),
            "latencyP95Ms": self._time(durations, 0.95),
            "firstTokenP50Ms": self._time(first_tokens, 0.5),
            "firstTokenP95Ms": self._time(first_tokens, 0.95),
            "inputTokens": self._total(spenders, lambda trial: trial.usage.input_tokens if trial.usage else None),
            "outputTokens": self._total(spenders, lambda trial: trial.usage.output_tokens if trial.usage else None),
            "costUsd": self._total(spenders, lambda trial: trial.cost_usd),
            "judgeCostUsd": self._total(judged, lambda trial: trial.judge.cost_usd if trial.judge else None),
        }

    def _time(self, timed: Sequence[tuple[TrialSummary, float]], share: float) -> Metric:
        fresh = ((trial.case, ms) for trial, ms in timed if not (trial.cached or trial.reused))
        metric = measure.percentile(fresh, share, groups=self.groups)
        if metric.n < len(timed):
            metric.with_replayed = intervals.percentile(sorted(ms for _, ms in timed), share)
        return metric

    def _total(self, trials: Sequence[TrialSummary], amount: Callable[[TrialSummary], float | None]) -> Metric:
        """A total that lacks one scored trial's share is unknown, not smaller."""
        known = []
        for trial in trials:
            if (value := amount(trial)) is not None:
                known.append((trial.case, value))
            elif trial.scored:
                return Metric()
        return measure.total(known, groups=self.groups)
