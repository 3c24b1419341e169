"""--scheduler local: a worker process for each core. The engine keeps the limits, the reply cache and the store."""

import asyncio
import contextlib
import itertools
import math
import os
import pickle
import sys
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

from evalrun.base.errors import TrialError, UsageError
from evalrun.engine.services import RunServices
from evalrun.engine.session import SuiteSession
from evalrun.engine.signatures import RegistryFactory, RunTrial
from evalrun.engine.trials import blank_trial
from evalrun.engine.workers.job import encode_job, encode_suite
from evalrun.engine.workers.worker import Done, answer_worker, encode_order
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import Trial
from evalrun.runtime.channel import Message
from evalrun.runtime.child import ChildProcess, describe_exit

_CLOSE_S = 10.0


class _WorkerDied(TrialError):
    pass


class _Worker:
    """Takes many requests at once. Those that are made together travel together."""

    def __init__(self, services: RunServices, start: Message) -> None:
        self.suite_number: int | None = None
        self.trials = 0
        self.death: str | None = None
        self.awaited: dict[int, asyncio.Future[Any]] = {}
        self._services = services
        self._loop = asyncio.get_running_loop()
        self._tickets = itertools.count()
        self._answering: set[asyncio.Task[None]] = set()
        self.process = ChildProcess(
            "evalrun.engine.workers.pool_worker",
            lambda _, messages: self._post(self._receive, messages),
            lambda _, exit_code: self._post(self._died, exit_code),
        )
        self.ready = self.request("start", *start)

    def request(self, name: str, *values: object) -> asyncio.Future[Any]:
        """The future raises TrialError."""
        reply = self._loop.create_future()
        reply.add_done_callback(lambda done: done.cancelled() or done.exception())
        if self.death:
            reply.set_exception(_WorkerDied(self.death))
        else:
            self.awaited[ticket := next(self._tickets)] = reply
            self.process.send(name, ticket, *values)
        return reply

    def _post(self, handler: Callable[[Any], None], news: object) -> None:
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(handler, news)

    def _receive(self, messages: list[Message]) -> None:
        for name, ticket, value in messages:
            if name == "question":
                self._answering.add(task := self._loop.create_task(self._answer(ticket, value)))
                task.add_done_callback(self._answering.discard)
            elif (reply := self.awaited.pop(ticket)).done():
                continue
            elif name == "done":
                reply.set_result(value)
            else:
                reply.set_exception(TrialError(f"the worker could not run it: {value}"))

    async def _answer(self, ticket: int, question: bytes) -> None:
        self.process.send("answer", ticket, await answer_worker(self._services, question))

    def _died(self, exit_code: int) -> None:
        self.death = f"its worker ended, with {describe_exit(exit_code)}"
        for reply in self.awaited.values():
            if not reply.done():
                reply.set_exception(_WorkerDied(self.death))
        self.awaited.clear()


class PoolExecutor:
    def __init__(self, services: RunServices, build_registry: RegistryFactory) -> None:
        self._services = services
        self._build_registry = pickle.dumps(build_registry)
        self._size = min(usable_cores(), services.options.concurrency)
        self._workers: list[_Worker] = []
        self._spare: _Worker | None = None
        """For the trials of a worker that died. It runs one at a time, so that a second death has one cause."""
        self._spare_turn = asyncio.Lock()
        self._suite_numbers = itertools.count()

    async def start(self) -> None:
        self._workers = [self._new_worker() for _ in range(self._size)]
        # Planning imported the Python targets to check them, and that process is of no more use.
        self._services.hosting.close()
        try:
            await asyncio.gather(*(worker.ready for worker in self._workers))
        except TrialError as error:
            raise UsageError(f"--scheduler local cannot start: {error}. Run without --scheduler.") from None

    async def stop(self) -> None:
        workers = self._living()
        try:
            for notes in await _replies([worker.request("close") for worker in workers]):
                for note in notes:
                    self._services.hosting.warn_once(note)
            await asyncio.gather(*(asyncio.to_thread(worker.process.stop) for worker in workers if not worker.awaited))
        finally:
            for worker in workers:
                worker.process.kill()

    @contextlib.asynccontextmanager
    async def open(self, session: SuiteSession, spend: Callable[[float], None]) -> AsyncIterator[RunTrial]:
        number, suite = next(self._suite_numbers), encode_suite(session.suite)

        async def run_on(worker: _Worker, order: bytes) -> Done:
            if worker.suite_number != number:
                worker.suite_number, worker.ready = number, worker.request("open_suite", number, suite)
            worker.trials += 1
            try:
                reply = worker.request("run", number, order)
                await worker.ready
                return Done(*await reply)
            finally:
                worker.trials -= 1

        async def run_somewhere(order: bytes) -> Done:
            try:
                return await run_on(self._least_busy(), order)
            except _WorkerDied as death:
                self._services.hosting.warn_once(f"a trial is run again, since {death}.")
            async with self._spare_turn:
                if self._spare is None or self._spare.death:
                    self._spare = self._new_worker()
                return await run_on(self._spare, order)

        async def run_trial(cell: Cell, case: Case, repeat: int) -> Trial:
            if fault := session.broken(cell):
                return blank_trial(cell, case, repeat, fault)
            try:
                done = await run_somewhere(encode_order(cell, case, repeat))
            except TrialError as error:
                return blank_trial(cell, case, repeat, str(error))
            return done.hand_in(spend, self._services)

        try:
            yield run_trial
        finally:
            await _replies([worker.request("close_suite", number) for worker in self._living()])

    def _new_worker(self) -> _Worker:
        job = encode_job(self._services, self._size, sources={})
        share = math.ceil(self._services.options.concurrency / self._size)
        return _Worker(self._services, (list(map(str, sys.path)), job, self._build_registry, share))

    def _least_busy(self) -> _Worker:
        self._workers = [self._new_worker() if worker.death else worker for worker in self._workers]
        return min(self._workers, key=lambda worker: worker.trials)

    def _living(self) -> list[_Worker]:
        return [worker for worker in (*self._workers, self._spare) if worker and not worker.death]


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
