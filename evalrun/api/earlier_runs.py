"""What `latest` means to --baseline and to --resume."""

from evalrun.api.project import Project, baseline_of
from evalrun.base.errors import UsageError
from evalrun.engine.reuse import Reuse
from evalrun.loading.selection import NARROWING_KEYS
from evalrun.records.outcomes import Baseline, CellKey
from evalrun.records.run import Layout, Run
from evalrun.store.store import StoredRun


def find_baseline(project: Project, name: str | None, run: Run, layout: Layout) -> Baseline | None:
    if name is None:
        return None
    from evalrun.analysis.comparison import require_overlap

    if name != "latest":
        baseline = project.open_baseline(name)
    elif stored := _latest_good_run(project, run, layout):
        baseline = baseline_of(stored, f"run {stored.run.run_id}")
    else:
        raise UsageError(
            "--baseline latest: no stored run exited 0, met its gates and covers this selection. "
            "Run once without it, or name a run or a baseline file."
        )
    require_overlap(baseline, run, layout)
    return baseline


def _latest_good_run(project: Project, run: Run, layout: Layout) -> StoredRun | None:
    """The newest run that met its gates and covers this one.

    With --no-gate, a cell that has only values exits 0 however bad they are. An older run that gated them comes first.
    """
    covering = (stored for stored in project.history.that_met_their_gates() if _covers(stored, run, layout))
    latest = next(covering, None)
    if latest is None or not latest.run.no_gate:
        return latest
    wanted = {(cell.suite, cell.label) for cell in run.cells if not cell.reference}
    unjudged = wanted & _cells_that_are("not gated", latest.run)
    if not unjudged:
        return latest
    if judged := next((stored for stored in covering if unjudged <= _cells_that_are("passed", stored.run)), None):
        return judged
    project.note(f"--baseline latest: no run has met a gate on these values, so run {latest.run.run_id} stands in.")
    return latest


def _cells_that_are(status: str, run: Run) -> set[CellKey]:
    return {(cell.suite, cell.label) for cell in run.cells if cell.status == status}


def _covers(stored: StoredRun, run: Run, layout: Layout) -> bool:
    """It holds all of this run's trials, or lacks only those that were added to the suites since."""
    earlier = stored.run
    held = {(cell.suite, cell.label) for cell in earlier.cells if cell.scored}
    wanted = {(cell.suite, cell.label) for cell in run.cells if not cell.unavailable}
    ignored = set(earlier.selection.get("ignoreCheck", ())) - set(run.selection.get("ignoreCheck", ()))
    if ignored or held.isdisjoint(wanted) or any(cell.partial for cell in earlier.cells):
        return False
    if all(run.selection.get(key) == earlier.selection[key] for key in NARROWING_KEYS if key in earlier.selection):
        return True
    return wanted <= held and _case_keys(layout) <= _case_keys(stored.layout)


def _case_keys(layout: Layout) -> set[tuple[str, str]]:
    return {(suite, case.id) for suite, cases in layout.cases.items() for case in cases}


def find_reuse(project: Project, name: str | None, run: Run) -> Reuse | None:
    if name is None:
        return None
    if name == "latest":
        latest = project.history.latest()
        if latest is None or latest.run.complete:
            project.note("there is no unfinished run to resume, so this one starts afresh.")
            return None
    # A results file may be resumed and then written again: it is read whole before that.
    earlier = project.open_run(name, protect=False)
    if change := _code_change(earlier.run, run):
        if name == "latest":
            project.note(f"{change} since the latest run, so this one starts afresh.")
            return None
        project.note(f"{change} since run {earlier.run.run_id}, so its reused trials may not reflect today's code.")
    return Reuse(earlier, project.history)


def _code_change(earlier: Run, run: Run) -> str | None:
    if earlier.git_revision != run.git_revision:
        return "the git revision has changed"
    if earlier.git_changes != run.git_changes:
        return "the uncommitted changes differ"
    return None
