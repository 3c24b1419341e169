"""Takes a plan's trials through their two stages, within the limits on concurrency, pace and cost."""

import asyncio
import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from evalrun.analysis.cells import SuiteMeasurer
from evalrun.analysis.race import Elimination
from evalrun.base.errors import StorageError
from evalrun.base.jsonio import encode
from evalrun.base.text import plural
from evalrun.engine.budget import Budget
from evalrun.engine.calling import LateTrial, recalled, skipped_trial
from evalrun.engine.executor import BRIEF_SCORINGS_A_HELPER, Executor
from evalrun.engine.options import usable_cores
from evalrun.engine.plan import Plan
from evalrun.engine.reuse import Reuse, needs_new_call
from evalrun.engine.services import RunServices
from evalrun.engine.session import SuiteSession
from evalrun.engine.setups import Setups
from evalrun.records.run import CellSummary, SuiteSummary
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import SkipReason, Trial
from evalrun.store.recorder import Recorder
from evalrun.transport.pacing import Pacer

_MOST_BACKLOG_BYTES = 32 << 20
_MOST_LATE_TRIALS = 1000


class PlannedTrial(NamedTuple):
    position: int
    cell: Cell
    case: Case
    repeat: int


class Progress:
    """Hears of a run as it goes. This one does nothing about it."""

    def trial_ended(self, trial: Trial) -> None:
        pass

    def cells_stopped(self, news: str, trials_saved: int) -> None:
        pass


class Backlog:
    """The outputs that await scoring. Only when they would fill memory does a call have to wait."""

    def __init__(self) -> None:
        self._queue: asyncio.Queue[tuple[PlannedTrial, Trial, int] | None] = asyncio.Queue()
        self._bytes = 0
        self._has_room = asyncio.Event()

    async def put(self, planned: PlannedTrial, trial: Trial, size: int) -> None:
        self._queue.put_nowait((planned, trial, size))
        self._bytes += size
        if self._bytes > _MOST_BACKLOG_BYTES:
            self._has_room.clear()
            await self._has_room.wait()

    def close(self) -> None:
        self._queue.put_nowait(None)

    async def take(self) -> tuple[PlannedTrial, Trial] | None:
        """None once it is closed and empty."""
        waiting = await self._queue.get()
        if waiting is None:
            self.close()  # For the next taker.
            return None
        planned, trial, size = waiting
        self._bytes -= size
        if self._bytes <= _MOST_BACKLOG_BYTES:
            self._has_room.set()
        return planned, trial


class _SuiteRun(NamedTuple):
    session: SuiteSession
    summary: SuiteSummary
    cells: list[CellSummary]
    """Those that can run."""
    race: Elimination | None


