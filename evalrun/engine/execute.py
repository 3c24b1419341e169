"""Runs a plan on an event loop of its own, and ends cleanly on Ctrl-C."""

import asyncio
import signal
import sys
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from evalrun.engine.executor import Executor
from evalrun.engine.plan import Plan
from evalrun.engine.reuse import Reuse
from evalrun.engine.schedule import Progress, Schedule
from evalrun.engine.services import RunServices
from evalrun.runtime.offload import new_engine_loop
from evalrun.store.recorder import Recorder
from evalrun.store.replies import StoredReplies
from evalrun.store.store import Store, StoredRun

_SPARE_FILES = 256


class Interrupter:
    """Lets another thread end a run as Ctrl-C does."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pending = False
        self._task: asyncio.Task[None] | None = None

    def interrupt(self) -> None:
        with self._lock:
            self._pending = self._task is None
            if self._task:
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    def aim_at(self, task: asyncio.Task[None] | None) -> None:
        with self._lock:
            self._task = task
            if task and self._pending:
                self._pending = False
                task.cancel()


def execute(
    plan: Plan,
    services: RunServices,
    store: Store,
    executor: Executor,
    reuse: Reuse | None,
    progress: Progress,
    interrupter: Interrupter,
) -> StoredRun:
    """Returns the stored run, not yet analysed. Raises StorageError, or UsageError before any trial."""
    services.use_cache(StoredReplies(store))
    plan.run.resumed_from = reuse.run_id if reuse else None
    _allow_open_files(services.options.concurrency + services.options.judge_concurrency + _SPARE_FILES)
    with _event_loop() as loop:
        try:
            if not _until_interrupted(loop, executor.start(plan), interrupter):
                raise KeyboardInterrupt
            stored = store.begin(plan.run, plan.cases, plan.layout)
            with Recorder(stored) as recorder:
                schedule = Schedule(plan, services, executor, recorder, reuse, progress)
                if not _until_interrupted(loop, schedule.run(), interrupter):
                    plan.run.interrupted, plan.run.stopped = True, "the run was interrupted"
                schedule.record_the_rest()
        finally:
            _until_interrupted(loop, executor.stop(), interrupter)
            _until_interrupted(loop, services.close(), interrupter)
    return stored


@contextmanager
def _event_loop() -> Iterator[asyncio.AbstractEventLoop]:
    """Not asyncio.run, which waits without end for a task that ignores cancellation."""
    loop = new_engine_loop()
    try:
        yield loop
    finally:
        loop.set_exception_handler(lambda loop, context: None)
        if left := asyncio.all_tasks(loop):
            for task in left:
                task.cancel()
            loop.run_until_complete(asyncio.wait(left, timeout=0.2))
        loop.close()


def _until_interrupted(
    loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, None], interrupter: Interrupter
) -> bool:
    """False when SIGINT or SIGTERM cancelled the work. A second signal cuts its teardown short."""
    interrupter.aim_at(task := loop.create_task(work))
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = [signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel)) for number in signals]
    try:
        loop.run_until_complete(task)
    except asyncio.CancelledError:
        return False
    finally:
        interrupter.aim_at(None)
        for number, handler in zip(signals, before, strict=True):
            signal.signal(number, handler)
    return True


def _allow_open_files(needed: int) -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < needed:
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed if hard < 0 else min(needed, hard), hard))
