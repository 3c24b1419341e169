"""Daemon threads for users' plain functions. Apart from `offload`, so that a target's process loads no asyncio."""

import queue
import threading
from collections.abc import Callable
from typing import Any

Work = Callable[[], Any]
Report = Callable[[Any], None]

_IDLE_S = 60.0


class Threads:
    """Work never waits for a thread. An idle thread is used again, and ends after a minute."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Work, Report]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def run(self, work: Work, report: Report) -> None:
        """The thread counts as idle before it reports, so calls made one after another share one thread."""
        self._jobs.put((work, report))
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, daemon=True, name="evalrun-call").start()

    def _serve(self) -> None:
        while True:
            try:
                self._do(*self._jobs.get(timeout=_IDLE_S))
            except queue.Empty:
                if self._idle.acquire(blocking=False):
                    return

    def _do(self, work: Work, report: Report) -> None:
        result = work()
        self._idle.release()
        report(result)
