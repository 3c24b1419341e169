"""evalrun report"""

from pathlib import Path
from typing import Annotated

from typer import Option

from evalrun.cli import flags


def report(
    run: flags.Run,
    config: flags.Config = None,
    store: flags.Store = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="Add an audit against these labels, from evalrun label.")
    ] = None,
    json: flags.Json = None,
    junit: flags.JUnit = None,
    markdown: flags.Markdown = None,
    csv: flags.Csv = None,
    html: flags.Html = None,
    format: flags.Formats = None,
    by: flags.By = None,
) -> None:
    """Write a stored run in other formats.

    With no format named, it prints Markdown. Markdown and HTML always hold the tags' figures.
    """
    parameters = dict(locals())
    from evalrun.api.flags import ReportFlags
    from evalrun.api.reports import Reports
    from evalrun.cli.workspace import open_workspace
    from evalrun.report.terminal.run import print_slices

    given = flags.gathered(ReportFlags, parameters)
    if not given.reports():
        given.markdown = "-"
    with open_workspace(config, store) as workspace:
        stored = workspace.analysed_run(run)
        if labels:
            from evalrun.audit.agreement import audit_run

            stored.run.audit = audit_run(stored, labels, warn=workspace.note)
        reports = Reports(workspace, given, workspace.stdout)
        reports.require_writable()
        for name, file in reports.wanted:
            reports.write(stored, name, file)
        if by and not reports.uses_stdout:
            for suite in stored.run.suites:
                print_slices(stored.run, suite, workspace.out)
