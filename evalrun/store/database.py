"""Opens the SQLite file, migrates it, and words its failures."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from evalrun.base.errors import StorageError

_APPLICATION_ID = 0x45565255  # "EVRU"
_BUSY_S = 60.0

# In order, and never edited once released: the schema version is the number applied.
MIGRATIONS: dict[str, tuple[str, ...]] = {
    "runs, trials and cached replies": (
        "CREATE TABLE runs (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,"
        " exit_code INTEGER, record BLOB NOT NULL)",
        "CREATE TABLE cases (run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, records BLOB NOT NULL)",
        "CREATE TABLE trials (run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, position INTEGER NOT NULL,"
        " record BLOB NOT NULL, PRIMARY KEY (run, position))",
        "CREATE TABLE replies (key TEXT PRIMARY KEY, body BLOB NOT NULL, seconds REAL NOT NULL)",
    ),
    "each case's values": (
        "CREATE TABLE case_values (run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, suite TEXT NOT NULL,"
        " cell TEXT NOT NULL, metric TEXT NOT NULL, record BLOB NOT NULL, PRIMARY KEY (run, suite, cell, metric))",
    ),
}


@contextmanager
def guarded(path: Path | None) -> Iterator[None]:
    """Turns any failure of the store into a StorageError with a remedy."""
    name = path or "the temporary store"
    elsewhere = "pass --store with another folder"
    try:
        yield
    except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
        code = getattr(error, "sqlite_errorname", "")
        if isinstance(error, msgspec.DecodeError) or code.startswith(
            ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")
        ):
            advice = f"is damaged ({error}), and was left as it is. Move it aside, or {elsewhere}"
        elif code.startswith(("SQLITE_FULL", "SQLITE_IOERR")) or getattr(error, "errno", None) == 28:
            advice = f"cannot be written ({error}). Is the disk full? Stored runs are kept. Free space, or {elsewhere}"
        elif code.startswith("SQLITE_CONSTRAINT"):
            advice = "no longer holds this run: it was pruned while running. Run it again"
        else:
            advice = f"cannot be used ({error}). Check the folder and its permissions, or {elsewhere}"
        raise StorageError(f"{name}: {advice}.") from error


def connect(path: Path | None) -> sqlite3.Connection:
    """With no path, a private database that SQLite keeps in a temporary file."""
    # A cached statement would keep the last replies that were bound to it.
    connection = sqlite3.connect(
        path or "", timeout=_BUSY_S, isolation_level=None, check_same_thread=False, cached_statements=0
    )
    try:
        if _version(connection, path) < len(MIGRATIONS):
            _migrate(connection, path)
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA foreign_keys = ON")
    except BaseException:
        connection.close()
        raise
    return connection


def connect_for_reading(path: Path | None) -> sqlite3.Connection:
    """A store that cannot be written, and so neither locked nor migrated, is read from a private copy."""
    try:
        return connect(path)
    except sqlite3.OperationalError as error:
        if path is None or not error.sqlite_errorname.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
            raise
    import shutil
    import tempfile

    copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
    with tempfile.TemporaryDirectory() as folder:
        for name in (path.name, f"{path.name}-wal"):
            if path.with_name(name).exists():
                shutil.copyfile(path.with_name(name), Path(folder, name))
        with closing(connect(Path(folder, path.name))) as migrated:
            migrated.backup(copy)
    copy.execute("PRAGMA query_only = ON")
    return copy


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield


def _version(connection: sqlite3.Connection, path: Path | None) -> int:
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != _APPLICATION_ID:
        raise StorageError(f"{path}: is another program's database. Pass --store with another folder.")
    if version > len(MIGRATIONS):
        raise StorageError(f"{path}: was written by a newer evalrun. Upgrade, or pass --store with another folder.")
    return int(version)


def _migrate(connection: sqlite3.Connection, path: Path | None) -> None:
    deadline = time.monotonic() + _BUSY_S
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # SQLite does not wait its turn for this one statement.
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
    with transaction(connection):
        # Asked again, since another run may have migrated while this one waited.
        for statements in list(MIGRATIONS.values())[_version(connection, path) :]:
            for statement in statements:
                connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
