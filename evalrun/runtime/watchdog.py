"""Time limits that also hold for code that never yields, which a timer on an event loop cannot stop."""

import asyncio
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Generator
from types import coroutine
from typing import Any

from evalrun.runtime import offload

_POLL_S = 0.05


class Overrun(BaseException):
    """Work passed its time limit. It is no Exception, so that the work's own handlers let it through."""


class Watchdog:
    """Raises Overrun inside a thread that stays too long in one stretch of watched work."""

    def __init__(self) -> None:
        self.cpu_s = 0.0
        """What all the watched work has used."""
        self.lock = threading.Lock()
        self.working: dict[_Work, int] = {}
        """The thread of each piece of work that is running at this moment."""
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None

    def close(self) -> None:
        self._closed.set()

    def run_here(self, awaitable: Awaitable[Any], seconds: float) -> Awaitable[Any]:
        """For evalrun's own code, on this loop. It bounds each stretch between two awaits. Raises Overrun."""
        # Such code never blocks, so the clock tells its CPU time, and costs far less to read.
        return self._watch(seconds, time.monotonic).step_through(awaitable)

    async def run_apart(self, function: Callable[..., Any], arguments: tuple[Any, ...], seconds: float) -> Any:
        """For users' code, plain or async, away from this loop. Its time starts when it does. Raises Overrun."""
        while True:
            work = self._watch(seconds, time.thread_time)
            running = asyncio.ensure_future(offload.call(work.call, function, arguments))
            try:
                while not running.done() and (left := work.seconds_left()) > 0:
                    await asyncio.wait([running], timeout=left)
                if running.done() and not (work.interrupted and running.exception()):
                    return running.result()
                if not work.is_held_up():
                    raise Overrun
            finally:
                if not running.done():
                    running.cancel()
                    self._interrupt(work)

    def _watch(self, seconds: float, cpu_clock: Callable[[], float]) -> "_Work":
        if self._thread is None:
            self._thread = threading.Thread(target=self._patrol, daemon=True, name="evalrun-watchdog")
            self._thread.start()
        return _Work(self, seconds, cpu_clock)

    def _patrol(self) -> None:
        while not self._closed.wait(_POLL_S):
            now = time.monotonic()
            for work in self.working.copy():
                if now - work.resumed > work.seconds:
                    self._interrupt(work)

    def _interrupt(self, work: "_Work") -> None:
        """A thread that is inside C code gets the exception when it comes back."""
        import ctypes

        with self.lock:
            if (thread := self.working.pop(work, None)) is not None:
                work.interrupted = True
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Overrun))


class _Work:
    """One call. It is watched while its own code runs, and not while it awaits."""

    def __init__(self, watchdog: Watchdog, seconds: float, cpu_clock: Callable[[], float]) -> None:
        self.seconds = seconds
        self.resumed = 0.0
        self.interrupted = False
        self._watchdog = watchdog
        self._cpu_clock = cpu_clock
        self._started: float | None = None
        self._loop: asyncio.AbstractEventLoop | None = None

    def seconds_left(self) -> float:
        return self.seconds if self._started is None else self._started + self.seconds - time.monotonic()

    def is_held_up(self) -> bool:
        """Whether other code has its event loop, so that being late is not its own doing."""
        if self._loop is None or self.interrupted or self in self._watchdog.working:
            return False
        return asyncio.current_task(self._loop) is not None

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        result = self._run(function, *arguments)
        if not inspect.isawaitable(result):
            return result
        self._started = None  # It has yet to get its turn on the loop.
        return self._on_loop(result)

    async def _on_loop(self, awaitable: Awaitable[Any]) -> Any:
        self._loop = asyncio.get_running_loop()
        return await self.step_through(awaitable)

    @coroutine
    def step_through(self, awaitable: Awaitable[Any]) -> Generator[Any, Any, Any]:
        steps = awaitable.__await__()
        resume: Callable[[Any], Any] = steps.send
        given = None
        while True:
            try:
                awaited = self._run(resume, given)
            except StopIteration as end:
                return end.value
            try:
                resume, given = steps.send, (yield awaited)
            except BaseException as error:
                resume, given = steps.throw, error

    def _run(self, function: Callable[..., Any], *arguments: object) -> Any:
        watchdog = self._watchdog
        self.resumed = time.monotonic()
        self._started = self._started or self.resumed
        cpu_before = self._cpu_clock()
        try:
            watchdog.working[self] = threading.get_ident()
            return function(*arguments)
        finally:
            # With the lock, an interruption lands here at the latest, and never in the code that comes next.
            with watchdog.lock:
                watchdog.working.pop(self, None)
                watchdog.cpu_s += self._cpu_clock() - cpu_before
