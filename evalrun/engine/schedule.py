"""Hands out a plan's trials, within the limits on concurrency, pace and cost, and records each as it ends."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import NamedTuple

from evalrun.analysis.metrics import SuiteMeasurer
from evalrun.analysis.race import Referee
from evalrun.base.errors import StorageError
from evalrun.base.text import plural
from evalrun.engine.budget import Budget
from evalrun.engine.executor import Executor, RunTrial
from evalrun.engine.plan import Plan
from evalrun.engine.reuse import Reuse
from evalrun.engine.services import RunServices
from evalrun.engine.session import SuiteSession
from evalrun.engine.trials import blank_trial
from evalrun.records.run import CellSummary, SuiteSummary
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import SkipReason, Trial
from evalrun.store.recorder import Recorder
from evalrun.transport.pacing import Pacer


class Slot(NamedTuple):
    position: int
    cell: Cell
    case: Case
    repeat: int


Watch = Callable[[Trial], None]
RunRound = Callable[[Sequence[Cell], Sequence[Case] | None, Watch], Awaitable[None]]


class Progress:
    """Hears of a run as it goes. This one does nothing about it."""

    def trial_ended(self, trial: Trial) -> None:
        pass

    def cells_stopped(self, news: str, trials_saved: int) -> None:
        pass


class Schedule:
    def __init__(
        self,
        plan: Plan,
        services: RunServices,
        recorder: Recorder,
        reuse: Reuse | None,
        progress: Progress,
    ) -> None:
        self._plan = plan
        self._registry = services.registry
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
        """Stores a skip for each trial that has no record: its cell is unavailable or outraced, or it never started."""
        for cell in self._plan.run.cells:
            why, skip = _why_skipped(cell, self._plan.run.stopped)
            for slot in self._slots([cell]):
                self._recorder.add(slot.position, blank_trial(cell, slot.case, slot.repeat, why, skip))

    def _slots(self, cells: Sequence[Cell], cases: Sequence[Case] | None = None) -> Iterator[Slot]:
        """Cell by cell, so that one cell's load on a server is not another's latency."""
        shard = self._plan.run.shard
        for cell in cells:
            for position, case, repeat in self._plan.layout.slots(cell, cases):
                if not self._recorded[position] and (shard is None or shard.holds(position)):
                    yield Slot(position, cell, case, repeat)

    async def _run_suite(self, session: SuiteSession, summary: SuiteSummary, executor: Executor) -> None:
        cells = [cell for cell in self._plan.run.cells_of(summary) if not cell.unavailable]
        async with AsyncExitStack() as stack:
            opened: list[RunTrial] = []

            async def run_round(cells: Sequence[Cell], cases: Sequence[Case] | None, watch: Watch) -> None:
                if reuse := self._reuse:
                    await self._work_through(cells, cases, partial(self._reused, session, reuse), watch)
                    if not reuse.may_call:
                        return
                if next(self._slots(cells, cases), None) is None or self._plan.run.stopped:
                    return
                # Only now, since a run whose trials are all reused needs no server and no index.
                if not opened:
                    await stack.enter_async_context(session.hosted())
                    spend = partial(self._spend_on_setup, summary)
                    opened.append(await stack.enter_async_context(executor.open(session, spend)))
                await self._work_through(cells, cases, partial(self._fresh, opened[0]), watch)

            if summary.race and (self._reuse is None or self._reuse.may_call):
                await self._race(summary, cells, run_round)
            else:
                await run_round(cells, None, lambda trial: None)

    async def _race(self, suite: SuiteSummary, cells: list[CellSummary], run_round: RunRound) -> None:
        cases = {case.id: case for case in self._plan.layout.cases[suite.id]}
        referee = Referee(SuiteMeasurer(suite, self._registry.get("driver", suite.decision)(), cases), cells)
        field = len(cells)
        for next_cases in referee.rounds():
            if stopped := field - len(referee.running):
                field = len(referee.running)
                news = f"race: {field} of {len(cells)} cells are left after {plural(referee.cases_run, 'case')}"
                self._progress.cells_stopped(news, stopped * (len(cases) - referee.cases_run) * suite.repeats)
            await run_round(referee.running, next_cases, referee.add)
            if self._plan.run.stopped:
                return

    def _spend_on_setup(self, suite: SuiteSummary, cost_usd: float) -> None:
        if cost_usd:
            suite.setup_cost_usd = (suite.setup_cost_usd or 0.0) + cost_usd
            if self._budget:
                self._budget.spend(cost_usd)

    async def _work_through(
        self,
        cells: Sequence[Cell],
        cases: Sequence[Case] | None,
        make: Callable[[Slot], Awaitable[Trial | None]],
        watch: Watch,
    ) -> None:
        slots = self._slots(cells, cases)

        async def work() -> None:
            for slot in slots:
                if trial := await make(slot):
                    self._recorder.add(slot.position, trial)
                    self._recorded[slot.position] = True
                    self._progress.trial_ended(trial)
                    watch(trial)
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


def _why_skipped(cell: CellSummary, stopped: str | None) -> tuple[str | None, SkipReason]:
    if cell.unavailable:
        return f"the cell {cell.unavailable}", "unavailable"
    if cell.outraced:
        return f"{cell.outraced.by} beat this cell in {plural(cell.outraced.after_cases, 'case')}", "outraced"
    return stopped, "notRun"
