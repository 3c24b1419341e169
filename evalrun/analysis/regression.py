"""Whether each metric of each cell moved between two runs by more than chance, and what could have gone unseen."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from evalrun.records.comparison import BlindSpot, MetricComparison
from evalrun.records.metrics import PASS_RATE, MetricSpec, show_gap
from evalrun.records.outcomes import CellValues, SuiteCases
from evalrun.stats import exchange, intervals, paired
from evalrun.stats.exchange import Stratum

_OBJECTIVES_SHARE = 0.8
"""Of a cell's part of the 5% of false alarms. Its other metrics split the rest, or this where it did not change."""


@dataclass
class Sides:
    """One cell in two runs."""

    before: CellValues
    after: CellValues
    suite: SuiteCases
    repeats: tuple[int, int]


class MetricTest:
    """Over the cases that have a value on both sides."""

    def __init__(self, spec: MetricSpec, sides: Sides) -> None:
        self.spec, self._sides = spec, sides
        self._span = spec.bounds[1] - spec.bounds[0]
        self._changes = paired.differences(sides.before.by_metric[spec.name], sides.after.by_metric[spec.name])
        self._units = intervals.units_of(self._changes, sides.suite.groups)
        gains = {case: change * spec.direction for case, change in self._changes.items() if change}
        scale = abs(next(iter(gains.values()), 1.0))
        self.pattern = tuple((case, round(gain / scale, 6)) for case, gain in gains.items())
        """The gains, up to scale. Metrics with one pattern are one test, and are corrected as one."""
        self.result = self._result(list(gains.values()))
        self.p_value = self.result.one_sided_p_value = self._one_sided_p()
        """Of the way in which it moved."""

    def _result(self, gains: Sequence[float]) -> MetricComparison:
        low, high = intervals.mean_interval(self._units, -self._span, self._span) or (None, None)
        totals = [total for total in self._units.totals if total]
        return MetricComparison(
            before=self._mean(self._sides.before),
            after=self._mean(self._sides.after),
            delta=self._units.mean,
            low=low,
            high=high,
            p_value=paired.across_runs(totals, self._span, self._sides.repeats),
            cases=len(self._changes),
            worse_cases=sum(gain < 0 for gain in gains),
            better_cases=sum(gain > 0 for gain in gains),
            verdict="inconclusive" if gains else "same",
            unit=self.spec.unit,
            adjusted_one_sided_p_value=1.0,
        )

    def _mean(self, side: CellValues) -> float:
        values = side.by_metric[self.spec.name]
        return math.fsum(map(values.__getitem__, self._changes)) / len(self._changes)

    def _one_sided_p(self) -> float:
        result = self.result
        if not result.delta:
            return 1.0
        if self._strata is None:
            return result.p_value / 2
        return exchange.one_sided_p(self._strata, 1 if result.delta > 0 else -1)

    @cached_property
    def _strata(self) -> Counter[Stratum] | None:
        """None where only each case's mean is known, and the paired test has to serve."""
        name, before, after = self.spec.name, self._sides.before, self._sides.after
        if name in before.means_alone | after.means_alone or self.spec.tries:
            return None
        strata = map(Stratum, before.repeats_of(name, self._changes), after.repeats_of(name, self._changes))
        return exchange.strata_of(dict(zip(self._changes, strata, strict=True)), self._sides.suite.groups)

    @property
    def prominence(self) -> float:
        """How far it moved, on a scale that metrics share."""
        scale = self._span
        if math.isinf(scale):
            scale = max(abs(self.result.before), abs(self.result.after), 1.0)
        return round(abs(self.result.delta) / scale, 9) if scale else 0.0

    def blind_spot(self, level: float) -> BlindSpot | None:
        """None for a metric with neither a range nor any noise to judge by."""
        if self._strata is None:
            # A case's mean over its repeats then counts as one trial.
            spread = math.hypot(*self._units.totals) ** 2 / 2
            repeats, repeats_a_trial = (1, 1), max(self._sides.repeats)
        else:
            spread = exchange.spread(self._strata)
            repeats, repeats_a_trial = self._sides.repeats, 1
        noise = spread / len(self._changes) ** 2
        sensitivity = exchange.Sensitivity(noise, self._units.effective, self._span, level)
        drop = sensitivity.smallest_drop(repeats)
        if not drop:
            return None
        needed = sensitivity.repeats_to_catch(drop / 2) * repeats_a_trial
        size = f"up to {show_gap(drop, self.spec.unit)}" if drop < self._span else "any size"
        way = "drop" if self.spec.higher_is_better else "rise"
        summary = (
            f"a {way} of {size} in {self.spec.name} could have been missed; "
            f"--repeats {needed}, here and in the baseline, would halve that"
        )
        return BlindSpot(self.spec.name, drop, needed, summary)


class CellTest:
    def __init__(self, sides: Sides) -> None:
        self.metrics: list[MetricTest] = []
        for name, spec in sides.suite.metrics.items():
            then, now = sides.before.by_metric.get(name, {}), sides.after.by_metric.get(name, {})
            if spec.quality and not then.keys().isdisjoint(now):
                self.metrics.append(MetricTest(spec, sides))
        by_name = {test.spec.name: test for test in self.metrics}
        self.objective = by_name.get(sides.suite.objective) or by_name.get(PASS_RATE.name)
        self.objectives_level = paired.ALPHA
        self.distinct: dict[object, list[MetricTest]] = {}
        """The metrics that changed, by pattern. One on which no case changed can give no false alarm."""
        for test in self.metrics:
            if test.pattern:
                self.distinct.setdefault(test.pattern, []).append(test)

    def decide(self, cells: int) -> None:
        """Gives each metric its verdict, for one of so many `cells` that share the 5%."""
        leading = self.distinct.get(self.objective.pattern) if self.objective else None
        others = [alike for alike in self.distinct.values() if alike is not leading]
        self.objectives_level = paired.ALPHA * _OBJECTIVES_SHARE / cells
        if leading and self.objective:
            _give_verdict(leading, self.objective.p_value, _OBJECTIVES_SHARE / cells)
        others_share = 1 - _OBJECTIVES_SHARE if leading else _OBJECTIVES_SHARE
        for alike in others:
            p_value = max(test.p_value for test in alike)
            _give_verdict(alike, p_value, others_share / len(others) / cells)


def _give_verdict(alike: Sequence[MetricTest], p_value: float, share: float) -> None:
    adjusted = min(1.0, p_value / share)
    for test in alike:
        test.result.adjusted_one_sided_p_value = adjusted
        if adjusted < paired.ALPHA:
            test.result.verdict = "worse" if test.result.delta * test.spec.direction < 0 else "better"


def decide_together(cells: Sequence[CellTest]) -> None:
    """So that an unchanged system has a metric that is `worse`, in any cell, in at most 5% of runs."""
    changed_cells = sum(bool(cell.distinct) for cell in cells)
    for cell in cells:
        cell.decide(changed_cells + (not cell.distinct))
    _adjust_paired_tests(cells)


def _adjust_paired_tests(cells: Sequence[CellTest]) -> None:
    """By Holm, over all cells and metrics. They say whether other cases would differ too, and decide nothing."""
    family: list[list[MetricTest]] = []
    for cell in cells:
        if cell.metrics:
            family += cell.distinct.values() or [[]]
    p_values = [max((test.result.p_value for test in alike), default=1.0) for alike in family]
    for alike, adjusted in zip(family, paired.holm(p_values), strict=True):
        for test in alike:
            test.result.adjusted_p_value = adjusted
