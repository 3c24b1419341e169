"""One suite at work: its targets, fixtures and oracles. Here, or on a cluster's worker."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import Any

from evalrun.core import offload
from evalrun.core.driver import Driver
from evalrun.core.errors import NothingToDecide, TrialError, Unavailable, UsageError, describe, listing
from evalrun.core.jsonio import digest
from evalrun.core.log import TrialLog
from evalrun.core.requests import CellConfig
from evalrun.core.suite import DEFAULT_TIME_LIMIT_MS, Case, Cell, Suite
from evalrun.core.target import Target, TargetContext
from evalrun.core.trial import Output, SkipReason, Spending, Trial
from evalrun.engine.scoring import Scorer, bounded
from evalrun.engine.services import RunServices

_TEARDOWN_S = 30.0
_NO_CELL = CellConfig()


def blank_trial(
    cell: Cell, case: Case, repeat: int, reason: str | None = None, skip: SkipReason | None = None
) -> Trial:
    """A skip, or else an error until it is scored."""
    return Trial(
        suite=cell.suite,
        cell=cell.label,
        case=case.id,
        repeat=repeat,
        status="skipped" if skip else "error",
        skip_reason=skip,
        reason=reason and bounded(reason),
        ran={"model": None, "vendor": None, "failedOver": False},
    )


class SuiteSession:
    def __init__(self, suite: Suite, services: RunServices) -> None:
        """Makes no call. Raises UsageError for oracles that cannot be built."""
        self.suite = suite
        self.setup_log = TrialLog(_NO_CELL)
        self.setup_log.call_limit_s = self._time_limit_ms(services.options.timeout_ms, suite.time_limit_ms) / 1000
        self._services = services
        self._driver: Driver = services.registry.get("driver", suite.decision)()
        self._targets: dict[str, Target] = {}
        self._broken: dict[str, str] = {}
        """Why a target could not be set up, by name."""
        self._fixtures: Any = None
        self._views = {cell.label: cell.view() for cell in suite.cells}
        data = digest(suite.data)
        self._digests = {cell.label: digest(data, cell.config) for cell in suite.cells}
        try:
            ignored = services.options.ignore_checks
            self._scorers = {cell.label: Scorer(suite, cell, self._driver, services, ignored) for cell in suite.cells}
        except UsageError as error:
            raise UsageError(f"{suite.path}: oracles: {error}") from error

    def check(self) -> None:
        """Builds the targets, and marks the cells that cannot run. Raises UsageError; makes no call."""
        problems: dict[str, str] = {}
        for cell in self.suite.cells:
            try:
                target = self._target(cell.target)
                readiness = self._driver.check(self.suite, cell, target, self._services)
                self._scorers[cell.label].require_models()
            except Unavailable as missing:
                cell.unavailable = str(missing)
            except UsageError as error:
                for problem in error.problems:
                    has_place = problem.partition(": ")[0].endswith((".yaml", ".yml", ".json", ".jsonl"))
                    problems.setdefault(
                        problem, problem if has_place else f'{self.suite.path}: cell "{cell.label}": {problem}'
                    )
            else:
                cell.passed_over = tuple(readiness.passed_over)
                cell.target_digest = digest(target.spec.as_json(exclude=target.spec.not_identity), readiness.identity)
        if problems:
            raise UsageError(*problems.values())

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
            keys = [field.alias or key for key, field in self._driver.cell_model.model_fields.items()]
            context = TargetContext(name, place, kind, self.suite.id, self.suite.data, keys, self._services)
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
                cells.setdefault(cell.target, []).append(self._views[cell.label])
        return cells

    @asynccontextmanager
    async def hosted(self) -> AsyncIterator[None]:
        """Holds what the engine's machine provides, such as a server that a target starts."""
        async with AsyncExitStack() as stack:
            for name in self._cells_by_target():
                await self._set_up([name], self._enter(stack, self._target(name).hosted()))
            yield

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
        except Exception as error:
            self._broken = dict.fromkeys(targets, f"set-up failed: {describe(error)}") | self._broken

    async def _tear_down(self, step: Awaitable[object]) -> None:
        try:
            await asyncio.wait_for(step, _TEARDOWN_S)
        except Exception as error:
            self._services.warn(f"{self.suite.id}: teardown failed: {describe(error)}")

    def broken(self, cell: Cell) -> str | None:
        return self._broken.get(cell.target)

    def fingerprint(self, cell: Cell, case: Case) -> str:
        return digest(self._digests[cell.label], case.input)

    @staticmethod
    def _time_limit_ms(*limits: float | None) -> float:
        return next(filter(None, limits), DEFAULT_TIME_LIMIT_MS)

    async def run(
        self, cell: Cell, case: Case, repeat: int, stored: Trial | None = None, *, may_call: bool = True
    ) -> Trial:
        """Runs a trial, or scores the decision of a `stored` one again. It never raises, but can be cancelled."""
        trial = blank_trial(cell, case, repeat, None if stored else self.broken(cell))
        if trial.reason:
            return trial
        limit_ms = self._time_limit_ms(
            self._services.options.timeout_ms, cell.time_limit_ms, case.max_execution_time_ms, self.suite.time_limit_ms
        )
        timer = asyncio.timeout(limit_ms / 1000)
        judging = TrialLog(_NO_CELL, repeat, timer)
        judging.may_call = may_call
        try:
            async with timer:
                output = _reuse(trial, stored) if stored else await self._decide(trial, cell, case, timer, limit_ms)
                trial.fingerprint = self.fingerprint(cell, case)
                await self._scorers[cell.label].score(trial, case, output, judging, stored.checks if stored else ())
        except NothingToDecide as why:
            trial.status, trial.skip_reason, trial.reason, trial.duration_ms = (
                "skipped",
                "nothingToDecide",
                str(why),
                None,
            )
        except Exception as error:
            timed_out = timer.expired() or isinstance(error, _Overran)
            trial.status, trial.score = "timeout" if timed_out else "error", None
            trial.reason = (
                f"no result within the time limit of {limit_ms / 1000:g} s" if timed_out else bounded(describe(error))
            )
            trial.output = trial.output or (error.output if isinstance(error, TrialError) else None)
        if judging.trace:
            trial.trace += judging.trace
            trial.judge = Spending(usage=judging.usage, cost_usd=judging.cost_usd)
        return trial

    async def _decide(self, trial: Trial, cell: Cell, case: Case, timer: asyncio.Timeout, limit_ms: float) -> Output:
        log = TrialLog(self._views[cell.label], trial.repeat, timer)
        decision = self._driver.run(self.suite, case, self._targets[cell.target], self._fixtures, log)
        try:
            trial.output = await (decision if self._driver.cancellable else offload.leave_behind(decision))
        finally:
            trial.duration_ms, trial.ran, trial.trace, trial.cached = log.latency_ms(), log.ran, log.trace, log.cached
            trial.usage, trial.cost_usd, trial.model_calls, trial.effort = (
                log.usage,
                log.cost_usd,
                log.model_calls,
                log.effort,
            )
        if log.timed and not log.cached and (trial.duration_ms or 0) > limit_ms:
            raise _Overran
        return trial.output


class _Overran(Exception):
    """Work that never yields to the loop can outlast its timer without being stopped by it."""


def _reuse(trial: Trial, stored: Trial) -> Output:
    for field in (
        "output",
        "ran",
        "trace",
        "duration_ms",
        "usage",
        "cost_usd",
        "model_calls",
        "effort",
        "judge",
        "cached",
    ):
        setattr(trial, field, getattr(stored, field))
    trial.reused = True
    return stored.output or {}
