"""evalrun baseline"""

from evalrun.base.errors import UsageError, listing
from evalrun.cli import flags


def baseline(run: flags.Run, output: flags.OutputFile = "baseline.json", store: flags.Store = None) -> None:
    """Write each case's passes and values, as a small file to commit."""
    from evalrun.api.project import baseline_of
    from evalrun.cli.workspace import Output, open_workspace
    from evalrun.store.baselines import encode_baseline

    with open_workspace(store=store) as workspace:
        stored = workspace.open_run(run)
        outcomes = baseline_of(stored, run)
        if not any(cell.by_metric for cell in outcomes.cells.values()):
            raise UsageError(f"{run} scored nothing, so it cannot be a baseline. Name another run.")
        if stored.run.exit_code is None or any(cell.errored or cell.not_run for cell in stored.run.cells):
            workspace.err.note("some trials of this run erred or did not run, and the baseline does not cover them.")
        if stopped := [cell.label for cell in stored.run.cells if cell.partial]:
            workspace.err.note(f"the cells that the race stopped are left out: {listing(stopped, 5)}.")
        written = Output(workspace, output, "--output", "baseline")
        written.write(encode_baseline(outcomes))
        if not written.is_stdout:
            workspace.err.line(f"Wrote {output}. Commit it, and gate with: --baseline {output}")
