"""Where outputs go. A path is tried before the run, and replaced whole or not at all."""

import io
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from evalrun.base.errors import StorageError, UsageError
from evalrun.report.overwriting import reason_to_keep

STANDARD_OUTPUT = "-"


def located(name: str | Path) -> Path:
    """The file that writing to this name would reach: `out/../app.py` is `app.py`, also before `out` is made."""
    path = Path(name)
    return path if _is_special(path) else path.resolve()


def _is_special(path: Path) -> bool:
    """Devices and pipes are written to, since replacing one would destroy it."""
    return path.exists() and not path.is_file()


def _scratch(path: Path) -> Path:
    return path.with_name(f".evalrun-{os.urandom(6).hex()}.tmp")


def check_writable(name: str, flag: str, kind: str) -> None:
    """`kind` is that of the output, as overwriting.py names them. Raises UsageError."""
    if name == STANDARD_OUTPUT:
        return
    try:
        path = located(name)
        if path.is_dir() or name.endswith(("/", os.sep)):
            raise UsageError(f"{flag}: {name or '.'} is a folder. Name a file.")
        if path.exists() and not os.access(path, os.W_OK):
            raise UsageError(f"{flag}: {name} is read-only. Name another file, or change its permissions.")
        if _is_special(path):
            return
        if what := reason_to_keep(path, kind):
            raise UsageError(f"{flag}: {name} is {what}. Name another file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        probe = _scratch(path)
        probe.touch()
        probe.unlink()
    except ValueError:
        raise UsageError(f"{flag}: {name!r} is not a usable file name. Correct it.") from None
    except OSError as error:
        raise UsageError(
            f"{flag}: {name} cannot be written ({error.strerror}). Name a file in a writable folder."
        ) from None


def check_apart(names: Mapping[str, str]) -> None:
    """That no two flags write to one place. Raises UsageError."""
    flags: dict[str | Path, str] = {}
    for flag, name in names.items():
        other = flags.setdefault(name if name == STANDARD_OUTPUT else located(name), flag)
        if other != flag:
            raise UsageError(f"{other} and {flag} both write to {name}. Give each its own file.")


@contextmanager
def writing(name: str, standard_output: TextIO, *, append: bool = False) -> Iterator[TextIO]:
    """Raises StorageError, leaving any earlier file as it was."""
    path = located(name)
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
            with _replacing(path) as stream:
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
