"""Sets the cells of one suite against each other: one plugin against another, and planners against pins."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalrun.base.jsonio import Json, digest, to_text
from evalrun.records.choice import HeadToHead, Regret
from evalrun.records.outcomes import Outcomes, differences, tally
from evalrun.records.run import CellSummary
from evalrun.records.trial import TrialSummary
from evalrun.stats import paired

_MOST_CELLS_PAIRED_ALL_WAYS = 6

Spend = tuple[float | None, float | None, float | None]
"""Dollars, plugin effort and model calls, in the order in which they decide which route was cheaper."""


@dataclass(eq=False)
class Performance:
    """What is kept of a cell's trials while the other cells of its suite are read."""

    cell: CellSummary
    outcomes: Outcomes
    by_category: dict[str, Outcomes]
    spend: dict[str, Spend]

    @classmethod
    def of(cls, cell: CellSummary, outcomes: Outcomes, trials: Sequence[TrialSummary]) -> "Performance":
        verdicts: dict[str, list[tuple[str, bool]]] = defaultdict(list)
        spend: dict[str, Spend] = {}
        for trial in trials:
            if not trial.scored:
                continue
            binding = [check for check in trial.checks if not check.advisory]
            for category in dict.fromkeys(check.category for check in binding if check.category):
                verdicts[category].append((trial.case, all(c.passed for c in binding if c.category == category)))
            dollars = 0.0 if trial.model_calls == 0 else None if trial.cached else trial.cost_usd
            spend.setdefault(trial.case, (dollars, trial.effort, trial.model_calls))
        return cls(cell, outcomes, {category: tally(held) for category, held in verdicts.items()}, spend)

    @property
    def pass_rate(self) -> float:
        return self.cell.metrics["passRate"].value or 0.0

    def passes(self, case: str) -> bool:
        passed, scored = self.outcomes.get(case, (0, 0))
        return 2 * passed > scored


def _settings(cell: CellSummary) -> Json:
    flat = {key: value for key, value in cell.config.items() if key != "params" and key not in cell.aliases}
    return (
        flat
        | {f"params.{key}": value for key, value in cell.config.get("params", {}).items()}
        | {"target": cell.target}
    )


def head_to_head(cells: Sequence[Performance]) -> Iterator[HeadToHead]:
    """For cells that differ in one setting, best first."""
    groups: dict[tuple[str, str], list[Performance]] = defaultdict(list)
    for performance in sorted(cells, key=lambda performance: -performance.pass_rate):
        settings = _settings(performance.cell)
        for key in settings:
            groups[key, digest({other: value for other, value in settings.items() if other != key})].append(performance)
    for (key, _), group in groups.items():
        few = len(group) <= _MOST_CELLS_PAIRED_ALL_WAYS
        for better, other in itertools.combinations(group, 2) if few else ((group[0], other) for other in group[1:]):
            value, other_value = (to_text(_settings(side.cell)[key]) for side in (better, other))
            if value != other_value:
                changes = differences(other.outcomes, better.outcomes)
                yield HeadToHead(
                    setting=key,
                    value=value,
                    other_value=other_value,
                    cell=better.cell.label,
                    other_cell=other.cell.label,
                    wins=[case for case, change in changes.items() if change > 0],
                    losses=[case for case, change in changes.items() if change < 0],
                    p_value=paired.sign_flip(list(changes.values())),
                    by_category={
                        category: _wins_and_losses(other.by_category.get(category, {}), outcomes)
                        for category, outcomes in better.by_category.items()
                    },
                )


def _wins_and_losses(before: Outcomes, after: Outcomes) -> tuple[int, int]:
    changes = differences(before, after).values()
    return sum(change > 0 for change in changes), sum(change < 0 for change in changes)


def regret(planner: Performance, cells: Sequence[Performance]) -> Regret | None:
    pinned = [other for other in cells if not other.cell.auto and other.cell.target == planner.cell.target]
    if not pinned:
        return None
    found = Regret(failed=[], overspent=[])
    for case in planner.outcomes:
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
