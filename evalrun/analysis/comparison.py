"""Paired comparison of cells, case by case."""

from collections.abc import Collection, Sequence

from evalrun.analysis.verdict import HEADLINES, NOT_GATED
from evalrun.base.errors import Exit, UsageError, listing, unknown
from evalrun.base.text import plural
from evalrun.records.comparison import CellComparison, Comparison, Regression
from evalrun.records.outcomes import Baseline, Outcomes, differences
from evalrun.records.run import GateResult, Layout, Run, Verdict
from evalrun.stats import paired


def require_overlap(baseline: Baseline, run: Run, layout: Layout) -> None:
    for cell in run.cells:
        covered = baseline.cells.get((cell.suite, cell.label), {})
        if any(case.id in covered for case in layout.cases[cell.suite]):
            return
    has = listing((f"{suite} / {label}" for (suite, label), outcomes in baseline.cells.items() if outcomes), 8)
    raise UsageError(
        f"the baseline ({baseline.name}) shares no case with this run. Its cells are: {has}. Name another."
    )


def _compare_cell(
    suite: str, label: str, before: Outcomes, after: Outcomes, present: Collection[str]
) -> CellComparison:
    """`present` holds the cases of the later run, scored or not: an error is not a removal."""
    shared = sum(case in before for case in after)
    changes = differences(before, after)
    return CellComparison(
        suite=suite,
        label=label,
        against=label,
        cases=shared,
        broken=[case for case in changes if before[case][0] == before[case][1] and 2 * after[case][0] < after[case][1]],
        fixed=[case for case in changes if before[case][0] == 0 and 2 * after[case][0] > after[case][1]],
        added=[case for case in after if case not in before],
        removed=[case for case in before if case not in present],
        unscored=[case for case in before if case in present and case not in after],
        delta=float(sum(changes.values()) / shared) if shared else None,
        p_value=paired.sign_flip(list(changes.values())) if shared else None,
        verdict="inconclusive" if changes or not shared else "same",
    )


def _conclude(cells: Sequence[CellComparison]) -> None:
    """Gives each its verdict, correcting for the number of cells tested."""
    tested = [cell for cell in cells if cell.p_value is not None]
    for cell, adjusted in zip(tested, paired.holm([cell.p_value or 0.0 for cell in tested]), strict=True):
        cell.adjusted_p_value = adjusted
        if adjusted < paired.ALPHA:
            cell.verdict = "worse" if (cell.delta or 0) < 0 else "better"
    needed = paired.fewest_changes_to_tell(max(len(tested), 1))
    for cell in cells:
        cell.summary = _in_words(cell, needed)


def _in_words(cell: CellComparison, needed: int) -> str:
    if cell.delta is None or cell.adjusted_p_value is None:
        return "inconclusive: no case was scored on both sides"
    if cell.verdict == "same":
        return f"same: none of {plural(cell.cases, 'case')} changed"
    text = (
        f"{cell.verdict}: {len(cell.broken)} broken and {len(cell.fixed)} fixed of {cell.cases}, "
        f"{cell.delta * 100:+.1f} points (p = {cell.adjusted_p_value:.2g})"
    )
    if cell.verdict != "inconclusive":
        return text
    if len(cell.broken) + len(cell.fixed) < needed:
        return f"{text}; too few cases changed to tell, as it takes {needed} all one way"
    return f"{text}; chance could explain that"


def compare_baselines(before: Baseline, after: Baseline) -> Comparison:
    cells = [
        _compare_cell(suite, label, before.cells.get((suite, label), {}), outcomes, after.cases[suite])
        for (suite, label), outcomes in after.cells.items()
        if outcomes or before.cells.get((suite, label))
    ]
    _conclude(cells)
    absent = [" / ".join(key) for key, outcomes in before.cells.items() if outcomes and key not in after.cells]
    return Comparison(
        baseline=before.name, cells=cells, notes=[f"Only in the baseline: {listing(absent, 8)}."] if absent else []
    )


def two_cells(before: Baseline, first: str, after: Baseline, second: str) -> tuple[Baseline, Baseline]:
    """Narrows each side to one cell, both under the second's label, in every suite that has the two."""
    for side, label in ((before, first), (after, second)):
        if label not in (labels := [known for _, known in side.cells]):
            raise UsageError(f"--cell: {unknown('cell', label, labels)}")
    suites = [suite for suite, label in after.cells if label == second and (suite, first) in before.cells]
    return (
        Baseline(
            f"{first} in {before.name}", {(suite, second): before.cells[suite, first] for suite in suites}, before.cases
        ),
        Baseline(after.name, {(suite, second): after.cells[suite, second] for suite in suites}, after.cases),
    )


def judge_comparison(comparison: Comparison, regression: Regression, *, no_gate: bool) -> tuple[Exit, Verdict]:
    """The verdict of a comparison that stands alone, outside any run."""
    if not any(cell.cases or cell.unscored for cell in comparison.cells):
        raise UsageError(
            "the two sides share no case in any cell. To set different cells side by side, pass --cell twice."
        )
    for cell in comparison.cells:
        if cell.unscored:
            reason = f"{cell.suite} / {cell.label}: no score now for {listing(cell.unscored, 5)}"
            return Exit.NOT_MEASURED, Verdict(headline=HEADLINES[Exit.NOT_MEASURED], reason=reason)
    gates = [(cell, regression_gate(cell, regression)) for cell in comparison.cells if cell.cases]
    for cell, gate in gates:
        if gate.outcome == "failed":
            code, headline = (
                (Exit.GOOD, NOT_GATED) if no_gate else (Exit.NOT_GOOD_ENOUGH, HEADLINES[Exit.NOT_GOOD_ENOUGH])
            )
            return code, Verdict(headline=headline, reason=f"{cell.suite} / {cell.label}: {gate.message}")
    return Exit.GOOD, Verdict(
        headline=HEADLINES[Exit.GOOD], reason=f"{gates[0][1].name}, in {plural(len(gates), 'cell')}"
    )


def regression_gate(cell: CellComparison, regression: Regression) -> GateResult:
    if regression == "significant":
        name, holds = "not significantly worse than the baseline", cell.verdict != "worse"
    else:
        # Many cases can slip without one being broken; the stricter setting must not pass what the laxer fails.
        name, holds = "no case broken since the baseline", not cell.broken and cell.verdict != "worse"
    broke = f"{plural(len(cell.broken), 'case')} broke ({listing(cell.broken, 5)}); " if cell.broken else ""
    return GateResult(name=name, outcome="passed" if holds else "failed", message=f"{broke}{cell.summary}")
