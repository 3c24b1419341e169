"""The worker's side of a cluster run: one session a suite, kept between trials."""

import asyncio
import logging
import signal
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack
from functools import cache
from typing import Any

import msgspec
from distributed import get_worker

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import decode, encode
from evalrun.base.secrets import Variables
from evalrun.base.version import VERSION
from evalrun.contracts.registry import Registry
from evalrun.engine.job import Job, install_sources
from evalrun.engine.services import RunServices
from evalrun.engine.session import SuiteSession
from evalrun.loading.settings import Settings, SettingsSpec
from evalrun.records.suite import Case
from evalrun.store.records import encode_trial

RegistryFactory = Callable[[Settings], Registry]

_lock = threading.Lock()
_hosts: dict[str, "_Host"] = {}
_answers: dict[str, Future[Any]] = {}


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """Not the worker's own loop, whose heartbeat a heavy trial would stop."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True, name="evalrun-trials").start()
    return loop


class _Engine:
    """The engine's pacer and reply cache, as a worker reaches them."""

    def __init__(self, topic: str) -> None:
        self._worker = get_worker()
        self._topic = topic

    async def _ask(self, method: str, *arguments: object) -> Any:
        ticket = uuid.uuid4().hex
        answer = _answers[ticket] = Future()
        try:
            self._worker.log_event(self._topic, encode([self._worker.address, ticket, method, arguments]).decode())
            return await asyncio.wrap_future(answer)
        finally:
            del _answers[ticket]

    async def reserve(self, name: str, interval_s: float) -> float:
        return float(await self._ask("reserve", name, interval_s))

    async def get(self, key: str) -> tuple[Any, float] | None:
        found = await self._ask("get", key)
        return found and (found[0], found[1])

    async def put(self, key: str, body: Any, seconds: float) -> None:
        await self._ask("put", key, body, seconds)


def ignore_interrupts() -> None:
    """Ctrl-C reaches a local cluster's workers too, but stopping them is for the engine."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def deliver(ticket: str, answer: bytes) -> None:
    if (waiting := _answers.get(ticket)) and not waiting.done():
        waiting.set_result(decode(answer))


class _Host:
    def __init__(self, key: str, job: Job, build_registry: RegistryFactory) -> None:
        if job.version != VERSION:
            raise TrialError(
                f"the worker has evalrun {VERSION}, and the engine {job.version}. Install the same on both."
            )
        settings = Settings(SettingsSpec.model_validate(job.settings), job.settings_name, install_sources(job))
        self._services = RunServices(
            settings, build_registry(settings), job.options, logging.getLogger("evalrun").warning
        )
        self._services.variables, self._services.files = Variables(job.variables), job.files
        self._services.pacer = engine = _Engine(key)
        self._services.use_cache(engine)
        self._session = SuiteSession(job.suite, self._services)
        self._cells = {cell.label: cell for cell in job.suite.cells}
        self._stack = AsyncExitStack()
        self._running: set[asyncio.Task[Any] | None] = set()
        self._opening: asyncio.Task[None] | None = None

    async def run(self, label: str, case: Case, repeat: int) -> tuple[bytes, float]:
        self._running.add(asyncio.current_task())
        try:
            sets_up = self._opening is None
            self._opening = self._opening or asyncio.create_task(
                self._stack.enter_async_context(self._session.opened())
            )
            await self._opening
            trial = await self._session.run(self._cells[label], case, repeat)
            return encode_trial(trial), self._session.setup_log.known_cost_usd if sets_up else 0.0
        finally:
            self._running.discard(asyncio.current_task())

    async def close(self) -> None:
        if running := [task for task in self._running if task]:
            for task in running:
                task.cancel()
            await asyncio.wait(running, timeout=1)
        await self._stack.aclose()
        await self._services.close()


def run_trial(key: str, job: bytes | None, build_registry: RegistryFactory, trial: bytes) -> tuple[bytes, float] | None:
    """The encoded trial and what setting up cost; or None, when this worker must first be sent the job."""
    with _lock:
        if key not in _hosts:
            if job is None:
                return None
            _hosts[key] = _Host(key, msgspec.json.decode(job, type=Job), build_registry)
        host, loop = _hosts[key], _loop()
    return asyncio.run_coroutine_threadsafe(
        host.run(*msgspec.json.decode(trial, type=tuple[str, Case, int])), loop
    ).result()


async def close_suite(key: str) -> None:
    if host := _hosts.pop(key, None):
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(host.close(), _loop()))
