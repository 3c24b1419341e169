"""Two runs side by side, cell by cell: the cases that broke, the metrics that moved, and a line that says so."""

import math

from evalrun.analysis.broken import explain_broken
from evalrun.analysis.regression import CellTest, Sides, decide_together
from evalrun.base.errors import UsageError, listing, unknown
from evalrun.base.text import plural
from evalrun.records.comparison import WORST_FIRST, CellComparison, Comparison, MetricComparison
from evalrun.records.metrics import PASS_RATE, show_value
from evalrun.records.outcomes import Baseline, CellKey, CellValues, Outcomes
from evalrun.records.run import Layout, Run
from evalrun.stats import paired
from evalrun.stats.intervals import FEWEST_GROUPS, too_few_groups

_REMEDY = "If that is meant, write the baseline again"


def require_overlap(baseline: Baseline, run: Run, layout: Layout) -> None:
    """Raises UsageError unless the baseline has scored one of the run's cases, in the same cell."""
    for cell in run.cells:
        covered = baseline.cells.get((cell.suite, cell.label), CellValues()).cases()
        if any(case.id in covered for case in layout.cases[cell.suite]):
            return
    has = listing((" / ".join(key) for key, values in baseline.cells.items() if values.by_metric), 8)
    raise UsageError(
        f"the baseline ({baseline.name}) shares no case with this run. Its cells are: {has}. Name another."
    )


def compare_baselines(before: Baseline, after: Baseline, labels: tuple[str, str] | None = None) -> Comparison:
    """With `labels`, it sets the first cell of `before` against the second of `after`, in each suite."""
    pairs = _named_pairs(before, after, *labels) if labels else {key: key for key in after.cells}
    compared: list[tuple[CellComparison, CellTest, Sides]] = []
    notes: list[str] = []
    for key, earlier in pairs.items():
        then, now = before.cells.get(earlier, CellValues()), after.cells[key]
        if not then.by_metric and not now.by_metric:
            continue
        repeats_then, repeats_now = _repeats(before, earlier), _repeats(after, key)
        repeats = (repeats_then or repeats_now or 1, repeats_now or repeats_then or 1)
        if repeats[0] != repeats[1]:
            notes.append(
                f"{key[0]}: the repeats differ ({repeats[0]} and {repeats[1]}), so the fewer limit what shows."
            )
        sides = Sides(then, now, after.suites[key[0]], repeats)
        cell = _compare_cases(key, earlier[1], sides)
        cell.edited = _edited(cell, before, after)
        explain_broken(cell, before, after)
        compared.append((cell, CellTest(sides), sides))
    decide_together([test for _, test, _ in compared])
    for cell, test, sides in compared:
        _conclude(cell, test, sides)
    if labels:
        notes.append("This compares the two cells on these cases. A run's recommendation asks about new cases too.")
    name = f"{labels[0]} in {before.name}" if labels else before.name
    comparison = Comparison(baseline=name, cells=[cell for cell, _, _ in compared], notes=notes)
    _note_losses(comparison, before, after, whole_runs=labels is None)
    return comparison


def _named_pairs(before: Baseline, after: Baseline, first: str, second: str) -> dict[CellKey, CellKey]:
    for side, label in ((before, first), (after, second)):
        labels = [known for _, known in side.cells]
        if label not in labels:
            raise UsageError(f"--cell: {unknown('cell', label, labels)}")
    suites = [suite for suite, label in after.cells if label == second and (suite, first) in before.cells]
    return {(suite, second): (suite, first) for suite in suites}


def _repeats(side: Baseline, key: CellKey) -> int | None:
    """The cell's repeats, if known. An early baseline file has them only in its tallies of passes."""
    if key not in side.cells:
        return None
    tallies = (outcome.checked for outcome in side.cells[key].outcomes.values())
    return side.suites[key[0]].repeats or max(tallies, default=None)


