"""Finds the stored trials that a new run need not make again."""

from collections.abc import Sequence

from evalrun.base.errors import UsageError
from evalrun.engine.calling import skipped_trial
from evalrun.records.metrics import PASS_RATE
from evalrun.records.run import Run
from evalrun.records.suite import Case, Cell, Suite
from evalrun.records.trial import Trial
from evalrun.store.store import Store, StoredRun


def adopt_targets(suites: Sequence[Suite], earlier: Run) -> None:
    """For a rescore, which builds no target: each cell stands as it did in the earlier run."""
    before = {(cell.suite, cell.label): cell for cell in earlier.cells}
    for cell in (cell for suite in suites for cell in suite.cells):
        if (old := before.get((cell.suite, cell.label))) and old.target == cell.target:
            cell.unavailable, cell.unavailable_plugins = old.unavailable, old.unavailable_plugins
            cell.target_digest = old.target_digest


def adopt_race(run: Run, earlier: Run) -> None:
    """For a rescore: the cells that a race stopped stay stopped. Raises UsageError."""
    races = {suite.id: suite.race for suite in earlier.suites}
    stopped = {(cell.suite, cell.label): cell.outraced for cell in earlier.cells}
    for suite in run.suites:
        suite.race = races.get(suite.id)
    for cell in run.cells:
        cell.outraced = stopped.get((cell.suite, cell.label))
    for suite in run.suites:
        if suite.race is None or suite.race.objective == suite.objective:
            continue
        had_no_checks = not any(cell.checked for cell in earlier.cells_of(suite))
        is_computed = any(spec.name == suite.race.objective for spec in suite.metrics)
        if suite.objective == PASS_RATE.name and had_no_checks and is_computed:
            suite.objective = suite.race.objective
        elif any(cell.outraced for cell in run.cells_of(suite)):
            raise UsageError(
                f"{suite.id} was raced on {suite.race.objective}, and a cell that it stopped may be the best on "
                f"{suite.objective}. Run evalrun suite --resume {earlier.run_id} --objective {suite.objective}."
            )


class Reuse:
    def __init__(self, earlier: StoredRun, store: Store) -> None:
        self.run_id = earlier.run.run_id
        self._runs = [earlier]
        # A resumed run that was itself cut short may not have copied all that came before it.
        last = earlier.run
        while last.resumed_from and (last.exit_code is None or last.stopped):
            parent = store.with_id(last.resumed_from)
            if parent is None:
                break
            self._runs.append(parent)
            last = parent.run
        self._targets = [_target_digests(stored.run) for stored in self._runs]

    def find(self, cell: Cell, case: Case, repeat: int, fingerprint: str) -> Trial | None:
        for stored, targets in zip(self._runs, self._targets, strict=True):
            if targets.get((cell.suite, cell.label)) != cell.target_digest:
                continue
            trial = stored.trial(cell.suite, cell.label, case.id, repeat)
            if trial and trial.fingerprint == fingerprint and not trial.redacted:
                return trial
        return None

    def without_output(self, cell: Cell, case: Case, repeat: int) -> Trial:
        """For a rescore, which can only repeat a stored error or skip."""
        trial = self._runs[0].trial(cell.suite, cell.label, case.id, repeat)
        if trial and trial.fingerprint is None:
            return trial
        stale = "it is new or changed, or its stored output had a secret taken out; run it with --resume"
        return skipped_trial(cell, case, repeat, "notRun", stale)


def _target_digests(run: Run) -> dict[tuple[str, str], str | None]:
    return {(cell.suite, cell.label): cell.target_digest for cell in run.cells}


def needs_new_call(stored: Trial) -> bool:
    """Whether its output was at fault, so that the target may do better now."""
    return stored.failed_stage == "call" or any(error.unreported for error in stored.check_errors)
