"""evalrun report"""

from evalrun.cli import flags


def report(
    run: flags.Run,
    config: flags.Config = None,
    store: flags.Store = flags.DEFAULT_STORE,
    json: flags.Json = None,
    junit: flags.JUnit = None,
    markdown: flags.Markdown = None,
    csv: flags.Csv = None,
    html: flags.Html = None,
    formats: flags.Formats = None,
) -> None:
    """Write a stored run in other formats.

    With no format named, it prints Markdown.
    """
    from evalrun.cli.conclusion import Reports
    from evalrun.cli.workspace import open_workspace

    with open_workspace(config, store) as workspace:
        stored = workspace.analysed_run(run)
        reports = Reports(workspace, formats, json=json, junit=junit, markdown=markdown, csv=csv, html=html)
        for name, file in reports.wanted or [("markdown", "-")]:
            reports.write(stored, name, file)
