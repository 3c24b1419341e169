"""The keys of a discovery suite, its points and its labels."""

from typing import Literal

from pydantic import Field

from evalrun.base.schema import Model, Name, Text
from evalrun.drivers.decisions.specs import DecisionSuiteSpec, LabelSpec, PointSpec


class ColumnsSpec(Model):
    """The table's own name for each column."""

    text: Name | None = None
    input: Name | None = None
    """Question suites' word for `text`."""
    label: Name | None = None
    category: Name | None = None
    """The default column's name for `label`."""
    id: Name | None = None
    tags: Name | None = None
    group: Name | None = None


class DiscoverySuiteSpec(DecisionSuiteSpec):
    columns: ColumnsSpec | None = None


class DiscoveryPoint(PointSpec):
    request: Text

    @property
    def message(self) -> str:
        return self.request


class DiscoveryLabel(LabelSpec):
    label: Literal["agent", "none"]
    agent_id: Name | None = Field(default=None, alias="agentId")
    kind: Literal["chat", "direct", "workflow"] | None = None
