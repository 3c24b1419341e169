"""A worker's part of a run, whether it belongs to the pool or to a Dask cluster."""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Any, NamedTuple

import msgspec

from evalrun.base.errors import StorageError, TrialError
from evalrun.base.jsonio import decode, encode
from evalrun.base.secrets import Variables, redact
from evalrun.base.version import VERSION
from evalrun.engine.services import RunServices
from evalrun.engine.session import SuiteSession
from evalrun.engine.signatures import RegistryFactory
from evalrun.engine.workers.job import Job, install_sources
from evalrun.loading.settings import Settings, SettingsSpec
from evalrun.records.suite import Case, Cell, Suite
from evalrun.records.trial import Trial
from evalrun.store.records import decode_trial, encode_trial

_decode_order = msgspec.json.Decoder(tuple[str, Case, int]).decode


def encode_order(cell: Cell, case: Case, repeat: int) -> bytes:
    return encode([cell.label, case, repeat])


class Done(NamedTuple):
    record: bytes
    setup_cost_usd: float
    """What the suite's set-up cost on this worker, with the first trial that it reports."""
    notes: list[str]

    def hand_in(self, spend: Callable[[float], None], services: RunServices) -> Trial:
        """On the engine's side."""
        spend(self.setup_cost_usd)
        for note in self.notes:
            services.hosting.warn_once(note)
        return decode_trial(self.record)


class Engine:
    """The engine's pacer and reply cache, as a worker reaches them."""

    def __init__(self, send: Callable[[int, bytes], None]) -> None:
        self._send = send
        self._tickets = itertools.count()
        self._answers: dict[int, asyncio.Future[Any]] = {}

    async def _ask(self, method: str, *arguments: object) -> Any:
        answer = self._answers[ticket := next(self._tickets)] = asyncio.get_running_loop().create_future()
        try:
            self._send(ticket, encode([method, arguments]))
            result, problem = await answer
        finally:
            del self._answers[ticket]
        if problem:
            raise StorageError(problem)
        return result

    def deliver(self, ticket: int, answer: bytes) -> None:
        if (waiting := self._answers.get(ticket)) and not waiting.done():
            waiting.set_result(decode(answer))

    async def reserve(self, name: str, interval_s: float) -> float:
        return float(await self._ask("reserve", name, interval_s))

    async def get(self, key: str) -> tuple[Any, float] | None:
        found = await self._ask("get", key)
        return found and (found[0], found[1])

    async def put(self, key: str, body: Any, seconds: float) -> None:
        await self._ask("put", key, body, seconds)


async def answer_worker(services: RunServices, question: bytes) -> bytes:
    """The engine's end of `Engine`."""
    method, arguments = decode(question)
    served = services.pacer if method == "reserve" else services.caching.cache
    try:
        return encode([await getattr(served, method)(*arguments), None])
    except StorageError as error:
        return encode([None, str(error)])


class _OpenSuite:
    """It is set up when its first trial comes."""

    def __init__(self, suite: Suite, services: RunServices) -> None:
        self._session = SuiteSession(suite, services)
        self._cells = {cell.label: cell for cell in suite.cells}
        self._stack = AsyncExitStack()
        self._running: set[asyncio.Task[Any] | None] = set()
        self._opening: asyncio.Task[None] | None = None
        self._reported_usd = 0.0

    async def run(self, label: str, case: Case, repeat: int) -> bytes:
        self._running.add(task := asyncio.current_task())
        try:
            if self._opening is None:
                self._opening = asyncio.create_task(self._stack.enter_async_context(self._session.opened()))
            await self._opening
            return encode_trial(await self._session.run(self._cells[label], case, repeat))
        finally:
            self._running.discard(task)

    def take_setup_cost(self) -> float:
        before, self._reported_usd = self._reported_usd, self._session.setup_log.known_cost_usd
        return self._reported_usd - before

    async def close(self) -> None:
        if running := [task for task in self._running if task]:
            for task in running:
                task.cancel()
            await asyncio.wait(running, timeout=1)
        await self._stack.aclose()


class Worker:
    def __init__(self, encoded_job: bytes, build_registry: RegistryFactory, engine: Engine, concurrency: int) -> None:
        """`concurrency` is the most trials that this worker can be given at once."""
        version = decode(encoded_job)["version"]
        if version != VERSION:
            raise TrialError(f"the worker has evalrun {VERSION}, and the engine {version}. Install the same on both.")
        job = msgspec.json.decode(encoded_job, type=Job)
        job.options.concurrency = min(concurrency, job.options.concurrency)
        spec = SettingsSpec.model_validate(job.settings)
        settings = Settings(spec, job.settings_name, install_sources(job), dotenv=job.dotenv)
        self.engine = engine
        self.suites: dict[int, _OpenSuite] = {}
        self._notes: list[str] = []
        self._services = services = RunServices(settings, build_registry(settings), job.options, self._notes.append)
        services.variables, services.files, services.pacer = Variables(job.variables), job.files, engine
        services.hosting.workers = job.workers
        services.use_cache(engine)
        services.warm_up()

    def open_suite(self, number: int, encoded: bytes) -> None:
        self.suites[number] = _OpenSuite(msgspec.json.decode(encoded, type=Suite), self._services)

    async def run(self, suite_number: int, order: bytes) -> Done:
        suite = self.suites[suite_number]
        return Done(await suite.run(*_decode_order(order)), suite.take_setup_cost(), self._take_notes())

    async def close_suite(self, number: int) -> None:
        if suite := self.suites.pop(number, None):
            await suite.close()

    async def close(self) -> list[str]:
        """Returns its last notes."""
        for number in list(self.suites):
            await self.close_suite(number)
        await self._services.close()
        return self._take_notes()

    def _take_notes(self) -> list[str]:
        return [redact(self._notes.pop(0)) for _ in range(len(self._notes))]
