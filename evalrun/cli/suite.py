"""evalrun suite"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from evalrun.cli import flags
from evalrun.cli.flags import Words

if TYPE_CHECKING:
    from evalrun.engine.plan import Plan
    from evalrun.report.terminal.screen import Screen

_ALLOCATIONS_A_COLLECTION = 30_000


def suite(
    names: Annotated[Words, Argument(metavar="SUITE", hidden=True)] = None,
    suites_dir: flags.SuitesDir = None,
    examples: flags.Examples = False,
    config: flags.Config = None,
    store: flags.Store = None,
    suite: flags.Suites = None,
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
    judge: flags.Judge = None,
    repeats: Annotated[int | None, Option(metavar="N", min=1, help="Run each case N times.")] = None,
    concurrency: flags.Concurrency = 8,
    timeout: flags.Timeout = None,
    judge_concurrency: flags.JudgeConcurrency = None,
    check_timeout: flags.CheckTimeout = None,
    retries: flags.Retries = 2,
    delay: Annotated[str | None, Option(metavar="T", help="The time between the starts of trials.")] = None,
    cache: flags.Cache = False,
    cache_only: flags.CacheOnly = False,
    max_cost: flags.MaxCost = None,
    ignore_check: flags.IgnoreChecks = None,
    resume: Annotated[str | None, Option(metavar="RUN", help="Reuse this run's unchanged trials.")] = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Run the I-th of N parts, for evalrun merge.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Use every core (local), or this Dask cluster.")
    ] = None,
    race: Annotated[bool, Option("--race", help="Stop each cell once another is shown to beat it.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Check everything, list the cells, and call nothing.")] = False,
    name: flags.Name = None,
    metric: flags.Metrics = None,
    objective: flags.Objective = None,
    min: flags.Minimums = None,
    max: flags.Maximums = None,
    no_gate: flags.NoGate = False,
    baseline: flags.Baseline = None,
    regression: flags.Regression = flags.RegressionRule.any,
    json: flags.Json = None,
    junit: flags.JUnit = None,
    markdown: flags.Markdown = None,
    csv: flags.Csv = None,
    html: flags.Html = None,
    format: flags.Formats = None,
    by: flags.By = None,
    verbose: flags.Verbose = False,
    quiet: flags.Quiet = False,
) -> None:
    """Run suites, print their tables, and set the exit code. SUITE is the same as --suite.

    A filter may be repeated, and then any of its values will do. Different filters must all hold.
    """
    suite = [*(names or ()), *(suite or ())] or None
    parameters = dict(locals())
    from evalrun.api.flags import SuiteFlags
    from evalrun.api.reports import Reports
    from evalrun.api.running import plan_run
    from evalrun.cli.progress import show_progress
    from evalrun.cli.workspace import open_workspace
    from evalrun.engine.execute import Interrupter

    given = flags.gathered(SuiteFlags, parameters)
    with open_workspace(config, store) as workspace:
        reports = Reports(workspace, given, workspace.stdout)
        planned = plan_run(workspace, given, reports)
        if dry_run:
            _print_plan(workspace.screen_beside(reports), planned.plan)
            return
        with _frozen_heap():
            with show_progress(workspace.err, planned.plan, quiet=quiet) as progress:
                stored = planned.execute(progress, Interrupter())
            planned.conclusion.reach(stored)
        workspace.exit_with(stored, reports, verbose=verbose, quiet=quiet, by_tag=bool(by))


@contextmanager
def _frozen_heap() -> Iterator[None]:
    """Modules and cases last for the whole run, so the collector need not look at them again and again.

    It looks at the rest more often from here on, since an error's traceback can hold a whole reply in a cycle.
    """
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(min(thresholds[0], _ALLOCATIONS_A_COLLECTION))
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()


def _print_plan(screen: "Screen", plan: "Plan") -> None:
    from evalrun.base.text import plural
    from evalrun.report.wording import skipped_cells

    cells = plan.run.cells
    rows = []
    for cell in cells:
        trials = "skipped" if cell.unavailable else f"{plan.size(cell):,}"
        rows.append([cell.suite, cell.label, cell.target, trials])
    screen.table(["Suite", "Cell", "Target", "Trials"], rows, left=3)
    for line in skipped_cells(cells):
        screen.paragraph((line, "dim"))
    screen.line(f"Dry run: {plural(plan.runnable(), 'trial')} would run. Nothing was called or stored.")
