"""Spaces requests evenly. On a cluster, workers ask the engine's pacer."""

import time
from typing import Protocol


class Pacing(Protocol):
    async def reserve(self, name: str, interval_s: float) -> float:
        """Books the next free start, and returns the seconds until then."""


class Pacer:
    def __init__(self) -> None:
        self._next_free: dict[str, float] = {}

    async def reserve(self, name: str, interval_s: float) -> float:
        now = time.monotonic()
        start = max(now, self._next_free.get(name, now))
        self._next_free[name] = start + interval_s
        return start - now
