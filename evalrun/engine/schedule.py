"""Hands out a plan's trials, within the limits on concurrency, pace and cost, and records each as it ends."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack

from evalrun.base.errors import StorageError
from evalrun.engine.budget import Budget
from evalrun.engine.executor import Executor, RunTrial
from evalrun.engine.plan import Plan
from evalrun.engine.reuse import Reuse
from evalrun.engine.services import RunServices
from evalrun.engine.session import SuiteSession
from evalrun.engine.trials import blank_trial
from evalrun.records.run import SuiteSummary
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import Trial
from evalrun.store.recorder import Recorder
from evalrun.transport.pacing import Pacer

Slot = tuple[int, Cell, Case, int]


class Schedule:
    def __init__(
        self,
        plan: Plan,
        services: RunServices,
        recorder: Recorder,
        reuse: Reuse | None,
        progress: Callable[[Trial], None],
    ) -> None:
        self._plan = plan
        self._options = options = services.options
        self._recorder = recorder
        self._reuse = reuse
        self._progress = progress
        self._budget = None if options.max_cost is None else Budget(options.max_cost, services.warn)
        self._starts = Pacer()
        self._recorded = bytearray(plan.layout.size)

    async def run(self, executor: Executor) -> None:
        for session, summary in zip(self._plan.sessions, self._plan.run.suites, strict=True):
            if not self._plan.run.stopped:
                await self._run_suite(session, summary, executor)
        if self._budget:
            self._plan.run.stopped = self._plan.run.stopped or self._budget.overspent()

    def record_the_rest(self) -> None:
        """Stores a skip for each trial that has no record: those of unavailable cells, and those never started."""
        for position, cell, case, repeat in self._slots(self._plan.run.cells):
            why = f"the cell {cell.unavailable}" if cell.unavailable else self._plan.run.stopped
            self._recorder.add(
                position, blank_trial(cell, case, repeat, why, "unavailable" if cell.unavailable else "notRun")
            )

    def _slots(self, cells: Sequence[Cell]) -> Iterator[Slot]:
        """Cell by cell, so that one cell's load on a server is not another's latency."""
        shard = self._plan.run.shard
        for cell in cells:
            for position, case, repeat in self._plan.layout.slots(cell):
                if not self._recorded[position] and (shard is None or shard.holds(position)):
                    yield position, cell, case, repeat

    async def _run_suite(self, session: SuiteSession, summary: SuiteSummary, executor: Executor) -> None:
        def spend(cost_usd: float) -> None:
            if cost_usd:
                summary.setup_cost_usd = (summary.setup_cost_usd or 0.0) + cost_usd
                if self._budget:
                    self._budget.spend(cost_usd)

        cells = [cell for cell in session.suite.cells if not cell.unavailable]
        if self._reuse:
            reuse = self._reuse
            await self._work_through(cells, lambda slot: self._reused(session, reuse, slot))
            if not reuse.may_call:
                return
        if next(self._slots(cells), None) is None or self._plan.run.stopped:
            return
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(session.hosted())
            run_trial = await stack.enter_async_context(executor.open(session, spend))
            await self._work_through(cells, lambda slot: self._fresh(run_trial, slot))

    async def _work_through(self, cells: list[Cell], make: Callable[[Slot], Awaitable[Trial | None]]) -> None:
        slots = self._slots(cells)

        async def work() -> None:
            for slot in slots:
                if trial := await make(slot):
                    self._recorder.add(slot[0], trial)
                    self._recorded[slot[0]] = True
                    self._progress(trial)
                if self._plan.run.stopped:
                    return
                # In-process trials may never wait, and Ctrl-C needs the loop.
                await asyncio.sleep(0)

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(min(self._options.concurrency, sum(map(self._plan.size, cells)))):
                    group.create_task(work())
        except* StorageError as failures:
            raise failures.exceptions[0] from None

    async def _admitted(self, cell: Cell) -> bool:
        refusal = await self._budget.admit(cell.suite, cell.label) if self._budget else None
        if refusal:
            self._plan.run.stopped = refusal
        return not refusal

    async def _fresh(self, run_trial: RunTrial, slot: Slot) -> Trial | None:
        _, cell, case, repeat = slot
        if not await self._admitted(cell):
            return None
        if self._options.delay_ms:
            await asyncio.sleep(await self._starts.reserve("trials", self._options.delay_ms / 1000))
        trial = await run_trial(cell, case, repeat)
        if self._budget:
            await self._budget.settle(trial)
        return trial

    async def _reused(self, session: SuiteSession, reuse: Reuse, slot: Slot) -> Trial | None:
        _, cell, case, repeat = slot
        trials = session.trials[cell.label]
        stored = reuse.find(cell, case, repeat, trials.fingerprint(case))
        if stored is None:
            if reuse.may_call:
                return None
            stale = "it is new or changed, or its stored output had a secret taken out; run it with --resume"
            return reuse.undecided(cell, case, repeat) or blank_trial(cell, case, repeat, stale, "notRun")
        if not await self._admitted(cell):
            return None
        trial = await trials.rescore(case, stored, may_call=reuse.may_call)
        if self._budget:
            await self._budget.settle(trial, reused_from=stored)
        # Unless it was the judge that failed, the stored output is at fault, and the target may do better now.
        return None if reuse.may_call and trial.errored and trial.judge is stored.judge else trial
