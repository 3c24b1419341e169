"""Runs trials on a Dask cluster. The engine still keeps the limits, the reply cache and the store."""

import asyncio
import itertools
import logging
import math
import threading
import time
import uuid
import warnings
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, TypeVar

import distributed

from evalrun.base.errors import TrialError, UsageError, describe
from evalrun.base.jsonio import decode, encode
from evalrun.engine.plan import Plan
from evalrun.engine.services import RegistryFactory, RunServices
from evalrun.engine.workers.worker import (
    Done,
    Worker,
    WorkerExecutor,
    collect_sources,
    encode_job,
    encode_suite,
)
from evalrun.records.suite import Suite
from evalrun.runtime.channel import Channel, Message

_CONNECT_S = 4.0
_FIRST_WORKER_S = 10.0
_WITHOUT_WORKERS_S = 20.0
_CLOSE_S = 10.0
_BATCH_S = 0.2
_FORGOTTEN_AFTER_S = 600.0

Result = TypeVar("Result")
Send = Callable[[list[bytes]], Awaitable[tuple[list[Done], float]]]
"""Runs a batch. Returns its trials, and about how many seconds one takes."""


class _SuiteJob(NamedTuple):
    """What a worker needs before its first trial of a suite."""

    job: bytes
    suite: bytes
    build_registry: RegistryFactory


