"""Sets the cells of one suite against each other. Whatever is said of two cells comes from the one test here."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from evalrun.analysis.values import stage_rates
from evalrun.base.jsonio import Json, to_text
from evalrun.records.choice import HeadToHead, Regret
from evalrun.records.metrics import PASS_RATE, MetricSpec
from evalrun.records.outcomes import CellValues
from evalrun.records.run import CellSummary
from evalrun.records.suite import SuiteHeader
from evalrun.records.trial import TrialSummary
from evalrun.stats import measure, paired
from evalrun.stats.intervals import Groups

ByCase = dict[str, float]

_MOST_CELLS_PAIRED_ALL_WAYS = 6


class Spend(NamedTuple):
    """In the order in which they decide which route was cheaper."""

    dollars: float | None
    effort: float | None
    model_calls: float | None


@dataclass(eq=False)
class Performance:
    """What is kept of a cell's trials while the other cells of its suite are read."""

    cell: CellSummary
    values: CellValues
    spend: dict[str, Spend] = field(default_factory=dict)
    erred: ByCase = field(default_factory=dict)
    """For each case with an error, the share of its trials that erred."""
    blame: dict[str, str] = field(default_factory=dict)
    """For each case with a failure, the stage at fault in the first."""

    @classmethod
    def of(
        cls, cell: CellSummary, values: CellValues, trials: Sequence[TrialSummary], *, keep_spend: bool
    ) -> "Performance":
        kept = cls(cell, values)
        for trial in trials:
            if trial.blame:
                kept.blame.setdefault(trial.case, trial.blame)
            if keep_spend and trial.checked:
                kept.spend.setdefault(trial.case, Spend(_dollars(trial), trial.effort, trial.model_calls))
        if cell.errored:
            shares = measure.case_means((trial.case, trial.errored) for trial in trials if trial.status != "skipped")
            kept.erred = {case: share for case, share in shares.items() if share}
        return kept

    @cached_property
    def settings(self) -> dict[str, str]:
        return {name: to_text(value) for name, value in flat_settings(self.cell).items()}

    @property
    def pass_rate(self) -> float:
        return self.cell.metrics[PASS_RATE.name].value or 0.0

    def by_case(self, metric: str) -> ByCase:
        return self.values.by_metric.get(metric, {})

    def passes(self, case: str) -> bool:
        return case in self.values.outcomes and self.values.outcomes[case].mostly_passes


def _dollars(trial: TrialSummary) -> float | None:
    if trial.model_calls == 0:
        return 0.0
    return None if trial.cached else trial.cost_usd


def flat_settings(cell: CellSummary) -> Json:
    """Under the names that a matrix gives them."""
    own = {key: value for key, value in cell.config.items() if key not in cell.aliases}
    return dict(_flattened(own | {"target": cell.target}, ""))


