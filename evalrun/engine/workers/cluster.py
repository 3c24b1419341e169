"""Runs trials on a Dask cluster. The engine still keeps the limits, the reply cache and the store."""

import asyncio
import itertools
import logging
import math
import time
import uuid
import warnings
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import distributed

from evalrun.base.errors import UsageError, describe
from evalrun.engine.services import RunServices
from evalrun.engine.session import SuiteSession
from evalrun.engine.signatures import RegistryFactory, RunTrial
from evalrun.engine.trials import blank_trial
from evalrun.engine.workers import dask_worker
from evalrun.engine.workers.batches import Batches
from evalrun.engine.workers.job import collect_sources, encode_job, encode_suite
from evalrun.engine.workers.worker import answer_worker, encode_order
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import Trial

_CONNECT_S = 4.0
_FIRST_WORKER_S = 10.0
_WITHOUT_WORKERS_S = 20.0
_CLOSE_S = 10.0


class ClusterExecutor:
    def __init__(self, address: str, services: RunServices, build_registry: RegistryFactory) -> None:
        self._address = address
        self._services = services
        self._build_registry = build_registry
        self._client: Any = None
        self._run = f"evalrun-{uuid.uuid4().hex}"
        self._job = b""
        self._threads = 1
        self._suite_numbers = itertools.count()
        self._lost: str | None = None
        self._pending: set[Any] = set()
        self._chores: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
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
        self._services.hosting.close()
        self._client.subscribe_topic(self._run, lambda event: self._in_background(self._answer(*event[1])))
        self._in_background(self._watch())

    async def stop(self) -> None:
        for chore in self._chores:
            chore.cancel()
        if self._job and not self._lost:
            for note in itertools.chain(*await self._on_every_worker(dask_worker.close_run)):
                self._services.hosting.warn_once(note)
        if self._client:
            with suppress(Exception):
                await asyncio.wait_for(self._client.close(), _CLOSE_S)

    def _in_background(self, work: Any) -> None:
        self._chores.add(chore := asyncio.create_task(work))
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

    @asynccontextmanager
    async def open(self, session: SuiteSession, spend: Callable[[float], None]) -> AsyncIterator[RunTrial]:
        number = next(self._suite_numbers)
        briefing = dask_worker.Briefing(self._job, encode_suite(session.suite), self._build_registry)

        async def send(orders: list[bytes]) -> Any:
            return await self._submit(number, None, orders) or await self._submit(number, briefing, orders)

        batches = Batches(send, lambda: math.ceil(self._services.options.concurrency / self._threads))

        async def run_trial(cell: Cell, case: Case, repeat: int) -> Trial:
            if fault := self._lost or session.broken(cell):
                return blank_trial(cell, case, repeat, fault)
            try:
                done = await batches.run(encode_order(cell, case, repeat))
            except Exception as error:
                return blank_trial(cell, case, repeat, self._lost or f"the cluster could not run it: {describe(error)}")
            return done.hand_in(spend, self._services)

        try:
            yield run_trial
        finally:
            batches.cancel()
            await self._on_every_worker(dask_worker.close_suite, number)

    async def _on_every_worker(self, task: Callable[..., object], *arguments: object) -> list[Any]:
        with suppress(Exception):
            results = await asyncio.wait_for(self._client.run(task, self._run, *arguments, on_error="ignore"), _CLOSE_S)
            return list(results.values())
        return []

    async def _submit(self, suite_number: int, briefing: dask_worker.Briefing | None, orders: list[bytes]) -> Any:
        """Dask runs a task again when its worker dies, and one result comes back either way."""
        if self._lost:
            raise ConnectionError(self._lost)
        future = self._client.submit(dask_worker.run_batch, self._run, suite_number, briefing, orders, pure=False)
        self._pending.add(waiting := asyncio.ensure_future(future.result()))
        try:
            await asyncio.wait([waiting])
            if waiting.cancelled():
                raise ConnectionError("its task was cancelled")
            return waiting.result()
        finally:
            self._pending.discard(waiting)
            waiting.cancel()
            future.release()

    async def _answer(self, address: str, ticket: int, question: str) -> None:
        answer = await answer_worker(self._services, question.encode())
        with suppress(OSError):
            await self._client.run(dask_worker.deliver, self._run, ticket, answer, workers=[address], on_error="ignore")
