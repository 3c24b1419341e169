"""Referees a race: which cases come next, and which cells are shown to have lost."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from evalrun.analysis import gates
from evalrun.analysis.cells import summarise_cell
from evalrun.analysis.metrics import SuiteMeasurer
from evalrun.analysis.values import stage_rates, trial_values
from evalrun.base.errors import UsageError
from evalrun.records.choice import Outraced, Race
from evalrun.records.run import CellSummary
from evalrun.records.suite import Case, SuiteHeader
from evalrun.records.trial import TrialSummary
from evalrun.stats.intervals import too_few_groups

_SMALLEST_ROUND = 8
_GROWTH = 0.08
_TOTALS = ("inputTokens", "outputTokens", "costUsd", "judgeCostUsd")
MOST_CELLS = 1000


def require_raceable(suite: SuiteHeader, cells: int) -> None:
    spec = suite.metric(suite.objective)
    if not spec.per_case:
        raise UsageError(
            f"--race: {spec.name} has no value for each case, so it cannot be raced on. Choose another --objective."
        )
    if not all(map(math.isfinite, spec.bounds)):
        raise UsageError(
            f"--race: the objective {spec.name} is unbounded, so one case could overturn any lead. "
            "Declare its range, or choose another --objective."
        )
    if cells > MOST_CELLS:
        raise UsageError(f"--race: {suite.id} has {cells:,} cells, over the limit of {MOST_CELLS:,}. Sweep fewer.")


class Referee:
    def __init__(self, measurer: SuiteMeasurer, cells: Sequence[CellSummary]) -> None:
        from evalrun.stats.betting import Bets

        self.running = list(cells)
        self.cases_run = 0
        self._measurer = measurer
        self._numbers = {cell.label: number for number, cell in enumerate(cells)}
        self._labels = [cell.label for cell in cells]
        self._spec = measurer.suite.metric(measurer.suite.objective)
        self._stages = stage_rates(measurer.suite.metrics)
        self._units = _shuffled_units(measurer)
        self._largest_unit = max(map(len, self._units))
        self._bets = Bets(len(cells))
        self._trials: dict[str, list[TrialSummary]] = defaultdict(list)
        self._scores: dict[tuple[str, str], list[float]] = defaultdict(list)

    def rounds(self) -> Iterator[list[Case]]:
        """Each round's cases. Their trials must be added before the next round is asked for."""
        done = 0
        while done < len(self._units):
            size = max(_SMALLEST_ROUND, math.ceil(done * _GROWTH)) if len(self.running) > 1 else len(self._units)
            units = self._units[done : done + size]
            yield [case for unit in units for case in unit]
            done += size
            self.cases_run += sum(map(len, units))
            if done < len(self._units):
                self._settle(units)
                self._stop_the_beaten()

    def add(self, trial: TrialSummary) -> None:
        # The summary alone, so that memory does not grow with the replies.
        self._trials[trial.cell].append(_summary(trial))
        if (value := trial_values(trial, self._stages).get(self._spec.name)) is not None:
            lowest, highest = self._spec.bounds
            share = (value - lowest) / (highest - lowest or 1)
            self._scores[trial.cell, trial.case].append(share if self._spec.higher_is_better else 1 - share)

    def _settle(self, units: Sequence[Sequence[Case]]) -> None:
        scores = [[self._unit_score(cell, unit) for cell in self.running] for unit in units]
        self._bets.settle([self._numbers[cell.label] for cell in self.running], scores)
        self._scores.clear()

    def _unit_score(self, cell: CellSummary, unit: Sequence[Case]) -> float | None:
        """A group is one bet, in proportion to its size. A case that no cell has a value for takes no part."""
        total = 0.0
        for case in unit:
            if repeats := self._scores.get((cell.label, case.id)):
                total += math.fsum(repeats) / len(repeats)
            elif any((other.label, case.id) in self._scores for other in self.running):
                return None
        return total / self._largest_unit

    def _stop_the_beaten(self) -> None:
        sound = [self._numbers[cell.label] for cell in self.running if self._may_stop_others(cell)]
        for cell in list(self.running):
            own = self._numbers[cell.label]
            sound_rivals = [number for number in sound if number != own]
            if (winner := self._bets.beaten_by(own, sound_rivals)) is not None:
                cell.outraced = Outraced(by=self._labels[winner], after_cases=self.cases_run)
                self.running.remove(cell)
                sound = sound_rivals

    def _may_stop_others(self, cell: CellSummary) -> bool:
        """Not if it errs, or so far fails a gate that they might meet: it could then not be shipped in their place."""
        trials, suite, cases = self._trials[cell.label], self._measurer.suite, self._measurer.cases
        if cell.reference or any(t.errored or (t.status == "failed" and cases[t.case].must_pass) for t in trials):
            return False
        other_limits = dict(cell.gate)
        if self._losers_would_fail_it_too(cell):
            del other_limits[self._spec.name]
        if not other_limits and not suite.tag_gates:
            return True
        so_far = replace(cell, gate=other_limits)
        summarise_cell(so_far, self._measurer, trials, len(trials))
        for name, metric in so_far.metrics.items():
            if metric.with_replayed is not None:
                metric.value = metric.with_replayed  # A resumed race must decide as the first one did.
            elif name in _TOTALS and metric.value is not None:
                metric.value *= len(cases) / self.cases_run
        return all(gate.outcome == "passed" for gate in gates.limit_gates(so_far, suite))

    def _losers_would_fail_it_too(self, cell: CellSummary) -> bool:
        """Of its gate on the objective: one that all share, and that only a poor value fails."""
        limit = cell.gate.get(self._spec.name)
        if limit is None or (limit.max if self._spec.higher_is_better else limit.min) is not None:
            return False
        return all(other.gate.get(self._spec.name) == limit for other in self.running)


def _summary(trial: TrialSummary) -> TrialSummary:
    return TrialSummary(**{field: getattr(trial, field) for field in TrialSummary.__struct_fields__})


def _shuffled_units(measurer: SuiteMeasurer) -> list[list[Case]]:
    """Related cases stay together. The order follows from the ids alone, so a resumed race repeats it."""
    groups = {} if too_few_groups(measurer.cases, measurer.groups) else measurer.groups
    units: dict[str, list[Case]] = defaultdict(list)
    for case in measurer.cases.values():
        units[f"group {groups[case.id]}" if case.id in groups else f"case {case.id}"].append(case)
    return [units[name] for name in sorted(units, key=lambda name: hashlib.sha256(name.encode()).digest())]


def count_savings(race: Race, cells: Sequence[CellSummary], trials_a_cell: int) -> None:
    race.trials_run = race.trials_saved = 0
    seconds: list[float | None] = []
    dollars: list[float | None] = []
    for cell in (cell for cell in cells if not cell.unavailable):
        ran = trials_a_cell - cell.not_run
        if cell.outraced:
            ran = cell.outraced.after_cases * trials_a_cell // race.cases
            saved = trials_a_cell - ran
            race.trials_saved += saved
            typical_ms, cost = cell.metrics["latencyP50Ms"].value_with_replayed, cell.comparable_cost_usd
            seconds.append(None if typical_ms is None else typical_ms / 1000 * saved)
            dollars.append(None if cost is None else cost / ran * saved)
        race.trials_run += ran
    race.seconds_saved, race.cost_saved_usd = _total(seconds), _total(dollars)


def _total(parts: Sequence[float | None]) -> float | None:
    known = [part for part in parts if part is not None]
    return math.fsum(known) if len(known) == len(parts) else None
