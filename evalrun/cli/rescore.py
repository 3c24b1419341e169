"""evalrun rescore"""

from pathlib import Path

from evalrun.cli import flags


def rescore(
    run: flags.Run,
    suites_dir: flags.SuitesDir = None,
    config: flags.Config = None,
    store: flags.Store = flags.DEFAULT_STORE,
    ignore_check: flags.IgnoreChecks = None,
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
    """Score a run's outputs against today's suites, with no call.

    The suites are read from where the run found them, or from --suites-dir. The result is a new run.
    """
    from evalrun.cli import values
    from evalrun.cli.conclusion import Reports, conclude, load_baseline
    from evalrun.cli.workspace import open_workspace
    from evalrun.engine.execute import execute
    from evalrun.engine.executor import LocalExecutor
    from evalrun.engine.metric_flags import MetricFlags
    from evalrun.engine.options import RunOptions
    from evalrun.engine.plan import make_plan
    from evalrun.engine.reuse import Reuse, adopt_targets
    from evalrun.engine.services import RunServices
    from evalrun.loading.selection import Selection

    limits = values.limits(minimums, maximums)
    with open_workspace(config, store) as workspace:
        stored = workspace.open_run(run)
        before, selection = stored.run, stored.run.selection
        files = [Path(suite.path) for suite in before.suites]
        if suites_dir or not all(file.is_file() for file in files):
            files = workspace.suite_files(suites_dir, False, [suite.id for suite in before.suites])
        suites = Selection.stored(selection).apply(workspace.load(files, selection.get("target")), workspace.err.note)
        adopt_targets(suites, before)
        ignored = list(dict.fromkeys([*selection.get("ignoreCheck", ()), *(ignore_check or ())]))
        options = RunOptions(
            repeats=selection.get("repeats"),
            ignore_checks=tuple(ignored),
            shard=(before.shard.index, before.shard.count) if before.shard else None,
        )
        services = RunServices(workspace.settings, workspace.registry, options, workspace.err.note)
        plan = make_plan(
            suites,
            services,
            MetricFlags(limits=limits),
            selection | ({"ignoreCheck": ignored} if ignored else {}),
            check=False,
        )
        reports = Reports(workspace, formats, json=json, junit=junit, markdown=markdown, csv=csv, html=html)
        earlier = load_baseline(workspace, baseline, plan.run, plan.layout)
        reuse = Reuse(stored, workspace.history, may_call=False)
        rescored = execute(plan, services, workspace.store, LocalExecutor(), reuse, lambda trial: None)
        conclude(workspace, rescored, reports, earlier, regression, no_gate=no_gate, verbose=verbose, quiet=quiet)
