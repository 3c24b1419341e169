"""Finds the project that a command runs in. Missing its settings would measure the built-in pipeline instead."""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from evalrun.base.errors import UsageError, nearest
from evalrun.loading.decoding import Warn

DEFAULT_FILES = ("evalrun.yaml", "evalrun.yml")

_YAML_ENDINGS = {"yaml", "yml", "ymal", "yam", "yamll", "yalm", "ylm"}
_OTHER_ENDINGS = {"txt", "rtf", "json", "toml", "ini", "cfg", "conf", "config"}
_STARTS_AS_SETTINGS = re.compile(rb"(?:\s*#.*\n)*\W*(?:targets|models|default_?[tT]arget|plugins|embeddings)\b")


@dataclass(frozen=True)
class Project:
    folder: Path
    """Where `suites` and the store are by default, from the working folder: `.`, `..` and so on."""
    settings_file: Path | None


def find_project(config: Path | None, warn: Warn) -> Project:
    """Only lists folders, so it also serves commands that need no more than the store."""
    if config:
        return Project(Path(), config)
    nearer_suites: Path | None = None
    for folder in _upwards():
        file = next((folder / name for name in DEFAULT_FILES if os.path.lexists(folder / name)), None)
        if file and nearer_suites:
            warn(f"{file} is not used, since {nearer_suites} is a project of its own. To use it, pass --config {file}.")
            break
        if file:
            if folder != Path():
                warn(f"Using {file}. Unless flags say otherwise, the suites and the store are those beside it.")
            return Project(folder, file)
        if not nearer_suites:
            _refuse_near_misses(folder)
            if any((folder / "suites").glob("*/eval.*")):
                nearer_suites = folder / "suites"
    return Project(Path(), None)


def settings_near(suite_file: Path, in_use: Path) -> Path | None:
    """Settings that lie nearer to a suite than those of the folder `in_use`, and so were likely meant for it."""
    for folder in suite_file.resolve().parents:
        if in_use.resolve().is_relative_to(folder):
            break
        for name in DEFAULT_FILES:
            if (folder / name).is_file():
                return folder / name
    return None


def _upwards() -> Iterator[Path]:
    """To the repository's root. Settings can run code, so never into a folder that all users share, such as /tmp."""
    relative, absolute = Path(), Path.cwd()
    yield relative
    while not os.path.lexists(absolute / ".git") and absolute.parent != absolute:
        relative, absolute = relative / "..", absolute.parent
        if absolute.stat().st_mode & stat.S_ISVTX:
            return
        yield relative


def _refuse_near_misses(folder: Path) -> None:
    try:
        misnamed = [file for file in folder.iterdir() if _is_misnamed(file)]
    except OSError:
        return
    if misnamed:
        raise UsageError(
            f"{min(misnamed)}: is not read, since the settings are called {DEFAULT_FILES[0]}. "
            "Rename it, or name it with --config."
        )


def _is_misnamed(file: Path) -> bool:
    """`evalrun.prod.yaml` and `evalrun.yaml.example` are meant, and `evalrun.json` may hold results."""
    stem, *endings = re.sub(r"\(\d+\)|[\s_-]", "", file.name.lower()).strip(".").split(".")
    if not (stem.isalpha() and 6 <= len(stem) <= 8 and "v" in stem and set(endings) <= _YAML_ENDINGS | _OTHER_ENDINGS):
        return False
    if not nearest(stem, ["evalrun"], cutoff=0.85) or not file.is_file():
        return False
    if _YAML_ENDINGS.intersection(endings):
        return True
    with file.open("rb") as content:
        return bool(_STARTS_AS_SETTINGS.match(content.read(4096)))