def _compare_cases(key: CellKey, against: str, sides: Sides) -> CellComparison:
    before, after, ids = sides.before, sides.after, sides.suite.ids
    then, now = before.cases(), after.cases()
    never_passed = {case for case, outcome in before.outcomes.items() if not outcome.passed}
    lost_verdict = before.outcomes.keys() - after.outcomes.keys()
    return CellComparison(
        suite=key[0],
        label=key[1],
        against=against,
        cases=sum(case in then for case in now),
        broken=_broken(before.outcomes, after.outcomes),
        fixed=[case for case, outcome in after.outcomes.items() if outcome.mostly_passes and case in never_passed],
        added=[case for case in now if case not in then],
        removed=[case for case in then if case not in ids],
        unscored=[case for case in then if case in ids and (case not in now or case in lost_verdict)],
        delta=None,
        p_value=None,
    )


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


def _edited(cell: CellComparison, before: Baseline, after: Baseline) -> list[str]:
    if not cell.broken:
        return []
    then, now = before.suites[cell.suite].expectations(), after.suites[cell.suite].expectations()
    return [case for case in cell.broken if case in then and case in now and then[case] != now[case]]


def _conclude(cell: CellComparison, test: CellTest, sides: Sides) -> None:
    ranked = sorted(test.metrics, key=lambda one: (WORST_FIRST.index(one.result.verdict), -one.prominence))
    cell.metrics = {one.spec.name: one.result for one in ranked}
    for name, result in cell.metrics.items():
        result.summary = _movement(name, result)
    if not ranked:
        cell.summary = "inconclusive: no case was scored on both sides"
        return
    cell.verdict = ranked[0].result.verdict
    if passes := cell.metrics.get(PASS_RATE.name):
        cell.delta, cell.p_value, cell.adjusted_p_value = passes.delta, passes.p_value, passes.adjusted_p_value
    if cell.verdict != "worse":
        cell.blind_spot = (test.objective or ranked[0]).blind_spot(test.objectives_level)
    parts = _summary_parts(cell)
    if cell.verdict == "inconclusive":
        parts.append(_why_inconclusive(cell, test, sides))
    if cell.edited:
        parts.append(f"the expectation was edited for {listing(cell.edited, 5)}")
    cell.summary = "; ".join(parts)


def _movement(name: str, result: MetricComparison) -> str:
    before, after = show_value(result.before, result.unit), show_value(result.after, result.unit)
    if result.verdict == "same":
        return f"{name} stayed at {after}"
    if not result.delta:
        return f"{name} stayed at {after}, though {plural(result.worse_cases, 'case')} got worse"
    return f"{name} {'fell' if result.delta < 0 else 'rose'} from {before} to {after}"


def _summary_parts(cell: CellComparison) -> list[str]:
    if cell.verdict == "same":
        return [f"same: none of {plural(cell.cases, 'case')} changed"]
    leading, *others = (name for name, result in cell.metrics.items() if result.verdict == cell.verdict)
    parts = [f"{cell.verdict}: {cell.metrics[leading].summary}"]
    if others and cell.verdict != "inconclusive":
        parts.append(f"also {listing(others, 3)}")
    if cell.delta is not None:
        parts.append(f"{len(cell.broken)} broken and {len(cell.fixed)} fixed of {cell.cases}")
    return parts


def _why_inconclusive(cell: CellComparison, test: CellTest, sides: Sides) -> str:
    # With one repeat, each case that changes the same way halves the chance.
    needed = math.floor(-math.log2(test.objectives_level)) + 1
    changed = max(result.worse_cases + result.better_cases for result in cell.metrics.values())
    if sides.repeats == (1, 1) and changed < needed:
        return f"too few cases changed to tell, as it takes {needed} all one way"
    return "chance could explain that"


