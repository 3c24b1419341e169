"""A loaded suite, in terms that every driver shares. All of it serialises to JSON."""

from typing import Any

from evalrun.base.jsonio import Json, Record
from evalrun.records.cell_config import CellConfig

DEFAULT_TIME_LIMIT_MS = 300_000.0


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


class Limit(Record, omit_defaults=True):
    min: float | None = None
    max: float | None = None


Gate = dict[str, Limit]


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
    passed_over: tuple[str, ...] = ()
    """Plugins that its planner could not use."""
    target_digest: str | None = None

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


class Suite(SuiteHeader, kw_only=True):
    data: Json
    """What decides requests, such as the story. Changing it makes stored trials stale."""
    cases: list[Case]
    cells: list[Cell]
    time_limit_ms: float | None = None
