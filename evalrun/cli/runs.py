"""evalrun runs"""

from typing import Annotated

from typer import Option

from evalrun.base.errors import listing
from evalrun.cli import flags


def runs(
    prune: Annotated[
        int | None, Option(metavar="KEEP", min=0, max=10**9, help="Drop all but the KEEP newest runs.")
    ] = None,
    store: flags.Store = flags.DEFAULT_STORE,
) -> None:
    """List the stored runs, newest first."""
    from evalrun.base.text import plural
    from evalrun.cli.workspace import open_workspace

    with open_workspace(store=store) as workspace:
        if prune is not None:
            workspace.err.line(f"Dropped {plural(workspace.history.prune(prune), 'run')}.")
        rows = [
            [
                stored.run.run_id,
                stored.run.started_at[:16].replace("T", " "),
                listing((suite.id for suite in stored.run.suites), 2),
                f"{stored.count():,}",
                "unfinished" if stored.run.exit_code is None else str(stored.run.exit_code),
            ]
            for stored in workspace.history.runs()
        ]
        if rows:
            workspace.out.table(["Run", "Started (UTC)", "Suites", "Trials", "Exit"], rows, left=3)
        else:
            workspace.out.line(f"No runs are stored in {store}.")