class Schedule:
    def __init__(
        self,
        plan: Plan,
        services: RunServices,
        executor: Executor,
        recorder: Recorder,
        reuse: Reuse | None,
        progress: Progress,
    ) -> None:
        self._plan = plan
        self._run = plan.run
        self._registry = services.registry
        self._options = options = services.options
        self._executor = executor
        self._recorder = recorder
        self._reuse = reuse
        self._progress = progress
        self._budget = None if options.max_cost is None else Budget(options.max_cost, services.warn)
        self._starts = Pacer()
        self._late_trials = asyncio.Semaphore(_MOST_LATE_TRIALS)
        self._recorded = bytearray(plan.layout.size)

    async def run(self) -> None:
        suites = list(zip(self._plan.sessions, self._run.suites, strict=True))
        for session, summary in suites:
            if not session.setup_keys:
                await self._run_suites([self._suite_run(session, summary)])
        await self._run_suites([self._suite_run(session, summary) for session, summary in suites if session.setup_keys])
        if self._budget:
            self._run.stopped = self._run.stopped or self._budget.overspent()

    def record_the_rest(self) -> None:
        """Stores a skip for each trial that has no record: its cell is unavailable or outraced, or it never started."""
        for cell in self._run.cells:
            skip_reason, why = _why_skipped(cell, self._run.stopped)
            for position, _, case, repeat in self._unrecorded([cell], None):
                self._recorder.add(position, skipped_trial(cell, case, repeat, skip_reason, why))

    def _suite_run(self, session: SuiteSession, summary: SuiteSummary) -> _SuiteRun:
        cells = [cell for cell in self._run.cells_of(summary) if not cell.unavailable]
        if summary.race is None or self._options.rescoring:
            return _SuiteRun(session, summary, cells, None)
        cases = {case.id: case for case in self._plan.layout.cases[summary.id]}
        measurer = SuiteMeasurer(summary, self._registry.get("driver", summary.decision)(), cases)
        return _SuiteRun(session, summary, cells, Elimination(measurer, cells))

    async def _run_suites(self, suites: Sequence[_SuiteRun]) -> None:
        """Set-up by set-up, so that each is made once, and no trial overlaps a trial of another."""
        keys = dict.fromkeys(suite.session.setup_keys.get(cell.label) for suite in suites for cell in suite.cells)
        async with Setups(self._executor) as setups:
            for key in keys:
                for suite in suites:
                    cells = [cell for cell in suite.cells if suite.session.setup_keys.get(cell.label) == key]
                    if not cells or self._run.stopped:
                        continue
                    if suite.race:
                        await self._race(suite, suite.race, cells, setups)
                    else:
                        await self._run_trials(suite, cells, None, setups)
                await setups.tear_down_cells()

    async def _race(self, suite: _SuiteRun, race: Elimination, cells: list[CellSummary], setups: Setups) -> None:
        all_cases = len(self._plan.layout.cases[suite.summary.id])
        running = len(cells)

        def tell_of_stopped_cells() -> None:
            nonlocal running
            if stopped := running - len(race.running):
                running -= stopped
                news = f"race: {running} of {len(cells)} cells are left after {plural(race.cases_run, 'case')}"
                self._progress.cells_stopped(news, stopped * (all_cases - race.cases_run) * suite.summary.repeats)

        for next_cases in race.rounds(cells):
            tell_of_stopped_cells()
            await self._run_trials(suite, race.running, next_cases, setups)
            if self._run.stopped:
                return
        tell_of_stopped_cells()

    async def _run_trials(
        self, suite: _SuiteRun, cells: Sequence[CellSummary], cases: Sequence[Case] | None, setups: Setups
    ) -> None:
        """Returns when all of them are scored. Outputs come from an earlier run where they can, or else from calls."""
        backlog = Backlog()
        trials = sum(map(self._plan.size, cells))
        try:
            async with asyncio.TaskGroup() as scoring:
                for _ in range(min(trials, self._scorings_at_once(suite.session))):
                    scoring.create_task(self._score(suite, backlog))
                planned = self._unrecorded(cells, cases)
                if self._reuse:
                    planned = iter(await self._recall(suite, planned, self._reuse, backlog))
                if (first := next(planned, None)) and not self._run.stopped:
                    await setups.prepare(suite.session, cells, partial(self._spend_on_setup, suite.summary))
                    planned = itertools.chain([first], planned)
                    async with asyncio.TaskGroup() as calling:
                        for _ in range(min(trials, self._options.concurrency)):
                            calling.create_task(self._call(suite, planned, backlog, calling))
                backlog.close()
        except* StorageError as failures:
            failure: BaseException = failures
            while isinstance(failure, BaseExceptionGroup):
                failure = failure.exceptions[0]
            raise failure from None

    def _unrecorded(self, cells: Sequence[Cell], cases: Sequence[Case] | None) -> Iterator[PlannedTrial]:
        """Cell by cell, so that one cell's load on a server is not another's latency."""
        shard = self._run.shard
        for cell in cells:
            for position, case, repeat in self._plan.layout.slots(cell, cases):
                if not self._recorded[position] and (shard is None or shard.holds(position)):
                    yield PlannedTrial(position, cell, case, repeat)

    async def _recall(
        self, suite: _SuiteRun, trials: Iterable[PlannedTrial], reuse: Reuse, backlog: Backlog
    ) -> list[PlannedTrial]:
        """Has the stored outputs scored, and returns the trials that need a call."""
        to_call = []
        for planned in trials:
            _, cell, case, repeat = planned
            stored = reuse.find(cell, case, repeat, suite.session.callers[cell.label].fingerprint(case))
            if self._options.rescoring and stored is None:
                await self._end(suite, planned, reuse.without_output(cell, case, repeat))
            elif stored is None or (needs_new_call(stored) and not self._options.rescoring):
                to_call.append(planned)
            elif await self._admitted(cell):
                await backlog.put(planned, recalled(stored), len(encode(stored)))
                await asyncio.sleep(0)
            else:
                break
        return to_call

    def _spend_on_setup(self, suite: SuiteSummary, cost_usd: float) -> None:
        if cost_usd:
            suite.setup_cost_usd = (suite.setup_cost_usd or 0.0) + cost_usd
            if self._budget:
                self._budget.spend(cost_usd)

    async def _call(
        self, suite: _SuiteRun, trials: Iterator[PlannedTrial], backlog: Backlog, tasks: asyncio.TaskGroup
    ) -> None:
        for planned in trials:
            _, cell, case, repeat = planned
            if self._run.stopped or not await self._admitted(cell):
                return
            if self._options.delay_ms:
                await asyncio.sleep(await self._starts.reserve("trials", self._options.delay_ms / 1000))
            called = await self._executor.call(suite.session, cell, case, repeat)
            if isinstance(called, Trial):
                await self._store(suite, planned, called, backlog)
            else:
                await self._late_trials.acquire()
                tasks.create_task(self._store_late(suite, planned, called, backlog))

    async def _store_late(self, suite: _SuiteRun, planned: PlannedTrial, complete: LateTrial, backlog: Backlog) -> None:
        await self._store(suite, planned, await complete(), backlog)
        self._late_trials.release()

    async def _store(self, suite: _SuiteRun, planned: PlannedTrial, trial: Trial, backlog: Backlog) -> None:
        if trial.awaits_scoring:
            # Stored first, so that a run that is killed while scoring has lost no answer.
            await backlog.put(planned, trial, self._record(planned, trial))
        else:
            await self._end(suite, planned, trial)

    async def _score(self, suite: _SuiteRun, backlog: Backlog) -> None:
        while waiting := await backlog.take():
            planned, trial = waiting
            trial = await self._executor.score(suite.session, planned.cell, planned.case, trial)
            await self._end(suite, planned, trial)
            await asyncio.sleep(0)

    def _scorings_at_once(self, session: SuiteSession) -> int:
        """Few where a judge may be asked, so that a verdict is stored soon after it is paid for."""
        if session.has_brief_scoring:
            return BRIEF_SCORINGS_A_HELPER * (usable_cores() - 1) + self._options.judge_concurrency
        batch_size = max(oracle.batch_size for oracle in session.oracles)
        return max(self._options.judge_concurrency, 2 * batch_size if batch_size > 1 else 1)

    async def _admitted(self, cell: Cell) -> bool:
        refusal = await self._budget.admit(cell.suite, cell.label) if self._budget else None
        if refusal:
            self._run.stopped = refusal
        return not refusal

    async def _end(self, suite: _SuiteRun, planned: PlannedTrial, trial: Trial) -> None:
        self._record(planned, trial)
        self._progress.trial_ended(trial)
        if suite.race:
            suite.race.add(trial)
        if self._budget:
            await self._budget.settle(trial)

    def _record(self, planned: PlannedTrial, trial: Trial) -> int:
        self._recorded[planned.position] = True
        return self._recorder.add(planned.position, trial)


def _why_skipped(cell: CellSummary, stopped: str | None) -> tuple[SkipReason, str | None]:
    if cell.unavailable:
        return "unavailable", f"the cell {cell.unavailable}"
    if cell.outraced:
        return "outraced", f"{cell.outraced.by} beat this cell in {plural(cell.outraced.after_cases, 'case')}"
    return "notRun", stopped
