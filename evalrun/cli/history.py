"""evalrun history"""

from typing import Annotated

from typer import Option

from evalrun.cli import flags


def history(
    suites: Annotated[flags.Words, Option("--suite", metavar="ID", help="Only this suite.")] = None,
    combo: flags.Combos = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="The metric.  [default: each suite's objective]")] = None,
    store: flags.Store = None,
    json: flags.Json = None,
    html: Annotated[str | None, Option("--html", metavar="FILE", help="Write it as a page of plots.")] = None,
    verbose: Annotated[bool, Option("--verbose", "-v", help="List every run.")] = False,
) -> None:
    """Show a metric over the stored runs, and where it changed."""
    from evalrun.analysis.history import History
    from evalrun.cli.workspace import Output, open_workspace
    from evalrun.report.destinations import check_apart, writing
    from evalrun.report.terminal.history import print_history

    with open_workspace(store=store) as workspace:
        data = Output(workspace, json, "--json", "history")
        page = Output(workspace, html, "--html", "history page")
        if data.file and page.file:
            check_apart({"--json": data.file, "--html": page.file})
        series = History(suites or (), combo or (), metric).series(workspace.history.outlines(newest_first=False))
        data.write_json({"series": series})
        if page.file:
            from evalrun.report.html.history import write_history

            with writing(page.file, workspace.stdout) as stream:
                write_history(series, stream)
        if not (data.is_stdout or page.is_stdout):
            print_history(series, workspace.out, verbose=verbose)
