"""evalrun validate"""

from typing import Annotated

from typer import Argument

from evalrun.cli import flags


def validate(
    names: Annotated[list[str] | None, Argument(metavar="SUITE...", help="The same as --suite.")] = None,
    suites_dir: flags.SuitesDir = None,
    examples: flags.Examples = False,
    config: flags.Config = None,
    suites: flags.Suites = None,
    target: flags.Target = None,
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    judge: flags.Judge = None,
) -> None:
    """Check suites and settings, with no call."""
    from evalrun.base.text import plural
    from evalrun.cli.workspace import open_workspace
    from evalrun.engine.options import RunOptions
    from evalrun.engine.plan import open_sessions
    from evalrun.report.wording import skipped_cells, unavailable_plugins

    with open_workspace(config) as workspace:
        workspace.use_model(model, base_url)
        workspace.settings.use_judge(judge)
        loaded = workspace.load(workspace.suite_files(suites_dir, examples, [*(names or ()), *(suites or ())]), target)
        open_sessions(loaded, workspace.services(RunOptions()))
        for suite in loaded:
            sizes = f"{plural(len(suite.cases), 'case')}, {plural(len(suite.cells), 'cell')}"
            workspace.out.line(("valid ", "green"), (suite.id, "bold"), f": {suite.decision}, {sizes}")
            for warning in (*suite.warnings, *workspace.registry.get("driver", suite.decision)().validate(suite)):
                workspace.out.line(("  warning: ", "yellow"), warning)
            for line in (*skipped_cells(suite.cells), *unavailable_plugins(suite.cells)):
                workspace.out.paragraph((line, "dim"), indent=2)
