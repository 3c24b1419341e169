"""Runs users' code where it can neither stall the engine nor keep the process alive."""

import asyncio
import contextlib
import inspect
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from evalrun.base.errors import TrialError, describe
from evalrun.runtime.threads import Threads

_BLOCKED_AFTER_S = 0.25

Result = TypeVar("Result")

engine_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("engine_loop", default=None)
"""Inside users' async code: the loop that called it, to which the run's connections belong."""

_threads = Threads()
_abandoned: set[Future[Any] | asyncio.Task[Any]] = set()
"""The calls that were given up on, for as long as they go on."""


def new_engine_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


def left_calls_running() -> bool:
    """Whether a call that was given up on is still running. It may print, or hold up Python's exit."""
    return bool(_abandoned)


def _abandon(running: Future[Any] | asyncio.Task[Any]) -> None:
    _abandoned.add(running)
    running.add_done_callback(_abandoned.discard)


async def call(function: Callable[..., Any], *arguments: object) -> Any:
    """Calls a plain or async function away from the engine's loop. Cancelling abandons the call."""
    if inspect.iscoroutinefunction(function):
        result = function(*arguments)
    else:
        result = await on_thread(partial(function, *arguments), _threads)
    return await on_loop(result) if inspect.isawaitable(result) else result


async def leave_behind(work: Coroutine[Any, Any, Result]) -> Result:
    """Awaits work that may ignore cancellation. Cancelling this stops the waiting at once."""

    async def contained() -> Result:
        try:
            return await work
        except SystemExit as error:
            # From a task of its own this would stop the whole loop.
            raise TrialError(describe(error)) from error

    task = asyncio.create_task(contained())
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        _abandon(task)
        task.cancel()
        raise


def _contained(error: BaseException) -> Exception:
    """sys.exit() or a stray cancellation in users' code ends one trial, not the run."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    return TrialError(describe(error))


async def on_thread(work: Callable[[], object], threads: Threads) -> Any:
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def attempt() -> Callable[[], None]:
        try:
            return partial(future.set_result, work())
        except BaseException as error:
            return partial(future.set_exception, _contained(error))

    threads.run(attempt, lambda settle: settle())
    try:
        return await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        _abandon(future)
        raise


class _UserLoop:
    """Async calls share one loop, also from run to run, as their clients and locks expect."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._given_up: list[Future[Any]] = []
        self._lock = threading.Lock()

    def get(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=_keep_running, args=[self._loop], daemon=True, name="evalrun-loop").start()
            return self._loop

    def give_up(self, running: Future[Any], loop: asyncio.AbstractEventLoop) -> None:
        with self._lock:
            if loop is self._loop:
                self._given_up = [running, *(other for other in self._given_up if not other.done())]

    def leave_if_hung(self, unresponsive: asyncio.AbstractEventLoop) -> None:
        """A call that is within its time limit may block the loop. Only one that is past it costs the loop."""
        with self._lock:
            if unresponsive is self._loop and not all(running.done() for running in self._given_up):
                self._loop, self._given_up = None, []


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while not loop.is_closed():
        # sys.exit() in a task that users' code started would come out here.
        with contextlib.suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


_user_loop = _UserLoop()


async def on_loop(awaitable: Awaitable[object], chosen: asyncio.AbstractEventLoop | None = None) -> Any:
    """Awaits it on the chosen loop, or else on the one loop of users' code."""
    future: Future[Any] = Future()
    claim = threading.Lock()
    caller = asyncio.get_running_loop()

    async def attempt() -> None:
        if claim.acquire(blocking=False) and future.set_running_or_notify_cancel():
            engine_loop.set(caller)
            try:
                future.set_result(await awaitable)
            except BaseException as error:
                future.set_exception(_contained(error))

    outcome = asyncio.wrap_future(future)
    offers: dict[asyncio.AbstractEventLoop, Future[None]] = {}
    try:
        while not claim.locked():
            if (loop := chosen or _user_loop.get()) not in offers:
                offers[loop] = asyncio.run_coroutine_threadsafe(attempt(), loop)
            await asyncio.wait([outcome], timeout=_BLOCKED_AFTER_S)
            if not claim.locked():
                _user_loop.leave_if_hung(loop)
        return await outcome
    except asyncio.CancelledError:
        outcome.cancel()
        if not future.cancel():
            _abandon(future)
            _user_loop.give_up(future, loop)
        elif inspect.iscoroutine(awaitable):
            awaitable.close()
        for offer in offers.values():
            offer.cancel()
        raise
