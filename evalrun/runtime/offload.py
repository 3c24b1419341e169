"""Runs users' code where it can neither stall the engine nor keep the process alive."""

import asyncio
import contextlib
import inspect
import queue
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, InvalidStateError
from functools import partial
from typing import Any, TypeVar

from evalrun.base.errors import TrialError, describe

_BLOCKED_AFTER_S = 0.25

Result = TypeVar("Result")

_idle_threads: queue.SimpleQueue[queue.SimpleQueue[Callable[[], None]]] = queue.SimpleQueue()
_loops: list["_UserLoop"] = []
_abandoned = threading.Event()


def left_calls_running() -> bool:
    """Whether a call was given up on. It may hold threads that Python would wait for at exit."""
    return _abandoned.is_set()


async def call(function: Callable[..., Any], *arguments: object) -> Any:
    """Calls a plain or async function away from the engine's loop. Cancelling abandons the call."""
    try:
        if inspect.iscoroutinefunction(function):
            result = function(*arguments)
        else:
            result = await _in_thread(partial(function, *arguments))
        return await _on_user_loop(result) if inspect.isawaitable(result) else result
    except asyncio.CancelledError:
        _abandoned.set()
        raise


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
        _abandoned.set()
        task.cancel()
        raise


def _settle(future: Future[Any], result: object = None, error: BaseException | None = None) -> None:
    if error is not None and (isinstance(error, StopIteration) or not isinstance(error, Exception)):
        # sys.exit() or a stray cancellation in users' code ends one trial, not the run.
        error = TrialError(describe(error))
    with contextlib.suppress(InvalidStateError):
        if error is None:
            future.set_result(result)
        else:
            future.set_exception(error)


async def _in_thread(work: Callable[[], object]) -> Any:
    # Not ThreadPoolExecutor: hung calls would use up its workers, and it joins them at exit.
    future: Future[Any] = Future()
    try:
        inbox = _idle_threads.get_nowait()
    except queue.Empty:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), daemon=True, name="evalrun-call").start()

    def job() -> None:
        result, failure = None, None
        try:
            result = work()
        except BaseException as error:
            failure = error
        _idle_threads.put(inbox)
        _settle(future, result, failure)

    inbox.put(job)
    return await asyncio.wrap_future(future)


def _serve(inbox: queue.SimpleQueue[Callable[[], None]]) -> None:
    while True:
        inbox.get()()


class _UserLoop:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.blocked = False
        threading.Thread(target=self.loop.run_forever, daemon=True, name="evalrun-async-call").start()


async def _on_user_loop(awaitable: Awaitable[object]) -> Any:
    """Async calls share one loop, as their clients and locks expect, until one of them blocks it."""
    future: Future[Any] = Future()
    claim = threading.Lock()

    async def attempt(host: _UserLoop) -> None:
        host.blocked = False
        if claim.acquire(blocking=False):
            try:
                _settle(future, await awaitable)
            except BaseException as error:
                _settle(future, error=error)

    outcome = asyncio.wrap_future(future)
    offers = []
    try:
        while not claim.locked():
            host = next((candidate for candidate in _loops if not candidate.blocked), None)
            if host is None:
                _loops.append(host := _UserLoop())
            offers.append(asyncio.run_coroutine_threadsafe(attempt(host), host.loop))
            await asyncio.wait([outcome], timeout=_BLOCKED_AFTER_S)
            if not claim.locked():
                host.blocked = True
        return await outcome
    except asyncio.CancelledError:
        outcome.cancel()
        for offer in offers:
            offer.cancel()
        raise
