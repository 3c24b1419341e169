"""One cell's counts, metrics, slices and scorecard."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

from evalrun.analysis.values import cell_values, chances_over_tries, stage_rates, trial_overhead, trial_values
from evalrun.base.errors import listing
from evalrun.contracts.driver import Driver
from evalrun.records.metrics import PASS_RATE, Metric, MetricSpec, Scorecard
from evalrun.records.outcomes import CellValues, tally
from evalrun.records.run import CellSummary, Slice
from evalrun.records.suite import Case, Cell, SuiteHeader
from evalrun.records.trial import STATUSES, TrialSummary
from evalrun.stats import intervals, measure
from evalrun.stats.intervals import FEWEST_GROUPS

_MOST_CAUSES = 50
_MOST_SLICES = 200
# Ids, times and ports: any word with a digit, but for an HTTP status.
_VARYING = re.compile(r"(HTTP \d{3})\b|(?<![\w.:+-])(?=[\w.:+-]{0,200}?\d)[\w.:+-]+")


class SuiteMeasurer:
    """Computes a suite's metrics over some trials of a cell. `values` are always those of the whole cell."""

    def __init__(self, suite: SuiteHeader, driver: Driver, cases: Mapping[str, Case]) -> None:
        self.suite = suite
        self.cases = cases
        self.groups = measure.groups_of(cases.values())
        self.has_too_few_groups = intervals.too_few_groups(cases, self.groups)
        self.driver = driver

    def scorecard(self, cell: Cell, trials: Sequence[TrialSummary], values: CellValues) -> Scorecard:
        card = self.driver.summarise(self.suite, cell, self.cases, trials)
        card.metrics = self._completed(card.metrics, cell, trials, values)
        return card

    def metrics(self, cell: Cell, trials: Sequence[TrialSummary], values: CellValues) -> dict[str, Metric]:
        return self._completed(self.driver.measure(self.suite, cell, self.cases, trials), cell, trials, values)

    def _completed(
        self, own: dict[str, Metric], cell: Cell, trials: Sequence[TrialSummary], values: CellValues
    ) -> dict[str, Metric]:
        """A value, or an empty one, for each of the suite's metrics. The driver's `own` beat the plain means."""
        tried = dict.fromkeys(trial.case for trial in trials if trial.was_tried)
        erred = {trial.case for trial in trials if trial.errored}
        lost = self._lost_to_errors(cell, trials)
        metrics = {}
        for spec in self.suite.metrics:
            by_case = values.by_metric.get(spec.name, {})
            means = {case: by_case[case] for case in tried if case in by_case} if by_case else {}
            metric = own.get(spec.name) or self._mean(spec, means, values, lost[spec.name])
            if spec.tries and means and lost[PASS_RATE.name]:
                metric.with_errors = _with_errors_as_failures(spec, trials)
            if metric.cases and metric.cases == len(means) < len(tried):
                # A driver's own metrics pick their cases, as a recall does by the label, and lose one only to an error.
                expected_of = tried if spec.oracle and not spec.conditional else erred
                metric.out_of = self._applies_to(means, expected_of)
            metrics[spec.name] = metric
        return metrics | own | self._overheads(trials)

    def _mean(self, spec: MetricSpec, means: dict[str, float], values: CellValues, errors: int) -> Metric:
        if values.by_repeat.get(spec.name):
            each_trial = [value for case in means for value in values.repeats(spec.name, case)]
        else:
            each_trial = list(means.values())
        if spec.unit == "rate":
            return measure.rate_of(means, each_trial, errors=errors, groups=self.groups)
        return measure.average_of(means, each_trial, bounds=spec.bounds, groups=self.groups)

    def _lost_to_errors(self, cell: Cell, trials: Sequence[TrialSummary]) -> Counter[str]:
        """By pass rate, the erred trials that would have counted in it and do not."""
        stages = stage_rates(self.suite.metrics)
        lost: Counter[str] = Counter()
        for trial in trials:
            if trial.errored:
                at_stake = {PASS_RATE.name, *self.driver.rates_at_stake(self.suite, cell, self.cases[trial.case])}
                lost.update(at_stake - trial_values(trial, stages).keys())
        return lost

    def _applies_to(self, valued: Collection[str], expected_of: Collection[str]) -> int | None:
        """The count of `valued` cases plus those of their kinds that lack a value. None if none lacks one."""
        kinds = {self._kinds[case] for case in valued}
        lacking = sum(case not in valued and self._kinds[case] in kinds for case in expected_of)
        return len(valued) + lacking if lacking else None

    @cached_property
    def _kinds(self) -> dict[str, frozenset[str]]:
        """Cases are of one kind when they have the same tags and fill in the same keys."""
        kinds = {}
        for case in self.cases.values():
            given = (case.vars or {}) | (case.metadata or {}) | case.expected
            kinds[case.id] = frozenset(key for key, value in given.items() if _is_given(value)).union(case.tags)
        return kinds

    def _overheads(self, trials: Sequence[TrialSummary]) -> dict[str, Metric]:
        answered = [trial for trial in trials if _was_answered(trial)]
        durations = [(trial, trial.duration_ms) for trial in answered if trial.duration_ms is not None]
        first_tokens = [(trial, trial.first_token_ms) for trial in answered if trial.first_token_ms is not None]
        spenders = [trial for trial in trials if trial.model_calls != 0]
        # A judge that failed may have said nothing of its cost, which leaves the others' known.
        judged = [trial for trial in trials if trial.judge and (trial.scored or trial.judge.cost_usd is not None)]
        tried = ((trial.case, trial.errored) for trial in trials if trial.status != "skipped")
        return {
            "errorRate": measure.rate(tried, groups=self.groups),
            "latencyP50Ms": self._time(durations, 0.5),
            "latencyP95Ms": self._time(durations, 0.95),
            "firstTokenP50Ms": self._time(first_tokens, 0.5),
            "firstTokenP95Ms": self._time(first_tokens, 0.95),
            "inputTokens": self._total(spenders, "inputTokens"),
            "outputTokens": self._total(spenders, "outputTokens"),
            "costUsd": self._total(spenders, "costUsd"),
            "judgeCostUsd": self._total(judged, "judgeCostUsd"),
        }

    def _time(self, timed: Sequence[tuple[TrialSummary, float]], share: float) -> Metric:
        fresh = ((trial.case, ms) for trial, ms in timed if not (trial.cached or trial.reused))
        metric = measure.percentile(fresh, share, groups=self.groups)
        if metric.n < len(timed):
            metric.with_replayed = intervals.percentile(sorted(ms for _, ms in timed), share)
        return metric

    def _total(self, trials: Sequence[TrialSummary], name: str) -> Metric:
        """A total that lacks one answered trial's share is unknown, not smaller."""
        known = []
        for trial in trials:
            if (value := trial_overhead(trial, name)) is not None:
                known.append((trial.case, value))
            elif _was_answered(trial):
                return Metric()
        return measure.total(known, groups=self.groups)


