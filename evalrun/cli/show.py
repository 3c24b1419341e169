"""evalrun show"""

from typing import Annotated

from typer import Option

from evalrun.base.errors import UsageError, unknown
from evalrun.cli import flags


def show(
    run: flags.Run,
    case: Annotated[str | None, Option(metavar="ID", help="Print this case's trials in full.")] = None,
    config: flags.Config = None,
    store: flags.Store = None,
    by: flags.By = None,
    verbose: flags.Verbose = False,
) -> None:
    """Print a stored run with its scorecards, or one case in full."""
    from evalrun.cli.workspace import open_workspace
    from evalrun.report.terminal.run import print_run
    from evalrun.report.terminal.trial import print_case

    with open_workspace(config, store) as workspace:
        stored = workspace.analysed_run(run)
        if case is None:
            print_run(stored, workspace.out, verbose=verbose, scorecards=True, by_tag=bool(by))
            return
        known = [(suite, one) for suite in stored.run.suites for one in stored.layout.cases[suite.id]]
        found = [(suite, one) for suite, one in known if one.id.casefold() == case.casefold()]
        if not found:
            raise UsageError(f"--case: {unknown('case', case, (one.id for _, one in known))}")
        for suite, one in found:
            trials = []
            for cell in stored.run.cells_of(suite):
                trials += [stored.trial(suite.id, cell.label, one.id, repeat) for repeat in range(suite.repeats)]
            print_case(one, filter(None, trials), workspace.out)
