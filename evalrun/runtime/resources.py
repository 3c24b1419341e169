"""The processes and threads that a run keeps for users' functions, and what it takes to start them."""

import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Protocol, TypeVar

from evalrun.runtime.threads import Threads


class Closable(Protocol):
    def close(self) -> None: ...


Kept = TypeVar("Kept", bound=Closable)


class RunResources:
    def __init__(self, concurrency: int, plugins: Sequence[str]) -> None:
        self.concurrency = concurrency
        self.plugins = plugins
        """The import paths of the project's plugins."""
        self.workers: int | None = None
        """On a scheduler's worker: how many workers the run has."""
        self.modules: set[Path] = set()
        """The project's modules and packages that another process imported, which cluster workers need too."""
        self.threads = Threads()
        """For targets in this process, so that what one run keeps on a thread does not reach the next."""
        self._kept: dict[str, Any] = {}
        self._closing = ExitStack()
        weakref.finalize(self, self._closing.close)

    def keep(self, name: str, make: Callable[[], Kept]) -> Kept:
        """The run's one thing of this name, shared by its suites and targets."""
        if name not in self._kept:
            self._kept[name] = make()
            self._closing.callback(self._kept[name].close)
        kept: Kept = self._kept[name]
        return kept

    def close(self) -> None:
        self._kept.clear()
        self._closing.close()
