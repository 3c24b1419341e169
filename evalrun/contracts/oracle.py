"""What judges an output."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic

from typing_extensions import TypeVar

from evalrun.base.errors import Unreported
from evalrun.base.jsonio import Json
from evalrun.contracts.services import Services
from evalrun.records.metrics import MetricSpec
from evalrun.records.suite import Case
from evalrun.records.trial import Check, Output
from evalrun.runtime.log import TrialLog

Judgement = Check | Mapping[str, float | None] | None
"""A verdict, which may carry values; values alone, by metric; or None when the case asks nothing of the oracle."""

OutputT = TypeVar("OutputT", bound=Mapping[str, Any], default=Output)
"""The keys of the outputs that an oracle reads, such as `Answer`. At run time an output is always a dict."""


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


class Oracle(ABC, Generic[OutputT]):
    """Built once for a run and a configuration, and shared by its cells.

    Building is for reading `config`, and raises ValueError for a bad one. `validate` builds it too, so whatever is
    slow to load belongs in `setup`. Write `check` or `check_batch`. Each of the four may be plain or async.
    """

    kind: ClassVar[str] = "oracle"
    name: ClassVar[str]
    category: ClassVar[str] = "ANS"
    decisions: ClassVar[tuple[str, ...]] = ()
    """The kinds of suite that it can judge; empty for any."""
    metrics: ClassVar[Sequence[MetricSpec] | None] = None
    """What it yields values for. Left out, its checks' score is a metric under its name."""
    batch_size = 32
    """The most outputs that `check_batch` is given at once."""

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

    def setup(self) -> Awaitable[None] | None:
        """Runs once, before the first call to the target. A UsageError stops the run; any other spoils its checks."""
        return None

    def teardown(self) -> Awaitable[None] | None:
        """Runs however the run ends, once `setup` has returned."""
        return None

    def check(self, case: Case, output: OutputT) -> Awaitable[Judgement] | Judgement:
        """Judges one output. A plain method gets a thread, and an async one the loop that users' code shares."""
        raise NotImplementedError

    def check_batch(
        self, cases: Sequence[Case], outputs: Sequence[OutputT]
    ) -> Awaitable[Sequence[Judgement]] | Sequence[Judgement]:
        """In place of `check`: a judgement for each output, in their order."""
        raise NotImplementedError

    def reported(self, output: Mapping[str, Any], field: str) -> Any:
        """A field that the case checks. Its absence is an error, never a score."""
        value = output.get(field)
        if value is None:
            why = output.get("unreported", {}).get(field)
            raise Unreported(
                f'the target does not report "{field}"{f" ({why})" if why else ""}, which this case checks. '
                f'Report it (over HTTP, set the target\'s "{field}" to its path), '
                f"or pass --ignore-check {self.name_in_suite}."
            )
        return value


class ModelOracle(Oracle[OutputT]):
    """An oracle that calls a model. Its cost is kept apart, and its verdicts outlive a rescore."""

    advisory = False
    """True for a judge that measures, and never fails a trial."""

    @property
    def offline(self) -> bool:
        """Whether its model runs in this process, so that a rescore may ask it too."""
        return False

    def may_judge(self, case: Case) -> bool:
        """Whether some output for the case would need the model."""
        return True

    @abstractmethod
    def require(self, cases: Sequence[Case]) -> None:
        """Raises Unavailable when the cases need a model that is not configured."""

    @abstractmethod
    def fingerprint(self, case: Case, output: OutputT) -> str | None:
        """A digest of the model, the prompt and the inputs; or None when no model is needed, and `check` decides."""

    def reuse(self, stored: Check, case: Case, output: OutputT, *, may_call: bool) -> Check | None:
        """The verdict that a stored one gives today, if it still holds. `may_call` is off for a rescore."""
        return stored if stored.judge_fingerprint == self.fingerprint(case, output) else None

    @abstractmethod
    async def judge(self, case: Case, output: OutputT, log: TrialLog) -> Check: ...

    async def check(self, case: Case, output: OutputT) -> Judgement:
        return None
