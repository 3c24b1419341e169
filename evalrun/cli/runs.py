"""evalrun runs"""

from typing import Annotated

from typer import Option

from evalrun.cli import flags


def runs(
    prune: Annotated[
        int | None, Option(metavar="KEEP", min=0, max=10**9, help="Drop all but the KEEP newest runs.")
    ] = None,
    store: flags.Store = None,
) -> None:
    """List the stored runs, newest first."""
    from evalrun.base.text import plural
    from evalrun.cli.workspace import open_workspace
    from evalrun.report.terminal.history import print_runs

    with open_workspace(store=store) as workspace:
        if prune is not None:
            workspace.err.line(f"Dropped {plural(workspace.history.prune(prune), 'run')}.")
        runs = [(stored.run, stored.count()) for stored in workspace.history.outlines(newest_first=True)]
        if not runs:
            workspace.out.line(f"No runs are stored in {workspace.store_folder}.")
            return
        print_runs(runs, workspace.out)
