"""The tasks that run on a Dask worker. It keeps a run's `Worker` between them."""

import asyncio
import threading
import time
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any, NamedTuple, TypeVar

from distributed import get_worker

from evalrun.engine.signatures import RegistryFactory
from evalrun.engine.workers.worker import Done, Engine, Worker

_FORGOTTEN_AFTER_S = 600.0

Result = TypeVar("Result")


class Briefing(NamedTuple):
    """What a worker needs before its first trial of a suite."""

    job: bytes
    suite: bytes
    build_registry: RegistryFactory


class _Visit:
    """One run's stay on this worker."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.batches = 0
        self.expiry: asyncio.TimerHandle | None = None


_visits: dict[str, _Visit] = {}
_starting = threading.Lock()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """Not the worker's own loop, whose heartbeat a heavy trial would stop. `_visits` changes only on this one."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True, name="evalrun-trials").start()
    return loop


def _on_loop(work: Coroutine[Any, Any, Result]) -> Future[Result]:
    with _starting:
        return asyncio.run_coroutine_threadsafe(work, _loop())


def run_batch(
    run: str, suite_number: int, briefing: Briefing | None, orders: list[bytes]
) -> tuple[list[Done], float] | None:
    """The trials, run one after another, and the seconds that the last took. None asks for the briefing."""
    return _on_loop(_run_batch(get_worker(), run, suite_number, briefing, orders)).result()


async def _run_batch(
    host: Any, run: str, suite_number: int, briefing: Briefing | None, orders: list[bytes]
) -> tuple[list[Done], float] | None:
    def ask(ticket: int, question: bytes) -> None:
        host.log_event(run, [host.address, ticket, question.decode()])

    if run not in _visits or suite_number not in _visits[run].worker.suites:
        if briefing is None:
            return None
        if run not in _visits:
            _visits[run] = _Visit(Worker(briefing.job, briefing.build_registry, Engine(ask), host.state.nthreads))
        _visits[run].worker.open_suite(suite_number, briefing.suite)
    visit, done, started = _visits[run], [], time.monotonic()
    visit.batches += 1
    try:
        for order in orders:
            started = time.monotonic()
            done.append(await visit.worker.run(suite_number, order))
    finally:
        visit.batches -= 1
        if visit.expiry:
            visit.expiry.cancel()
        visit.expiry = _loop().call_later(_FORGOTTEN_AFTER_S, _forget, run)
    return done, time.monotonic() - started


def _forget(run: str) -> None:
    """An engine that was killed never says that its run is over."""
    if run in _visits and not _visits[run].batches:
        _on_loop(_close_run(run))


def deliver(run: str, ticket: int, answer: bytes) -> None:
    if visit := _visits.get(run):
        _loop().call_soon_threadsafe(visit.worker.engine.deliver, ticket, answer)


async def close_suite(run: str, number: int) -> None:
    if visit := _visits.get(run):
        await asyncio.wrap_future(_on_loop(visit.worker.close_suite(number)))


async def close_run(run: str) -> list[str]:
    return await asyncio.wrap_future(_on_loop(_close_run(run)))


async def _close_run(run: str) -> list[str]:
    visit = _visits.pop(run, None)
    return await visit.worker.close() if visit else []
