"""What each setting does to the objective, pooled over the other settings."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from evalrun.analysis.contrasts import ByCase, CellPairs, Difference, Performance, wins_and_losses
from evalrun.records.choice import Effect, Interaction, LevelEffect
from evalrun.stats import intervals, measure, paired

UNSET = "(unset)"
# The rest of the 5% is for interactions, each of which takes two significant tests and so is far rarer by chance.
_MAIN_EFFECTS_SHARE = 0.8


class _Stratum:
    """Cells that differ in one setting alone."""

    def __init__(self, others: dict[str, str], cells: dict[str, Performance], pairs: CellPairs) -> None:
        self.others, self.cells = others, cells
        self._values = {level: pairs.by_case(one) for level, one in cells.items()}
        first, *rest = self._values.values()
        self.shared = set(first).intersection(*rest) if rest else set()
        """The cases that all of them scored."""

    @cached_property
    def lifts(self) -> dict[str, ByCase]:
        """By level, how far each case lies above its mean over the levels."""
        centres = self._case_means()
        return {
            level: {case: value - centres[case] for case, value in values.items() if case in centres}
            for level, values in self._values.items()
        }

    @cached_property
    def mean_lifts(self) -> dict[str, float]:
        return {level: math.fsum(lift.values()) / len(lift) for level, lift in self.lifts.items()}

    def _case_means(self) -> ByCase:
        """After a race only the better levels ran the later cases. The shared cases say how much better those are."""
        rows = self._values.values()
        centres = {case: sum([row[case] for row in rows]) / len(rows) for case in self.shared}
        overall = math.fsum(centres.values())
        leads = [(math.fsum(row[case] for case in self.shared) - overall) / len(self.shared) for row in rows]
        seen: dict[str, list[float]] = defaultdict(list)
        for row, lead in zip(rows, leads, strict=True):
            for case in row.keys() - self.shared:
                seen[case].append(row[case] - lead)
        return centres | {case: sum(values) / len(values) for case, values in seen.items() if len(values) > 1}


class SweepEffects:
    def __init__(self, pairs: CellPairs) -> None:
        self._pairs, self._spec = pairs, pairs.spec
        cells = [one for one in pairs.cells if pairs.by_case(one)]
        self._strata: dict[str, list[_Stratum]] = {}
        for setting in dict.fromkeys(name for one in cells for name in one.settings):
            if strata := self._strata_of(setting, cells):
                self._strata[setting] = strata
        self._levels = {setting: _levels_in(strata) for setting, strata in self._strata.items()}

    def _strata_of(self, setting: str, cells: Sequence[Performance]) -> list[_Stratum]:
        alike: dict[frozenset[tuple[str, str]], dict[str, Performance]] = defaultdict(dict)
        for one in cells:
            others = frozenset(item for item in one.settings.items() if item[0] != setting)
            alike[others].setdefault(one.settings.get(setting, UNSET), one)
        strata = (_Stratum(dict(others), levels, self._pairs) for others, levels in alike.items())
        return [stratum for stratum in strata if stratum.shared]

    def effects(self) -> list[Effect]:
        return [self._effect(setting) for setting in self._strata]

    def _effect(self, setting: str) -> Effect:
        levels = [self._level(setting, level) for level in self._levels[setting]]
        levels.sort(key=lambda level: -level.effect * self._spec.direction)
        best, *others = (level.value for level in levels)
        differences = {other: self._difference(setting, best, other) for other in others}
        # The widest gap that was seen side by side. Choosing it is paid for by counting every pair as a test.
        against = next(other for other in reversed(others) if differences[other].gains)
        widest = differences[against]
        wins, losses = wins_and_losses(widest.gains)
        return Effect(
            setting=setting,
            metric=self._spec.name,
            levels=levels,
            against=against,
            cases=len(widest.gains),
            wins=wins,
            losses=losses,
            p_value=min(1.0, widest.p_value * math.comb(len(levels), 2)),
            adjusted_p_value=widest.adjusted_p_value,
            significant=widest.is_clear and widest.is_gain,
            indistinguishable=[other for other in others if not differences[other].is_clear],
            interactions=list(self._interactions(setting, [best, *others])),
        )

    def _level(self, setting: str, level: str) -> LevelEffect:
        strata = self._strata[setting]
        lift = _pooled([stratum.lifts[level] for stratum in strata if level in stratum.cells])
        lowest, highest = self._spec.bounds
        widest = max(len(stratum.cells) for stratum in strata)
        reach = max((highest - lowest) * (widest - 1) / widest, *map(abs, lift.values()))
        units = intervals.units_of(lift, self._pairs.groups)
        low, high = intervals.mean_interval(units, -reach, reach) or (None, None)
        return LevelEffect(value=level, effect=units.mean, low=low, high=high)

    def _difference(self, setting: str, level: str, other: str) -> Difference:
        """Where the two levels meet in one pair of cells, it is that pair's."""
        cells = _side_by_side(self._strata[setting], level, other)
        if len(cells) == 1:
            return self._pairs.difference(*cells[0])
        tests = math.comb(len(self._levels[setting]), 2) * len(self._strata) / _MAIN_EFFECTS_SHARE
        return self._pooled_difference(cells, tests)

    def _pooled_difference(self, cells: Sequence[tuple[Performance, Performance]], tests: float) -> Difference:
        gains = _pooled([self._pairs.gains(one, other) for one, other in cells])
        p_value = paired.paired_test(gains, self._pairs.groups)
        return Difference(gains, p_value, min(1.0, p_value * tests))

    def _interactions(self, setting: str, levels: Sequence[str]) -> Iterator[Interaction]:
        """At most one for each other setting."""
        for partner in self._strata:
            if partner != setting:
                yield from itertools.islice(self._reversals(setting, levels, partner), 1)

    def _reversals(self, setting: str, levels: Sequence[str], partner: str) -> Iterator[Interaction]:
        beside: dict[str, list[_Stratum]] = defaultdict(list)
        for stratum in self._strata[setting]:
            beside[stratum.others.get(partner, UNSET)].append(stratum)
        for first, second in itertools.combinations(levels, 2):
            gains = {}
            for name, strata in beside.items():
                if (gap := _mean_gap(strata, first, second)) is not None:
                    gains[name] = gap * self._spec.direction
            if not gains or not min(gains.values()) < 0 < max(gains.values()):
                continue
            helps, hurts = max(gains, key=gains.__getitem__), min(gains, key=gains.__getitem__)
            if all(self._is_half_of_a_reversal(beside[name], first, second) for name in (hurts, helps)):
                yield Interaction(value=first, against=second, partner=partner, helps_with=helps, hurts_with=hurts)

    def _is_half_of_a_reversal(self, strata: Sequence[_Stratum], level: str, other: str) -> bool:
        cells = _side_by_side(strata, level, other)
        if len(cells) == 1:
            return self._pairs.difference(*cells[0]).is_clear
        counts = map(len, self._levels.values())
        contrasts = sum(math.comb(own, 2) * partner for own, partner in itertools.permutations(counts, 2))
        return self._pooled_difference(cells, contrasts).is_clear


def _levels_in(strata: Sequence[_Stratum]) -> list[str]:
    return list(dict.fromkeys(level for stratum in strata for level in stratum.cells))


def _side_by_side(strata: Sequence[_Stratum], level: str, other: str) -> list[tuple[Performance, Performance]]:
    return [(one.cells[level], one.cells[other]) for one in strata if level in one.cells and other in one.cells]


def _mean_gap(strata: Sequence[_Stratum], level: str, other: str) -> float | None:
    rows = [stratum.mean_lifts for stratum in strata]
    return intervals.mean([row[level] - row[other] for row in rows if level in row and other in row])


def _pooled(strata: Sequence[ByCase]) -> ByCase:
    """Each case's mean over the strata that scored it."""
    means = measure.case_means(pair for stratum in strata for pair in stratum.items())
    return {case: round(value, 12) for case, value in means.items()}
