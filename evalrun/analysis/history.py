"""A metric over many runs, with the steps that chance cannot explain."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

from evalrun.analysis.values import cell_values, objective_of
from evalrun.base.errors import UsageError, unknown
from evalrun.base.jsonio import digest
from evalrun.base.text import plural
from evalrun.records.history import HistoryPoint, HistorySeries
from evalrun.records.metrics import PASS_RATE, Metric, MetricSpec, metric_key
from evalrun.records.run import CellSummary, Results, SuiteSummary
from evalrun.records.suite import Case, Cell
from evalrun.stats import exchange, measure, paired
from evalrun.stats.exchange import Stratum
from evalrun.stats.intervals import Groups, units_of


class KeptRun(Results, Protocol):
    def case_values(self, cell: Cell, metric: str) -> list[float | None] | None: ...

    def encoded_cases(self) -> bytes: ...


def cases_digest(cases: Sequence[Case]) -> str:
    ordered = sorted(cases, key=lambda case: case.id)
    return digest([_identity(case) for case in ordered])


def _identity(case: Case) -> tuple[object, ...]:
    return case.id, case.turns or case.input, case.expected, case.history, case.vars, case.group, *case.turns


@dataclass
class _Reading:
    """One cell of one run. Its cases are read only if there is a step to test."""

    stored: KeptRun
    suite: SuiteSummary
    cell: CellSummary
    spec: MetricSpec

    @property
    def metric(self) -> Metric:
        return self.cell.metrics[self.spec.name]

    @cached_property
    def values(self) -> Sequence[float | None]:
        """In the order of the cases' ids."""
        if kept := self.stored.case_values(self.cell, self.spec.name):
            return kept
        by_case = cell_values(self.stored.summaries(self.cell), self.suite.metrics).by_metric.get(self.spec.name, {})
        return [by_case.get(case) for case in sorted(case.id for case in self.stored.layout.cases[self.suite.id])]

    @property
    def has_every_verdict(self) -> bool:
        """Whether a case's mean tells how many of its repeats passed."""
        is_pass_rate = self.spec.name == PASS_RATE.name or self.spec.category is not None
        return is_pass_rate and self.metric.n == self.metric.cases * self.suite.repeats

    def verdicts(self, mean: float) -> tuple[float, ...]:
        passes = round(mean * self.suite.repeats)
        return (1.0,) * passes + (0.0,) * (self.suite.repeats - passes)


@dataclass
class _Line:
    series: HistorySeries
    last: _Reading | None = None
    """Of the latest run that could measure the cell."""