def _was_answered(trial: TrialSummary) -> bool:
    return trial.scored or trial.failed_stage == "score"


def _is_given(value: object) -> bool:
    return value is not False and value not in (None, "", [], {})


def _with_errors_as_failures(spec: MetricSpec, trials: Sequence[TrialSummary]) -> float | None:
    outcomes = tally((trial.case, trial.status == "passed") for trial in trials if trial.checked or trial.errored)
    return intervals.mean(list(chances_over_tries(spec, outcomes.items()).values()))


def summarise_cell(
    cell: CellSummary, measurer: SuiteMeasurer, trials: Sequence[TrialSummary], planned: int
) -> CellValues:
    """Fills in `cell`, and returns the values behind it. A planned trial that was never stored counts as not run."""
    values = cell_values(trials, measurer.suite.metrics)
    scored = [trial for trial in trials if trial.scored]
    statuses = Counter(trial.status for trial in trials)
    statuses["skipped"] += planned - len(trials)
    cell.counts = {status: statuses[status] for status in (*STATUSES, *statuses)}
    cell.not_run = planned - len(trials) + sum(trial.skip_reason == "notRun" for trial in trials)
    cell.flaky = tuple(case for case, outcome in values.outcomes.items() if outcome.is_flaky)
    cell.blame = dict(Counter(trial.blame for trial in scored if trial.blame).most_common())
    causes = _error_causes([trial.reason or "" for trial in trials if trial.errored])
    cell.errors, cell.error_causes = dict(causes[:_MOST_CAUSES]), len(causes)
    cell.routes = _routes(scored)
    cell.cached, cell.reused = sum(trial.cached for trial in scored), sum(trial.reused for trial in scored)
    cell.retried = sum(bool(trial.retries) for trial in trials)
    cell.free = bool(scored) and all(trial.model_calls == 0 for trial in scored)

    card = measurer.scorecard(cell, trials, values)
    cell.metrics, cell.tables, cell.curves = card.metrics, tuple(card.tables), tuple(card.curves)
    cell.no_skill = card.no_skill
    cell.warnings, cell.notes = (*card.warnings, *card.notes), tuple(card.notes)
    cell.slices = {}
    if scored:
        cell.warnings += tuple(_warnings(cell, measurer, scored))
        cell.slices = _slices(cell, measurer, trials, values)
    return values


