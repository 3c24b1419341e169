"""The three ways to a judged run: running suites, rescoring a run, and merging shards."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from evalrun.analysis.analyse import analyse
from evalrun.analysis.verdict import decide
from evalrun.api.earlier_runs import find_baseline, find_reuse
from evalrun.api.flags import ScoringFlags, SuiteFlags, VerdictFlags
from evalrun.api.project import Project
from evalrun.api.reports import Reports
from evalrun.base.errors import StorageError, UsageError, listing
from evalrun.base.jsonio import Json
from evalrun.catalog import build_registry
from evalrun.engine.execute import Interrupter, execute
from evalrun.engine.executor import Executor, executor_for
from evalrun.engine.options import Judges
from evalrun.engine.plan import Plan, enter_race, make_plan, new_identity
from evalrun.engine.reuse import Reuse, adopt_race, adopt_targets
from evalrun.engine.revision import Revision, current_revision
from evalrun.engine.schedule import Progress
from evalrun.engine.services import RunServices
from evalrun.loading.selection import Selection
from evalrun.loading.settings import Settings
from evalrun.loading.suites import INLINE_SUITE
from evalrun.records.run import Layout, Run
from evalrun.records.suite import Suite
from evalrun.store.shards import join_shards, whole_run
from evalrun.store.store import StoredRun


class Conclusion:
    """How a run will be judged and reported. Making one finds the mistakes in that, before any call."""

    def __init__(self, project: Project, flags: VerdictFlags, reports: Reports, run: Run, layout: Layout) -> None:
        self._project, self._flags, self._reports = project, flags, reports
        self._baseline = find_baseline(project, flags.baseline, run, layout)
        reports.require_writable()
        run.name, run.no_gate = flags.name or run.name, flags.no_gate

    def reach(self, stored: StoredRun) -> StoredRun:
        """Analyses and judges the run, stores that, and writes the reports."""
        run = stored.run
        stored.save_case_values(analyse(stored, self._project.registry, self._baseline, self._flags.regression))
        stored.save()
        for name, file in self._reports.wanted:
            try:
                self._reports.write(stored, name, file)
            except StorageError as error:
                decide(run, f"{error}; the run is stored, and evalrun report {run.run_id} writes it again")
                with suppress(StorageError):
                    stored.save()
        return stored


@dataclass
class PlannedRun:
    """All is checked, and nothing is called or stored yet."""

    project: Project
    plan: Plan
    services: RunServices
    executor: Executor
    reuse: Reuse | None
    conclusion: Conclusion

    def execute(self, progress: Progress, interrupter: Interrupter) -> StoredRun:
        return execute(self.plan, self.services, self.project.store, self.executor, self.reuse, progress, interrupter)


def plan_run(project: Project, flags: SuiteFlags, reports: Reports, inline: Sequence[Json] = ()) -> PlannedRun:
    """`inline` suites are run beside those that the flags name, and in place of all the others."""
    options, metric_flags, selection = flags.run_options(), flags.metric_flags(), flags.selection()
    model_from_flags = project.use_model(flags.model, flags.base_url)
    project.settings.use_judge(flags.judge)
    services = project.services(options)
    services.warm_up(flags.target)
    written: list[Path | Json] = [*inline]
    if flags.suite or not inline:
        folder = Path(flags.suites_dir) if flags.suites_dir else None
        written += project.suite_files(folder, flags.examples, flags.suite)
    narrowed = bool(selection.filters or flags.limit or flags.repeats)
    loaded = project.load(written, flags.target, metrics=metric_flags.names(), narrowed=narrowed)
    suites, filtered_out = _select(loaded, selection, project)
    asked = {
        "suite": flags.suite,
        "limit": flags.limit,
        "target": flags.target,
        "repeats": flags.repeats,
        "ignoreCheck": flags.ignore_check,
        "metric": metric_flags.columns,
        "objective": flags.objective,
        "modelFromFlags": model_from_flags,
        "judge": flags.judge,
    }
    selected = {key: value for key, value in asked.items() if value} | selection.filters
    revision = current_revision(project.settings_folder, reports.paths())
    plan = make_plan(suites, services, metric_flags, selected, revision)
    plan.run.filtered_out = filtered_out
    for suite in suites:
        for warning in suite.warnings:
            project.note(warning)
    if flags.race:
        enter_race(plan, project.registry, project.note)
    conclusion = Conclusion(project, flags, reports, plan.run, plan.layout)
    reuse = find_reuse(project, flags.resume, plan.run)
    return PlannedRun(project, plan, services, executor_in(project, services, flags.scheduler), reuse, conclusion)


def executor_in(project: Project, services: RunServices, scheduler: str | None = None) -> Executor:
    return executor_for(scheduler, services, None if project.given_plugins else build_registry)


def _select(loaded: list[Suite], selection: Selection, project: Project) -> tuple[list[Suite], list[tuple[str, str]]]:
    """The suites as the filters leave them, and the cells that they leave out."""
    cells = [(suite.id, cell.label) for suite in loaded for cell in suite.cells]
    suites = selection.apply(loaded, project.note)
    kept = {(suite.id, cell.label) for suite in suites for cell in suite.cells}
    return suites, [cell for cell in cells if cell not in kept]


def rescore(project: Project, name: str, suites_dir: Path | None, flags: ScoringFlags, reports: Reports) -> StoredRun:
    stored = project.open_run(name, protect=False)
    plan, services = plan_rescore(project, stored, suites_dir, flags, "offline")
    conclusion = Conclusion(project, flags, reports, plan.run, plan.layout)
    reuse, executor = Reuse(stored, project.history), executor_in(project, services)
    return conclusion.reach(execute(plan, services, project.store, executor, reuse, Progress(), Interrupter()))


def plan_rescore(
    project: Project, stored: StoredRun, suites_dir: Path | None, flags: ScoringFlags, judges: Judges
) -> tuple[Plan, RunServices]:
    """A stored run's selection, from today's suites."""
    metric_flags, options = flags.metric_flags(), flags.scoring_options()
    before, selection = stored.run, dict(stored.run.selection)
    _require_rescorable(before, flags)
    metric_flags.columns = metric_flags.columns or selection.get("metric", ())
    metric_flags.objective = metric_flags.objective or selection.get("objective")
    ignored = list(dict.fromkeys([*selection.get("ignoreCheck", ()), *options.ignore_checks]))
    renewed = {"ignoreCheck": ignored, "metric": metric_flags.columns, "objective": metric_flags.objective}
    selection |= {key: value for key, value in renewed.items() if value}
    if selection.get("modelFromFlags") and judges != "ask":
        # The settings' default is not the model that judged, and must not unseat its verdicts.
        project.settings.spec.models.pop("default", None)
    _choose_judge(project.settings, flags.judge, selection)

    files = [Path(suite.path) for suite in before.suites]
    if suites_dir or not all(file.is_file() for file in files):
        files = project.suite_files(suites_dir, False, [suite.id for suite in before.suites])
    loaded = project.load(files, selection.get("target"), metrics=metric_flags.names())
    suites, filtered_out = _select(loaded, Selection.stored(selection), project)
    adopt_targets(suites, before)
    shard = (before.shard.index, before.shard.count) if before.shard else None
    options = replace(options, repeats=selection.get("repeats"), ignore_checks=tuple(ignored), shard=shard)
    services = project.services(replace(options, rescoring=True, judges=judges))
    if flags.judge and (local_model := services.local_model(None)):
        local_model.load()
    # The outputs are those of the earlier run's code.
    revision = Revision(before.git_revision, before.git_changes)
    plan = make_plan(suites, services, metric_flags, selection, revision, check=False)
    plan.run.name = before.name
    plan.run.filtered_out = list(dict.fromkeys([*(before.filtered_out or ()), *filtered_out]))
    adopt_race(plan.run, before)
    return plan, services


def _require_rescorable(run: Run, flags: ScoringFlags) -> None:
    name = run.run_id
    if flags.baseline and any(suite.race for suite in run.suites):
        raise UsageError(f"run {name} was a race, and --baseline needs every trial. Use evalrun suite --resume {name}.")
    if any(suite.path == INLINE_SUITE for suite in run.suites):
        raise UsageError(f"run {name} had a suite given as a dict. Rescore it with evalrun.run(..., resume=RUN).")


def _choose_judge(settings: Settings, name: str | None, selection: Json) -> None:
    """For a rescore: the judge that is named now, or else the one that the run was given."""
    if name:
        selection["judge"] = name
    if name or selection.get("judge") in settings.judges():
        settings.use_judge(selection["judge"])
    elif "judge" in selection:
        # The settings no longer tell the model that judged, and another must not unseat its verdicts.
        for entry in ("judge", "default"):
            settings.spec.models.pop(entry, None)


def merge(project: Project, files: Sequence[str], flags: VerdictFlags, reports: Reports) -> StoredRun:
    metric_flags = flags.metric_flags()
    shards = [project.open_run(file) for file in files]
    run = whole_run([(file, shard.run) for file, shard in zip(files, shards, strict=True)], new_identity())
    computed = {spec.name for suite in run.suites for spec in suite.metrics}
    metric_flags.apply(run.suites, run.cells, project.registry)
    if missing := [spec.name for suite in run.suites for spec in suite.metrics if spec.name not in computed]:
        raise UsageError(f"the shards did not compute {listing(missing)}. Run them with --metric {missing[0]}.")
    conclusion = Conclusion(project, flags, reports, run, shards[0].layout)
    return conclusion.reach(join_shards(shards, run, project.store))