def _note_losses(comparison: Comparison, before: Baseline, after: Baseline, *, whole_runs: bool) -> None:
    """Fills in `lost`, which is exit 3, and `notes`. Losing sight of something must not read as "same"."""
    absent = [key for key, values in before.cells.items() if values.by_metric and key not in after.cells]
    if whole_runs and absent:
        comparison.notes.append(f"Only in the baseline: {listing(map(' / '.join, absent), 8)}.")
        cells = after.results.run.cells if after.results else []
        partial = {(cell.suite, cell.label) for cell in cells if cell.partial}
        if stopped := [" / ".join(key) for key in absent if key in partial]:
            comparison.lost.append(f"the race stopped {listing(stopped, 5)}, which the baseline scored in full")
        if lost := [" / ".join(key) for key in absent if key not in partial and not _left_out(key, after)]:
            comparison.lost.append(f"the baseline scored {listing(lost, 5)}, which this run lacks. {_REMEDY}")
    if after.has_values:
        for cell in comparison.cells:
            _note_values(comparison, cell, before.cells.get((cell.suite, cell.against), CellValues()), after)
    if not (before.has_values and after.has_values):
        _note_first_format(comparison, before, after)
    elif unseen := _not_compared(comparison, after):
        comparison.notes.append(f"The baseline has no values of {listing(unseen, 8)}, so a change there is not seen.")
    for name in dict.fromkeys(cell.suite for cell in comparison.cells):
        if too_few_groups(after.suites[name].ids, after.suites[name].groups):
            comparison.notes.append(f"{name} has under {FEWEST_GROUPS} groups, so its cases are tested as independent.")
    comparison.notes = list(dict.fromkeys(comparison.notes))


def _left_out(key: CellKey, after: Baseline) -> bool:
    """Whether a filter accounts for the cell's absence."""
    if after.results is None:
        return False
    run = after.results.run
    if run.filtered_out is None:
        return bool(run.selection)
    filtered_suites = {suite for suite, _ in run.filtered_out}
    return key in run.filtered_out or ("suite" in run.selection and key[0] not in {*after.suites, *filtered_suites})


def _note_values(comparison: Comparison, cell: CellComparison, before: CellValues, after: Baseline) -> None:
    now, specs = after.cells[cell.suite, cell.label], after.suites[cell.suite].metrics
    still_scored = now.cases().keys() - cell.unscored
    for name, values in before.by_metric.items():
        held = [case for case in values if case in still_scored]
        missing = [case for case in held if case not in now.by_metric.get(name, ())]
        if not missing:
            continue
        if name not in specs:
            comparison.notes.append(f"The baseline has {name}, which this run does not compute. Name it with --metric.")
            continue
        share = f"{len(missing)} of the baseline's {len(held)} cases"
        fact = f"{cell.suite} / {cell.label}: {name} has no value now for {share}"
        # A pass rate comes and goes with a case's expectations, but an oracle's value with what the system said.
        if specs[name].oracle and 2 * len(missing) > len(held):
            comparison.lost.append(f"{fact} ({listing(missing, 3)}). {_REMEDY}")
        else:
            comparison.notes.append(f"{fact} ({listing(missing, 3)}).")


def _not_compared(comparison: Comparison, side: Baseline) -> list[str]:
    """The quality metrics that this side has values of, and that no cell was compared on."""
    seen = {name for cell in comparison.cells for name in cell.metrics}
    unseen = []
    for cell in comparison.cells:
        if cell.cases and (values := side.cells.get((cell.suite, cell.label))):
            specs = side.suites[cell.suite].metrics
            unseen += [name for name in values.by_metric if name not in seen and name in specs and specs[name].quality]
    return unseen


def _note_first_format(comparison: Comparison, before: Baseline, after: Baseline) -> None:
    old, new = (after, before) if before.has_values else (before, after)
    if unseen := _not_compared(comparison, new):
        comparison.notes.append(
            f"{old.name} is of format version 1 and holds no values, so a change in {listing(unseen, 8)} "
            "cannot be seen. Write the baseline again from a new run."
        )
