"""--scheduler local: a worker process for each core. The engine keeps the limits, the reply cache and the store."""

import asyncio
import contextlib
import gc
import itertools
import math
import os
import pickle
import sys
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

from evalrun.base.errors import StorageError, TrialError, UsageError
from evalrun.engine.services import RunServices
from evalrun.engine.session import SuiteSession
from evalrun.engine.signatures import RegistryFactory, RunTrial
from evalrun.engine.trials import blank_trial
from evalrun.engine.workers.worker import Done, Worker, encode_job, encode_order, encode_suite, engine_handlers
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import Trial
from evalrun.runtime.child import ChildProcess, Parent, ProcessEnded, describe_exit

_CLOSE_S = 10.0
_ALLOCATIONS_A_COLLECTION = 30_000


class _WorkerProcess(ChildProcess):
    """Runs `serve`. It takes many requests at once, and those that are made together travel together."""

    def __init__(self, services: RunServices, *start: object) -> None:
        super().__init__(__name__, engine_handlers(services), loop=asyncio.get_running_loop())
        self.suite_number: int | None = None
        self.trials = 0
        self.ready = self.ask("start", *start)


class PoolExecutor:
    def __init__(self, services: RunServices, build_registry: RegistryFactory) -> None:
        self._services = services
        self._build_registry = pickle.dumps(build_registry)
        self._size = min(usable_cores(), services.options.concurrency)
        self._workers: list[_WorkerProcess] = []
        self._spare: _WorkerProcess | None = None
        """For the trials of a worker that died. It runs one at a time, so that a second death has one cause."""
        self._spare_turn = asyncio.Lock()
        self._suite_numbers = itertools.count()

    async def start(self) -> None:
        self._workers = [self._new_worker() for _ in range(self._size)]
        # Planning imported the Python targets to check them, and that process is of no more use.
        self._services.hosting.close()
        try:
            await asyncio.gather(*(worker.ready for worker in self._workers))
        except (TrialError, UsageError, StorageError) as error:
            raise UsageError(f"--scheduler local cannot start: {_failure(error)}. Run without --scheduler.") from None

    async def stop(self) -> None:
        workers = self._living()
        try:
            for notes in await _replies([worker.ask("close") for worker in workers]):
                for note in notes:
                    self._services.hosting.warn_once(note)
            await asyncio.gather(*(asyncio.to_thread(worker.stop) for worker in workers if worker.is_idle))
        finally:
            for worker in workers:
                worker.kill()

    @contextlib.asynccontextmanager
    async def open(self, session: SuiteSession, spend: Callable[[float], None]) -> AsyncIterator[RunTrial]:
        number, suite = next(self._suite_numbers), encode_suite(session.suite)

        async def run_on(worker: _WorkerProcess, order: bytes) -> Done:
            if worker.suite_number != number:
                worker.suite_number, worker.ready = number, worker.ask("open_suite", number, suite)
            worker.trials += 1
            try:
                reply = worker.ask("run", number, order)
                await worker.ready
                return Done(*await reply)
            finally:
                worker.trials -= 1

        async def run_somewhere(order: bytes) -> Done:
            try:
                return await run_on(self._least_busy(), order)
            except ProcessEnded as ended:
                self._services.hosting.warn_once(f"a trial is run again, since {_failure(ended)}.")
            async with self._spare_turn:
                if self._spare is None or self._spare.closed:
                    self._spare = self._new_worker()
                return await run_on(self._spare, order)

        async def run_trial(cell: Cell, case: Case, repeat: int) -> Trial:
            if fault := session.broken(cell):
                return blank_trial(cell, case, repeat, fault)
            try:
                done = await run_somewhere(encode_order(cell, case, repeat))
            except (TrialError, UsageError, StorageError) as error:
                return blank_trial(cell, case, repeat, _failure(error))
            return done.hand_in(spend, self._services)

        try:
            yield run_trial
        finally:
            await _replies([worker.ask("close_suite", number) for worker in self._living()])

    def _new_worker(self) -> _WorkerProcess:
        job = encode_job(self._services, self._size, sources={})
        share = math.ceil(self._services.options.concurrency / self._size)
        return _WorkerProcess(self._services, list(map(str, sys.path)), job, self._build_registry, share)

    def _least_busy(self) -> _WorkerProcess:
        self._workers = [self._new_worker() if worker.closed else worker for worker in self._workers]
        return min(self._workers, key=lambda worker: worker.trials)

    def _living(self) -> list[_WorkerProcess]:
        return [worker for worker in (*self._workers, self._spare) if worker and not worker.closed]


def _failure(error: Exception) -> str:
    if isinstance(error, ProcessEnded):
        return f"its worker ended, with {describe_exit(error.exit_code)}"
    return f"the worker could not run it: {error}"


async def _replies(requests: list[asyncio.Future[Any]]) -> list[Any]:
    """Those that come in time. A worker that is stuck or dead has nothing to add."""
    if not requests:
        return []
    done, _ = await asyncio.wait(requests, timeout=_CLOSE_S)
    return [reply.result() for reply in done if not reply.exception()]


def usable_cores() -> int:
    """Those that this process may run on, within a container's quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(cores, math.ceil(quota / period))
    return cores


def serve(parent: Parent) -> None:
    """The process of one worker."""
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    loop = _new_loop()

    def start(search_path: list[str], job: bytes, build_registry: bytes, concurrency: int) -> None:
        build = pickle.loads(build_registry)
        sys.path[:] = search_path
        worker = Worker(job, build, parent, concurrency)

        async def run(suite_number: int, order: bytes) -> tuple[Any, ...]:
            return tuple(await worker.run(suite_number, order))

        handlers.update(open_suite=worker.open_suite, run=run, close_suite=worker.close_suite, close=worker.close)
        gc.freeze()

    handlers: dict[str, Callable[..., Any]] = {"start": start, "stop": loop.stop}
    parent.listen(handlers, loop)
    loop.run_forever()


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()
