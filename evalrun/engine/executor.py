"""Where a trial's two stages run. The executor for this process is here, and the others are in workers/."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from importlib.util import find_spec
from typing import Protocol

from evalrun.base.errors import UsageError
from evalrun.engine.calling import LateTrial
from evalrun.engine.options import usable_cores
from evalrun.engine.plan import Plan
from evalrun.engine.services import RegistryFactory, RunServices
from evalrun.engine.session import SuiteSession
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import Trial
from evalrun.store.records import output_holds_secret

# Scoring moves to other cores when what is left of it would repay their start, and a trial its journey there.
_SAMPLE_CPU_S = 0.15
_CPU_S_A_WORKER = 1.0
_LEAST_CPU_S_A_TRIAL = 0.0004


class Executor(Protocol):
    async def start(self, plan: Plan) -> None:
        """Raises UsageError when there is nowhere to run."""

    def open(self, session: SuiteSession, spend: Callable[[float], None]) -> AbstractAsyncContextManager[None]:
        """Sets a suite up for calls, telling `spend` what that cost, and tears it down however the block ends."""

    async def call(self, session: SuiteSession, cell: Cell, case: Case, repeat: int) -> Trial | LateTrial:
        """Where scoring is brief, the trial comes back scored."""

    async def score(self, session: SuiteSession, cell: Cell, case: Case, trial: Trial) -> Trial: ...

    async def stop(self) -> None: ...


class LocalExecutor:
    """Calls from this process, and scores here too until that proves heavy."""

    def __init__(self, services: RunServices, build_registry: RegistryFactory | None) -> None:
        """With no `build_registry`, no other process could build the run's plugins."""
        self._services = services
        self._build_registry = build_registry
        self._trials_left = 0
        self._sample_start: tuple[float, int] | None = None
        self._starting: asyncio.Task[None] | None = None
        self._pool: Executor | None = None
        self._pool_is_ready = False

    async def start(self, plan: Plan) -> None:
        self._plan = plan
        self._trials_left = plan.runnable()
        for session in plan.sessions:
            await session.set_up_oracles()

    @asynccontextmanager
    async def open(self, session: SuiteSession, spend: Callable[[float], None]) -> AsyncIterator[None]:
        async with session.opened():
            spend(session.setup_log.known_cost_usd)
            yield

    async def call(self, session: SuiteSession, cell: Cell, case: Case, repeat: int) -> Trial | LateTrial:
        trial = await session.call(cell, case, repeat)
        if not isinstance(trial, Trial):
            return trial
        if trial.awaits_scoring and not self._pool_is_ready and session.scorers[cell.label].is_brief(case):
            return await self.score(session, cell, case, trial)
        return trial

    async def score(self, session: SuiteSession, cell: Cell, case: Case, trial: Trial) -> Trial:
        scorer = session.scorers[cell.label]
        # A worker that has built no target does not know all the secrets.
        if self._pool and self._pool_is_ready and scorer.is_portable(case) and not output_holds_secret(trial):
            return await self._pool.score(session, cell, case, trial)
        trial = await scorer.score(case, trial)
        self._trials_left -= 1
        if self._pool is None and (workers := self._workers_that_pay()) > 1 and scorer.is_portable(case):
            self._start_pool(workers)
        return trial

    def _workers_that_pay(self) -> int:
        """By the latest sample of trials. The first trial is in none, since it pays for imports."""
        now = self._services.oracles.watchdog.cpu_s, self._trials_left
        cpu_before, left_before = self._sample_start = self._sample_start or now
        spent_s = now[0] - cpu_before
        if spent_s < _SAMPLE_CPU_S:
            return 0
        self._sample_start = now
        trial_s = spent_s / (left_before - self._trials_left)
        if trial_s < _LEAST_CPU_S_A_TRIAL:
            return 0
        return min(usable_cores(), int(trial_s * self._trials_left / _CPU_S_A_WORKER))

    def _start_pool(self, workers: int) -> None:
        if self._build_registry is None:
            return
        from evalrun.engine.workers.pool import PoolExecutor

        async def start(pool: Executor) -> None:
            with suppress(UsageError):  # Scoring then stays here.
                await pool.start(self._plan)
                self._pool_is_ready = True

        self._pool = PoolExecutor(self._services, self._build_registry, workers, makes_calls=False)
        self._starting = asyncio.create_task(start(self._pool))

    async def stop(self) -> None:
        if self._starting and self._pool:
            self._starting.cancel()
            await self._pool.stop()


def executor_for(scheduler: str | None, services: RunServices, build_registry: RegistryFactory | None) -> Executor:
    """`scheduler` is None for this process, "local" for this machine's cores, or a Dask scheduler's address."""
    if scheduler is None:
        return LocalExecutor(services, build_registry)
    if build_registry is None:
        raise UsageError("scheduler: workers cannot be sent functions or classes. Name them in evalrun.yaml instead.")
    if scheduler == "local":
        from evalrun.engine.workers.pool import PoolExecutor

        return PoolExecutor(services, build_registry, min(usable_cores(), services.options.concurrency))
    if find_spec("distributed") is None:
        raise UsageError('--scheduler ADDRESS needs Dask. In evalrun\'s checkout, run: pip install ".[dask]"')
    from evalrun.engine.workers.cluster import ClusterExecutor

    return ClusterExecutor(scheduler, services, build_registry)
