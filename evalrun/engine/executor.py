"""Where trials run. The executor for this process is here, and the others are in workers/."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from importlib.util import find_spec
from typing import Protocol

from evalrun.base.errors import UsageError
from evalrun.engine.services import RunServices
from evalrun.engine.session import SuiteSession
from evalrun.engine.signatures import RegistryFactory
from evalrun.engine.signatures import RunTrial as RunTrial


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


def executor_for(scheduler: str | None, services: RunServices, build_registry: RegistryFactory) -> Executor:
    """`scheduler` is None for this process, "local" for this machine's cores, or a Dask scheduler's address."""
    if scheduler is None:
        return LocalExecutor()
    if scheduler == "local":
        from evalrun.engine.workers.pool import PoolExecutor

        return PoolExecutor(services, build_registry)
    if find_spec("distributed") is None:
        raise UsageError('--scheduler ADDRESS needs Dask. In evalrun\'s checkout, run: pip install ".[dask]"')
    from evalrun.engine.workers.cluster import ClusterExecutor

    return ClusterExecutor(scheduler, services, build_registry)
