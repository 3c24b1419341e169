"""One trial: its decision within the time limit, its score, and whatever went wrong as its status."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from evalrun.base.errors import NothingToDecide, TrialError, describe
from evalrun.base.jsonio import digest
from evalrun.contracts.driver import Driver
from evalrun.contracts.target import Target
from evalrun.engine.oracles import bounded
from evalrun.engine.scoring import Scorer
from evalrun.engine.services import RunServices
from evalrun.records.cell_config import CellConfig
from evalrun.records.suite import DEFAULT_TIME_LIMIT_MS, Case, Cell, Suite
from evalrun.records.trial import Check, Output, SkipReason, Spending, Trial
from evalrun.runtime import offload
from evalrun.runtime.log import TrialLog

_NO_PINS = CellConfig()
# All that a trial records of its decision, as against its score.
_DECIDED = (
    *("output", "ran", "trace", "duration_ms", "first_token_ms"),
    *("usage", "cost_usd", "model_calls", "effort", "judge", "cached"),
)


class _Overran(Exception):
    """Work that never yields to the loop can outlast its timer without being stopped by it."""


def time_limit_s(*limits_ms: float | None) -> float:
    """The first that is set."""
    return next(filter(None, limits_ms), DEFAULT_TIME_LIMIT_MS) / 1000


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


class CellTrials:
    """Makes the trials of one cell. Its methods never raise, but can be cancelled."""

    def __init__(self, suite: Suite, cell: Cell, driver: Driver, services: RunServices, data_digest: str) -> None:
        self.view = cell.view()
        self.scorer = Scorer(suite, cell, driver, services, services.options.ignore_checks)
        self._suite, self._cell, self._driver = suite, cell, driver
        self._timeout_ms = services.options.timeout_ms
        self._digest = digest(data_digest, cell.config)

    def fingerprint(self, case: Case) -> str:
        if case.history or case.vars:
            return digest(self._digest, case.input, case.history, case.vars)
        return digest(self._digest, case.input)

    async def run(self, case: Case, repeat: int, target: Target, fixtures: Any) -> Trial:
        trial = blank_trial(self._cell, case, repeat)

        async def decide(timer: asyncio.Timeout, limit_s: float) -> Output:
            log = TrialLog(self.view, repeat, timer)
            decision = self._driver.run(self._suite, case, target, fixtures, log)
            try:
                trial.output = await (decision if self._driver.cancellable else offload.leave_behind(decision))
            finally:
                _copy_log(log, trial)
            if log.timed and not log.cached and (trial.duration_ms or 0) > limit_s * 1000:
                raise _Overran
            if log.uncached:
                await log.cache_replies()
            return trial.output

        return await self._complete(trial, case, decide, kept=(), may_call=True)

    async def rescore(self, case: Case, stored: Trial, *, may_call: bool) -> Trial:
        """Scores a stored decision against today's expectations."""
        trial = blank_trial(self._cell, case, stored.repeat)
        trial.reused = True
        for field in _DECIDED:
            setattr(trial, field, getattr(stored, field))

        async def recall(timer: asyncio.Timeout, limit_s: float) -> Output:
            return stored.output or {}

        return await self._complete(trial, case, recall, kept=stored.checks, may_call=may_call)

    async def _complete(
        self,
        trial: Trial,
        case: Case,
        obtain: Callable[[asyncio.Timeout, float], Awaitable[Output]],
        *,
        kept: Sequence[Check],
        may_call: bool,
    ) -> Trial:
        limits = self._timeout_ms, self._cell.time_limit_ms, case.max_execution_time_ms, self._suite.time_limit_ms
        timer = asyncio.timeout(limit_s := time_limit_s(*limits))
        judging = TrialLog(_NO_PINS, trial.repeat, timer) if may_call and self.scorer.has_judge else None
        try:
            async with timer:
                output = await obtain(timer, limit_s)
                trial.fingerprint = self.fingerprint(case)
                await self.scorer.score(trial, case, output, judging, kept)
                if judging:
                    await judging.cache_replies()
        except NothingToDecide as why:
            trial.status, trial.skip_reason, trial.reason = "skipped", "nothingToDecide", str(why)
            trial.duration_ms = None
        except (Exception, SystemExit) as error:
            trial.status, trial.reason = "error", bounded(describe(error))
            trial.score, trial.values = None, {}
            if timer.expired() or isinstance(error, _Overran):
                trial.status, trial.reason = "timeout", f"no result within the time limit of {limit_s:g} s"
            elif isinstance(error, TrialError):
                trial.output = trial.output or error.output
        if judging and judging.trace:
            trial.trace += judging.trace
            # With no reply there is nothing to pay, which is not the same as a reply at an unknown price.
            trial.judge = Spending(usage=judging.usage, cost_usd=judging.cost_usd if judging.model_calls else 0.0)
        return trial


def _copy_log(log: TrialLog, trial: Trial) -> None:
    trial.duration_ms, trial.first_token_ms, trial.cached = log.latency_ms(), log.first_token_ms, log.cached
    trial.ran, trial.trace, trial.effort = log.ran, log.trace, log.effort
    trial.usage, trial.cost_usd, trial.model_calls = log.usage, log.cost_usd, log.model_calls
