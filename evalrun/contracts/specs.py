"""The keys that all suites, cells and cases share. Each driver extends these models."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from evalrun.base.jsonio import Json
from evalrun.base.schema import Commented, Duration, Free, FreeObject, Model, Name, NonNegative, Text
from evalrun.records.suite import Case


class LimitSpec(Model):
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _bounds_something(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError('sets no limit. Give "min" or "max".')
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError('"min" is above "max", so nothing could pass. Swap them.')
        return self


GateSpec = Annotated[dict[str, LimitSpec], Commented]


class OracleSpec(Model):
    type: Name
    name: Name | None = None
    """Tells several oracles of one type apart, and names their checks and metrics."""
    weight: NonNegative | None = None
    config: FreeObject = {}
    advisory: bool = False


class CellSpec(Model):
    label: Name | None = None
    target: Name | None = None
    params: FreeObject = {}
    model_id: Name | None = None
    vendor_id: Name | None = None
    failover: bool | None = None
    temperature: NonNegative | None = None
    seed: int | None = None
    max_execution_time: Duration | None = None
    optional: bool = False
    gate: GateSpec = {}
    oracles: list[OracleSpec] = []

    not_config: ClassVar[set[str]] = {"label", "target", "max_execution_time", "optional", "gate", "oracles"}

    def config(self) -> Json:
        """What the target is told about the cell."""
        return self.as_json(exclude=self.not_config)

    def aliases(self) -> dict[str, list[str]]:
        return {}

    def is_auto(self) -> bool:
        return False


class PricedCellSpec(CellSpec):
    """A cell that may state what its model costs."""

    input_price_per_1m: NonNegative | None = None
    output_price_per_1m: NonNegative | None = None

    @model_validator(mode="after")
    def _has_both_prices_or_none(self) -> Self:
        if (self.input_price_per_1m is None) != (self.output_price_per_1m is None):
            raise ValueError("gives one price. Give both inputPricePer1M and outputPricePer1M.")
        return self


class CaseSpec(Model):
    id: Name
    description: Text | None = None
    tags: list[Name] = Field(default_factory=list)
    must_pass: bool = False
    max_execution_time_ms: Duration | None = None
    metadata: FreeObject | None = None
    group: Name | None = None

    def to_case(self, case_input: Any, expected: Json) -> Case:
        return Case(
            id=self.id,
            input=case_input,
            expected=expected,
            tags=tuple(self.tags),
            must_pass=self.must_pass,
            description=self.description,
            metadata=self.metadata,
            group=self.group,
            max_execution_time_ms=self.max_execution_time_ms,
        )


class SuiteSpec(Model):
    """A driver's subclass narrows `cells` and `plugin_combos` to its own cell model."""

    json_schema_url: str | None = Field(default=None, alias="$schema")
    suite_id: Name | None = None
    title: Text | None = None
    description: Text | None = None
    decision: str | None = None
    cells: list[Any] | None = None
    plugin_combos: list[Any] | None = None
    matrix: Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], Commented] = {}
    target: Name | None = None
    repeats: int = Field(default=1, ge=1)
    oracles: list[OracleSpec] = []
    scoring_weights: Annotated[dict[str, NonNegative], Commented] = {}
    ignore_checks: list[Name] = []
    skip_controls: list[Name] = []
    metrics: list[Name] = []
    objective: Name | None = None
    margin: NonNegative | None = None
    gate: GateSpec = {}
    tag_gates: Annotated[dict[str, GateSpec], Commented] = {}
    max_execution_time_ms: Duration | None = None
    metadata: Free = None

    def listed_cells(self) -> list[Any]:
        """Those that are written out, under either key. A matrix makes others."""
        return [*(self.plugin_combos or []), *(self.cells or [])]

    def listed_oracles(self) -> list[OracleSpec]:
        """The suite's, and those of its cells."""
        return [oracle for holder in (self, *self.listed_cells()) for oracle in holder.oracles]

    def add_oracle(self, oracle_type: str) -> None:
        """Unless the suite lists one of this type."""
        if all(oracle.type != oracle_type for oracle in self.oracles):
            self.oracles = [*self.oracles, OracleSpec(type=oracle_type)]
