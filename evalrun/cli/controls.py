"""evalrun controls"""

from collections import defaultdict
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from evalrun.cli import flags

if TYPE_CHECKING:
    from evalrun.controls.running import ControlResult
    from evalrun.report.terminal.screen import Screen


def controls(
    run: flags.Run,
    suites_dir: flags.SuitesDir = None,
    config: flags.Config = None,
    store: flags.Store = None,
    min: flags.Minimums = None,
    max: flags.Maximums = None,
    baseline: flags.Baseline = None,
    regression: flags.Regression = flags.RegressionRule.any,
    skip: Annotated[flags.Words, Option(metavar="NAME", help="Accept that this control is not caught.")] = None,
    ask_judges: Annotated[bool, Option("--ask-judges", help="Have the judges grade the broken outputs.")] = False,
    judge: flags.Judge = None,
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    check_timeout: flags.CheckTimeout = None,
    judge_concurrency: flags.JudgeConcurrency = None,
    json: flags.Json = None,
) -> None:
    """Say whether the gates would catch a broken system.

    It breaks a run's outputs in standard ways, called controls, and exits 1 when one is not caught. It calls no
    target and stores no run.
    """
    parameters = dict(locals())
    from evalrun.api.flags import ScoringFlags
    from evalrun.base.jsonio import plain
    from evalrun.cli.workspace import Output, open_workspace
    from evalrun.controls.running import run_controls
    from evalrun.report.terminal.run import print_verdict

    given = flags.gathered(ScoringFlags, parameters)
    skipped = [name.strip() for written in skip or () for name in written.split(",")]
    with open_workspace(config, store) as workspace:
        output = Output(workspace, json, "--json", "controls")
        if ask_judges:
            workspace.use_model(model, base_url)
        result = run_controls(workspace, run, suites_dir, given, skipped, "ask" if ask_judges else "assume")
        output.write_json(plain(result))
        for suite, results in _grouped(result.controls, "suite").items():
            _print_suite(suite, results, output.screen)
        print_verdict(result.verdict, result.exit_code, output.screen)
    raise typer.Exit(result.exit_code)


def _grouped(results: "list[ControlResult]", field: str) -> "dict[str, list[ControlResult]]":
    groups = defaultdict(list)
    for result in results:
        groups[getattr(result, field)].append(result)
    return groups


def _print_suite(suite: str, results: "list[ControlResult]", screen: "Screen") -> None:
    from evalrun.base.errors import listing
    from evalrun.controls.broken_outputs import CONTROLS

    by_control = _grouped(results, "name")
    screen.line((suite, "bold"))
    rows = [[name, CONTROLS[name].system, _outcome(of_cells)] for name, of_cells in by_control.items()]
    screen.table(["Control", "The system", "Caught"], rows, left=3)
    for name, of_cells in by_control.items():
        if missed := [result for result in of_cells if not result.caught and not result.accepted]:
            where = f" in {listing((result.cell for result in missed), 3)}" if len(of_cells) > 1 else ""
            screen.paragraph((f"{name}{where}: ", "yellow"), f"{missed[0].remedy}.")
        if cases := [case for result in of_cells for case in result.passing_cases]:
            screen.paragraph((f"{name}: ", "yellow"), f"these cases pass, and should not: {listing(cases, 10)}.")
    screen.line()


def _outcome(of_cells: "list[ControlResult]") -> str:
    missed = [result for result in of_cells if not result.caught]
    if not missed:
        return f'by "{of_cells[0].by[0]}"'
    if missed[0].accepted:
        return "no, accepted"
    if all(result.caught is None for result in missed):
        return "unknown"
    return "NO" if len(missed) == len(of_cells) else f"NO, in {len(missed)} of {len(of_cells)} cells"