class History:
    def __init__(self, suites: Sequence[str], labels: Sequence[str], metric: str | None) -> None:
        self._suites, self._labels, self._metric = suites, labels, metric
        self._digests: dict[bytes, dict[str, str]] = {}
        self._lines: dict[tuple[str, str, str, str], _Line] = {}
        self._cases: dict[str, tuple[list[str], Groups]] = {}
        """By digest: the sorted ids of a set of cases, and their groups."""
        self._seen: dict[str, set[str]] = {"suite": set(), "cell": set(), "metric": set()}

    def series(self, oldest_first: Iterable[KeptRun]) -> list[HistorySeries]:
        for stored in oldest_first:
            if stored.run.exit_code is not None and not stored.run.shard:
                self._fill_in_digests(stored)
                for suite in stored.run.suites:
                    self._add_suite(stored, suite)
        for what, wanted in (("suite", self._suites), ("cell", self._labels)):
            for name in wanted:
                if name not in self._seen[what]:
                    raise UsageError(unknown(what, name, sorted(self._seen[what])))
        if self._metric and metric_key(self._metric) not in map(metric_key, self._seen["metric"]):
            raise UsageError(f"--metric: {unknown('metric', self._metric, sorted(self._seen['metric']), most=40)}")
        return sorted((line.series for line in self._lines.values()), key=lambda series: (series.suite, series.cell))

    def _fill_in_digests(self, stored: KeptRun) -> None:
        """Format version 1 kept none. Most runs have the cases of an earlier one, which need not be read again."""
        if all(suite.cases_digest for suite in stored.run.suites):
            return
        key = hashlib.sha256(stored.encoded_cases()).digest()
        if key not in self._digests:
            self._digests[key] = {suite: cases_digest(cases) for suite, cases in stored.layout.cases.items()}
        for suite in stored.run.suites:
            suite.cases_digest = self._digests[key][suite.id]

    def _add_suite(self, stored: KeptRun, suite: SuiteSummary) -> None:
        self._seen["suite"].add(suite.id)
        if self._suites and suite.id not in self._suites:
            return
        cells = stored.run.cells_of(suite)
        self._seen["cell"].update(cell.label for cell in cells)
        self._seen["metric"].update(spec.name for spec in suite.metrics)
        spec: MetricSpec | None = objective_of(suite, cells)
        if self._metric:
            wanted = metric_key(self._metric)
            spec = next((one for one in suite.metrics if metric_key(one.name) == wanted), None)
        if spec is None:
            return
        for cell in cells:
            is_whole = not cell.partial and not cell.not_run
            if is_whole and (not self._labels or cell.label in self._labels):
                self._add_point(_Reading(stored, suite, cell, spec))

    def _add_point(self, reading: _Reading) -> None:
        run, suite, cell, metric = reading.stored.run, reading.suite, reading.cell, reading.metric
        outage = _outage(cell, reading.spec)
        if metric.value is None and not outage:
            return
        key = (suite.id, cell.label, reading.spec.name, suite.cases_digest or "")
        if key not in self._lines:
            self._lines[key] = _Line(HistorySeries(suite.id, cell.label, reading.spec, []))
        line = self._lines[key]
        point = HistoryPoint(
            run_id=run.run_id,
            name=run.name,
            started_at=run.started_at,
            git_revision=run.git_revision,
            git_changes=run.git_changes,
            value=metric.value,
            low=metric.low,
            high=metric.high,
            cases=metric.cases,
            unmeasured=outage,
            errors=cell.errored,
        )
        line.series.points.append(point)
        if outage:
            return
        if line.last and reading.spec.per_case:
            point.step = self._step(line.last, reading)
        line.last = reading

    def _step(self, before: _Reading, after: _Reading) -> Literal["better", "worse"] | None:
        if (before.metric.value, before.metric.n) == (after.metric.value, after.metric.n):
            return None
        ids, groups = self._ids_and_groups(after)
        pairs = {}
        for case, then, now in zip(ids, before.values, after.values, strict=True):
            if then is not None and now is not None:
                pairs[case] = then, now
        change = math.fsum(now - then for then, now in pairs.values())
        if not change or _p_value(before, after, pairs, groups, 1 if change > 0 else -1) >= paired.ALPHA:
            return None
        return "better" if change * after.spec.direction > 0 else "worse"

    def _ids_and_groups(self, reading: _Reading) -> tuple[list[str], Groups]:
        key = reading.suite.cases_digest or ""
        if key not in self._cases:
            cases = reading.stored.layout.cases[reading.suite.id]
            self._cases[key] = sorted(case.id for case in cases), measure.groups_of(cases)
        return self._cases[key]


def _p_value(
    before: _Reading, after: _Reading, pairs: dict[str, tuple[float, float]], groups: Groups, sign: int
) -> float:
    """Two-sided. Repeats count as they do against a baseline, wherever the cases' means tell each one's verdict."""
    repeats = before.suite.repeats, after.suite.repeats
    if max(repeats) > 1 and before.has_every_verdict and after.has_every_verdict:
        strata = {case: Stratum(before.verdicts(then), after.verdicts(now)) for case, (then, now) in pairs.items()}
        return 2 * exchange.one_sided_p(exchange.strata_of(strata, groups), sign)
    changes = units_of({case: now - then for case, (then, now) in pairs.items()}, groups)
    lowest, highest = after.spec.bounds
    return paired.across_runs([total for total in changes.totals if total], highest - lowest, repeats)


def _outage(cell: CellSummary, spec: MetricSpec) -> str | None:
    """Why the run could not measure the cell. Its errors are what a history of `errorRate` is for."""
    if not cell.errored or spec.name == "errorRate":
        return None
    if cell.was_measured and cell.errored <= cell.scored:
        return None
    return f"{cell.errored:,} of {plural(cell.scored + cell.errored, 'trial')} erred or timed out"