class ClusterExecutor(WorkerExecutor):
    def __init__(self, address: str, services: RunServices, build_registry: RegistryFactory) -> None:
        super().__init__(services)
        self._address = address
        self._build_registry = build_registry
        self._client: Any = None
        self._run = f"evalrun-{uuid.uuid4().hex}"
        self._job = b""
        self._threads = 1
        self._batches: dict[str, Batches] = {}
        self._lost: str | None = None
        self._pending: set[Any] = set()
        self._chores: set[asyncio.Task[None]] = set()
        self._channels: dict[str, Channel] = {}

    async def start(self, plan: Plan) -> None:
        for session in plan.sessions:
            session.require_portable_setups()
        # Dask logs tracebacks for faults that become error trials or a plain message here.
        for name in ("distributed", "distributed.client", "tornado"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", message="Sending large graph")
        try:
            async with asyncio.timeout(_CONNECT_S + 1):
                client = distributed.Client(self._address, timeout=_CONNECT_S, asynchronous=True, set_as_default=False)
                self._client = await client
        except Exception as error:
            raise UsageError(
                f"--scheduler: no Dask scheduler answers at {self._address} ({describe(error)}). "
                'Start one with "dask scheduler", or pass --scheduler local.'
            ) from None
        try:
            await self._client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
        except TimeoutError:
            raise UsageError(
                f'--scheduler: {self._address} has no worker. Start one with "dask worker {self._address}".'
            ) from None
        threads = await self._client.nthreads()
        self._threads = sum(threads.values()) or 1
        self._job = encode_job(self._services, len(threads), collect_sources(self._services))
        # Planning imported the Python targets to check them, and that process is of no more use.
        self._services.resources.close()
        self._client.subscribe_topic(self._run, lambda event: self._receive(*event[1]))
        self._in_background(self._watch())

    async def stop(self) -> None:
        for chore in self._chores:
            chore.cancel()
        if self._job and not self._lost:
            for note in itertools.chain(*await self._on_every_worker(_close_run)):
                self._services.warn_once(note)
        if self._client:
            with suppress(Exception):
                await asyncio.wait_for(self._client.close(), _CLOSE_S)

    def _in_background(self, work: Any) -> None:
        chore = asyncio.create_task(work)
        self._chores.add(chore)
        chore.add_done_callback(self._chores.discard)

    async def _watch(self) -> None:
        """Dask would wait for ever for a worker to come back."""
        seen = time.monotonic()
        while time.monotonic() - seen < _WITHOUT_WORKERS_S:
            await asyncio.sleep(1)
            with suppress(Exception):
                if threads := await asyncio.wait_for(self._client.nthreads(), _CONNECT_S):
                    seen, self._threads = time.monotonic(), sum(threads.values())
        self._lost = f"the cluster has had no worker for {_WITHOUT_WORKERS_S:g} s"
        for waiting in self._pending:
            waiting.cancel()

    async def _send(self, suite: Suite, order: bytes) -> Done:
        if suite.id not in self._batches:
            self._batches[suite.id] = self._new_batches(suite)
        try:
            return await self._batches[suite.id].run(order)
        except Exception as error:
            raise TrialError(self._lost or f"the cluster could not run it: {describe(error)}") from None

    def _new_batches(self, suite: Suite) -> "Batches":
        suite_job = _SuiteJob(self._job, encode_suite(suite), self._build_registry)

        async def send(orders: list[bytes]) -> Any:
            return await self._submit(suite.id, None, orders) or await self._submit(suite.id, suite_job, orders)

        return Batches(send, lambda: math.ceil(self._services.options.concurrency / self._threads))

    async def _close_suite(self, suite: Suite) -> None:
        if batches := self._batches.pop(suite.id, None):
            batches.cancel()
        await self._on_every_worker(_close_suite, suite.id)

    async def _on_every_worker(self, task: Callable[..., object], *arguments: object) -> list[Any]:
        with suppress(Exception):
            results = await asyncio.wait_for(self._client.run(task, self._run, *arguments, on_error="ignore"), _CLOSE_S)
            return list(results.values())
        return []

    async def _submit(self, suite_id: str, suite_job: _SuiteJob | None, orders: list[bytes]) -> Any:
        """Dask runs a task again when its worker dies, and one result comes back either way."""
        if self._lost:
            raise ConnectionError(self._lost)
        future = self._client.submit(_run_batch, self._run, suite_id, suite_job, orders, pure=False)
        waiting = asyncio.ensure_future(future.result())
        self._pending.add(waiting)
        try:
            await asyncio.wait([waiting])
            if waiting.cancelled():
                raise ConnectionError("its task was cancelled")
            return waiting.result()
        finally:
            self._pending.discard(waiting)
            waiting.cancel()
            future.release()

    def _receive(self, address: str, message: str) -> None:
        """A worker's requests come as Dask events, and their replies go back as calls."""

        async def deliver(reply: Message) -> None:
            with suppress(OSError):
                await self._client.run(_deliver, self._run, encode(reply), workers=[address], on_error="ignore")

        if address not in self._channels:
            self._channels[address] = Channel(lambda reply: self._in_background(deliver(reply)), self._handlers())
        self._channels[address].receive([decode(message)])


class _Order(NamedTuple):
    encoded: bytes
    done: asyncio.Future[Done]


class Batches:
    """Gathers quick trials, since each task costs a Dask scheduler some milliseconds.

    A batch is a fifth of a second's work at most, and never so large that a thread would stand idle.
    """

    def __init__(self, send: Send, trials_a_thread: Callable[[], int]) -> None:
        self._send, self._trials_a_thread = send, trials_a_thread
        self._trial_s = math.inf
        self._waiting: list[_Order] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self, encoded: bytes) -> Done:
        if not self._waiting:
            self._start(self._send_waiting())
        order = _Order(encoded, asyncio.get_running_loop().create_future())
        self._waiting.append(order)
        return await order.done

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _start(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _send_waiting(self) -> None:
        # The trials that follow those of one batch are handed out over a few turns of the loop.
        await asyncio.sleep(0)
        waiting, self._waiting = self._waiting, []
        size = max(1, min(self._trials_a_thread(), int(_BATCH_S / self._trial_s)))
        for start in range(0, len(waiting), size):
            self._start(self._run_batch(waiting[start : start + size]))

    async def _run_batch(self, orders: list[_Order]) -> None:
        try:
            results, seconds = await self._send([order.encoded for order in orders])
        except Exception as error:
            if len(orders) > 1:
                # One of them may be what ends the workers, and should not take the others with it.
                await asyncio.gather(*(self._run_batch([order]) for order in orders))
            elif not orders[0].done.done():
                orders[0].done.set_exception(error)
            return
        self._trial_s = max(seconds, 1e-6)
        for order, result in zip(orders, results, strict=True):
            if not order.done.done():
                order.done.set_result(result)


# What follows runs on the Dask workers.


class _OpenRun:
    """A run, as a Dask worker keeps it between batches."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.batches = 0
        self.expiry: asyncio.TimerHandle | None = None


_open_runs: dict[str, _OpenRun] = {}
_starting = threading.Lock()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """Not the worker's own loop, whose heartbeat a heavy trial would stop. `_open_runs` changes only on this one."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True, name="evalrun-trials").start()
    return loop


def _on_loop(work: Coroutine[Any, Any, Result]) -> Future[Result]:
    with _starting:
        return asyncio.run_coroutine_threadsafe(work, _loop())


def _run_batch(
    run: str, suite_id: str, suite_job: _SuiteJob | None, orders: list[bytes]
) -> tuple[list[Done], float] | None:
    """The trials, run one after another, and the seconds that the last took. None asks for `suite_job`."""
    return _on_loop(_run_trials(distributed.get_worker(), run, suite_id, suite_job, orders)).result()


async def _run_trials(
    host: Any, run: str, suite_id: str, suite_job: _SuiteJob | None, orders: list[bytes]
) -> tuple[list[Done], float] | None:
    def send(message: Message) -> None:
        host.log_event(run, [host.address, encode(message).decode()])

    if run not in _open_runs or suite_id not in _open_runs[run].worker.suites:
        if suite_job is None:
            return None
        if run not in _open_runs:
            _open_runs[run] = _OpenRun(
                Worker(suite_job.job, suite_job.build_registry, Channel(send), host.state.nthreads)
            )
        _open_runs[run].worker.open_suite(suite_job.suite)
    open_run, done, started = _open_runs[run], [], time.monotonic()
    open_run.batches += 1
    try:
        for order in orders:
            started = time.monotonic()
            done.append(await open_run.worker.run(suite_id, order))
    finally:
        open_run.batches -= 1
        if open_run.expiry:
            open_run.expiry.cancel()
        open_run.expiry = _loop().call_later(_FORGOTTEN_AFTER_S, _forget, run)
    return done, time.monotonic() - started


def _forget(run: str) -> None:
    """An engine that was killed never says that its run is over."""
    if run in _open_runs and not _open_runs[run].batches:
        _on_loop(_drop_run(run))


def _deliver(run: str, reply: bytes) -> None:
    if open_run := _open_runs.get(run):
        _loop().call_soon_threadsafe(open_run.worker.channel.receive, [decode(reply)])


async def _close_suite(run: str, suite_id: str) -> None:
    if open_run := _open_runs.get(run):
        await asyncio.wrap_future(_on_loop(open_run.worker.close_suite(suite_id)))


async def _close_run(run: str) -> list[str]:
    return await asyncio.wrap_future(_on_loop(_drop_run(run)))


async def _drop_run(run: str) -> list[str]:
    open_run = _open_runs.pop(run, None)
    return await open_run.worker.close() if open_run else []
