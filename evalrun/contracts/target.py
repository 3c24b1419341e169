"""The seam between a driver and the system under test."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from evalrun.base.jsonio import Json
from evalrun.base.schema import Model
from evalrun.contracts.requests import Request, RequestKind
from evalrun.contracts.services import Services
from evalrun.records.cell_config import CellConfig
from evalrun.records.corpus import Corpus
from evalrun.runtime.log import TrialLog


class TargetSpec(Model):
    """An entry under `targets:` in the settings. Each type of target extends it."""

    type: str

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
