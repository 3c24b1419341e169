"""All that a worker with no shared disk needs to run a suite's trials."""

import importlib
import sys
import tempfile
from pathlib import Path

from evalrun.base.jsonio import Json, Record, digest
from evalrun.engine.options import RunOptions
from evalrun.records.suite import Suite

_installed: dict[str, tuple[str, Path]] = {}
"""On a worker, by the engine's folder: a digest of the code last sent, and where it is."""


class Job(Record):
    version: str
    suite: Suite
    """Without its cases: each travels with its trial."""
    options: RunOptions
    settings: Json
    settings_name: str
    folder: str
    variables: dict[str, str]
    files: dict[str, str]
    sources: dict[str, bytes]


def _is_own_code(path: Path, folder: Path) -> bool:
    return path.parent == folder and path.name != "evalrun"


def collect_sources(folder: Path) -> dict[str, bytes]:
    """The Python files of the modules that were imported from beside the settings file, by relative path."""
    files: set[Path] = set()
    for name, module in list(sys.modules.items()):
        if "." in name or name == "__main__":
            continue
        attributes = getattr(module, "__dict__", {})
        for location in list(attributes.get("__path__") or [attributes.get("__file__")]):
            if location and _is_own_code(path := Path(location), folder):
                files.update(path.rglob("*.py") if path.is_dir() else [path])
    if files:
        # A function may import its neighbours only when it is called.
        files.update(folder.glob("*.py"))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in sorted(files)}


def install_sources(job: Job) -> Path:
    """Returns the folder to import from. Modules of an earlier run are forgotten once their code has changed."""
    version = digest(job.sources)
    known, folder = _installed.get(job.folder, ("", Path(job.folder)))
    if known == version or not job.sources:
        return folder
    # The original folder is better when the worker can see it: data files may stand beside the code.
    folder = Path(job.folder)
    if not all(
        (folder / name).is_file() and (folder / name).read_bytes() == code for name, code in job.sources.items()
    ):
        folder = Path(tempfile.mkdtemp(prefix="evalrun-"))
        for name, code in job.sources.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(code)
    roots = {name.partition("/")[0].removesuffix(".py") for name in job.sources}
    for name in [name for name in sys.modules if name.partition(".")[0] in roots]:
        del sys.modules[name]
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    _installed.clear()
    _installed[job.folder] = (version, folder)
    return folder
