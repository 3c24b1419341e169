"""Calls a function that has to stay in evalrun's own process."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from typing import Any

from evalrun.base.secrets import protect_environment
from evalrun.contracts.requests import Request
from evalrun.runtime import offload
from evalrun.runtime.log import TrialLog
from evalrun.runtime.offload import Threads
from evalrun.targets.calling.call import Call, Outcome, PackedRequest
from evalrun.targets.calling.pending import LONGEST_WAIT_S, PendingCall


class InProcess:
    def __init__(self, function: Callable[..., Any], loop: asyncio.AbstractEventLoop | None, threads: Threads) -> None:
        """An async function runs on `loop`, or else on the one loop of users' code."""
        self._function, self._loop, self._threads = function, loop, threads

    async def call(self, name: str, request: Request, log: TrialLog) -> Outcome:
        packed, pending, engine = PackedRequest.of(request), PendingCall(log), asyncio.get_running_loop()

        def started() -> None:
            with contextlib.suppress(RuntimeError):
                engine.call_soon_threadsafe(pending.start)

        call = Call(name, self._function, packed, started)
        # No new process can be had here, so the wait for a loop that stays blocked needs a limit too.
        log.set_time_left(pending.limit_s + LONGEST_WAIT_S)
        try:
            result = None if call.is_async else await offload.on_thread(call.on_thread, self._threads)
            outcome: Outcome = result or await offload.on_loop(call.on_loop(), self._loop)
        except asyncio.CancelledError:
            pending.outcome.cancel()
            call.abandon()
            raise
        pending.end(outcome)
        if outcome.error:
            protect_environment(os.environ)
        return outcome
