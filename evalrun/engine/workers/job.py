"""All that a worker with no shared disk needs to run a suite's trials."""

import importlib
import sys
import tempfile
from pathlib import Path

from msgspec.structs import replace

from evalrun.base.jsonio import Json, Record, digest, encode
from evalrun.base.version import VERSION
from evalrun.engine.options import RunOptions
from evalrun.engine.services import RunServices
from evalrun.records.suite import Suite
from evalrun.runtime.imports import project_modules

_installed: dict[str, tuple[str, Path]] = {}
"""On a worker, by the engine's folder: a digest of the code last sent, and where it is."""


class Job(Record):
    """The part that is the same for all of a run's suites."""

    version: str
    options: RunOptions
    workers: int
    settings: Json
    settings_name: str
    folder: str
    dotenv: dict[str, str]
    variables: dict[str, str]
    files: dict[str, str]
    sources: dict[str, bytes]


def encode_job(services: RunServices, workers: int, sources: dict[str, bytes]) -> bytes:
    settings = services.settings
    job = Job(
        version=VERSION,
        options=services.options,
        workers=workers,
        settings=settings.spec.as_json(),
        settings_name=settings.name,
        folder=str(settings.folder),
        dotenv=settings.dotenv,
        variables=services.variables.used,
        files=services.files,
        sources=sources,
    )
    return encode(job)


def encode_suite(suite: Suite) -> bytes:
    """Without its cases: each travels with its trial."""
    return encode(replace(suite, cases=[]))


def collect_sources(services: RunServices) -> dict[str, bytes]:
    """The Python files of the project's modules that the run has imported, by relative path."""
    folder = services.folder
    files: set[Path] = set()
    for module in project_modules(folder) | services.hosting.modules:
        files.update(module.rglob("*.py") if module.is_dir() else ())
        # A function may import its neighbours only when it is called.
        files.update(module.parent.glob("*.py"), folder.glob("*.py"))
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
    roots |= {module.stem for _, earlier in _installed.values() for module in project_modules(earlier)}
    for name in [name for name in sys.modules if name.partition(".")[0] in roots]:
        del sys.modules[name]
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    _installed.clear()
    _installed[job.folder] = (version, folder)
    return folder
