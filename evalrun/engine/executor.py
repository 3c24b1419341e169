"""Where a trial's two stages run. The executor for this process is here, and the others are in workers/."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from importlib.util import find_spec
from typing import NamedTuple, Protocol

from evalrun.base.errors import UsageError
from evalrun.engine.calling import LateTrial
from evalrun.engine.options import usable_cores
from evalrun.engine.plan import Plan
from evalrun.engine.services import RegistryFactory, RunServices
from evalrun.engine.session import SuiteSession
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import Trial
from evalrun.store.records import output_holds_secret

# Helpers start when this process is busy, enough work is left to repay their start, and a trial costs more to run
# than to send.
_SAMPLE_S = 0.2
_LEAST_BUSY_SHARE = 0.85
_CPU_S_A_HELPER = 2.5
_LEAST_CPU_S_A_TRIAL = 0.00025
# So many keep a helper busy while this process is too busy to send it more.
BRIEF_SCORINGS_A_HELPER = 64


class Executor(Protocol):
    async def start(self, plan: Plan) -> None:
        """Raises UsageError when there is nowhere to run."""

    def open(self, session: SuiteSession, spend: Callable[[float], None]) -> AbstractAsyncContextManager[None]:
        """Sets a suite up for calls, telling `spend` what that cost, and tears it down however the block ends."""

    async def call(self, session: SuiteSession, cell: Cell, case: Case, repeat: int) -> Trial | LateTrial:
        """Where scoring is brief, the trial comes back scored."""

    async def score(self, session: SuiteSession, cell: Cell, case: Case, trial: Trial) -> Trial: ...

    async def stop(self) -> None: ...


class _Reading(NamedTuple):
    """Of the clocks, after a trial."""

    wall_s: float
    cpu_s: float
    checks_cpu_s: float
    trials_left: int


class LocalExecutor:
    """Runs trials in this process. When they keep its core busy, helper processes on the other cores take a share."""

    def __init__(self, services: RunServices, build_registry: RegistryFactory | None) -> None:
        """With no `build_registry`, no other process could build the run's plugins."""
        self._services = services
        self._options = services.options
        self._build_registry = build_registry
        self._trials_left = 0
        self._last_reading: _Reading | None = None
        self._pool: Executor | None = None
        self._starting: asyncio.Task[None] | None = None
        self._helpers = 0
        """How many are ready."""
        self._calls_away = self._scorings_away = 0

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
        if self._pool and self._helper_may_call(session, cell, case):
            self._calls_away += 1
            try:
                return await self._pool.call(session, cell, case, repeat)
            finally:
                self._calls_away -= 1
        trial = await session.call(cell, case, repeat)
        if not (isinstance(trial, Trial) and trial.awaits_scoring and session.scorers[cell.label].is_brief(case)):
            return trial
        if not session.has_portable_calls and self._has_room_to_score(session, is_brief=True):
            return trial  # It goes through the backlog, to a helper.
        return await self._score_here(session, cell, case, trial)

    async def score(self, session: SuiteSession, cell: Cell, case: Case, trial: Trial) -> Trial:
        has_room = self._has_room_to_score(session, is_brief=session.scorers[cell.label].is_brief(case))
        # A helper that has built no target does not know all the secrets.
        if self._pool is None or not has_room or output_holds_secret(trial):
            return await self._score_here(session, cell, case, trial)
        self._scorings_away += 1
        try:
            return await self._pool.score(session, cell, case, trial)
        finally:
            self._scorings_away -= 1

    async def stop(self) -> None:
        if self._starting and self._pool:
            self._starting.cancel()
            await self._pool.stop()

    def _helpers_share(self, at_once: int) -> int:
        return at_once * self._helpers // (self._helpers + 1)

    def _helper_may_call(self, session: SuiteSession, cell: Cell, case: Case) -> bool:
        """Not for a case that must be asked only once, since a helper may be lost."""
        has_room = self._calls_away < self._helpers_share(self._options.concurrency)
        return has_room and session.has_portable_calls and session.callers[cell.label].may_repeat(case)

    def _has_room_to_score(self, session: SuiteSession, *, is_brief: bool) -> bool:
        if not self._helpers or not session.has_portable_scoring:
            return False
        if is_brief:
            return self._scorings_away < BRIEF_SCORINGS_A_HELPER * self._helpers
        return self._scorings_away < self._helpers_share(self._options.judge_concurrency)

    async def _score_here(self, session: SuiteSession, cell: Cell, case: Case, trial: Trial) -> Trial:
        trial = await session.scorers[cell.label].score(case, trial)
        self._trials_left -= 1
        if self._pool is None and self._build_registry and (helpers := self._helpers_that_pay(session)):
            from evalrun.engine.workers.pool import PoolExecutor

            self._pool = PoolExecutor(self._services, self._build_registry, helpers, only_helps=True)
            self._starting = asyncio.create_task(self._start_helpers(self._pool, helpers))
        return trial

    async def _start_helpers(self, pool: Executor, helpers: int) -> None:
        with suppress(UsageError):  # The work then stays here.
            await pool.start(self._plan)
            self._helpers = helpers

    def _helpers_that_pay(self, session: SuiteSession) -> int:
        """How many, going by the trials since the last reading. The first trial pays for imports, so is left out."""
        before, wall_s = self._last_reading, time.monotonic()
        if before and wall_s - before.wall_s < _SAMPLE_S:
            return 0
        now = _Reading(wall_s, time.process_time(), self._services.oracles.watchdog.cpu_s, self._trials_left)
        self._last_reading = now
        if before is None:
            return 0
        cpu_s = now.cpu_s - before.cpu_s
        if cpu_s < _LEAST_BUSY_SHARE * (now.wall_s - before.wall_s):
            return 0
        portable_s = cpu_s if session.has_portable_calls else now.checks_cpu_s - before.checks_cpu_s
        trial_s = portable_s / (before.trials_left - now.trials_left)
        if trial_s < _LEAST_CPU_S_A_TRIAL or not session.has_portable_scoring:
            return 0
        return min(usable_cores() - 1, int(trial_s * now.trials_left / _CPU_S_A_HELPER))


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
