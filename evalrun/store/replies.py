"""The reply cache's table."""

from typing import Any

from evalrun.base.jsonio import decode, encode
from evalrun.store.database import guarded
from evalrun.store.store import Store


class StoredReplies:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def get(self, key: str) -> tuple[Any, float] | None:
        with guarded(self._store.path):
            row = self._store.connection.execute("SELECT body, seconds FROM replies WHERE key = ?", (key,)).fetchone()
        return None if row is None else (decode(row[0]), row[1])

    async def put(self, key: str, body: Any, seconds: float) -> None:
        with guarded(self._store.path):
            self._store.connection.execute(
                "INSERT OR REPLACE INTO replies VALUES (?, ?, ?)", (key, encode(body), seconds)
            )
