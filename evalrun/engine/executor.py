"""Where trials run. The local executor is here, and the cluster's in cluster.py."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Protocol

from evalrun.engine.session import SuiteSession
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import Trial

RunTrial = Callable[[Cell, Case, int], Awaitable[Trial]]


class Executor(Protocol):
    async def start(self) -> None:
        """Raises UsageError when there is nowhere to run."""

    def open(self, session: SuiteSession, spend: Callable[[float], None]) -> AbstractAsyncContextManager[RunTrial]:
        """Sets a suite up, telling `spend` what that cost, and tears it down however the block ends."""

    async def stop(self) -> None: ...


class LocalExecutor:
    async def start(self) -> None:
        pass

    @asynccontextmanager
    async def open(self, session: SuiteSession, spend: Callable[[float], None]) -> AsyncIterator[RunTrial]:
        async with session.opened():
            spend(session.setup_log.known_cost_usd)
            yield session.run

    async def stop(self) -> None:
        pass
