"""One suite at work: its targets, fixtures and oracles. Here, or on a cluster's worker."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import cached_property
from typing import Any

from evalrun.base.errors import Unavailable, UsageError, describe, listing
from evalrun.base.jsonio import digest
from evalrun.base.text import plural
from evalrun.contracts.driver import Driver
from evalrun.contracts.target import Target, TargetContext
from evalrun.engine.calling import Caller, LateTrial, failed_call, time_limit_s
from evalrun.engine.oracles import is_built_in
from evalrun.engine.scoring import Scorer
from evalrun.engine.services import RunServices
from evalrun.records.cell_config import CellConfig
from evalrun.records.suite import Case, Cell, Suite
from evalrun.records.trial import Trial
from evalrun.runtime.log import TrialLog

_TEARDOWN_S = 30.0
_MOST_PORTABLE_CHARACTERS = 5_000_000
_CALL_LIMITS_A_SETUP = 10
_LEAST_CALLS_BEGUN_TOGETHER = 8


class SuiteSession:
    def __init__(self, suite: Suite, services: RunServices) -> None:
        """Makes no call. Raises UsageError for oracles that cannot be built."""
        self.suite = suite
        self.setup_log = TrialLog(CellConfig())
        self.setup_log.call_limit_s = time_limit_s(services.options.timeout_ms, suite.time_limit_ms)
        self._services = services
        self._driver: Driver = services.registry.get("driver", suite.decision)()
        services.oracles.share_plugins_loop |= not is_built_in(type(self._driver))
        self._targets: dict[str, Target] = {}
        self._broken: dict[str, str] = {}
        """Why a target could not be set up, by name."""
        self.broken_cells: dict[str, str] = {}
        """Why a cell's own set-up failed, by label."""
        self.setup_keys: dict[str, str] = {}
        """By label, for the cells that have a set-up. Cells with one key share it."""
        self._fixtures: Any = None
        # Larger groups make calls wait for each other, and smaller ones cost more CPU a call.
        begun_together = max(_LEAST_CALLS_BEGUN_TOGETHER, services.options.concurrency // 8)
        self._beginning_calls = asyncio.Semaphore(begun_together)
        data = digest(suite.data)
        timeout_ms = services.options.timeout_ms
        self.callers = {cell.label: Caller(suite, cell, self._driver, timeout_ms, data) for cell in suite.cells}
        try:
            self.scorers = {cell.label: Scorer(suite, cell, self._driver, services) for cell in suite.cells}
        except UsageError as error:
            raise UsageError(f"{suite.path}: oracles: {error}") from error
        self.oracles = {oracle for scorer in self.scorers.values() for oracle in scorer.oracles}

    def build_targets(self) -> None:
        """Builds the targets, and marks the cells that cannot run. Raises UsageError; makes no call."""
        problems: dict[str, str] = {}
        senders: dict[str, list[str]] = {}
        for cell in self.suite.cells:
            try:
                target = self._target(cell.target)
                readiness = self._driver.check(self.suite, cell, target, self._services)
                setup = target.cell_setup_key(cell.view())
                self.scorers[cell.label].require_models()
            except Unavailable as missing:
                cell.unavailable = str(missing)
            except UsageError as error:
                for problem in error.problems:
                    problems.setdefault(problem, self._placed(problem, cell))
            else:
                cell.unavailable_plugins = tuple(readiness.unavailable_plugins)
                written = target.spec.as_json(exclude={"setup_timeout", *target.spec.not_identity})
                cell.target_digest = digest(written, self._services.variables.settings_in(written), readiness.identity)
                if setup:
                    self.setup_keys[cell.label] = digest(setup)
                if readiness.sent:
                    senders.setdefault(digest(cell.target, readiness.sent, setup), []).append(cell.label)
        if problems:
            raise UsageError(*problems.values())
        self._warn_of_twins([labels for labels in senders.values() if len(labels) > 1])

    def _placed(self, problem: str, cell: Cell) -> str:
        """A problem that names none of the run's files is the cell's."""
        files = (self.suite.path, self._services.settings.name, *self._services.files)
        if problem.partition(": ")[0].endswith(files):
            return problem
        return f'{self.suite.path}: cell "{cell.label}": {problem}'

    def _warn_of_twins(self, twins: list[list[str]]) -> None:
        configs = {cell.label: digest(cell.config) for cell in self.suite.cells}
        # Cells with one configuration differ in their oracles or gates, and are meant to ask alike.
        swept = [labels for labels in twins if len(set(map(configs.get, labels))) > 1]
        if swept:
            more = f", and so do {plural(len(swept) - 1, 'more set')} of cells" if len(swept) > 1 else ""
            self.suite.warnings += (
                f"{self.suite.id}: the cells {listing(swept[0], 4)} send the same requests{more}, so a swept setting "
                "is not reaching the system. Use it in a prompt, or in the target's url, headers or body, "
                "like {{params.topK}}.",
            )

    def _target(self, name: str) -> Target:
        if name not in self._targets:
            settings, registry, kind = self._services.settings, self._services.registry, self._driver.request_kind
            spec, place = settings.target_spec(name, registry), settings.target_place(name)
            target_type: type[Target] = registry.get("target", spec.type)
            if kind not in target_type.serves:
                raise UsageError(
                    f"the target {name} serves {listing(sorted(target_type.serves))} requests, and a "
                    f"{self.suite.decision} suite makes {kind} requests. Choose another with --target."
                )
            self._services.oracles.share_plugins_loop |= not is_built_in(target_type)
            keys = [field.alias or key for key, field in self._driver.cell_model.model_fields.items()]
            context = TargetContext(
                name, place, kind, self.suite.id, self.suite.data, keys, self._services, self.suite.corpus
            )
            try:
                self._targets[name] = target_type(spec, context)
            except (UsageError, Unavailable):
                raise
            except Exception as error:
                raise UsageError(f"{place}: cannot be built: {describe(error)}") from error
        return self._targets[name]

    def _cells_by_target(self) -> dict[str, list[CellConfig]]:
        cells: dict[str, list[CellConfig]] = {}
        for cell in self.suite.cells:
            if not cell.unavailable:
                cells.setdefault(cell.target, []).append(self.callers[cell.label].view)
        return cells

    @cached_property
    def has_brief_scoring(self) -> bool:
        """Whether every case takes only evalrun's own checks, with nothing to wait for."""
        return all(oracle.is_inline for oracle in self.oracles) and not self._needs_a_judge

    @cached_property
    def has_portable_scoring(self) -> bool:
        """Whether another process can take over its scoring, with next to nothing to load."""
        # A check may read what the user's other code has left in this process.
        if self._services.oracles.share_plugins_loop or any(t.calls_in_process for t in self._targets.values()):
            return False
        documents = self.suite.corpus.documents if self.suite.corpus else None
        if sum(len(document.text) for document in documents or ()) > _MOST_PORTABLE_CHARACTERS:
            return False
        return all(oracle.is_stateless for oracle in self.oracles) and not self._needs_a_judge

    @cached_property
    def has_portable_calls(self) -> bool:
        """Whether it can take over whole trials."""
        targets = self._targets.values()
        if not targets or not all(target.calls_from_any_process for target in targets):
            return False
        return self._driver.calls_from_any_process and self.has_portable_scoring

    @cached_property
    def _needs_a_judge(self) -> bool:
        judges = [oracle for oracle in self.oracles if oracle.judge]
        turns = (turn for case in self.suite.cases for turn in case.by_turn())
        return bool(judges) and any(judge.needs_model(turn) for turn in turns for judge in judges)

    async def set_up_oracles(self) -> None:
        """Raises UsageError."""
        for cell in self.suite.cells:
            if not cell.unavailable:
                for oracle in self.scorers[cell.label].oracles:
                    await oracle.set_up()

    @asynccontextmanager
    async def hosted(self, faults: dict[str, str | None]) -> AsyncIterator[None]:
        """Holds what the engine's machine provides, such as a server that a target starts.

        `faults` has the targets that another suite already hosts, each with why that failed, and gains this suite's.
        """
        async with AsyncExitStack() as stack:
            for name in self._cells_by_target():
                if name not in faults:
                    await self._set_up([name], self._enter(stack, self._target(name).hosted()))
                    faults[name] = self._broken.get(name)
                elif fault := faults[name]:
                    self._broken[name] = fault
            yield

    def require_portable_setups(self) -> None:
        """Raises UsageError unless other processes can make the calls."""
        for target in self._targets.values():
            if target.receives_traces:
                raise UsageError(
                    f"{target.context.place}.traces: spans come to one port, where the workers of --scheduler cannot "
                    "reach them. Run without --scheduler. To use several machines, give each a --shard."
                )
            if target.sets_up_in_process:
                raise UsageError(
                    f"{target.context.place}: a function as setup or teardown cannot reach the workers of --scheduler. "
                    "Write it as a command, or run without --scheduler."
                )

    async def set_up_cell(self, cell: Cell, stack: AsyncExitStack) -> str | None:
        """Leaves its teardown on `stack`. Returns why it failed, if it did."""
        if fault := self.broken(cell):
            return fault
        target = self._target(cell.target)
        call_limit_s = time_limit_s(self._services.options.timeout_ms, self.suite.time_limit_ms)
        limit_s = time_limit_s(getattr(target.spec, "setup_timeout", None), 1000 * call_limit_s * _CALL_LIMITS_A_SETUP)
        try:
            await stack.enter_async_context(target.cell_setup(cell.view(), limit_s))
        except (Exception, SystemExit) as error:
            return f"set-up failed: {describe(error)}"
        return None

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """Sets up for trials in this process. A failure is no exception: it becomes each trial's error."""
        cells = {name: views for name, views in self._cells_by_target().items() if name not in self._broken}
        async with AsyncExitStack() as stack:
            for name, views in cells.items():
                await self._set_up([name], self._open_target(stack, name, views))
            await self._set_up(list(cells), self._open_driver(stack))
            yield

    async def _open_target(self, stack: AsyncExitStack, name: str, cells: list[CellConfig]) -> None:
        target = self._target(name)
        await self._enter(stack, target)
        await target.prepare(cells, self.setup_log)

    async def _open_driver(self, stack: AsyncExitStack) -> None:
        fixtures = self._fixtures = await self._driver.setup(self.suite, self._services, self.setup_log)
        stack.push_async_callback(lambda: self._tear_down(self._driver.teardown(fixtures)))

    async def _enter(self, stack: AsyncExitStack, context: AbstractAsyncContextManager[object]) -> None:
        await context.__aenter__()
        stack.push_async_callback(lambda: self._tear_down(context.__aexit__(None, None, None)))

    async def _set_up(self, targets: list[str], step: Awaitable[None]) -> None:
        try:
            await step
            await self.setup_log.cache_replies()
        except (Exception, SystemExit) as error:
            self.setup_log.uncached.clear()
            self._broken = dict.fromkeys(targets, f"set-up failed: {describe(error)}") | self._broken

    async def _tear_down(self, step: Awaitable[object]) -> None:
        try:
            await asyncio.wait_for(step, _TEARDOWN_S)
        except Exception as error:
            self._services.warn(f"{self.suite.id}: teardown failed: {describe(error)}")

    def broken(self, cell: Cell) -> str | None:
        return self._broken.get(cell.target) or self.broken_cells.get(cell.label)

    async def call(self, cell: Cell, case: Case, repeat: int) -> Trial | LateTrial:
        await self._await_turn()
        if fault := self.broken(cell):
            return failed_call(cell, case, repeat, fault)
        return await self.callers[cell.label].call(case, repeat, self._targets[cell.target], self._fixtures)

    async def _await_turn(self) -> None:
        """Lets only some of the calls begin in one pass of the event loop.

        A request leaves in the pass after the one that made it. Made all at once, each would wait for the others
        with its clock running, and the replies would come as a burst again. The pause also lets Ctrl-C in between
        trials that never wait.
        """
        async with self._beginning_calls:
            await asyncio.sleep(0)
