"""evalrun merge"""

from typing import Annotated

from typer import Argument

from evalrun.cli import flags


def merge(
    files: Annotated[list[str], Argument(metavar="FILE...", help="The results file of each shard.")],
    config: flags.Config = None,
    store: flags.Store = None,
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
    """Join the shards of a run, and apply its gates."""
    parameters = dict(locals())
    from evalrun.api import running
    from evalrun.api.flags import VerdictFlags
    from evalrun.api.reports import Reports
    from evalrun.cli.workspace import open_workspace

    given = flags.gathered(VerdictFlags, parameters)
    with open_workspace(config, store) as workspace:
        reports = Reports(workspace, given, workspace.stdout)
        stored = running.merge(workspace, files, given, reports)
        workspace.exit_with(stored, reports, verbose=verbose, quiet=quiet, by_tag=bool(by))
