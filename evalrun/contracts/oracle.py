"""What judges an output."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json
from evalrun.contracts.services import Services
from evalrun.records.metrics import MetricSpec
from evalrun.records.suite import Case
from evalrun.records.trial import Check, Output
from evalrun.runtime.log import TrialLog

Judgement = Check | Mapping[str, float | None] | None
"""A verdict, which may carry values; values alone, by metric; or None when the case asks nothing of the oracle."""


@dataclass(frozen=True)
class OracleContext:
    config: Json
    """From the suite's `oracles` entry."""
    options: Json
    """The suite's own, such as `match`."""
    services: Services
    name: str = ""
    """The entry's `name`, or else its type."""
    metrics: Sequence[MetricSpec] = ()
    """Those of its metrics that this run computes."""


class Oracle(ABC):
    """Built once per cell. Building raises ValueError for a bad `config`."""

    kind: ClassVar[str] = "oracle"
    name: ClassVar[str]
    category: ClassVar[str] = "ANS"
    decisions: ClassVar[tuple[str, ...]] = ()
    """The kinds of suite that it can judge; empty for any."""
    metrics: ClassVar[Sequence[MetricSpec] | None] = None
    """What it yields values for. Left out, its checks' score is a metric under its name."""

    def __init__(self, context: OracleContext) -> None:
        self.context = context
        self.config = context.config

    @property
    def name_in_suite(self) -> str:
        return self.context.name or self.name

    @classmethod
    def declared_metrics(cls, name: str, config: Json) -> Sequence[MetricSpec] | None:
        """For an oracle whose metrics depend on its entry in the suite."""
        return cls.metrics

    @classmethod
    def metric_called(cls, name: str) -> MetricSpec | None:
        """For a family of metrics too large to declare, such as recall@K."""
        return None

    @classmethod
    def embed_files(cls, config: Json, read_text: Callable[[str], str]) -> Json:
        """`config` with the text of the files that it names, so that it can be stored and sent to workers."""
        return config

    @abstractmethod
    def check(self, case: Case, output: Output) -> Awaitable[Judgement] | Judgement:
        """Judges one output.

        An async method runs on the engine's loop and must not block; a plain one gets a thread.
        """

    def reported(self, output: Output, field: str) -> Any:
        """A field that the case checks. Its absence is an error, never a score."""
        value = output.get(field)
        if value is None:
            why = output.get("unreported", {}).get(field)
            raise TrialError(
                f'the target does not report "{field}"{f" ({why})" if why else ""}, which this case checks. '
                f'Report it (over HTTP, set the target\'s "{field}" to its path), '
                f"or pass --ignore-check {self.name_in_suite}."
            )
        return value


class ModelOracle(Oracle):
    """An oracle that calls a model. Its cost is kept apart, and its verdicts outlive a rescore."""

    advisory = False
    """True for a judge that measures, and never fails a trial."""

    @abstractmethod
    def require(self, cases: Sequence[Case]) -> None:
        """Raises Unavailable when the cases need a model that is not configured."""

    @abstractmethod
    def fingerprint(self, case: Case, output: Output) -> str | None:
        """A digest of the model, the prompt and the inputs; or None when no model is needed, and `check` decides."""

    def reuse(self, stored: Check, case: Case, output: Output, *, may_call: bool) -> Check | None:
        """The verdict that a stored one gives today, if it still holds. `may_call` is off for a rescore."""
        return stored if stored.judge_fingerprint == self.fingerprint(case, output) else None

    @abstractmethod
    async def judge(self, case: Case, output: Output, log: TrialLog) -> Check: ...

    async def check(self, case: Case, output: Output) -> Judgement:
        return None
