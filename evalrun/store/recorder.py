"""Commits trials from a thread of its own, so that neither the disk nor a busy loop delays the other."""

import threading
from typing import Self

from evalrun.base.errors import StorageError
from evalrun.records.trial import Trial
from evalrun.store.database import connect, guarded
from evalrun.store.records import encode_trial
from evalrun.store.store import Row, StoredRun

_COMMIT_EVERY_S = 0.1
_COMMIT_AT_BYTES = 1 << 20
_MOST_WAITING_BYTES = 2 << 20
# What this thread has not moved from SQLite's log to its file is left to the end of the run, where the user waits.
_CHECKPOINT_AT_PAGES = 100


class Recorder:
    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored
        self._rows: list[Row] = []
        self._waiting_bytes = 0
        self._closing = False
        self._failure: StorageError | None = None
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._write, daemon=True, name="evalrun-recorder")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()
        if self._failure and exception[0] is None:
            raise self._failure

    def add(self, position: int, trial: Trial) -> int:
        """Replaces what stands at the position, and returns the record's size in bytes.

        Raises StorageError once the store has failed. Waits when the disk lags, so memory stays flat.
        """
        record = encode_trial(trial)
        with self._changed:
            while self._waiting_bytes > _MOST_WAITING_BYTES and not self._failure:
                self._changed.wait()
            if self._failure:
                raise self._failure
            self._rows.append((position, record))
            self._waiting_bytes += len(record)
            if self._waiting_bytes > _COMMIT_AT_BYTES:
                self._changed.notify_all()
        return len(record)

    def _write(self) -> None:
        try:
            with guarded(self._stored.store.path):
                connection = connect(self._stored.store.path)
                connection.execute(f"PRAGMA wal_autocheckpoint = {_CHECKPOINT_AT_PAGES}")
            try:
                closing = False
                while not closing:
                    rows, closing = self._take()
                    if rows:
                        self._stored.add(rows, connection)
            finally:
                connection.close()
        except StorageError as error:
            with self._changed:
                self._failure = error
                self._changed.notify_all()

    def _take(self) -> tuple[list[Row], bool]:
        with self._changed:
            self._changed.wait_for(lambda: self._closing or self._waiting_bytes > _COMMIT_AT_BYTES, _COMMIT_EVERY_S)
            rows, self._rows, self._waiting_bytes = self._rows, [], 0
            self._changed.notify_all()
            return rows, self._closing
