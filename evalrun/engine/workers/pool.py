"""Worker processes on this machine, for --scheduler local and as helpers of a busy engine."""

import asyncio
import gc
import math
import pickle
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from evalrun.base.errors import StorageError, TrialError, UsageError
from evalrun.engine.calling import time_limit_s
from evalrun.engine.plan import Plan
from evalrun.engine.services import RegistryFactory, RunServices
from evalrun.engine.workers.worker import Done, Worker, WorkerExecutor, encode_job, encode_suite
from evalrun.records.suite import Suite
from evalrun.runtime.channel import Handlers
from evalrun.runtime.child import ChildProcess, Parent, ProcessEnded, describe_exit
from evalrun.runtime.offload import new_engine_loop

_CLOSE_S = 10.0
_HEARTBEAT_S = 1.0
_LEAST_SILENCE_S = 30.0
_ALLOCATIONS_A_COLLECTION = 30_000


class _WorkerProcess(ChildProcess):
    """Runs `serve`. It takes many requests at once, and those that are made together travel together."""

    def __init__(self, handlers: Handlers, silence_s: float, *start: object) -> None:
        self._beats_missed = 0
        super().__init__(__name__, {**handlers, "heartbeat": self._on_heartbeat}, loop=asyncio.get_running_loop())
        self._watch(silence_s)
        self.trials = 0
        self.ready = self.ask("start", *start)
        self._suites: dict[str, asyncio.Future[Any]] = {}

    def _on_heartbeat(self) -> None:
        self._beats_missed = 0

    def _watch(self, silence_s: float) -> None:
        """A worker that is stopped, or stuck in native code, cannot keep its own time limits."""
        self._beats_missed += 1
        if self._beats_missed * _HEARTBEAT_S > silence_s:
            self.kill()
        elif not self.closed:
            asyncio.get_running_loop().call_later(_HEARTBEAT_S, self._watch, silence_s)

    async def run(self, suite: Suite, order: bytes) -> Done:
        if suite.id not in self._suites:
            self._suites[suite.id] = self.ask("open_suite", encode_suite(suite))
        self.trials += 1
        try:
            reply = self.ask("run", suite.id, order)
            await self._suites[suite.id]
            return Done(*await reply)
        finally:
            self.trials -= 1


class PoolExecutor(WorkerExecutor):
    def __init__(
        self, services: RunServices, build_registry: RegistryFactory, size: int, *, only_helps: bool = False
    ) -> None:
        """With `only_helps`, the engine keeps its own targets, and sends only what is portable."""
        super().__init__(services)
        self._build_registry = pickle.dumps(build_registry)
        self._size = size
        self._only_helps = only_helps
        self._workers: list[_WorkerProcess] = []
        self._spare: _WorkerProcess | None = None
        """For the trials of a worker that died. It runs one at a time, so that a second death has one cause."""
        self._spare_turn = asyncio.Lock()

    async def start(self, plan: Plan) -> None:
        if not self._only_helps:
            for session in plan.sessions:
                session.require_portable_setups()
        self._workers = [self._new_worker() for _ in range(self._size)]
        if not self._only_helps:
            # Planning imported the Python targets to check them, and that process is of no more use.
            self._services.resources.close()
        try:
            await asyncio.gather(*(worker.ready for worker in self._workers))
        except (TrialError, UsageError, StorageError) as error:
            raise UsageError(f"--scheduler local cannot start: {_failure(error)}. Run without --scheduler.") from None

    async def stop(self) -> None:
        workers = self._living()
        try:
            for notes in await _replies([worker.ask("close") for worker in workers]):
                for note in notes:
                    self._services.warn_once(note)
            await asyncio.gather(*(asyncio.to_thread(worker.stop) for worker in workers if worker.is_idle))
        finally:
            for worker in workers:
                worker.kill()

    async def _send(self, suite: Suite, order: bytes) -> Done:
        try:
            try:
                return await self._least_busy().run(suite, order)
            except ProcessEnded as ended:
                self._services.warn_once(f"a trial is run again, since {_failure(ended)}.")
            async with self._spare_turn:
                if self._spare is None or self._spare.closed:
                    self._spare = self._new_worker()
                return await self._spare.run(suite, order)
        except (TrialError, UsageError, StorageError) as error:
            raise TrialError(_failure(error)) from None

    async def _close_suite(self, suite: Suite) -> None:
        await _replies([worker.ask("close_suite", suite.id) for worker in self._living()])

    def _new_worker(self) -> _WorkerProcess:
        job = encode_job(self._services, self._size, sources={}, only_helps=self._only_helps)
        share = math.ceil(self._services.options.concurrency / self._size)
        options = self._services.options
        silence_s = max(_LEAST_SILENCE_S, time_limit_s(options.timeout_ms), options.check_timeout_ms / 1000)
        return _WorkerProcess(self._handlers(), silence_s, list(map(str, sys.path)), job, self._build_registry, share)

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


def serve(parent: Parent) -> None:
    """The process of one worker."""
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    loop = new_engine_loop()

    def start(search_path: list[str], job: bytes, build_registry: bytes, concurrency: int) -> None:
        build = pickle.loads(build_registry)
        sys.path[:] = search_path
        worker = Worker(job, build, parent, concurrency)

        async def run(suite_id: str, order: bytes) -> tuple[Any, ...]:
            return tuple(await worker.run(suite_id, order))

        handlers.update(open_suite=worker.open_suite, run=run, close_suite=worker.close_suite, close=worker.close)
        gc.freeze()

    handlers: dict[str, Callable[..., Any]] = {"start": start, "stop": loop.stop}
    parent.listen(handlers, loop)
    threading.Thread(target=_send_heartbeats, args=[parent], daemon=True, name="evalrun-heartbeat").start()
    loop.run_forever()


def _send_heartbeats(parent: Parent) -> None:
    while True:
        time.sleep(_HEARTBEAT_S)
        parent.notify("heartbeat")
