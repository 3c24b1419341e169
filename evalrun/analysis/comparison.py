"""Paired comparison of cells, metric by metric and case by case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from evalrun.analysis import comparison_words
from evalrun.analysis.broken import explain_broken
from evalrun.analysis.losses import note_losses
from evalrun.base.errors import UsageError, listing, unknown
from evalrun.records.comparison import CellComparison, Comparison, MetricComparison
from evalrun.records.metrics import PASS_RATE, MetricSpec
from evalrun.records.outcomes import Baseline, CellKey, CellValues, Outcomes, SuiteCases
from evalrun.records.run import Layout, Run
from evalrun.stats import intervals, paired
from evalrun.stats.intervals import Groups


def shares_a_case(baseline: Baseline, run: Run, layout: Layout) -> bool:
    for cell in run.cells:
        covered = baseline.cells.get((cell.suite, cell.label), CellValues()).cases()
        if any(case.id in covered for case in layout.cases[cell.suite]):
            return True
    return False


@dataclass
class _Tested:
    spec: MetricSpec
    result: MetricComparison
    pattern: tuple[tuple[str, float], ...]
    """The changes, up to scale. Metrics with one pattern are one test, and are corrected as one."""
    prominence: float
    """How far it moved, on a scale that metrics share."""


def _test_metric(
    spec: MetricSpec, before: dict[str, float], after: dict[str, float], groups: Groups, repeats: tuple[int, int]
) -> _Tested:
    changes = paired.differences(before, after)
    changed = [(case, change) for case, change in changes.items() if change]
    lowest, highest = spec.bounds
    then, now = (math.fsum(side[case] for case in changes) / len(changes) for side in (before, after))
    span = highest - lowest
    units = intervals.units_of(changes, groups)
    low, high = intervals.mean_interval(units, -span, span) or (None, None)
    result = MetricComparison(
        before=then,
        after=now,
        delta=math.fsum(changes.values()) / len(changes),
        low=low,
        high=high,
        p_value=paired.across_runs([total for total in units.totals if total], span, repeats),
        cases=len(changes),
        worse_cases=sum(change * spec.direction < 0 for _, change in changed),
        better_cases=sum(change * spec.direction > 0 for _, change in changed),
        verdict="inconclusive" if changed else "same",
    )
    scale = span if math.isfinite(span) else max(abs(then), abs(now), 1.0)
    pattern = tuple((case, round(change / changed[0][1], 6)) for case, change in changed)
    return _Tested(spec, result, pattern, abs(result.delta) / scale if scale else 0.0)


def _repeats(side: Baseline, key: CellKey) -> int | None:
    """A baseline file tells them by its tallies, which a cell with values alone lacks."""
    if side.results:
        return next((header.repeats for header in side.results.run.suites if header.id == key[0]), None)
    return max((outcome.checked for outcome in side.cells.get(key, CellValues()).outcomes.values()), default=None)


def _test_metrics(before: CellValues, after: CellValues, suite: SuiteCases, repeats: tuple[int, int]) -> list[_Tested]:
    return [
        _test_metric(spec, before.by_metric[name], after.by_metric[name], suite.groups, repeats)
        for name, spec in suite.metrics.items()
        if spec.quality and not before.by_metric.get(name, {}).keys().isdisjoint(after.by_metric.get(name, ()))
    ]


def _broken(before: Outcomes, after: Outcomes) -> list[str]:
    """Those that always passed and now mostly fail; and those that mostly passed and now never do, beyond chance."""
    broken: set[str] = set()
    collapsed: set[str] = set()
    chance = 1.0
    for case, now in after.items():
        then = before.get(case)
        if then and then.always_passes and now.mostly_fails:
            broken.add(case)
        elif then and then.mostly_passes and not now.passed:
            collapsed.add(case)
            chance *= math.comb(then.checked, then.passed) / math.comb(then.checked + now.checked, then.passed)
    if chance < paired.ALPHA:
        broken |= collapsed
    return [case for case in after if case in broken]


def _compare_cases(key: CellKey, before: CellValues, after: CellValues, suite: SuiteCases) -> CellComparison:
    then, now = before.cases(), after.cases()
    never_passed = {case for case, outcome in before.outcomes.items() if not outcome.passed}
    return CellComparison(
        suite=key[0],
        label=key[1],
        against=key[1],
        cases=sum(case in then for case in now),
        broken=_broken(before.outcomes, after.outcomes),
        fixed=[case for case, outcome in after.outcomes.items() if outcome.mostly_passes and case in never_passed],
        added=[case for case in now if case not in then],
        removed=[case for case in then if case not in suite.ids],
        unscored=[
            case
            for case in then
            if case in suite.ids and (case not in now or (case in before.outcomes and case not in after.outcomes))
        ],
        delta=None,
        p_value=None,
    )


def _correct(cells: Sequence[Sequence[_Tested]]) -> int:
    """Gives each metric its verdict, by Holm over all cells and metrics. Returns the number of tests."""
    family: list[list[_Tested]] = []
    for tested in cells:
        alike: dict[object, list[_Tested]] = {}
        for one in tested:
            if one.pattern:
                alike.setdefault(one.pattern, []).append(one)
        # A metric on which no case changed can give no false alarm, so only its cell counts.
        family += alike.values() or ([[]] if tested else [])
    p_values = [max((one.result.p_value for one in members), default=1.0) for members in family]
    for members, adjusted in zip(family, paired.holm(p_values), strict=True):
        for one in members:
            one.result.adjusted_p_value = adjusted
            if adjusted < paired.ALPHA:
                one.result.verdict = "worse" if one.result.delta * one.spec.direction < 0 else "better"
    return len(family)


def _conclude(cell: CellComparison, tested: Sequence[_Tested], tests: int) -> None:
    order = ("worse", "better", "inconclusive", "same")
    ranked = sorted(tested, key=lambda one: (order.index(one.result.verdict), -round(one.prominence, 9)))
    for one in ranked:
        one.result.summary = comparison_words.of_metric(one.spec, one.result)
    cell.metrics = {one.spec.name: one.result for one in ranked}
    if ranked:
        cell.verdict = ranked[0].result.verdict
    if passes := cell.metrics.get(PASS_RATE.name):
        cell.delta, cell.p_value, cell.adjusted_p_value = passes.delta, passes.p_value, passes.adjusted_p_value
    cell.summary = comparison_words.of_cell(cell, paired.fewest_changes_to_tell(max(tests, 1)))


def compare_baselines(before: Baseline, after: Baseline, labels: tuple[str, str] | None = None) -> Comparison:
    """With `labels`, it sets the first cell of `before` against the second of `after`, in each suite."""
    pairs = _named_pairs(before, after, *labels) if labels else {key: key for key in after.cells}
    cells: list[CellComparison] = []
    tested: list[list[_Tested]] = []
    notes: list[str] = []
    for key, earlier in pairs.items():
        then, now, suite = before.cells.get(earlier, CellValues()), after.cells[key], after.suites[key[0]]
        if then.by_metric or now.by_metric:
            cells.append(cell := _compare_cases(key, then, now, suite))
            cell.against = earlier[1]
            explain_broken(cell, before, after)
            known = [count for count in (_repeats(before, earlier), _repeats(after, key)) if count] or [1]
            tested.append(_test_metrics(then, now, suite, (known[0], known[-1])))
            if known[0] != known[-1]:
                notes.append(f"{key[0]}: the repeats differ ({known[0]} and {known[-1]}), so small changes are missed.")
    tests = _correct(tested)
    for cell, own in zip(cells, tested, strict=True):
        _conclude(cell, own, tests)
    name = f"{labels[0]} in {before.name}" if labels else before.name
    comparison = Comparison(baseline=name, cells=cells, notes=notes)
    note_losses(comparison, before, after, whole_runs=labels is None)
    return comparison


def _named_pairs(before: Baseline, after: Baseline, first: str, second: str) -> dict[CellKey, CellKey]:
    for side, label in ((before, first), (after, second)):
        if label not in (labels := [known for _, known in side.cells]):
            raise UsageError(f"--cell: {unknown('cell', label, labels)}")
    suites = [suite for suite, label in after.cells if label == second and (suite, first) in before.cells]
    return {(suite, second): (suite, first) for suite in suites}


def require_overlap(baseline: Baseline, run: Run, layout: Layout) -> None:
    if not shares_a_case(baseline, run, layout):
        has = listing((" / ".join(key) for key, values in baseline.cells.items() if values.by_metric), 8)
        raise UsageError(
            f"the baseline ({baseline.name}) shares no case with this run. Its cells are: {has}. Name another."
        )
