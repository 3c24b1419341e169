"""The first stage of a trial: one call to the target, within its time limit."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from evalrun.base.errors import NothingToDecide, TrialError, describe
from evalrun.base.jsonio import digest
from evalrun.base.secrets import redact
from evalrun.contracts.driver import Driver
from evalrun.contracts.target import Target
from evalrun.records.suite import DEFAULT_TIME_LIMIT_MS, Case, Cell, Suite
from evalrun.records.trial import SkipReason, Stage, Trial
from evalrun.runtime import offload
from evalrun.runtime.log import LateReport, TrialLog

_LONGEST_MESSAGE = 1000
_NOT_SCORED = "its output is stored, and the run ended before it was scored"

LateTrial = Callable[[], Awaitable[Trial]]
"""A call that has ended, and whose system has more to report. Another call may begin while that is awaited."""


class _Overran(Exception):
    """Work that never yields to the loop can outlast its timer without being stopped by it."""


class Caller:
    """Makes the calls of one cell."""

    def __init__(self, suite: Suite, cell: Cell, driver: Driver, timeout_ms: float | None, data_digest: str) -> None:
        self.view = cell.view()
        self._suite, self._cell, self._driver = suite, cell, driver
        self._timeout_ms = timeout_ms
        self._digest = digest(data_digest, cell.config)

    def fingerprint(self, case: Case) -> str:
        return digest(self._digest, *case.asked)

    def may_repeat(self, case: Case) -> bool:
        return self._driver.may_repeat(case)

    async def call(self, case: Case, repeat: int, target: Target, fixtures: Any) -> Trial | LateTrial:
        """A trial that awaits scoring, or else an error or a skip. It never raises, but can be cancelled."""
        trial = skipped_trial(self._cell, case, repeat, "notRun", _NOT_SCORED)
        limit_s = time_limit_s(
            self._timeout_ms, self._cell.time_limit_ms, case.max_execution_time_ms, self._suite.time_limit_ms
        )
        timer = asyncio.timeout(limit_s)
        log = TrialLog(self.view, repeat, timer)
        log.may_repeat = self.may_repeat(case)
        try:
            async with timer:
                running = self._driver.run(self._suite, case, target, fixtures, log)
                try:
                    trial.output = await (running if self._driver.cancellable else offload.leave_behind(running))
                finally:
                    _copy_log(log, trial)
                if log.timed and not log.cached and (trial.duration_ms or 0) > limit_s * 1000:
                    raise _Overran
                await log.cache_replies()
            trial.fingerprint = self.fingerprint(case)
        except NothingToDecide as why:
            trial.skip_reason, trial.reason, trial.duration_ms = "nothingToDecide", str(why), None
        except (Exception, SystemExit) as error:
            spoil(trial, "call", describe(error))
            if timer.expired() or isinstance(error, _Overran):
                trial.status, trial.reason = "timeout", f"no result within the time limit of {limit_s:g} s"
            elif isinstance(error, TrialError):
                trial.output = trial.output or error.output
            if log.session:
                trial.output = trial.output or log.partial_output
                trial.reason = f"turn {log.session.turn}: {trial.reason}"
        return partial(self._complete, trial, case, log, log.late_report) if log.late_report else trial

    async def _complete(self, trial: Trial, case: Case, log: TrialLog, report: LateReport) -> Trial:
        has_failed = not trial.awaits_scoring
        try:
            output = await self._driver.add_late_report(
                self._suite, case, trial.output or {}, report, has_failed=has_failed
            )
            trial.output = output or trial.output
        except Exception as error:
            if not has_failed:
                trial.fingerprint = None
                spoil(trial, "call", describe(error))
        trial.usage, trial.cost_usd = log.usage, log.cost_usd
        return trial


def _copy_log(log: TrialLog, trial: Trial) -> None:
    trial.duration_ms, trial.first_token_ms, trial.cached = log.latency_ms(), log.first_token_ms, log.cached
    trial.ran, trial.trace, trial.effort = log.ran, log.trace, log.effort
    trial.usage, trial.cost_usd, trial.model_calls = log.usage, log.cost_usd, log.model_calls
    trial.retries = sum(entry.get("stage") == "retry" for entry in log.trace)


def recalled(stored: Trial) -> Trial:
    """A stored trial as its call left it. It keeps its checks, since a judge's verdict may still hold."""
    judge = stored.judge and replace(stored.judge, reused=True)
    return replace(stored, status="skipped", skip_reason="notRun", reason=_NOT_SCORED, judge=judge, reused=True)


def skipped_trial(cell: Cell, case: Case, repeat: int, skip_reason: SkipReason, reason: str | None) -> Trial:
    return Trial(
        suite=cell.suite,
        cell=cell.label,
        case=case.id,
        repeat=repeat,
        status="skipped",
        skip_reason=skip_reason,
        reason=reason and bounded(reason),
        ran={"model": None, "vendor": None, "failedOver": False},
    )


def failed_call(cell: Cell, case: Case, repeat: int, reason: str) -> Trial:
    return spoil(skipped_trial(cell, case, repeat, "notRun", None), "call", reason)


def spoil(trial: Trial, stage: Stage, reason: str) -> Trial:
    """Makes it an error."""
    trial.status, trial.skip_reason, trial.failed_stage, trial.reason = "error", None, stage, bounded(reason)
    return trial


def bounded(message: str) -> str:
    """Reasons are held in memory for every trial, so they may not grow with a reply."""
    return message if len(message) <= _LONGEST_MESSAGE else redact(message)[: _LONGEST_MESSAGE - 1] + "…"


def time_limit_s(*limits_ms: float | None) -> float:
    """The first that is set."""
    return next(filter(None, limits_ms), DEFAULT_TIME_LIMIT_MS) / 1000
