"""evalrun merge"""

from typing import Annotated

from typer import Argument

from evalrun.cli import flags


def merge(
    files: Annotated[list[str], Argument(metavar="FILE...", help="The results file of each shard.")],
    config: flags.Config = None,
    store: flags.Store = flags.DEFAULT_STORE,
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
    """Join the shards of a run, and apply its gates."""
    from evalrun.cli import values
    from evalrun.cli.conclusion import Reports, conclude, load_baseline
    from evalrun.cli.workspace import open_workspace
    from evalrun.engine.metric_flags import MetricFlags
    from evalrun.engine.plan import new_identity
    from evalrun.store.shards import join_shards, whole_run

    limits = values.limits(minimums, maximums)
    with open_workspace(config, store) as workspace:
        shards = [workspace.open_run(file) for file in files]
        run = whole_run([(file, shard.run) for file, shard in zip(files, shards, strict=True)], new_identity())
        MetricFlags(limits=limits).apply(run.suites, run.cells, workspace.registry)
        reports = Reports(workspace, formats, json=json, junit=junit, markdown=markdown, csv=csv, html=html)
        earlier = load_baseline(workspace, baseline, run, shards[0].layout)
        merged = join_shards(shards, run, workspace.store)
        conclude(workspace, merged, reports, earlier, regression, no_gate=no_gate, verbose=verbose, quiet=quiet)
