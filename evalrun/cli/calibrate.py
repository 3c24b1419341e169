"""evalrun calibrate"""

from typing import Annotated

from typer import Option

from evalrun.cli import flags
from evalrun.core.errors import UsageError, unknown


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
    from evalrun.store.files import open_run

    with open_workspace(store=store) as workspace:
        stored = open_run(run, workspace.history)
        cells = stored.run.cells
        for what, wanted, known in (
            ("suite", suites, [c.suite for c in cells]),
            ("cell", combo, [c.label for c in cells]),
        ):
            if missing := [name for name in wanted or () if name not in known]:
                raise UsageError(unknown(what, missing[0], known))
        fits = fit_calibrations(
            stored, [c for c in cells if c.suite in (suites or [c.suite]) and c.label in (combo or [c.label])]
        )
        refusals = [f"{fit.question} of {fit.model} is not calibrated: {fit.refusal}." for fit in fits if fit.refusal]
        if len(refusals) == len(fits):
            raise UsageError(
                *refusals or [f"{run} has no scored decisions. Name a run of a routing or discovery suite."]
            )
        for refusal in refusals:
            workspace.err.note(refusal)
        check_writable(output, "--output")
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
