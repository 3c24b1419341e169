"""evalrun suite"""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from evalrun.base.errors import UsageError
from evalrun.cli import flags

if TYPE_CHECKING:
    from evalrun.cli.workspace import Workspace
    from evalrun.engine.executor import Executor
    from evalrun.engine.plan import Plan
    from evalrun.engine.reuse import Reuse
    from evalrun.engine.services import RunServices
    from evalrun.report.terminal.screen import Screen

Words = list[str] | None


def suite(
    suites_dir: flags.SuitesDir = None,
    examples: flags.Examples = False,
    config: flags.Config = None,
    store: flags.Store = flags.DEFAULT_STORE,
    suites: flags.Suites = None,
    planner_plugin: Annotated[Words, Option(metavar="ID", help="Only cells that pin this planner.")] = None,
    seed_detector_plugin: Annotated[Words, Option(metavar="ID", help="Only cells that pin this detector.")] = None,
    kb_plugin: Annotated[Words, Option(metavar="ID", help="Only cells that pin this KB.")] = None,
    goal_solver_plugin: Annotated[Words, Option(metavar="ID", help="Only cells that pin this solver.")] = None,
    mode: Annotated[Words, Option(metavar="NAME", help="Only symbolic-only or llm-assisted cells.")] = None,
    profile: Annotated[Words, Option(metavar="NAME", help="Only fast, balanced or thinkingdb cells.")] = None,
    combo: flags.Combos = None,
    case: Annotated[Words, Option(metavar="ID", help="Only this case.")] = None,
    tag: Annotated[Words, Option(metavar="NAME", help="Only cases with this tag.")] = None,
    limit: Annotated[int | None, Option(metavar="N", min=1, help="N cases a suite, the same each time.")] = None,
    target: flags.Target = None,
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    repeats: Annotated[int | None, Option(metavar="N", min=1, help="Run each case N times.")] = None,
    concurrency: Annotated[int, Option(metavar="N", min=1, help="Trials at once.")] = 8,
    timeout: Annotated[str | None, Option(metavar="T", help="A trial's time limit, like 45s, 2m or 500ms.")] = None,
    retries: Annotated[int, Option(metavar="N", min=0, help="Retries of a request that may mend.")] = 2,
    delay: Annotated[str | None, Option(metavar="T", help="The time between the starts of trials.")] = None,
    cache: Annotated[bool, Option("--cache", help="Keep model replies, and use those kept.")] = False,
    cache_only: Annotated[bool, Option("--cache-only", help="Call no model; a miss is an error.")] = False,
    max_cost: Annotated[float | None, Option(metavar="USD", help="Stop, with exit 3, once this is spent.")] = None,
    ignore_check: flags.IgnoreChecks = None,
    resume: Annotated[str | None, Option(metavar="RUN", help="Reuse this run's unchanged trials.")] = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Run the I-th of N parts, for evalrun merge.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster, or on: local.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check everything, list the cells, and call nothing.")] = False,
    minimums: flags.Minimums = None,
    maximums: flags.Maximums = None,
    no_gate: flags.NoGate = False,
    baseline: flags.Baseline = None,
    regression: flags.Regression = flags.RegressionRule.any,
    json: flags.Json = None,
    junit: flags.JUnit = None,
    markdown: flags.Markdown = None,
    csv: flags.Csv = None,
    html: flags.Html = None,
    formats: flags.Formats = None,
    verbose: flags.Verbose = False,
    quiet: flags.Quiet = False,
) -> None:
    """Run suites, print their tables, and set the exit code.

    A filter may be repeated, and then any of its values will do. Different filters must all hold.
    """
    from evalrun.cli import values
    from evalrun.cli.conclusion import Reports, conclude, load_baseline
    from evalrun.cli.workspace import open_workspace
    from evalrun.engine.execute import execute
    from evalrun.engine.metric_flags import MetricFlags
    from evalrun.engine.options import RunOptions
    from evalrun.engine.plan import make_plan
    from evalrun.engine.services import RunServices
    from evalrun.loading.selection import Selection
    from evalrun.report.terminal.progress import show_progress

    options = RunOptions(
        repeats=repeats,
        concurrency=concurrency,
        timeout_ms=None if timeout is None else values.timeout_ms(timeout),
        retries=retries,
        delay_ms=0.0 if delay is None else values.duration_ms(delay, "--delay"),
        cache=cache,
        cache_only=cache_only,
        max_cost=None if max_cost is None else values.dollars(max_cost),
        ignore_checks=tuple(ignore_check or ()),
        shard=None if shard is None else values.shard(shard),
    )
    limits = values.limits(minimums, maximums)
    filters = {
        "plannerPlugin": planner_plugin,
        "seedDetectorPlugin": seed_detector_plugin,
        "kbPlugin": kb_plugin,
        "goalSolverPlugin": goal_solver_plugin,
        "mode": mode,
        "profile": profile,
        "combo": combo,
        "case": case,
        "tag": tag,
    }
    selection = Selection({name: wanted for name, wanted in filters.items() if wanted}, limit)
    asked = {"suite": suites, "limit": limit, "target": target, "repeats": repeats, "ignoreCheck": ignore_check}

    with open_workspace(config, store) as workspace:
        workspace.settings.use_model(model, base_url, workspace.err.note)
        loaded = workspace.load(workspace.suite_files(suites_dir, examples, suites), target)
        chosen = selection.apply(loaded, workspace.err.note)
        for warning in (warning for one in chosen for warning in one.warnings):
            workspace.err.note(warning)
        services = RunServices(workspace.settings, workspace.registry, options, workspace.err.note)
        plan = make_plan(
            chosen,
            services,
            MetricFlags(limits=limits),
            {key: value for key, value in asked.items() if value} | selection.filters,
        )
        reports = Reports(workspace, formats, json=json, junit=junit, markdown=markdown, csv=csv, html=html)
        earlier = load_baseline(workspace, baseline, plan.run, plan.layout)
        reuse, executor = _reuse(workspace, resume), _executor(scheduler, services)
        if dry_run:
            _print_plan(reports.screen, plan)
            return
        with show_progress(workspace.err, plan.run.run_id, plan.runnable(), quiet=quiet) as progress:
            stored = execute(plan, services, workspace.store, executor, reuse, progress)
        conclude(workspace, stored, reports, earlier, regression, no_gate=no_gate, verbose=verbose, quiet=quiet)


