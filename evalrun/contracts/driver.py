"""The seam between the engine and a kind of decision."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, TypeVar

from pydantic import BaseModel

from evalrun.base.jsonio import Json
from evalrun.contracts.requests import RequestKind
from evalrun.contracts.services import Services
from evalrun.contracts.specs import CellSpec, SuiteSpec
from evalrun.contracts.target import Readiness, Target
from evalrun.records.corpus import Corpus
from evalrun.records.metrics import Metric, MetricSpec, Scorecard
from evalrun.records.suite import Case, Cell, Suite, SuiteHeader
from evalrun.records.trial import Check, Output, TrialSummary
from evalrun.runtime.log import LateReport, TrialLog

ModelT = TypeVar("ModelT", bound=BaseModel)


class Columns(Protocol):
    """How the rows of a spreadsheet become cases."""

    known: Sequence[str]
    required: Sequence[str]

    def to_record(self, row: Mapping[str, str], others: Mapping[str, str]) -> Json: ...


class SuiteSource(Protocol):
    """A suite's files. Problems are collected, not raised, so that the user sees them all at once.

    `key` is the key of the suite file that names the file, and a place reads like "cases.jsonl: line 4".
    """

    has_added_metrics: bool
    """The suite or the flags name a metric beyond the driver's, so a case needs no check of its own."""
    has_own_scoring: bool
    """It names an oracle or a metric of the user's, which may read any of a case's metadata."""
    narrowed: bool
    """Flags choose among the cases or cells, or set the repeats, so the suite's own size is not the run's."""
    built_in_oracles: Collection[str]
    """Of the built-in oracles that give way to a user's of the same name, those that did not have to."""

    def place(self, key: str) -> str: ...

    def exists(self, name: str) -> bool: ...

    def text(self, name: str, key: str) -> str | None: ...

    def document(self, name: str, key: str) -> tuple[str, Any] | None: ...

    def records(self, name: str, key: str, columns: Columns | None = None) -> Iterator[tuple[str, Any]]: ...

    def corpus(self, name: str, key: str) -> Corpus | None: ...

    def listed(
        self, inline: Sequence[Any], key: str, file: str | None, columns: Columns | None = None
    ) -> Iterator[tuple[str, Any]]:
        """The records under `key` in the suite file, then those of the file that `<key>File` names."""

    def parse(self, model: type[ModelT], value: Any, place: str) -> ModelT | None: ...

    def claim(self, identifier: str, place: str) -> bool:
        """Notes a case's id, and reports it if it was seen before."""

    def problem(self, place: str, message: str) -> None: ...

    def warn(self, message: str) -> None: ...


@dataclass
class Content:
    """What a driver finds in a suite's files. See `Suite` for `data` and `options`."""

    cases: list[Case]
    data: Json = field(default_factory=dict)
    options: Json = field(default_factory=dict)
    metrics: Sequence[str] = ()
    """Metrics that these cases call for, computed without being named."""
    corpus: Corpus | None = None
    idle_oracles: Sequence[str] = ()
    """Those of the driver's oracles of which no case asks anything. They are neither imported nor asked."""
    columns: Sequence[str] = ()
    """Built-in metrics that these cases call for, and that the table shows unless the user chooses its columns."""
    side_metrics: Sequence[str] = ()
    """Built-in metrics that are computed beside those columns, and get none of their own."""


@dataclass(frozen=True)
class Unjudged:
    """Trials of which a metric alone can say whether they are good enough."""

    metric: str
    trials: Sequence[TrialSummary]
    reason: str
    """Such as "a long reference gets no pass or fail"."""
    remedies: str


@dataclass(frozen=True)
class DefaultCell:
    spec: CellSpec
    reference: bool = False


