"""Which code a run measured, as far as git can tell."""

import hashlib
import subprocess
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from evalrun.runtime.imports import file_digest

_SECONDS = 5
# Other untracked files are as likely to be a run's own logs and reports.
_CODE = frozenset(
    ".py .js .mjs .ts .tsx .go .rs .java .kt .cs .rb .php .c .cpp .sh .sql .j2 .jinja .prompt .toml .yaml .yml".split()  # noqa: SIM905
)


class Revision(NamedTuple):
    commit: str | None = None
    changes: str | None = None


def _git(folder: Path, *arguments: str) -> str:
    command = ["git", "-C", str(folder), "--no-optional-locks", *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, errors="surrogateescape", timeout=_SECONDS, check=True
    ).stdout


def current_revision(project: Path, outputs: Collection[Path]) -> Revision:
    """That of the working folder, or else of the project's.

    `outputs` are the files that the run will write, which are no change to the system.
    """
    found = _revision_of(Path(), outputs)
    if found.commit is None and project.resolve() != Path.cwd():
        return _revision_of(project, outputs)
    return found


def _revision_of(folder: Path, outputs: Collection[Path]) -> Revision:
    try:
        root, _, commit = _git(folder, "rev-parse", "--show-toplevel", "HEAD").strip().rpartition("\n")
    except (OSError, subprocess.SubprocessError):
        return Revision()
    try:
        status = _git(folder, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    except (OSError, subprocess.SubprocessError):
        return Revision(commit)
    entries = status.split("\0")[:-1]
    changed = [Path(root, entry[3:]) for entry in entries if entry[:2] != "??" or Path(entry[3:]).suffix in _CODE]
    states = [f"{path.relative_to(root)!a} {file_digest(path)}" for path in changed if path not in outputs]
    return Revision(commit, hashlib.sha256("\n".join(states).encode()).hexdigest()[:24] if states else None)