def _warnings(cell: CellSummary, measurer: SuiteMeasurer, scored: Sequence[TrialSummary]) -> Iterator[str]:
    if measurer.has_too_few_groups:
        yield f"there are under {FEWEST_GROUPS} groups, so intervals and tests take the cases as independent"
    if empty := [name for name in measurer.suite.columns if cell.metrics[name].value is None]:
        yield f"no case has a value of {listing(empty)}: none expects or reports what that needs"
    if strayed := sum(bool(trial.ran.get("failedOver")) for trial in scored):
        yield f"{strayed} of {len(scored)} trials failed over to another model"


def _error_causes(reasons: Sequence[str]) -> list[tuple[str, int]]:
    """The first message and the count of each cause, commonest first."""
    first: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for reason, count in Counter(reasons).items():
        counts[first.setdefault(_VARYING.sub(r"\1", reason), reason)] += count
    return counts.most_common()


def _routes(trials: Sequence[TrialSummary]) -> dict[str, dict[str, int]]:
    routes: dict[str, Counter[str]] = defaultdict(Counter)
    for trial in trials:
        for key, value in trial.ran.items():
            if isinstance(value, str):
                routes[key][value] += 1
    return {key: dict(seen.most_common()) for key, seen in routes.items()}


def _slices(
    cell: CellSummary, measurer: SuiteMeasurer, trials: Sequence[TrialSummary], values: CellValues
) -> dict[str, Slice]:
    by_tag: dict[str, list[TrialSummary]] = defaultdict(list)
    for trial in trials:
        if cell.partial and not trial.was_tried:
            continue
        for tag in dict.fromkeys(measurer.cases[trial.case].tags):
            by_tag[tag].append(trial)
    largest = sorted(by_tag, key=lambda tag: -len(by_tag[tag]))[:_MOST_SLICES]
    if len(by_tag) > _MOST_SLICES:
        cell.warnings += (f"of {len(by_tag):,} tags, only the {_MOST_SLICES} largest and those gated have a slice",)
    slices = {
        tag: Slice(
            cases=len({trial.case for trial in tagged}),
            errors=sum(trial.errored for trial in tagged),
            metrics=measurer.metrics(cell, tagged, values),
        )
        for tag, tagged in by_tag.items()
        if tag in largest or tag in measurer.suite.tag_gates
    }
    return dict(sorted(slices.items(), key=lambda item: measurer.suite.strength(item[1].metrics)))
