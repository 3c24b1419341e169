"""A race: which cases come next, and which cells are shown to have lost."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from evalrun.analysis import gates
from evalrun.analysis.cells import SuiteMeasurer, summarise_cell
from evalrun.analysis.values import stage_rates, trial_values
from evalrun.base.errors import UsageError
from evalrun.base.text import plural
from evalrun.records.choice import Outraced, Race
from evalrun.records.run import CellSummary
from evalrun.records.suite import Case, SuiteHeader
from evalrun.records.trial import TrialSummary
from evalrun.stats import measure
from evalrun.stats.intervals import group_cases
from evalrun.stats.paired import ALPHA

# How fast the best stake's log wealth grows on a cell that wins 15 cases in 100 and loses 5.
_EVIDENCE_A_CASE = 0.026
_SMALLEST_ROUND = 8
_GROWTH = 0.08
_TOTALS = ("inputTokens", "outputTokens", "costUsd", "judgeCostUsd")
MOST_CELLS = 1000


def require_raceable(suite: SuiteHeader, cells: int) -> None:
    spec = suite.metric(suite.objective)
    if not spec.per_case or spec.tries:
        raise UsageError(
            f"--race: {spec.name} has no value for each case and repeat, so it cannot be raced on. "
            "Choose another --objective."
        )
    if not all(map(math.isfinite, spec.bounds)):
        raise UsageError(
            f"--race: the objective {spec.name} is unbounded, so one case could overturn any lead. "
            "Declare its range, or choose another --objective."
        )
    if cells > MOST_CELLS:
        raise UsageError(f"--race: {suite.id} has {cells:,} cells, over the limit of {MOST_CELLS:,}. Sweep fewer.")


def few_cases_warning(suite: SuiteHeader, cases: Sequence[Case], cells: int) -> str | None:
    """A warning if the race will have to run nearly all its trials."""
    units = len(group_cases([case.id for case in cases], measure.groups_of(cases)))
    needed = math.log((cells - 1) / ALPHA) / _EVIDENCE_A_CASE
    if units >= needed:
        return None
    noun = "case" if units == len(cases) else "group"
    return (
        f"--race will save little on the {plural(units, noun)} of {suite.id}: among {cells:,} cells, "
        f"it takes about {round(needed, -1):.0f} to stop one that is ten points behind."
    )


class Elimination:
    """Stops the cells that are shown to lose, by setting their `outraced`.

    Cells that cannot run at the same time race in turn, each lot against the survivors of those before it. All meet the
    cases in one order, so the bets on a pair are those that it would have had side by side.
    """

    def __init__(self, measurer: SuiteMeasurer, cells: Sequence[CellSummary]) -> None:
        from evalrun.stats.betting import Bets

        self.running: list[CellSummary] = []
        self.cases_run = 0
        self._cells = list(cells)
        self._finished: list[CellSummary] = []
        self._finished_and_sound: set[str] = set()
        self._measurer = measurer
        self._numbers = {cell.label: number for number, cell in enumerate(cells)}
        self._spec = measurer.suite.metric(measurer.suite.objective)
        self._stages = stage_rates(measurer.suite.metrics)
        self._units = _shuffled_units(measurer)
        self._largest_unit = max(map(len, self._units))
        self._bets = Bets(len(cells))
        self._trials: dict[str, list[TrialSummary]] = defaultdict(list)
        self._scores: dict[str, dict[str, list[float]]] = defaultdict(dict)
        """By cell and case, each repeat's objective from 0 to 1."""

    def rounds(self, cells: Sequence[CellSummary]) -> Iterator[list[Case]]:
        """Races these cells. `running` must run each round's cases, and `add` its trials, before the next."""
        self.running, self.cases_run = list(cells), 0
        done = 0
        while self.running and done < len(self._units):
            has_rivals = len(self.running) + len(self._finished_and_sound) > 1
            size = max(_SMALLEST_ROUND, math.ceil(done * _GROWTH)) if has_rivals else len(self._units)
            units = self._units[done : done + size]
            yield [case for unit in units for case in unit]
            done += size
            self.cases_run += sum(map(len, units))
            if done < len(self._units):
                self._settle(units)
                self._stop_the_beaten()
        self._finished += self.running
        self._finished_and_sound.update(cell.label for cell in self.running if self._may_stop_others(cell))
        self._trials.clear()

    def add(self, trial: TrialSummary) -> None:
        # The summary alone, so that memory does not grow with the replies.
        self._trials[trial.cell].append(_summary(trial))
        if (value := trial_values(trial, self._stages).get(self._spec.name)) is not None:
            lowest, highest = self._spec.bounds
            share = (value - lowest) / (highest - lowest or 1)
            repeats = self._scores[trial.cell].setdefault(trial.case, [])
            repeats.append(share if self._spec.higher_is_better else 1 - share)

    def _settle(self, units: Sequence[Sequence[Case]]) -> None:
        field = [*self.running, *self._finished]
        by_cell = [self._scores[cell.label] for cell in field]
        table = []
        for unit in units:
            # A case that no cell has a value for takes no part.
            valued = [case.id for case in unit if any(case.id in scores for scores in by_cell)]
            table.append([self._unit_score(scores, valued) for scores in by_cell])
        self._bets.settle([self._numbers[cell.label] for cell in field], table)

    def _unit_score(self, scores: dict[str, list[float]], cases: Sequence[str]) -> float | None:
        """A group is one bet, in proportion to its size."""
        if any(case not in scores for case in cases):
            return None
        return sum(math.fsum(scores[case]) / len(scores[case]) for case in cases) / self._largest_unit

    def _stop_the_beaten(self) -> None:
        sound = [cell.label for cell in self._finished if cell.label in self._finished_and_sound]
        sound += [cell.label for cell in self.running if self._may_stop_others(cell)]
        for cell in list(self.running):
            rivals = [label for label in sound if label != cell.label]
            winner = self._bets.beaten_by(self._numbers[cell.label], [self._numbers[label] for label in rivals])
            if winner is not None:
                cell.outraced = Outraced(by=self._cells[winner].label, after_cases=self.cases_run)
                self.running.remove(cell)
                del self._scores[cell.label]
                sound = rivals

    def _may_stop_others(self, cell: CellSummary) -> bool:
        """False if it errs, or so far fails a gate that they might meet, since it could not be shipped instead."""
        trials, suite, cases = self._trials[cell.label], self._measurer.suite, self._measurer.cases
        if cell.reference or any(trial.errored for trial in trials):
            return False
        if any(trial.status == "failed" and cases[trial.case].must_pass for trial in trials):
            return False
        if (tools := gates.tools_gate(cell, suite, cases, trials, ())) and tools.outcome == "failed":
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
        """Whether all cells share its limit on the objective, and only a poor value fails that limit."""
        limit = cell.gate.get(self._spec.name)
        if limit is None or (limit.max if self._spec.higher_is_better else limit.min) is not None:
            return False
        return all(other.gate.get(self._spec.name) == limit for other in self._cells if not other.outraced)


def _summary(trial: TrialSummary) -> TrialSummary:
    return TrialSummary(**{field: getattr(trial, field) for field in TrialSummary.__struct_fields__})


def _shuffled_units(measurer: SuiteMeasurer) -> list[list[Case]]:
    """Related cases stay together. The order follows from the ids alone, so a resumed race repeats it."""
    units = group_cases(measurer.cases, measurer.groups)
    names = sorted(units, key=lambda name: hashlib.sha256(name.encode()).digest())
    return [[measurer.cases[case] for case in units[name]] for name in names]


def count_savings(race: Race, cells: Sequence[CellSummary], trials_a_cell: int) -> None:
    race.trials_run = race.trials_saved = 0
    seconds: list[float | None] = []
    dollars: list[float | None] = []
    for cell in cells:
        if cell.unavailable:
            continue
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
