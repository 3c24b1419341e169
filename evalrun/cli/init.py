"""evalrun init"""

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
    import os
    import shutil

    from evalrun.cli.workspace import open_workspace
    from evalrun.loading.project import DEFAULT_FILES
    from evalrun.loading.suites import examples_folder

    folder = suites_dir or flags.DEFAULT_SUITES
    if name is None:
        copies = {folder / example.name: example for example in sorted(examples_folder().iterdir()) if example.is_dir()}
        copies[next((Path(file) for file in DEFAULT_FILES if os.path.lexists(file)), Path(DEFAULT_FILES[0]))] = (
            _STARTER / DEFAULT_FILES[0]
        )
    elif Path(name).name != name or name[:1] in ("", ".", "_"):
        raise UsageError(f'"{name}" cannot name a suite\'s folder. Use a plain name, like billing.')
    elif os.path.lexists(folder / name):
        raise UsageError(f"{folder / name} exists already, and init never overwrites. Choose another name.")
    else:
        copies = {folder / name: _STARTER / "suite"}

    with open_workspace() as workspace:
        for destination, source in copies.items():
            if os.path.lexists(destination):
                workspace.out.line(("kept    ", "dim"), f"{destination}, which exists")
                continue
            # File by file, so that the copies do not inherit a read-only installation's permissions.
            for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
                if file.is_file():
                    (copy := destination / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, copy)
            workspace.out.line(("created ", "green"), str(destination))
        where = f" --suites-dir {suites_dir}" if suites_dir else ""
        workspace.out.line(f"Next: evalrun suite{where} --suite {name or 'suite01'}")
