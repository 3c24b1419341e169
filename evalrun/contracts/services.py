"""What a run lends to its drivers, targets, oracles and pipeline stages."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from evalrun.base.jsonio import Json
from evalrun.base.secrets import Variables
from evalrun.contracts.chat import ChatReply, ChatRequest, Role
from evalrun.contracts.entailment import EntailmentModel
from evalrun.contracts.http import Endpoint
from evalrun.contracts.registry import Registry
from evalrun.records.cell_config import CellConfig
from evalrun.records.cost import Pricing, Usage
from evalrun.runtime.log import TrialLog
from evalrun.runtime.resources import RunResources

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Models(Protocol):
    def require(self, role: Role, cell: CellConfig) -> Json:
        """Describes the models that would serve `role` under the cell's pins, making no call.

        Raises Unavailable when none is configured, and UsageError when one is configured wrongly.
        """

    def has_own(self, role: Role) -> bool:
        """Whether an entry is named for `role`, so that the default one would not have to stand in."""

    def identity(self, role: Role, cell: CellConfig) -> str | None:
        """A digest of the models that would serve `role`, which needs no key. None when the settings do not tell."""

    async def chat(self, role: Role, request: ChatRequest, log: TrialLog) -> ChatReply:
        """Makes the call under the pins of `log.cell`, and logs it with its tokens and cost.

        Raises TrialError when no model answers. A cut-off or empty reply is returned: see `defect`.
        """

    def price(self, model: str | None, usage: Usage | None, log: TrialLog, pricing: Pricing | None) -> float | None:
        """What a call that an outside target made cost, where that is known."""

    def account(self, model: str | None, usage: Usage | None, log: TrialLog, pricing: Pricing | None = None) -> None:
        """Logs a call that an outside target made, and raises TrialError if it broke the cell's pin."""


class Embedder(Protocol):
    name: str

    async def embed(self, texts: Sequence[str], log: TrialLog) -> "NDArray[np.float32]":
        """One row of unit length per text. Raises TrialError."""


class Services(Protocol):
    registry: Registry
    variables: Variables
    folder: Path
    """Where the settings file is: its paths and modules are found from here."""
    builders: dict[str, str]
    dotenv: Mapping[str, str]
    """What `.env` adds to the environment."""
    resources: RunResources
    warn: Callable[[str], None]
    warn_once: Callable[[str], None]

    @property
    def models(self) -> Models: ...

    def read_text(self, name: str) -> str:
        """A file that the settings name. What is read while planning travels to cluster workers."""

    def endpoint(self, name: str, requests_per_minute: float | None = None) -> Endpoint:
        """The HTTP layer for one entry of the settings. All callers with the same `name` share it."""

    def local_model(self, entry: str | None) -> EntailmentModel | None:
        """The judge, or that entry of the models, if it runs on this machine. Loads no model yet."""

    def embedder(self) -> Embedder:
        """Raises Unavailable unless embeddings are configured and installed. Loads no model yet."""
