"""What judges an output."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json
from evalrun.contracts.services import Services
from evalrun.records.suite import Case
from evalrun.records.trial import Check, Output
from evalrun.runtime.log import TrialLog


@dataclass(frozen=True)
class OracleContext:
    config: Json
    """From the suite's `oracles` entry."""
    options: Json
    """The suite's own, such as `match`."""
    services: Services


class Oracle(ABC):
    """Built once per cell. Building raises ValueError for a bad `config`."""

    kind: ClassVar[str] = "oracle"
    name: ClassVar[str]
    category: ClassVar[str] = "ANS"
    decisions: ClassVar[tuple[str, ...]] = ()
    """The kinds of suite that it can judge; empty for any."""

    def __init__(self, context: OracleContext) -> None:
        self.context = context
        self.config = context.config

    @abstractmethod
    def check(self, case: Case, output: Output) -> Awaitable[Check | None] | Check | None:
        """Judges one output. Returns None when the case asks nothing of it.

        An async method runs on the engine's loop and must not block; a plain one gets a thread.
        """

    def reported(self, output: Output, field: str) -> Any:
        """A field that the case checks. Its absence is an error, never a score."""
        value = output.get(field)
        if value is None:
            why = output.get("unreported", {}).get(field)
            raise TrialError(
                f'the target does not report "{field}"{f" ({why})" if why else ""}, which this case checks. '
                f"Report it, or pass --ignore-check {self.name}."
            )
        return value


class ModelOracle(Oracle):
    """An oracle that calls a model. Its cost is kept apart, and its verdicts outlive a rescore."""

    @abstractmethod
    def require(self, cases: Sequence[Case]) -> None:
        """Raises Unavailable when the cases need a model that is not configured."""

    @abstractmethod
    def basis(self, case: Case) -> str | None:
        """A digest of what the model is asked about the case, or None when it is asked nothing."""

    @abstractmethod
    async def judge(self, case: Case, output: Output, log: TrialLog) -> Check: ...

    def check(self, case: Case, output: Output) -> None:
        raise TypeError("a model oracle is asked through `judge`")
