"""evalrun label"""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evalrun.base.errors import UsageError
from evalrun.cli import flags

DEFAULT_LABELS = Path("labels.csv")
_TABLES = (".csv", ".tsv")


def label(
    run: flags.Run,
    labels: Annotated[
        Path | None, Argument(metavar="[LABELS]", help="The labels so far.  [default: labels.csv, or none with -o]")
    ] = None,
    sample: Annotated[
        int | None, Option("--sample", metavar="N", min=1, help="Trials from each cell.  [default: 100]")
    ] = None,
    seed: Annotated[int | None, Option("--seed", metavar="N", help="Draw another sample.  [default: 0]")] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write a .csv, .tsv or .xlsx file to fill in.")
    ] = None,
    annotator: Annotated[
        str, Option("--annotator", metavar="NAME", help="Label under this name, beside other people's labels.")
    ] = "",
    config: flags.Config = None,
    store: flags.Store = None,
) -> None:
    """Draw a random sample of answers for you to label.

    Those with no verdict come first. With no -o, label them here, with one key press each. Each label is saved at
    once, and the same command resumes.
    """
    from evalrun.audit.labelling import Labelling
    from evalrun.audit.sheet import write_sheet
    from evalrun.base.text import plural
    from evalrun.cli.label_screen import label_in_terminal
    from evalrun.cli.workspace import open_workspace

    with open_workspace(config, store) as workspace:
        stored = workspace.open_run(run)
        if output is None:
            file = _reached(labels or DEFAULT_LABELS)
            if file.suffix.lower() not in _TABLES:
                raise UsageError(f"{file}: the terminal keeps labels in a .csv or .tsv file. Name one, or pass -o.")
            _check_savable(file, "LABELS")
            labelling = Labelling(stored, file, _refuse, sample=sample, seed=seed, annotator=annotator)
            label_in_terminal(labelling, str(file), workspace.out)
            workspace.out.line(f"Next: evalrun audit {stored.run.run_id} {file}")
            return
        if labels and not labels.is_file():
            raise UsageError(f"{labels}: no such file. Leave it out to start with no labels.")
        _check_output(output)
        labelling = Labelling(stored, labels, workspace.err.note, sample=sample, seed=seed, annotator=annotator)
        write_sheet(labelling.rows, output, workspace.stdout)
        if output != "-":
            workspace.out.line(f"{output} has {plural(len(labelling.pending()), 'answer')} to label.")
            workspace.out.line(f"Write yes or no under label, then: evalrun audit {stored.run.run_id} {output}")


def _reached(path: Path) -> Path:
    """`out/../labels.csv` cannot be read while `out` is missing, yet writing to it would replace `labels.csv`."""
    return path.resolve() if ".." in path.parts else path


def _refuse(doubt: str) -> None:
    """What was not read, or was read by a guess, would be lost when the file is written anew."""
    raise UsageError(f"{doubt} Labelling writes the file anew, so mend that first.")


def _check_savable(path: Path, flag: str) -> None:
    """Unlike a report, labels may replace a labels file. Reading it shows whether it is one."""
    from evalrun.report.destinations import check_writable

    if not path.is_file():
        check_writable(str(path), flag, "labels")
    elif not (os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)):
        raise UsageError(f"{flag}: {path} or its folder is read-only. Name another file, or change the permissions.")


def _check_output(name: str) -> None:
    """Only a labels file in which nobody has written yet may be replaced."""
    from evalrun.audit.sheet import read_sheet

    if name == "-":
        return
    path = _reached(Path(name))
    if path.suffix.lower() not in (*_TABLES, ".xlsx"):
        raise UsageError(f"-o: {name} must end in .csv, .tsv or .xlsx.")
    _check_savable(path, "-o")
    if not path.is_file() or not path.stat().st_size:
        return
    try:
        holds_work = any(row.holds_work for row in read_sheet(path, _refuse))
    except UsageError:
        raise UsageError(f"-o: {name} exists, and is not an unused labels file. Name another.") from None
    if holds_work:
        raise UsageError(
            f"-o: {name} holds labels or notes, which are never overwritten. Name another file. "
            f"To carry them over: evalrun label RUN {name} --sample N -o NEW"
        )
