"""What a baseline scored and a later run no longer does. Losing sight of something must not read as "same"."""

from evalrun.base.errors import listing
from evalrun.records.comparison import CellComparison, Comparison
from evalrun.records.outcomes import Baseline, CellKey, CellValues
from evalrun.stats.intervals import FEWEST_GROUPS, too_few_groups

_REMEDY = "If that is meant, write the baseline again"


def note_losses(comparison: Comparison, before: Baseline, after: Baseline, *, whole_runs: bool) -> None:
    """Fills in `lost`, which is exit 3, and `notes`."""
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
    """The metrics that this side has values of, and that no cell was compared on."""
    seen = {name for cell in comparison.cells for name in cell.metrics}
    paired = [side.cells.get((cell.suite, cell.label), CellValues()) for cell in comparison.cells if cell.cases]
    return [name for values in paired for name in values.by_metric if name not in seen]


def _note_first_format(comparison: Comparison, before: Baseline, after: Baseline) -> None:
    old, new = (after, before) if before.has_values else (before, after)
    if unseen := _not_compared(comparison, new):
        comparison.notes.append(
            f"{old.name} is of format version 1 and holds no values, so a change in {listing(unseen, 8)} "
            "cannot be seen. Write the baseline again from a new run."
        )
