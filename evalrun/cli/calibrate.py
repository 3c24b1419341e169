"""evalrun calibrate"""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from evalrun.base.errors import UsageError, unknown
from evalrun.cli import flags

if TYPE_CHECKING:
    from evalrun.records.run import CellSummary


def calibrate(
    run: flags.Run,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="Where to write; - for standard output.")
    ] = "calibration.json",
    suites: Annotated[list[str] | None, Option("--suite", metavar="ID", help="Only this suite.")] = None,
    combo: flags.Combos = None,
    store: flags.Store = flags.DEFAULT_STORE,
) -> None:
    """Fit a calibration for each decision model in a run."""
    import json

    from evalrun.analysis.calibrations import calibration_file, fit_calibrations
    from evalrun.cli.workspace import open_workspace
    from evalrun.report.destinations import check_writable, writing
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
        check_writable(output, "--output", "calibration")
        with writing(output, workspace.stdout) as stream:
            stream.write(json.dumps(calibration_file(fits), indent=2) + "\n")
        screen = workspace.err if output == "-" else workspace.out
        rows = (
            [fit.model, fit.question, *map(table_value, (fit.cases, *fit.platt, fit.raw_brier, fit.calibrated_brier))]
            for fit in fits
            if fit.platt
        )
        screen.table(
            ["\nModel", "\nQuestion", "\nCases", "\nA", "\nB", "Brier\nraw", "Brier\nout of fold"], rows, left=2
        )
        if output != "-":
            screen.paragraph(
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