def _flattened(config: Json, prefix: str) -> Iterator[tuple[str, object]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


class Difference(NamedTuple):
    """`gains` are by case, and above zero where the first side is the better."""

    gains: ByCase
    p_value: float
    adjusted_p_value: float

    @property
    def is_clear(self) -> bool:
        return self.adjusted_p_value < paired.ALPHA

    @property
    def is_gain(self) -> bool:
        return math.fsum(self.gains.values()) > 0


class CellPairs:
    """The scored cells of a suite on one metric. The best is picked after the fact, so every pair counts as a test."""

    def __init__(self, cells: Sequence[Performance], spec: MetricSpec, groups: Groups) -> None:
        self.cells, self.spec, self.groups = cells, spec, groups
        self.tests = max(1, math.comb(len(cells), 2))
        self.with_errors = _with_errors_as_worst(cells, spec)

    def by_case(self, one: Performance) -> ByCase:
        return self.with_errors.get(one) or one.by_case(self.spec.name)

    def gains(self, one: Performance, other: Performance) -> ByCase:
        if self.spec.higher_is_better:
            return paired.differences(self.by_case(other), self.by_case(one))
        return paired.differences(self.by_case(one), self.by_case(other))

    def difference(self, one: Performance, other: Performance) -> Difference:
        gains = self.gains(one, other)
        p_value = paired.paired_test(gains, self.groups)
        return Difference(gains, p_value, min(1.0, p_value * self.tests))


def _with_errors_as_worst(cells: Sequence[Performance], spec: MetricSpec) -> dict[Performance, ByCase]:
    """The values of each cell whose errors were tolerated, so that it gains nothing by erring on the hard cases."""
    erring = [one for one in cells if one.erred and one.by_case(spec.name) and one.cell.was_measured]
    if not erring:
        return {}
    at_stake = {case for one in cells for case in one.by_case(spec.name)}
    worst = spec.bounds[0] if spec.higher_is_better else spec.bounds[1]
    if math.isinf(worst):
        seen = (value for one in cells for value in one.by_case(spec.name).values())
        worst = min(seen, key=lambda value: value * spec.direction)
    counted = {one: dict(one.by_case(spec.name)) for one in erring}
    for one, values in counted.items():
        for case, share in one.erred.items():
            # Every repeat erred, and yet it has a value: another check was at fault.
            if case in at_stake and not (share == 1 and case in values):
                values[case] = share * worst + (1 - share) * values.get(case, worst)
    return counted


def head_to_head(cells: Sequence[Performance], suite: SuiteHeader, groups: Groups) -> Iterator[HeadToHead]:
    """On the pass rate, for whole cells that differ in one setting, best first."""
    pairs = CellPairs(cells, PASS_RATE, groups)
    judged = [one for one in cells if one.values.outcomes and not one.cell.partial]
    alike: dict[tuple[str, frozenset[tuple[str, str]]], list[Performance]] = defaultdict(list)
    for one in sorted(judged, key=lambda one: -one.pass_rate):
        for item in one.settings.items():
            alike[item[0], frozenset(one.settings.items() - {item})].append(one)
    for (setting, _), rivals in alike.items():
        for better, other in _pairs_to_show(rivals):
            if better.settings[setting] == other.settings[setting]:
                continue
            difference = pairs.difference(better, other)
            yield HeadToHead(
                setting=setting,
                value=better.settings[setting],
                other_value=other.settings[setting],
                cell=better.cell.label,
                other_cell=other.cell.label,
                wins=[case for case, gain in difference.gains.items() if gain > 0],
                losses=[case for case, gain in difference.gains.items() if gain < 0],
                p_value=difference.p_value,
                adjusted_p_value=difference.adjusted_p_value,
                significant=difference.is_clear,
                by_category={
                    category: wins_and_losses(paired.differences(other.by_case(name), better.by_case(name)))
                    for category, name in stage_rates(suite.metrics).items()
                    if better.by_case(name)
                },
            )


def _pairs_to_show(best_first: Sequence[Performance]) -> Iterable[tuple[Performance, Performance]]:
    if len(best_first) <= _MOST_CELLS_PAIRED_ALL_WAYS:
        return itertools.combinations(best_first, 2)
    return ((best_first[0], other) for other in best_first[1:])


def wins_and_losses(gains: ByCase) -> tuple[int, int]:
    return sum(gain > 0 for gain in gains.values()), sum(gain < 0 for gain in gains.values())


def regret(planner: Performance, cells: Sequence[Performance]) -> Regret | None:
    pinned = [other for other in cells if not other.cell.auto and other.cell.target == planner.cell.target]
    if not pinned:
        return None
    found = Regret(failed=[], overspent=[])
    for case in planner.values.outcomes:
        passers = [other for other in pinned if other.passes(case)]
        if passers and not planner.passes(case):
            found.failed.append(case)
        elif any(_is_cheaper(other.spend[case], planner.spend[case]) for other in passers):
            found.overspent.append(case)
    return found


def _is_cheaper(spend: Spend, than: Spend) -> bool:
    for own, other in zip(spend, than, strict=True):
        if own is not None and other is not None and own != other:
            return own < other
    return False
