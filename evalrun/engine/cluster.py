"""Runs trials on a Dask cluster. The engine still keeps the limits, the reply cache and the store."""

import asyncio
import logging
import math
import time
import uuid
import warnings
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import distributed
from dask.system import CPU_COUNT
from msgspec.structs import replace

from evalrun.base.errors import UsageError, describe
from evalrun.base.jsonio import decode, encode
from evalrun.base.version import VERSION
from evalrun.engine import worker
from evalrun.engine.executor import RunTrial
from evalrun.engine.job import Job, collect_sources
from evalrun.engine.services import RunServices
from evalrun.engine.session import SuiteSession
from evalrun.engine.trials import blank_trial
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import Trial
from evalrun.store.records import decode_trial

_CONNECT_S = 4.0
_FIRST_WORKER_S = 10.0
_WITHOUT_WORKERS_S = 20.0
_CLOSE_S = 10.0


class ClusterExecutor:
    def __init__(self, address: str, services: RunServices, build_registry: worker.RegistryFactory) -> None:
        self._address = address
        self._services = services
        self._build_registry = build_registry
        self._client: Any = None
        self._local: Any = None
        self._lost: str | None = None
        self._pending: set[Any] = set()
        self._chores: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        # Dask logs tracebacks for faults that become error trials or a plain message here.
        for name in ("distributed", "distributed.client", "tornado"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", message="Sending large graph")
        if self._address == "local":
            cores = min(CPU_COUNT, self._services.options.concurrency)
            self._local = await distributed.LocalCluster(
                n_workers=cores,
                threads_per_worker=math.ceil(self._services.options.concurrency / cores),
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
                asynchronous=True,
            )
        try:
            async with asyncio.timeout(_CONNECT_S + 1):
                client = distributed.Client(
                    self._local or self._address, timeout=_CONNECT_S, asynchronous=True, set_as_default=False
                )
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
        if self._local:
            await self._client.run(worker.ignore_interrupts)
        self._in_background(self._watch())

    async def stop(self) -> None:
        for chore in self._chores:
            chore.cancel()
        for part in filter(None, (self._client, self._local)):
            with suppress(Exception):
                await asyncio.wait_for(part.close(), _CLOSE_S)

    def _in_background(self, work: Any) -> None:
        self._chores.add(chore := asyncio.create_task(work))
        chore.add_done_callback(self._chores.discard)

    async def _watch(self) -> None:
        """Dask would wait for ever for a worker to come back."""
        seen = time.monotonic()
        while time.monotonic() - seen < _WITHOUT_WORKERS_S:
            await asyncio.sleep(1)
            with suppress(Exception):
                if await asyncio.wait_for(self._client.nthreads(), _CONNECT_S):
                    seen = time.monotonic()
        self._lost = f"the cluster has had no worker for {_WITHOUT_WORKERS_S:g} s"
        for waiting in self._pending:
            waiting.cancel()

    @asynccontextmanager
    async def open(self, session: SuiteSession, spend: Callable[[float], None]) -> AsyncIterator[RunTrial]:
        key, job = f"evalrun-{uuid.uuid4().hex}", self._job(session)

        async def run_trial(cell: Cell, case: Case, repeat: int) -> Trial:
            if fault := self._lost or session.broken(cell):
                return blank_trial(cell, case, repeat, fault)
            described = encode([cell.label, case, repeat])
            try:
                record, setup_cost = await self._submit(key, None, described) or await self._submit(key, job, described)
            except Exception as error:
                return blank_trial(cell, case, repeat, self._lost or f"the cluster could not run it: {describe(error)}")
            spend(setup_cost)
            return decode_trial(record)

        with suppress(Exception):
            self._client.subscribe_topic(key, lambda event: self._in_background(self._answer(*decode(event[1]))))
        try:
            yield run_trial
        finally:
            with suppress(Exception):
                self._client.unsubscribe_topic(key)
                await asyncio.wait_for(self._client.run(worker.close_suite, key, on_error="ignore"), _CLOSE_S)

    def _job(self, session: SuiteSession) -> bytes:
        services, settings = self._services, self._services.settings
        job = Job(
            version=VERSION,
            suite=replace(session.suite, cases=[]),
            options=services.options,
            settings=settings.spec.as_json(),
            settings_name=settings.name,
            folder=str(settings.folder),
            variables=services.variables.used,
            files=services.files,
            sources=collect_sources(settings.folder),
        )
        return encode(job)

    async def _submit(self, key: str, job: bytes | None, trial: bytes) -> Any:
        """Dask runs a task again when its worker dies, and one result comes back either way."""
        future = self._client.submit(worker.run_trial, key, job, self._build_registry, trial, pure=False)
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

    async def _answer(self, address: str, ticket: str, method: str, arguments: list[Any]) -> None:
        served = self._services.pacer if method == "reserve" else self._services.caching.cache
        answer = await getattr(served, method)(*arguments)
        with suppress(OSError):
            await self._client.run(worker.deliver, ticket, encode(answer), workers=[address], on_error="ignore")
