"""A loaded suite, in terms that every driver shares. All of it serialises to JSON."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from evalrun.base.jsonio import Json, Record
from evalrun.records.cell_config import CellConfig
from evalrun.records.corpus import Corpus
from evalrun.records.limits import Gate
from evalrun.records.metrics import Metric, MetricSpec

DEFAULT_TIME_LIMIT_MS = 300_000.0
DEFAULT_MARGIN = 0.02


class Case(Record, kw_only=True):
    suite: str = ""
    id: str
    input: Any
    expected: Json
    tags: tuple[str, ...] = ()
    must_pass: bool = False
    description: str | None = None
    headline: str | None = None
    """For an input that is an object: the message in it by which a reader would know the case."""
    metadata: Json | None = None
    max_execution_time_ms: float | None = None
    group: str | None = None
    """Cases of one group are related, so intervals and tests count them as one."""
    history: tuple[Json, ...] = ()
    vars: Json | None = None
    turns: tuple[Json, ...] = ()
    """For a session: each turn's `input` and `expected`.

    Then `input` is the last turn's, and `expected` has the keys of all of them. Oracles get one turn at a time.
    """

    def by_turn(self) -> list["Case"]:
        """A case for each turn of a session, or else this one alone."""
        if not self.turns:
            return [self]
        return [replace(self, input=turn["input"], expected=turn["expected"], turns=()) for turn in self.turns]

    @property
    def asked(self) -> tuple[Any, ...]:
        """All of it that reaches the target. While this stays the same, a stored output is still its output."""
        if self.turns:
            return [turn["input"] for turn in self.turns], self.history, self.vars
        return (self.input, self.history, self.vars) if self.history or self.vars else (self.input,)


class Cell(Record):
    suite: str
    label: str
    decision: str
    target: str
    config: Json
    gate: Gate = {}
    oracles: tuple[Json, ...] = ()
    aliases: dict[str, list[str]] = {}
    """Other names for what the pins amount to, such as a mode. Filters match them."""
    optional: bool = False
    reference: bool = False
    """A default yardstick, gated only when no other cell of its suite was scored."""
    auto: bool = False
    """The target chooses its own route."""
    time_limit_ms: float | None = None
    unavailable: str | None = None
    """Why the cell is skipped, with the remedy."""
    unavailable_plugins: tuple[str, ...] = msgspec.field(default=(), name="passedOver")
    target_digest: str | None = None

    @property
    def passed_over(self) -> tuple[str, ...]:
        """The name that released plugins know."""
        return self.unavailable_plugins

    def view(self) -> CellConfig:
        return CellConfig({"label": self.label, "params": {}, **self.config})


class SuiteHeader(Record):
    id: str
    title: str
    decision: str
    path: str
    repeats: int
    options: Json
    """What decides scores. Changing it calls for no new trial."""
    warnings: tuple[str, ...] = ()
    metrics: tuple[MetricSpec, ...] = ()
    columns: tuple[str, ...] = ()
    """The metrics that the user chose for the table."""
    tag_gates: dict[str, Gate] = {}
    objective: str = "passRate"
    margin: float = DEFAULT_MARGIN

    def metric(self, name: str) -> MetricSpec:
        return next(spec for spec in self.metrics if spec.name == name)

    def strength(self, metrics: Mapping[str, Metric]) -> float:
        """Orders figures from weakest to strongest: by the objective, or else the first column with a value."""
        for spec in (self.metric(self.objective), *(spec for spec in self.metrics if spec.headline)):
            if (value := metrics[spec.name].value) is not None:
                return spec.direction * value
        return -math.inf


class Suite(SuiteHeader, kw_only=True):
    data: Json
    """What decides requests, such as the story. Changing it makes stored trials stale."""
    cases: list[Case]
    cells: list[Cell]
    time_limit_ms: float | None = None
    idle_oracles: tuple[str, ...] = ()
    corpus: Corpus | None = None
    """Apart from `data`, since it decides the replies of only a target that indexes it."""