class Driver(ABC):
    """Turns a trial into exactly one decision by the target. It keeps no state but its fixtures.

    `run` may raise: the engine makes NothingToDecide a skip, and anything else an error trial.
    """

    kind: ClassVar[str] = "driver"
    name: ClassVar[str]
    request_kind: ClassVar[RequestKind]
    suite_model: ClassVar[type[SuiteSpec]]
    cell_model: ClassVar[type[CellSpec]] = CellSpec
    case_model: ClassVar[type[BaseModel] | None] = None
    """For the JSON Schema, when cases may stand in the suite file."""
    oracles: ClassVar[dict[str, float]]
    """The oracles that always apply, with their default weights."""
    metrics: ClassVar[tuple[MetricSpec, ...]] = ()
    cancellable: ClassVar[bool] = True
    """When False, a trial that runs out of time is left behind instead of being waited for."""
    calls_from_any_process: ClassVar[bool] = False
    """Whether its `setup` is cheap enough to be repeated in helper processes, which then share a long run's calls."""

    @abstractmethod
    def load(self, spec: Any, source: SuiteSource) -> Content:
        """Reads the cases. It may add to `spec` what other files say about cells, repeats and oracles."""

    def default_cells(self, spec: Any, target_type: str) -> list[DefaultCell]:
        """The cells of a suite that names none."""
        return [DefaultCell(self.cell_model.model_validate({"label": "default"}))]

    def validate(self, suite: Suite) -> list[str]:
        """Warnings that take too long to look for on every run."""
        return []

    def check(self, suite: Suite, cell: Cell, target: Target, services: Services) -> Readiness:
        """Makes sure, with no call, that the cell can run. Raises UsageError or Unavailable."""
        return target.check(cell.view())

    async def setup(self, suite: Suite, services: Services, log: TrialLog) -> Any:
        """Returns the fixtures that the suite's trials share."""
        return None

    @abstractmethod
    async def run(self, suite: Suite, case: Case, target: Target, fixtures: Any, log: TrialLog) -> Output: ...

    async def add_late_report(
        self, suite: Suite, case: Case, output: Output, report: LateReport, *, has_failed: bool
    ) -> Output:
        """Completes what `run` returned, or left behind when it failed. Raises TrialError."""
        await report.add_to([output], has_failed=has_failed)
        return output

    def may_repeat(self, case: Case) -> bool:
        """False when a request that arrives twice may do something twice. Once it has arrived, it is not retried."""
        return True

    async def teardown(self, fixtures: Any) -> None:  # noqa: B027 - optional
        """Runs however the suite ends, once `setup` has returned."""

    def interpret(self, suite: Suite, cell: Cell, case: Case, output: Output) -> Json | None:
        """Adds to `output` what follows from the suite's options, and returns the trial's facts.

        It runs again when a stored trial is rescored.
        """
        return None

    def session_turns(self, case: Case, output: Output) -> Sequence[tuple[Case, Output]]:
        """For a case that is a session: each turn as a case with its output, for the oracles to judge in turn."""
        return ()

    def values(self, case: Case, trial: TrialSummary) -> dict[str, float]:
        """A trial's value for each of `metrics` that is `per_case`, from its checks and facts."""
        return {}

    def rates_at_stake(self, suite: SuiteHeader, cell: Cell, case: Case) -> Iterable[str]:
        """The rates, beyond `passRate`, in whose gates an erred trial of this case counts as a failure."""
        return ()

    def unjudged(
        self,
        suite: SuiteHeader,
        cell: Cell,
        cases: Mapping[str, Case],
        trials: Sequence[TrialSummary],
        ignored: Collection[str],
    ) -> Unjudged | None:
        """The trials with an expectation that got no verdict. The oracles in `ignored` were not meant to give one."""
        return None

    def blame(self, suite: Suite, case: Case, output: Output, checks: Sequence[Check]) -> str | None:
        """The stage at fault in a failed trial."""
        return None

    def summarise(
        self, suite: SuiteHeader, cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialSummary]
    ) -> Scorecard:
        """One cell's values for those of `metrics` that are more than the mean of the trials' values."""
        return Scorecard({})

    def measure(
        self, suite: SuiteHeader, cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialSummary]
    ) -> dict[str, Metric]:
        """The metrics of `summarise` alone, for a slice. Override it where the tables take time."""
        return self.summarise(suite, cell, cases, trials).metrics
