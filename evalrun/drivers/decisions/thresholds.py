"""Sweeps a threshold over the values seen, and names the one that best meets a cell's gates."""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from evalrun.records.limits import TOLERANCE, Gate
from evalrun.records.metrics import Curve, Scorecard, Table, show_value
from evalrun.stats.intervals import FEWEST_GROUPS, SEED, Groups

Floats = np.typing.NDArray[np.float64]
Mask = np.typing.NDArray[np.bool_]

NEVER = -math.inf
"""The confidence of a trial that no threshold would let through."""
_FOLDS = 5
_FEWEST_CASES = 10
_ROWS_SEEN = 10
"""How many of the confidences seen get a row of the sweep, beside the usual thresholds."""


class Candidate(NamedTuple):
    """A trial, which is acted on when its confidence reaches the threshold."""

    case: str
    kind: str
    confidence: float
    erred: bool = False
    """It counts against the gates, as it does in the run, and in no row of the sweep."""


class Tally:
    """By kind of case: how many there are, and how many are acted on at each of some thresholds."""

    def __init__(self, kinds: Sequence[str], acted: Floats, total: Floats) -> None:
        self._kinds, self.acted_by_kind, self._total = kinds, acted, total

    def _mask(self, kinds: Sequence[str]) -> Floats:
        return np.array([float(kind in kinds) for kind in self._kinds])

    def acted(self, *kinds: str) -> Floats:
        return np.asarray(self.acted_by_kind @ self._mask(kinds))

    def total(self, *kinds: str) -> float:
        return float(self._total @ self._mask(kinds))

    def held(self, *kinds: str) -> Floats:
        """How many are not acted on."""
        return (self.total(*kinds) - self.acted(*kinds)).round(9)

    def values(self, formula: Callable[["Tally"], Floats]) -> Floats:
        """The formula at each threshold. NaN where it divides by zero."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return formula(self)


Formula = Callable[[Tally], Floats]


class Rate(NamedTuple):
    formula: Formula
    column: str = ""
    """Its heading, if the sweep shows it."""
    metric: str = ""
    """Its name, if it can be gated."""
    favours: Literal["low", "high", "neither"] = "neither"
    """The thresholds at which it is at its best."""


@dataclass
class Threshold:
    title: str
    setting: str
    in_use: float
    rates: Sequence[Rate]
    merit: Formula
    """Chooses among the thresholds that meet gates which all pull one way."""
    usual_values: Iterable[float] = ()


class Sweep:
    def __init__(self, threshold: Threshold, candidates: Sequence[Candidate], groups: Groups) -> None:
        self._threshold = threshold
        self._groups = groups
        self._candidates = ordered = sorted(candidates, key=lambda candidate: candidate.confidence)
        self._kinds = sorted({candidate.kind for candidate in ordered})
        self._confidences = np.array([candidate.confidence for candidate in ordered])
        self._scored = np.array([not candidate.erred for candidate in ordered])
        repeats = Counter(candidate.case for candidate in ordered)
        self._weights = np.zeros((len(ordered), len(self._kinds)))
        for row, candidate in enumerate(ordered):
            self._weights[row, self._kinds.index(candidate.kind)] = 1 / repeats[candidate.case]

    def add_to(self, card: Scorecard, gate: Gate) -> None:
        table = self._table()
        card.tables.append(table)
        card.curves.append(_curve(table, self._threshold.in_use))
        self._advise(card, gate)

    def _tally(self, thresholds: Sequence[float] | Floats, among: Mask) -> Tally:
        weights = np.vstack([self._weights[among], np.zeros(len(self._kinds))])
        from_here_up = weights[::-1].cumsum(axis=0)[::-1]
        firsts = np.searchsorted(self._confidences[among], np.asarray(thresholds) - TOLERANCE)
        return Tally(self._kinds, from_here_up[firsts], from_here_up[0])

    def _seen(self, among: Mask) -> Floats:
        """The distinct confidences, lowest first."""
        ordered = self._confidences[among & np.isfinite(self._confidences)]
        return np.asarray(ordered[np.diff(ordered, prepend=-math.inf) > 0])

    def _table(self) -> Table:
        seen = self._seen(self._scored)
        ranks = np.linspace(0, len(seen) - 1, min(len(seen), _ROWS_SEEN)).round().astype(int)
        spread = [_just_under(seen, rank) for rank in ranks]
        thresholds = sorted({self._threshold.in_use, *self._threshold.usual_values, *spread})
        shown = [rate for rate in self._threshold.rates if rate.column]
        rows = _rows(self._tally(thresholds, self._scored), shown)
        return Table(
            title=self._threshold.title,
            columns=["threshold", *(rate.column for rate in shown)],
            rows=[[threshold, *row] for threshold, row in zip(thresholds, rows, strict=True)],
        )

    def _advise(self, card: Scorecard, gate: Gate) -> None:
        """Adds the table of the best threshold, and a warning if the one in use misses the gates."""
        setting, in_use = self._threshold.setting, self._threshold.in_use
        everything = np.ones(len(self._candidates), dtype=bool)
        at_lowest = self._tally([-1.0], everything)
        with_a_value = [rate for rate in self._threshold.rates if not np.isnan(at_lowest.values(rate.formula)[0])]
        gated = [rate for rate in with_a_value if rate.metric in gate]
        cases = {candidate.case for candidate in self._candidates}
        if not gated or len(cases) < _FEWEST_CASES or len(self._seen(everything)) < 2:
            return
        best = self._best(everything, gated, gate)
        now, at_best = self._tally([in_use], everything), self._tally([best], everything)
        held_out = self._held_out(gated, gate)

        def meets(tally: Tally) -> bool:
            return bool(_margins(tally, gated, gate).min() >= -TOLERANCE)

        shown = [rate for rate in self._threshold.rates if rate in gated or (rate.column and rate.metric)]
        columns = ["threshold", "", *(rate.column or rate.metric for rate in shown), "gates"]
        table = Table(title=f"The {setting} that best meets the gates", columns=columns, rows=[])
        for threshold, name, tally in (
            (in_use, "in use", now),
            (best, "best, on these cases", at_best),
            (best, "best, on held-out folds", held_out),
        ):
            table.rows.append([threshold, name, *_rows(tally, shown)[0], "met" if meets(tally) else "missed"])
        card.tables.append(table)
        if meets(now):
            return

        gates = f"the {'gate' if len(gated) == 1 else 'gates'} on {' and '.join(rate.metric for rate in gated)}"
        advice = f"{setting} {best} would meet {gates}"
        if not meets(at_best):
            advice = f"no {setting} meets {gates}, and {best} comes nearest"
        elif not meets(held_out):
            advice += ", but only on these cases"
        card.warnings.append(f"{advice} (on held-out folds: {_listed(held_out, shown)})")

    def _best(self, among: Mask, gated: Sequence[Rate], gate: Gate) -> float:
        """The threshold that misses the gates by least, then has the most room, then the most merit."""
        seen = self._seen(among)
        if not len(seen):
            return self._threshold.in_use
        tally = self._tally(seen, among)
        margins = _margins(tally, gated, gate)
        shortfall = np.minimum(margins + TOLERANCE, 0).sum(axis=0).round(9)
        pulls = {rate.favours for rate in gated}
        # Between gates that pull both ways, the middle is the likeliest to hold on new cases.
        room = np.zeros(len(seen)) if pulls in ({"low"}, {"high"}) else margins.min(axis=0).round(9)
        merit = np.nan_to_num(tally.values(self._threshold.merit)).round(9)
        return _just_under(seen, int(np.lexsort((merit, room, shortfall))[-1]))

    def _held_out(self, gated: Sequence[Rate], gate: Gate) -> Tally:
        """Each fold at the threshold that the other folds would choose."""
        folds = np.array(_folds(self._candidates, self._groups))
        parts = [self._tally([self._best(folds != fold, gated, gate)], folds == fold) for fold in range(_FOLDS)]
        return Tally(self._kinds, np.sum([part.acted_by_kind for part in parts], axis=0), self._weights.sum(axis=0))


def _folds(candidates: Sequence[Candidate], groups: Groups) -> list[int]:
    """Each candidate's fold. A group stays in one fold, and the kinds are shared out evenly."""
    units = [groups.get(candidate.case, candidate.case) for candidate in candidates]
    if len(set(units)) < FEWEST_GROUPS:
        units = [candidate.case for candidate in candidates]
    kinds = {unit: candidate.kind for unit, candidate in zip(units, candidates, strict=True)}
    shuffled = random.Random(SEED).sample(sorted(kinds), len(kinds))
    fold_of = {unit: place % _FOLDS for place, unit in enumerate(sorted(shuffled, key=kinds.__getitem__))}
    return [fold_of[unit] for unit in units]