def _reuse(workspace: "Workspace", name: str | None) -> "Reuse | None":
    from evalrun.engine.reuse import Reuse

    if name is None:
        return None
    if name == "latest" and ((latest := workspace.history.latest()) is None or latest.run.complete):
        workspace.err.note("there is no unfinished run to resume, so this one starts afresh.")
        return None
    return Reuse(workspace.open_run(name), workspace.history, may_call=True)


def _executor(scheduler: str | None, services: "RunServices") -> "Executor":
    from importlib.util import find_spec

    from evalrun.catalog import build_registry
    from evalrun.engine.executor import LocalExecutor

    if scheduler is None:
        return LocalExecutor()
    if find_spec("distributed") is None:
        raise UsageError('--scheduler needs Dask. In evalrun\'s checkout, run: pip install ".[dask]"')
    from evalrun.engine.cluster import ClusterExecutor

    return ClusterExecutor(scheduler, services, build_registry)


def _print_plan(screen: "Screen", plan: "Plan") -> None:
    from evalrun.base.text import plural
    from evalrun.report.wording import skipped_cells

    cells = plan.run.cells
    rows = ([c.suite, c.label, c.target, "skipped" if c.unavailable else f"{plan.size(c):,}"] for c in cells)
    screen.table(["Suite", "Cell", "Target", "Trials"], rows, left=3)
    for line in skipped_cells(cells):
        screen.paragraph((line, "dim"))
    screen.line(f"Dry run: {plural(plan.runnable(), 'trial')} would run. Nothing was called or stored.")
