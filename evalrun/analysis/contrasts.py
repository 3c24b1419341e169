"""Sets the cells of one suite against each other: one plugin against another, and planners against pins."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from evalrun.analysis.values import stage_rates
from evalrun.base.jsonio import Json, digest, to_text
from evalrun.records.choice import HeadToHead, Regret
from evalrun.records.metrics import PASS_RATE, MetricSpec
from evalrun.records.outcomes import CellValues
from evalrun.records.run import CellSummary
from evalrun.records.suite import SuiteHeader
from evalrun.records.trial import TrialSummary
from evalrun.stats import measure, paired
from evalrun.stats.intervals import Groups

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
    spend: dict[str, Spend]
    erred: dict[str, float] = field(default_factory=dict)
    """For each case with an error, the share of its trials that erred."""

    @classmethod
    def of(
        cls, cell: CellSummary, values: CellValues, trials: Sequence[TrialSummary], *, keep_spend: bool
    ) -> "Performance":
        spend: dict[str, Spend] = {}
        for trial in trials if keep_spend else ():
            if trial.checked:
                spend.setdefault(trial.case, Spend(_dollars(trial), trial.effort, trial.model_calls))
        tried = [(t.case, t.errored) for t in trials if t.scored or t.errored] if cell.errored else []
        return cls(cell, values, spend, {case: share for case, share in measure.case_means(tried).items() if share})

    def by_case(self, metric: str) -> dict[str, float]:
        return self.values.by_metric.get(metric, {})

    @property
    def pass_rate(self) -> float:
        return self.cell.metrics[PASS_RATE.name].value or 0.0

    def passes(self, case: str) -> bool:
        return case in self.values.outcomes and self.values.outcomes[case].mostly_passes


def with_errors_as_worst(cells: Sequence[Performance], spec: MetricSpec) -> dict[Performance, dict[str, float]]:
    """The values of each cell that erred, so that it gains nothing by erring on the hard cases."""
    erring = [one for one in cells if one.erred and one.by_case(spec.name)]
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
            if case in at_stake:
                values[case] = share * worst + (1 - share) * values.get(case, worst)
    return counted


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


def settings_of(cell: CellSummary) -> dict[str, str]:
    return {name: to_text(value) for name, value in flat_settings(cell).items()}


def head_to_head(cells: Sequence[Performance], suite: SuiteHeader, groups: Groups) -> Iterator[HeadToHead]:
    """For cells that differ in one setting, best first."""
    settings = {one: settings_of(one.cell) for one in cells}
    alike: dict[tuple[str, str], list[Performance]] = defaultdict(list)
    for one in sorted(cells, key=lambda one: -one.pass_rate):
        for key in settings[one] if one.values.outcomes else ():
            alike[key, digest({other: value for other, value in settings[one].items() if other != key})].append(one)
    for (key, _), rivals in alike.items():
        for better, other in _pairs(rivals):
            if settings[better][key] == settings[other][key]:
                continue
            changes = paired.differences(other.by_case(PASS_RATE.name), better.by_case(PASS_RATE.name))
            yield HeadToHead(
                setting=key,
                value=settings[better][key],
                other_value=settings[other][key],
                cell=better.cell.label,
                other_cell=other.cell.label,
                wins=[case for case, change in changes.items() if change > 0],
                losses=[case for case, change in changes.items() if change < 0],
                p_value=paired.paired_test(changes, groups),
                by_category={
                    category: _wins_and_losses(other.by_case(name), better.by_case(name))
                    for category, name in stage_rates(suite.metrics).items()
                    if better.by_case(name)
                },
            )


def _pairs(best_first: Sequence[Performance]) -> Iterable[tuple[Performance, Performance]]:
    if len(best_first) <= _MOST_CELLS_PAIRED_ALL_WAYS:
        return itertools.combinations(best_first, 2)
    return ((best_first[0], other) for other in best_first[1:])


def _wins_and_losses(before: dict[str, float], after: dict[str, float]) -> tuple[int, int]:
    changes = paired.differences(before, after).values()
    return sum(change > 0 for change in changes), sum(change < 0 for change in changes)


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