def _margins(tally: Tally, gated: Sequence[Rate], gate: Gate) -> Floats:
    """A row for each limit: by how much it is met. A rate with no value misses by the whole range."""
    rows = []
    for rate in gated:
        limit, values = gate[rate.metric], tally.values(rate.formula)
        if limit.min is not None:
            rows.append(values - limit.min)
        if limit.max is not None:
            rows.append(limit.max - values)
    return np.nan_to_num(np.array(rows), nan=-1.0)


def _just_under(seen: Floats, rank: int) -> float:
    """The roundest threshold that lets this value through, and none below it."""
    value = float(seen[rank])
    below = float(seen[rank - 1]) if rank else max(value - 0.01, min(value, 0.0))
    for digits in range(1, 10):
        if below + 2 * TOLERANCE < (rounded := round((below + value) / 2, digits)) <= value + TOLERANCE:
            return rounded
    return value


def _rows(tally: Tally, rates: Sequence[Rate]) -> list[list[float | None]]:
    columns = [tally.values(rate.formula).tolist() for rate in rates]
    return [[None if math.isnan(value) else value for value in row] for row in zip(*columns, strict=True)]


def _listed(tally: Tally, rates: Sequence[Rate]) -> str:
    values = zip(rates, _rows(tally, rates)[0], strict=True)
    return ", ".join(f"{rate.metric} {show_value(value, 'rate')}" for rate, value in values if value is not None)


def _curve(table: Table, in_use: float) -> Curve:
    series = {}
    for index, name in enumerate(table.columns[1:], start=1):
        points = [(row[0], row[index]) for row in table.rows]
        series[name] = [(float(x), float(y)) for x, y in points if x is not None and y is not None]
    return Curve(title=table.title, x_label="threshold", y_label="rate", series=series, in_use=in_use)
