"""evalrun compare"""

from typing import Annotated

import typer
from typer import Argument, Option

from evalrun.base.errors import UsageError
from evalrun.cli import flags


def compare(
    before: Annotated[str, Argument(metavar="A", help="The earlier run or baseline file.")],
    after: Annotated[str | None, Argument(metavar="B", help="The later one. Leave it out to stay within A.")] = None,
    cells: Annotated[
        list[str] | None, Option("--cell", metavar="LABEL", help="Give it twice: the cell of A, then the cell of B.")
    ] = None,
    store: flags.Store = flags.DEFAULT_STORE,
    regression: flags.Regression = flags.RegressionRule.any,
    no_gate: flags.NoGate = False,
    json: Annotated[
        str | None, Option("--json", metavar="FILE", help="Write the comparison; - for standard output.")
    ] = None,
    verbose: Annotated[bool, Option("--verbose", "-v", help="List every changed case.")] = False,
) -> None:
    """Compare two runs, or two cells, case by case.

    Exits 1 when B has regressed, and 3 when B has errors where A had scores.
    """
    from evalrun.analysis.comparison import compare_baselines, judge_comparison, two_cells
    from evalrun.base.jsonio import to_text
    from evalrun.base.version import FORMAT_VERSION
    from evalrun.cli.workspace import open_workspace
    from evalrun.report.destinations import check_writable, writing
    from evalrun.report.terminal.run import print_comparison, print_verdict

    if len(cells or ()) not in (0, 2) or not (after or cells):
        raise UsageError("name two runs, or one run and two cells: evalrun compare RUN --cell FIRST --cell SECOND")
    if json is not None:
        check_writable(json, "--json")
    with open_workspace(store=store) as workspace:
        first = workspace.open_baseline(before)
        second = workspace.open_baseline(after) if after else first
        if cells:
            first, second = two_cells(first, cells[0], second, cells[1])
        comparison = compare_baselines(first, second)
        if cells:
            for cell in comparison.cells:
                cell.against = cells[0]
        code, verdict = judge_comparison(comparison, regression.value, no_gate=no_gate)
        if json is not None:
            document = {
                "formatVersion": FORMAT_VERSION,
                "exitCode": int(code),
                "verdict": verdict,
                "comparison": comparison,
            }
            with writing(json, workspace.stdout) as stream:
                stream.write(to_text(document) + "\n")
        screen = workspace.err if json == "-" else workspace.out
        print_comparison(comparison, screen, verbose=verbose)
        print_verdict(verdict, code, screen)
    raise typer.Exit(code)
