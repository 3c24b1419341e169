"""Where reports go. A path is tried before the run, and replaced whole or not at all."""

import io
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from evalrun.base.errors import StorageError, UsageError
from evalrun.report.precious import precious

STANDARD_OUTPUT = "-"


def _is_special(path: Path) -> bool:
    """Devices and pipes are written to, since replacing one would destroy it."""
    return path.exists() and not path.is_file()


def _scratch(path: Path) -> Path:
    return path.with_name(f".evalrun-{os.urandom(6).hex()}.tmp")


def check_writable(name: str, flag: str) -> None:
    if name == STANDARD_OUTPUT:
        return
    try:
        path = Path(name)
        if path.is_dir() or name.endswith(("/", os.sep)):
            raise UsageError(f"{flag}: {name or '.'} is a folder. Name a file.")
        if path.exists() and not os.access(path, os.W_OK):
            raise UsageError(f"{flag}: {name} is read-only. Name another file, or change its permissions.")
        if what := precious(path):
            raise UsageError(f"{flag}: {name} is {what}. Name another file.")
        if not _is_special(path):
            path.resolve().parent.mkdir(parents=True, exist_ok=True)
            (probe := _scratch(path.resolve())).touch()
            probe.unlink()
    except ValueError:
        raise UsageError(f"{flag}: {name!r} is not a usable file name. Correct it.") from None
    except OSError as error:
        raise UsageError(
            f"{flag}: {name} cannot be written ({error.strerror}). Name a file in a writable folder."
        ) from None


@contextmanager
def writing(name: str, standard_output: TextIO, *, append: bool = False) -> Iterator[TextIO]:
    """Raises StorageError, leaving any earlier file as it was."""
    path = Path(name)
    try:
        if name == STANDARD_OUTPUT:
            if isinstance(standard_output, io.TextIOWrapper) and standard_output is not sys.stdout:
                standard_output.reconfigure(encoding="utf-8")
            yield standard_output
            standard_output.flush()
        elif append or _is_special(path):
            with path.open("a", encoding="utf-8", newline="") as stream:
                yield stream
        else:
            with _replacing(path.resolve()) as stream:
                yield stream
    except OSError as error:
        where = "standard output" if name == STANDARD_OUTPUT else name
        raise StorageError(f"{where} could not be written ({error.strerror})") from error


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    scratch = _scratch(path)
    try:
        with scratch.open("x", encoding="utf-8", newline="") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
