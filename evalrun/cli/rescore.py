"""evalrun rescore"""

from evalrun.cli import flags


def rescore(
    run: flags.Run,
    suites_dir: flags.SuitesDir = None,
    config: flags.Config = None,
    store: flags.Store = None,
    ignore_check: flags.IgnoreChecks = None,
    judge: flags.Judge = None,
    check_timeout: flags.CheckTimeout = None,
    judge_concurrency: flags.JudgeConcurrency = None,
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
    """Score a run's outputs against today's suites, with no call.

    The suites are read from where the run found them, or from --suites-dir. The result is a new run.
    """
    parameters = dict(locals())
    from evalrun.api import running
    from evalrun.api.flags import ScoringFlags
    from evalrun.api.reports import Reports
    from evalrun.cli.workspace import open_workspace

    given = flags.gathered(ScoringFlags, parameters)
    with open_workspace(config, store) as workspace:
        reports = Reports(workspace, given, workspace.stdout)
        stored = running.rescore(workspace, run, suites_dir, given, reports)
        workspace.exit_with(stored, reports, verbose=verbose, quiet=quiet, by_tag=bool(by))
