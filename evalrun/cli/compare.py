"""evalrun compare"""

from typing import Annotated

import typer
from typer import Argument, Option

from evalrun.cli import flags


def compare(
    before: Annotated[str, Argument(metavar="A", help="The earlier run or baseline file.")],
    after: Annotated[str | None, Argument(metavar="B", help="The later one. Leave it out to stay within A.")] = None,
    cells: Annotated[
        list[str] | None, Option("--cell", metavar="LABEL", help="Give it twice: the cell of A, then the cell of B.")
    ] = None,
    store: flags.Store = None,
    regression: flags.Regression = flags.RegressionRule.any,
    no_gate: flags.NoGate = False,
    json: flags.Json = None,
    verbose: Annotated[bool, Option("--verbose", "-v", help="List every changed case.")] = False,
) -> None:
    """Compare two runs, or two cells, by metric and by case.

    Exits 1 when B has regressed, and 3 when B has no score where A had one.
    """
    from evalrun.api.library import compare_in
    from evalrun.cli.workspace import Output, open_workspace
    from evalrun.report.terminal.run import print_comparison, print_verdict

    with open_workspace(store=store) as workspace:
        result = compare_in(workspace, before, after, tuple(cells or ()), regression.value, no_gate=no_gate)
        output = Output(workspace, json, "--json", "comparison")
        output.write_json({"exitCode": result.exit_code, "verdict": result.verdict, "comparison": result.comparison})
        print_comparison(result.comparison, output.screen, verbose=verbose)
        print_verdict(result.verdict, result.exit_code, output.screen)
    raise typer.Exit(result.exit_code)
