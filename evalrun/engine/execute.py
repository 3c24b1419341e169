"""Runs a plan on an event loop of its own, and ends cleanly on Ctrl-C."""

import asyncio
import gc
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from evalrun.engine.executor import Executor
from evalrun.engine.plan import Plan
from evalrun.engine.reuse import Reuse
from evalrun.engine.schedule import Schedule
from evalrun.engine.services import RunServices
from evalrun.records.trial import Trial
from evalrun.store.recorder import Recorder
from evalrun.store.replies import StoredReplies
from evalrun.store.store import Store, StoredRun

_SPARE_FILES = 256


def execute(
    plan: Plan,
    services: RunServices,
    store: Store,
    executor: Executor,
    reuse: Reuse | None,
    progress: Callable[[Trial], None],
) -> StoredRun:
    """Returns the stored run, not yet analysed. Raises StorageError, or UsageError before any trial."""
    services.use_cache(StoredReplies(store))
    plan.run.resumed_from = reuse.run_id if reuse else None
    _allow_open_files(services.options.concurrency + _SPARE_FILES)
    with _event_loop() as loop:
        try:
            if not _until_interrupted(loop, executor.start()):
                raise KeyboardInterrupt
            stored = store.begin(plan.run, plan.cases, plan.layout)
            with Recorder(stored) as recorder:
                schedule = Schedule(plan, services, recorder, reuse, progress)
                if not _until_interrupted(loop, schedule.run(executor)):
                    plan.run.interrupted, plan.run.stopped = True, "the run was interrupted"
                schedule.record_the_rest()
        finally:
            _until_interrupted(loop, executor.stop())
            _until_interrupted(loop, services.close())
    return stored


@contextmanager
def _event_loop() -> Iterator[asyncio.AbstractEventLoop]:
    """Not asyncio.run, which waits without end for a task that ignores cancellation."""
    if sys.platform == "win32":
        loop = asyncio.new_event_loop()
    else:
        import uvloop

        loop = uvloop.new_event_loop()
    # Modules and cases last for the whole run, so the collector need not look at them again and again.
    gc.freeze()
    try:
        yield loop
    finally:
        gc.unfreeze()
        loop.set_exception_handler(lambda loop, context: None)
        if left := asyncio.all_tasks(loop):
            for task in left:
                task.cancel()
            loop.run_until_complete(asyncio.wait(left, timeout=0.2))
        loop.close()


def _until_interrupted(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, None]) -> bool:
    """False when SIGINT or SIGTERM cancelled the work. A second signal cuts its teardown short."""
    task = loop.create_task(work)
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = [signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel)) for number in signals]
    try:
        loop.run_until_complete(task)
    except asyncio.CancelledError:
        return False
    finally:
        for number, handler in zip(signals, before, strict=True):
            signal.signal(number, handler)
    return True


def _allow_open_files(needed: int) -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < needed:
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed if hard < 0 else min(needed, hard), hard))
