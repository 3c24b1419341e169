"""A worker's part of a run, in the pool or on a Dask cluster, and what the engine sends it."""

import asyncio
import importlib
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, Record, decode, digest, encode
from evalrun.base.secrets import Variables, redact
from evalrun.base.version import VERSION
from evalrun.engine.calling import failed_call, spoil
from evalrun.engine.options import RunOptions
from evalrun.engine.services import RegistryFactory, RunServices
from evalrun.engine.session import SuiteSession
from evalrun.loading.settings import Settings, SettingsSpec
from evalrun.records.suite import Case, Cell, Suite
from evalrun.records.trial import Trial
from evalrun.runtime.channel import Channel, Handlers
from evalrun.runtime.imports import project_modules
from evalrun.store.records import decode_trial, encode_trial, output_holds_secret

_decode_order = msgspec.json.Decoder(tuple[str, Case, int, Trial | None]).decode
_installed: dict[str, tuple[str, Path]] = {}
"""On a worker, by the engine's folder: a digest of the code last sent, and where it is."""


class Job(Record):
    """All that a worker with no shared disk needs, and that is the same for all of a run's suites."""

    version: str
    options: RunOptions
    workers: int
    only_helps: bool
    settings: Json
    settings_name: str
    folder: str
    dotenv: dict[str, str]
    variables: dict[str, str]
    files: dict[str, str]
    sources: dict[str, bytes]


def encode_job(services: RunServices, workers: int, sources: dict[str, bytes], *, only_helps: bool = False) -> bytes:
    settings = services.settings
    job = Job(
        version=VERSION,
        options=services.options,
        workers=workers,
        only_helps=only_helps,
        settings=settings.spec.as_json(),
        settings_name=settings.name,
        folder=str(settings.folder),
        dotenv=settings.dotenv,
        variables=services.variables.used,
        files={} if only_helps else services.files,
        sources=sources,
    )
    return encode(job)


def encode_suite(suite: Suite) -> bytes:
    """Without its cases: each travels with its trial."""
    return encode(replace(suite, cases=[]))


def collect_sources(services: RunServices) -> dict[str, bytes]:
    """The Python files of the project's modules that the run has imported, by relative path."""
    folder = services.folder
    files: set[Path] = set()
    for module in project_modules(folder) | services.resources.modules:
        files.update(module.rglob("*.py") if module.is_dir() else ())
        # A function may import its neighbours only when it is called.
        files.update(module.parent.glob("*.py"), folder.glob("*.py"))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in sorted(files)}


class Done(NamedTuple):
    record: bytes
    setup_cost_usd: float
    """What the suite's set-up cost on this worker, with the first trial that it reports."""
    notes: list[str]


class WorkerExecutor(ABC):
    """The engine's side of a run on workers. Each stage of a trial is an order to one of them."""

    def __init__(self, services: RunServices) -> None:
        self._services = services
        self._spend: dict[str, Callable[[float], None]] = {}
        self._begun: set[tuple[Any, ...]] = set()

    def _handlers(self) -> Handlers:
        """What a worker may ask of the engine, which keeps the pace and the reply cache for all of them."""
        handlers: dict[str, Callable[..., Any]] = {"reserve": self._services.pacer.reserve, "begin": self._begin}
        if cache := self._services.caching.cache:
            handlers.update(get=cache.get, put=cache.put)
        return handlers

    def _begin(self, *trial: object) -> bool:
        """True only the first time, for a trial that must not be made twice when its worker is lost."""
        is_first = trial not in self._begun
        self._begun.add(trial)
        return is_first

    @abstractmethod
    async def _send(self, suite: Suite, order: bytes) -> Done:
        """Raises TrialError."""

    @abstractmethod
    async def _close_suite(self, suite: Suite) -> None: ...

    @asynccontextmanager
    async def open(self, session: SuiteSession, spend: Callable[[float], None]) -> AsyncIterator[None]:
        self._spend[session.suite.id] = spend
        try:
            yield
        finally:
            await self._close_suite(session.suite)

    async def call(self, session: SuiteSession, cell: Cell, case: Case, repeat: int) -> Trial:
        if fault := session.broken(cell):
            await asyncio.sleep(0)  # Ctrl-C needs the loop.
            return failed_call(cell, case, repeat, fault)
        try:
            return await self._order(session.suite, encode([cell.label, case, repeat, None]))
        except TrialError as error:
            return failed_call(cell, case, repeat, str(error))

    async def score(self, session: SuiteSession, cell: Cell, case: Case, trial: Trial) -> Trial:
        try:
            scored = await self._order(session.suite, encode([cell.label, case, trial.repeat, trial]))
        except TrialError as error:
            return spoil(replace(trial, checks=(), values={}, score=None, blame=None), "score", str(error))
        scored.output = trial.output
        return scored

    async def _order(self, suite: Suite, order: bytes) -> Trial:
        done = await self._send(suite, order)
        if done.setup_cost_usd:
            self._spend[suite.id](done.setup_cost_usd)
        for note in done.notes:
            self._services.warn_once(note)
        return decode_trial(done.record)


