"""evalrun init"""

import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from evalrun.base.errors import UsageError
from evalrun.cli import flags

_STARTER = Path(__file__).parent / "starter"


def init(
    name: Annotated[str | None, Argument(help="Start one small suite of this name instead.")] = None,
    suites_dir: flags.SuitesDir = None,
) -> None:
    """Copy the example suites and a commented evalrun.yaml here.

    It never overwrites.
    """
    from evalrun.cli.workspace import open_workspace

    folder = suites_dir or Path("suites")
    copies = _examples(folder) if name is None else {_new_suite_folder(folder, name): _STARTER / "suite"}
    with open_workspace() as workspace:
        for destination, source in copies.items():
            if os.path.lexists(destination):
                workspace.out.line(("kept    ", "dim"), f"{destination}, which exists")
            else:
                _copy(source, destination)
                workspace.out.line(("created ", "green"), str(destination))
        where = ["--suites-dir", str(suites_dir)] if suites_dir else []
        workspace.out.line("Next: ", shlex.join(["evalrun", "suite", *where, "--suite", name or "suite01"]))


def _examples(folder: Path) -> dict[Path, Path]:
    """The example suites and the settings, by where each is to go."""
    from evalrun.loading.project import DEFAULT_FILES
    from evalrun.loading.suites import examples_folder

    copies = {folder / example.name: example for example in sorted(examples_folder().iterdir()) if example.is_dir()}
    settings = next(filter(os.path.lexists, DEFAULT_FILES), DEFAULT_FILES[0])
    return copies | {Path(settings): _STARTER / DEFAULT_FILES[0]}


def _new_suite_folder(folder: Path, name: str) -> Path:
    if Path(name).name != name or name[:1] in ("", ".", "_"):
        raise UsageError(f'"{name}" cannot name a suite\'s folder. Use a plain name, like billing.')
    if os.path.lexists(folder / name):
        raise UsageError(f"{folder / name} exists already, and init never overwrites. Choose another name.")
    return folder / name


def _copy(source: Path, destination: Path) -> None:
    """File by file, so that the copies do not inherit a read-only installation's permissions."""
    import shutil

    for file in filter(Path.is_file, [source, *source.rglob("*")]):
        copy = destination / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
