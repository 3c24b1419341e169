"""evalrun history"""

from typing import Annotated

from typer import Option

from evalrun.cli import flags


def history(
    suites: Annotated[flags.Words, Option("--suite", metavar="ID", help="Only this suite.")] = None,
    combo: flags.Combos = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="The metric.  [default: each suite's objective]")] = None,
    store: flags.Store = flags.DEFAULT_STORE,
    json: Annotated[str | None, Option("--json", metavar="FILE", help="Write it; - for standard output.")] = None,
    html: Annotated[str | None, Option("--html", metavar="FILE", help="Write it as a page of plots.")] = None,
    verbose: Annotated[bool, Option("--verbose", "-v", help="List every run.")] = False,
) -> None:
    """Show a metric over the stored runs, and mark its significant steps."""
    from evalrun.analysis.history import History
    from evalrun.cli.workspace import open_workspace
    from evalrun.report.destinations import check_apart, check_writable, writing
    from evalrun.report.terminal.history import print_history

    files = {}
    for flag, file, kind in (("--json", json, "history"), ("--html", html, "history page")):
        if file is not None:
            check_writable(file, flag, kind)
            files[flag] = file
    check_apart(files)
    with open_workspace(store=store) as workspace:
        series = History(suites or (), combo or (), metric).series(workspace.history.outlines(newest_first=False))
        if json is not None:
            workspace.write_json(json, {"series": series})
        if html is not None:
            from evalrun.report.html.history import write_history

            with writing(html, workspace.stdout) as stream:
                write_history(series, stream)
        if "-" not in (json, html):
            print_history(series, workspace.out, verbose=verbose)
