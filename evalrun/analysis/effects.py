"""What each setting does to the objective, pooled over the other settings."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from evalrun.analysis.contrasts import Performance, settings_of
from evalrun.records.choice import Effect, Interaction, LevelEffect
from evalrun.records.metrics import MetricSpec
from evalrun.stats import intervals, measure, paired
from evalrun.stats.intervals import Groups

UNSET = "(unset)"
# The rest of the 5% is for interactions, each of which takes two significant tests and so is far rarer by chance.
_MAIN_EFFECTS_SHARE = 0.8

ByCase = dict[str, float]


@dataclass
class _Stratum:
    """Cells that differ in one setting alone, over the cases that all of them scored."""

    others: dict[str, str]
    levels: dict[str, ByCase]

    def against_the_rest(self, level: str) -> ByCase:
        return {case: own - self._case_means[case] for case, own in self.levels[level].items()}

    @cached_property
    def _case_means(self) -> ByCase:
        rows = list(self.levels.values())
        return {case: sum([row[case] for row in rows]) / len(rows) for case in rows[0]}

    def gap(self, level: str, other: str) -> ByCase:
        return paired.differences(self.levels[other], self.levels[level])


class SweepEffects:
    def __init__(self, cells: Sequence[Performance], spec: MetricSpec, groups: Groups) -> None:
        self._spec, self._groups = spec, groups
        self._cells = [(settings_of(one.cell), one.by_case(spec.name)) for one in cells if one.by_case(spec.name)]
        if any(one.cell.outraced for one in cells):
            self._keep_shared_cases()
        names = dict.fromkeys(name for settings, _ in self._cells for name in settings)
        self._strata = {name: strata for name in names if (strata := self._strata_of(name))}
        self.effects = [self._effect(name, strata) for name, strata in self._strata.items()]

    def _keep_shared_cases(self) -> None:
        """The later cases of a race were run by the winners alone, whose effects are not the sweep's."""
        fewest = min((values for _, values in self._cells), key=len, default={})
        self._cells = [
            (settings, {case: values[case] for case in fewest if case in values}) for settings, values in self._cells
        ]

    def _strata_of(self, setting: str) -> list[_Stratum]:
        alike: dict[frozenset[tuple[str, str]], dict[str, ByCase]] = defaultdict(dict)
        for settings, values in self._cells:
            others = frozenset(item for item in settings.items() if item[0] != setting)
            alike[others].setdefault(settings.get(setting, UNSET), values)
        strata = []
        for others, levels in alike.items():
            first, *rest = levels.values()
            shared = [case for case in first if all(case in values for values in rest)] if rest else []
            if shared:
                kept = {level: {case: values[case] for case in shared} for level, values in levels.items()}
                strata.append(_Stratum(dict(others), kept))
        return strata

    def _effect(self, setting: str, strata: Sequence[_Stratum]) -> Effect:
        names = dict.fromkeys(level for stratum in strata for level in stratum.levels)
        levels = sorted((self._level(name, strata) for name in names), key=self._rank)
        # The widest gap that was seen side by side. Choosing it is paid for by counting every pair as a test.
        gaps = ((other.value, _gap(strata, levels[0].value, other.value)) for other in reversed(levels[1:]))
        against, gap = next((other, gap) for other, gap in gaps if gap)
        return Effect(
            setting=setting,
            metric=self._spec.name,
            levels=levels,
            against=against,
            cases=len(gap),
            wins=sum(change * self._spec.direction > 0 for change in gap.values()),
            losses=sum(change * self._spec.direction < 0 for change in gap.values()),
            p_value=min(1.0, paired.paired_test(gap, self._groups) * math.comb(len(levels), 2)),
        )

    def _rank(self, level: LevelEffect) -> float:
        return -level.effect * self._spec.direction

    def _level(self, level: str, strata: Sequence[_Stratum]) -> LevelEffect:
        lift = _pooled([stratum.against_the_rest(level) for stratum in strata if level in stratum.levels])
        lowest, highest = self._spec.bounds
        widest = max(len(stratum.levels) for stratum in strata)
        reach = max((highest - lowest) * (widest - 1) / widest, *map(abs, lift.values()))
        low, high = intervals.mean_interval(intervals.units_of(lift, self._groups), -reach, reach) or (None, None)
        return LevelEffect(value=level, effect=math.fsum(lift.values()) / len(lift), low=low, high=high)

    def interaction_tests(self) -> int:
        """How many contrasts an interaction could be picked from."""
        levels = {effect.setting: len(effect.levels) for effect in self.effects}
        return sum(math.comb(levels[own], 2) * levels[partner] for own, partner in itertools.permutations(levels, 2))

    def find_interactions(self, tests: int) -> None:
        for effect in self.effects:
            partners = [name for name in self._strata if name != effect.setting]
            found = (next(self._reversals(effect, partner, tests), None) for partner in partners)
            effect.interactions = [interaction for interaction in found if interaction]

    def _reversals(self, effect: Effect, partner: str, tests: int) -> Iterator[Interaction]:
        beside: dict[str, list[_Stratum]] = defaultdict(list)
        for stratum in self._strata[effect.setting]:
            beside[stratum.others.get(partner, UNSET)].append(stratum)
        means = {name: [_level_means(stratum) for stratum in strata] for name, strata in beside.items()}
        for first, second in itertools.combinations((level.value for level in effect.levels), 2):
            gains = {
                name: self._spec.direction * math.fsum(gaps) / len(gaps)
                for name, rows in means.items()
                if (gaps := [row[first] - row[second] for row in rows if first in row and second in row])
            }
            if not gains or not min(gains.values()) < 0 < max(gains.values()):
                continue
            helps, hurts = max(gains, key=gains.__getitem__), min(gains, key=gains.__getitem__)
            p_values = (paired.paired_test(_gap(beside[name], first, second), self._groups) for name in (hurts, helps))
            if all(p_value * tests < paired.ALPHA for p_value in p_values):
                yield Interaction(value=first, against=second, partner=partner, helps_with=helps, hurts_with=hurts)


def _level_means(stratum: _Stratum) -> dict[str, float]:
    return {level: math.fsum(values.values()) / len(values) for level, values in stratum.levels.items()}


def _gap(strata: Sequence[_Stratum], level: str, other: str) -> ByCase:
    return _pooled([one.gap(level, other) for one in strata if level in one.levels and other in one.levels])


def _pooled(strata: Sequence[ByCase]) -> ByCase:
    """Each case's mean over the strata that scored it."""
    means = measure.case_means(pair for stratum in strata for pair in stratum.items())
    return {case: round(value, 12) for case, value in means.items()}


def correct_effects(sweeps: Sequence[SweepEffects]) -> None:
    """Decides what is significant, over all the suites of a run together."""
    effects = [effect for sweep in sweeps for effect in sweep.effects]
    for effect, adjusted in zip(effects, paired.holm([effect.p_value for effect in effects]), strict=True):
        effect.adjusted_p_value = min(1.0, adjusted / _MAIN_EFFECTS_SHARE)
        effect.significant = effect.adjusted_p_value < paired.ALPHA
    tests = sum(sweep.interaction_tests() for sweep in sweeps)
    for sweep in sweeps:
        sweep.find_interactions(tests)
