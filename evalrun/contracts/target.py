"""The seam between a driver and the system under test."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, Field

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json
from evalrun.base.schema import Duration, Model, Text
from evalrun.contracts.requests import Request, RequestKind
from evalrun.contracts.services import Services
from evalrun.records.cell_config import CellConfig
from evalrun.records.corpus import Corpus
from evalrun.runtime.log import TrialLog


class _Words(list[str]):
    """Marks a command of evalrun's to run. A plugin's spec may have a `setup` of its own, which is left to it."""


Command = Annotated[list[Text], Field(min_length=1), AfterValidator(_Words)]


class TargetSpec(Model):
    """An entry under `targets:` in the settings. Each type of target extends it."""

    type: str
    setup: Command | None = None
    teardown: Command | None = None
    setup_timeout: Duration | None = None

    not_identity: ClassVar[set[str]] = set()
    """The fields that do not change what the target replies, so that editing them keeps a run resumable."""


@dataclass(frozen=True)
class TargetContext:
    name: str
    place: str
    """Where the target is defined, for messages."""
    request_kind: RequestKind
    suite_id: str
    data: Json
    """What the suite gives every request, such as `story`."""
    cell_keys: Sequence[str]
    """The keys that a cell of this kind of suite can have."""
    services: Services
    corpus: Corpus | None = None


@dataclass(frozen=True)
class Readiness:
    identity: Any = None
    """Whatever, beyond the target's spec, decides its replies. When it changes, no trial is reused."""
    unavailable_plugins: Sequence[str] = ()
    sent: str | None = None
    """A digest of what its requests tell the system about this cell, where that is known."""
    placeholders: Sequence[str] | None = None
    """What of a request it passes on, such as `history`. None when it hands over the whole request."""


class Target(ABC):
    """Built once per suite from a serialisable spec. Building makes no call, and raises UsageError."""

    kind: ClassVar[str] = "target"
    name: ClassVar[str]
    serves: ClassVar[frozenset[RequestKind]] = frozenset({"question", "decision", "prompt"})
    spec_model: ClassVar[type[TargetSpec]] = TargetSpec
    sets_up_in_process = False
    """True when what `cell_setup` makes is in memory, where a scheduler's workers would not find it."""
    calls_in_process = False
    """True when it calls a user's function in evalrun's own process."""
    receives_traces = False
    """True when it listens for spans, which one process alone can do."""

    calls_from_any_process = False
    """Whether a copy in a helper process does as well, and costs nothing to make."""

    def __init__(self, spec: Any, context: TargetContext) -> None:
        self.spec = spec
        self.context = context

    @classmethod  # noqa: B027 - optional
    def warm_up(cls, spec: Any, services: Services) -> None:
        """May begin something slow and harmless, before it is known that the run uses this target."""

    def check(self, cell: CellConfig) -> Readiness:
        """Makes sure, with no call, that it can serve the cell. Raises UsageError or Unavailable."""
        return Readiness()

    def hosted(self) -> AbstractAsyncContextManager[object]:
        """Held once, on the machine that hands out the work, while the suite runs."""
        return nullcontext()

    def cell_setup_key(self, cell: CellConfig) -> Json:
        """What `cell_setup` comes to for this cell, or nothing. Cells with one key share it. Raises UsageError."""
        commands = {name: _command(self, name, cell) for name in ("setup", "teardown")}
        return {name: words for name, words in commands.items() if words}

    @asynccontextmanager
    async def cell_setup(self, cell: CellConfig, limit_s: float) -> AsyncIterator[None]:
        """Held on the machine that hands out the work, while the cells with this one's key run, and no others."""
        from evalrun.runtime.commands import started

        services = self.context.services
        # What a set-up leaves running in the background lives until after the teardown.
        with ExitStack() as processes:

            async def run(name: str) -> None:
                if words := _command(self, name, cell):
                    await processes.enter_context(started(words, services.folder, services.dotenv)).finish(limit_s)

            try:
                await run("setup")
                yield
            finally:
                try:
                    await run("teardown")
                except TrialError as error:
                    services.warn(f"{self.context.place}.teardown failed: {error}")

    async def __aenter__(self) -> Self:
        """Entered in every process that runs trials."""
        return self

    async def __aexit__(self, *exception: object) -> None:  # noqa: B027 - optional
        pass

    async def prepare(self, cells: Sequence[CellConfig], log: TrialLog) -> None:  # noqa: B027 - optional
        """Does the work that must not count as any trial's latency."""

    @abstractmethod
    async def respond(self, request: Request, log: TrialLog) -> Json:
        """Returns `answer`, `context` and `intents` for a question, `answers` for a decision, or `reply`.

        A field that it does not report is left out, and `unreported` may say why, by field.
        """


def _command(target: Target, name: str, cell: CellConfig) -> list[str]:
    written = getattr(target.spec, name, None)
    if not isinstance(written, _Words):
        return []
    from evalrun.runtime.commands import filled_in

    return filled_in(written, cell, target.context.services.variables, f"{target.context.place}.{name}")
