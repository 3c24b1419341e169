"""Imports a project's own code, and takes it out again, so that the next project may use the same names."""

import hashlib
import importlib
import importlib.util
import re
import sys
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any

from evalrun.base.errors import UsageError, describe

_INSTALLED = {"site-packages", "dist-packages"}
_LARGEST_HASHED = 10 << 20
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_IMPORT_STATEMENT = re.compile(rb"(?:^|[:;])[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))", re.MULTILINE)

# sys.path and sys.modules are the process's, so projects that import code take turns.
_one_project = threading.RLock()
_undo: ContextVar[tuple[ExitStack, set[Path]] | None] = ContextVar("undo", default=None)


@contextmanager
def project_imports() -> Iterator[None]:
    """What `import_attribute` does to sys.path and sys.modules inside this block is undone at its end."""
    with ExitStack() as stack:
        token = _undo.set((stack, set()))
        stack.callback(_undo.reset, token)
        yield


def import_attribute(path: str, place: str, folder: Path | None = None) -> Any:
    """Imports `module:attribute` or `folder/file.py:attribute`, looking in `folder` first."""
    module, _, attribute = path.rpartition(":")
    if not module or not attribute:
        raise UsageError(f'{place}: "{path}" is not an import path. Write it as "package.module:attribute".')
    if folder:
        _search_first(folder)
        if (file := folder / module.replace("\\", "/")).suffix == ".py" and file.is_file():
            _search_first(file.parent.resolve())
            module = file.stem
    try:
        found: Any = importlib.import_module(module)
        for name in attribute.split("."):
            found = getattr(found, name)
    except (Exception, SystemExit) as error:
        raise UsageError(
            f'{place}: cannot import "{path}" ({describe(error)}). '
            "The module must be installed or stand beside the settings file."
        ) from error
    return found


def _search_first(folder: Path) -> None:
    scope = _undo.get()
    if scope is None:
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
        return
    stack, entered = scope
    if folder not in entered:
        entered.add(folder)
        stack.enter_context(_importing_from(folder))


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    with _one_project:
        search_path, hidden = list(sys.path), _take_out(_shadowed_by(folder))
        before = set(sys.modules)
        sys.path.insert(0, str(folder))
        importlib.invalidate_caches()
        try:
            yield
        finally:
            added = {folder, *(Path(entry).absolute() for entry in sys.path if entry not in search_path)}
            new = {name: module for name, module in list(sys.modules.items()) if name not in before and "." not in name}
            _take_out({name for name, module in new.items() if _home(module) in added and _is_own(module)})
            sys.modules.update(hidden)
            sys.path[:] = search_path


def _home(module: ModuleType) -> Path | None:
    """The folder from which a top-level module or package was imported."""
    attributes = getattr(module, "__dict__", {})
    location = next(iter(attributes.get("__path__") or ()), None) or attributes.get("__file__")
    return Path(location).absolute().parent if location else None


def _is_own(module: ModuleType) -> bool:
    """Whether it is some project's code, and no part of Python, evalrun or an installed package."""
    home = _home(module)
    if home is None or module.__name__ in ("evalrun", "__main__") or home.name in _INSTALLED:
        return False
    return not home.is_relative_to(_STANDARD_LIBRARY)


def _shadowed_by(folder: Path) -> set[str]:
    """The loaded modules of other projects that have the name of one of this folder's."""
    names = {file.stem for file in folder.glob("*.py")} | {file.parent.name for file in folder.glob("*/__init__.py")}
    loaded = {name: sys.modules[name] for name in names if sys.modules.get(name)}
    return {name for name, module in loaded.items() if _is_own(module) and _home(module) != folder}


def _take_out(roots: set[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in roots}


def project_modules(folder: Path) -> set[Path]:
    """The top-level modules and packages that were imported from inside `folder`, but for installed ones."""
    found: set[Path] = set()
    for name, module in list(sys.modules.items()):
        if "." in name or name in ("__main__", "evalrun") or name in sys.stdlib_module_names:
            continue
        attributes = getattr(module, "__dict__", {})
        for location in list(attributes.get("__path__") or [attributes.get("__file__")]):
            if not isinstance(location, str) or not (path := Path(location)).is_relative_to(folder):
                continue
            if _INSTALLED.isdisjoint(path.relative_to(folder).parts):
                found.add(path)
    return found


def source_digest(module: str, *, loaded_too: bool = False) -> str:
    """Of the user's own code behind a module: its package, and all that this imports, also inside functions.

    `loaded_too` is for a process that holds nothing else. It also finds what was imported by a computed name.
    """
    waiting = {module, *(list(sys.modules) if loaded_too else ())}
    seen = {"evalrun", "__main__", ""}
    digests = []
    while waiting:
        name = waiting.pop().partition(".")[0]
        if name in seen:
            continue
        seen.add(name)
        for file in _own_files(name):
            with suppress(OSError):
                source = file.read_bytes()
                digests.append(hashlib.sha256(source).digest())
                waiting.update(_names_imported(source))
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:24]


def file_digest(path: Path) -> str:
    """A large file is known by its size and time instead."""
    try:
        status = path.stat()
        if path.is_file() and status.st_size <= _LARGEST_HASHED:
            return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return "gone"
    return f"{status.st_size} {status.st_mtime_ns}"


def _own_files(name: str) -> list[Path]:
    """The files of a top-level module or package, unless it is Python's or an installed one. Imports nothing."""
    try:
        spec = importlib.util.find_spec(name)
    except Exception:  # Libraries put objects and finders of their own into the import system.
        return []
    if spec is None or not (spec.has_location or spec.submodule_search_locations):
        return []
    files: list[Path] = []
    for location in map(Path, spec.submodule_search_locations or [str(spec.origin)]):
        if _INSTALLED.isdisjoint(location.parts) and not location.is_relative_to(_STANDARD_LIBRARY):
            files += location.rglob("*.py") if location.is_dir() else [location]
    return files


def _names_imported(source: bytes) -> Iterator[str]:
    for origin, names in _IMPORT_STATEMENT.findall(source):
        for name in (origin or names).decode().split(","):
            yield name.strip().partition(" ")[0]
