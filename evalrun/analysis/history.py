"""A metric over many runs, with the steps that chance cannot explain."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

from evalrun.analysis.recommendation import objective_of
from evalrun.analysis.values import cell_values
from evalrun.base.errors import UsageError, unknown
from evalrun.base.jsonio import digest
from evalrun.records.history import HistoryPoint, HistorySeries
from evalrun.records.metrics import Metric, MetricSpec, metric_key
from evalrun.records.run import CellSummary, Results, SuiteSummary
from evalrun.records.suite import Case, Cell
from evalrun.stats import paired
from evalrun.stats.intervals import FEWEST_GROUPS

Values = Sequence[float | None]


class KeptRun(Results, Protocol):
    def case_values(self, cell: Cell, metric: str) -> list[float | None] | None: ...

    def encoded_cases(self) -> bytes: ...


def cases_digest(cases: Sequence[Case]) -> str:
    ordered = sorted(cases, key=lambda case: case.id)
    return digest([(case.id, case.input, case.expected, case.history, case.vars, case.group) for case in ordered])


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
    def values(self) -> Values:
        """In the order of the cases' ids."""
        if kept := self.stored.case_values(self.cell, self.spec.name):
            return kept
        by_case = cell_values(self.stored.summaries(self.cell), self.suite.metrics).by_metric.get(self.spec.name, {})
        return [by_case.get(case) for case in sorted(case.id for case in self.stored.layout.cases[self.suite.id])]


@dataclass
class _Line:
    series: HistorySeries
    units: list[int] | None
    """The number of each case's group, when there are enough groups to test by."""
    last: _Reading | None = None


class History:
    def __init__(self, suites: Sequence[str], labels: Sequence[str], metric: str | None) -> None:
        self._suites, self._labels, self._metric = suites, labels, metric
        self._digests: dict[bytes, dict[str, str]] = {}
        self._lines: dict[tuple[str, str, str, str], _Line] = {}
        self._units: dict[str, list[int] | None] = {}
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
        for cell in cells:
            is_whole = not cell.outraced and not cell.not_run
            if spec and is_whole and (not self._labels or cell.label in self._labels):
                self._add_cell(stored, suite, cell, spec)

    def _add_cell(self, stored: KeptRun, suite: SuiteSummary, cell: CellSummary, spec: MetricSpec) -> None:
        metric, run = cell.metrics[spec.name], stored.run
        if metric.value is None:
            return
        cases = suite.cases_digest or ""
        if cases not in self._units:
            self._units[cases] = _unit_numbers(stored.layout.cases[suite.id])
        key = (suite.id, cell.label, spec.name, cases)
        if key not in self._lines:
            self._lines[key] = _Line(HistorySeries(suite.id, cell.label, spec, []), self._units[cases])
        line = self._lines[key]
        point = HistoryPoint(
            run.run_id, run.name, run.started_at, run.git_revision, metric.value, metric.low, metric.high, metric.cases
        )
        reading = _Reading(stored, suite, cell, spec)
        if line.last and spec.per_case:
            point.step = _step(line.last, reading, line.units)
        line.series.points.append(point)
        line.last = reading


def _step(before: _Reading, after: _Reading, units: list[int] | None) -> Literal["better", "worse"] | None:
    if (before.metric.value, before.metric.n) == (after.metric.value, after.metric.n):
        return None
    changes, (lowest, highest) = _changes(before.values, after.values, units), after.spec.bounds
    if paired.across_runs(changes, highest - lowest, (before.suite.repeats, after.suite.repeats)) >= paired.ALPHA:
        return None
    return "better" if sum(changes) * after.spec.direction > 0 else "worse"


def _unit_numbers(cases: Sequence[Case]) -> list[int] | None:
    numbers: dict[tuple[str | None, str], int] = {}
    names = ((case.group, "" if case.group else case.id) for case in sorted(cases, key=lambda case: case.id))
    units = [numbers.setdefault(name, len(numbers)) for name in names]
    return units if FEWEST_GROUPS <= len(numbers) < len(units) else None


def _changes(before: Values, after: Values, units: list[int] | None) -> list[float]:
    by_unit: dict[int, float] = {}
    for unit, then, now in zip(units or range(len(after)), before, after, strict=True):
        if then != now and then is not None and now is not None:
            by_unit[unit] = by_unit.get(unit, 0.0) + now - then
    return list(by_unit.values())