class _Engine:
    """The worker's end of `WorkerExecutor._handlers`."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    async def reserve(self, name: str, interval_s: float) -> float:
        return float(await self._channel.ask("reserve", name, interval_s))

    async def get(self, key: str) -> tuple[Any, float] | None:
        found = await self._channel.ask("get", key)
        return found and (found[0], found[1])

    async def put(self, key: str, body: Any, seconds: float) -> None:
        await self._channel.ask("put", key, body, seconds)


class Worker:
    def __init__(self, encoded_job: bytes, build_registry: RegistryFactory, channel: Channel, concurrency: int) -> None:
        """`concurrency` is the most trials that this worker can be given at once."""
        version = decode(encoded_job)["version"]
        if version != VERSION:
            raise TrialError(f"the worker has evalrun {VERSION}, and the engine {version}. Install the same on both.")
        job = msgspec.json.decode(encoded_job, type=Job)
        job.options.concurrency = min(concurrency, job.options.concurrency)
        spec = SettingsSpec.model_validate(job.settings)
        settings = Settings(spec, job.settings_name, _install_sources(job), dotenv=job.dotenv)
        self.channel = channel
        self.suites: dict[str, _OpenSuite] = {}
        self._notes: list[str] = []
        self._services = services = RunServices(settings, build_registry(settings), job.options, self._notes.append)
        services.variables = Variables(job.variables)
        services.files = job.files
        services.pacer = engine = _Engine(channel)
        services.resources.workers = job.workers
        services.use_cache(engine)
        if not job.only_helps:
            services.warm_up()

    def open_suite(self, encoded: bytes) -> None:
        suite = msgspec.json.decode(encoded, type=Suite)
        self.suites[suite.id] = _OpenSuite(suite, self._services, self.channel)

    async def run(self, suite_id: str, order: bytes) -> Done:
        suite = self.suites[suite_id]
        return Done(await suite.run(*_decode_order(order)), suite.take_setup_cost(), self._take_notes())

    async def close_suite(self, suite_id: str) -> None:
        if suite := self.suites.pop(suite_id, None):
            await suite.close()

    async def close(self) -> list[str]:
        """Returns its last notes."""
        for suite_id in list(self.suites):
            await self.close_suite(suite_id)
        await self._services.close()
        return self._take_notes()

    def _take_notes(self) -> list[str]:
        notes = [redact(note) for note in self._notes]
        del self._notes[: len(notes)]
        return notes


class _OpenSuite:
    """It is set up when its first trial comes."""

    def __init__(self, suite: Suite, services: RunServices, channel: Channel) -> None:
        self._session = SuiteSession(suite, services)
        self._channel = channel
        self._cells = {cell.label: cell for cell in suite.cells}
        self._stack = AsyncExitStack()
        self._running: set[asyncio.Task[Any] | None] = set()
        self._oracles_ready: asyncio.Task[None] | None = None
        self._targets_ready: asyncio.Task[None] | None = None
        self._reported_usd = 0.0

    async def run(self, label: str, case: Case, repeat: int, trial: Trial | None) -> bytes:
        """Scores `trial`, and returns it without the output that the engine has. With none, it makes the call."""
        self._running.add(task := asyncio.current_task())
        try:
            self._oracles_ready = self._oracles_ready or asyncio.create_task(self._session.set_up_oracles())
            await self._oracles_ready
            scorer = self._session.scorers[label]
            if trial:
                return encode_trial(replace(await scorer.score(case, trial), output=None))
            trial = await self._call(self._cells[label], case, repeat)
            # A secret is masked on the way back, and the output could then not be scored as it was given.
            if trial.awaits_scoring and (scorer.is_brief(case) or output_holds_secret(trial)):
                trial = await scorer.score(case, trial)
            return encode_trial(trial)
        finally:
            self._running.discard(task)

    async def _call(self, cell: Cell, case: Case, repeat: int) -> Trial:
        if self._targets_ready is None:
            self._targets_ready = asyncio.create_task(self._stack.enter_async_context(self._session.opened()))
        await self._targets_ready
        may_repeat = self._session.callers[cell.label].may_repeat(case)
        if not may_repeat and not await self._channel.ask("begin", cell.suite, cell.label, case.id, repeat):
            return failed_call(cell, case, repeat, "its worker was lost, and it may have acted, so it is not repeated")
        called = await self._session.call(cell, case, repeat)
        return called if isinstance(called, Trial) else await called()

    def take_setup_cost(self) -> float:
        before, self._reported_usd = self._reported_usd, self._session.setup_log.known_cost_usd
        return self._reported_usd - before

    async def close(self) -> None:
        if running := [task for task in self._running if task]:
            for task in running:
                task.cancel()
            await asyncio.wait(running, timeout=1)
        await self._stack.aclose()


def _install_sources(job: Job) -> Path:
    """Returns the folder to import from. Modules of an earlier run are forgotten once their code has changed."""
    version = digest(job.sources)
    known, folder = _installed.get(job.folder, ("", Path(job.folder)))
    if known == version or not job.sources:
        return folder
    # The original folder is better when the worker can see it: data files may stand beside the code.
    folder = Path(job.folder)
    if not all(
        (folder / name).is_file() and (folder / name).read_bytes() == code for name, code in job.sources.items()
    ):
        folder = Path(tempfile.mkdtemp(prefix="evalrun-"))
        for name, code in job.sources.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(code)
    roots = {name.partition("/")[0].removesuffix(".py") for name in job.sources}
    roots |= {module.stem for _, earlier in _installed.values() for module in project_modules(earlier)}
    for name in [name for name in sys.modules if name.partition(".")[0] in roots]:
        del sys.modules[name]
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    _installed.clear()
    _installed[job.folder] = (version, folder)
    return folder
