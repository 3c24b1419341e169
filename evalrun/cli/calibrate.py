"""evalrun calibrate"""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from evalrun.base.errors import UsageError, unknown
from evalrun.cli import flags

if TYPE_CHECKING:
    from evalrun.records.run import CellSummary

_HEADINGS = ["\nModel", "\nQuestion", "\nCases", "\nA", "\nB", "Brier\nraw", "Brier\nout of fold"]


def calibrate(
    run: flags.Run,
    output: flags.OutputFile = "calibration.json",
    suites: Annotated[list[str] | None, Option("--suite", metavar="ID", help="Only this suite.")] = None,
    combo: flags.Combos = None,
    store: flags.Store = None,
) -> None:
    """Fit a calibration for each decision model in a run."""
    import json

    from evalrun.analysis.calibrations import calibration_file, fit_calibrations
    from evalrun.cli.workspace import Output, open_workspace
    from evalrun.report.wording import table_value

    with open_workspace(store=store) as workspace:
        stored = workspace.open_run(run)
        fits = fit_calibrations(stored, _chosen(stored.run.cells, suites or [], combo or []))
        if not fits:
            raise UsageError(f"{run} has no scored decisions here. Name a run of a routing or discovery suite.")
        cautions = [caution for fit in fits for caution in fit.cautions()]
        if not any(fit.platt for fit in fits):
            raise UsageError(*cautions)
        for caution in cautions:
            workspace.err.note(caution)
        written = Output(workspace, output, "--output", "calibration")
        written.write(json.dumps(calibration_file(fits), indent=2) + "\n")
        rows = []
        for fit in fits:
            if fit.platt:
                figures = (fit.cases, *fit.platt, fit.raw_brier, fit.calibrated_brier)
                rows.append([fit.model, fit.question, *map(table_value, figures)])
        written.screen.table(_HEADINGS, rows, left=2)
        if not written.is_stdout:
            written.screen.paragraph(
                f'Wrote {output}. Put it in the suite\'s folder, and name it there under "calibrationFile".'
            )


def _chosen(cells: "list[CellSummary]", suites: list[str], labels: list[str]) -> "list[CellSummary]":
    _require_known("suite", suites, [cell.suite for cell in cells])
    _require_known("cell", labels, [cell.label for cell in cells])
    return [cell for cell in cells if (not suites or cell.suite in suites) and (not labels or cell.label in labels)]


def _require_known(what: str, wanted: list[str], known: list[str]) -> None:
    for name in wanted:
        if name not in known:
            raise UsageError(unknown(what, name, known))
