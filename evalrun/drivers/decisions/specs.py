"""The keys of routing and discovery suites, and of the files beside them."""

from abc import abstractmethod
from typing import Any, Literal, Self

from pydantic import AliasChoices, Field, model_validator

from evalrun.base.schema import Duration, Model, Name, OpenModel, Probability, Text
from evalrun.contracts.specs import PricedCellSpec, SuiteSpec
from evalrun.drivers.decisions.matrix_file import MatrixFile
from evalrun.drivers.decisions.spelling import AnySpelling, OneSpelling

WORD_OVERLAP = "word-overlap"
SEMANTIC_SEARCH = "semantic-search"
NONE_LABELS = ("none", "oos", "out_of_scope", "nlu_fallback")


class DecisionCell(PricedCellSpec):
    prompt_name: Name | None = None
    state_layout: Literal["production", "structured"] | None = None
    baseline: Literal["semantic-search"] | None = None
    option_cap: int | None = Field(default=None, ge=2)
    apply_sampling: bool = False

    @model_validator(mode="after")
    def _references_are_built_in(self) -> Self:
        if self.model_id == WORD_OVERLAP or self.baseline:
            self.target = self.target or "builtin"
        return self


class PolicySpec(Model):
    timeout_ms: Duration | None = None
    min_confidence: Probability | None = None
    min_options: int | None = Field(default=None, ge=2)
    option_cap: int | None = Field(default=None, ge=2)
    similarity_floor: float | None = Field(default=None, ge=-1, le=1)
    require_calibration: bool | None = None


class DecisionSuiteSpec(SuiteSpec):
    corpus_file: Name = "corpus.jsonl"
    labels_file: Name = "labels.jsonl"
    agents_file: Name | None = None
    label_source: Name = "construction"
    matrix_file: Name | None = None
    calibration_file: Name | None = None
    user: Name | None = None
    hidden: list[Name] = []
    none_labels: list[Name] = list(NONE_LABELS)
    policy: PolicySpec | None = None
    cells: list[DecisionCell] | None = None
    plugin_combos: list[DecisionCell] | None = None


class DecisionMatrixFile(MatrixFile):
    cells: list[DecisionCell] = []


class CalibrationEntry(OpenModel):
    question: Name
    model: Name
    a: float = Field(validation_alias=AliasChoices("A", "a"))
    b: float = Field(validation_alias=AliasChoices("B", "b"))


class CalibrationFile(OpenModel):
    format_version: Literal[1] = Field(default=1, alias="formatVersion")
    calibrations: list[CalibrationEntry]


class PointSpec(OneSpelling):
    id: Name
    tags: Any = None
    group: Any = Field(default=None, validation_alias=AliasChoices("conversation_id", "conversationId", "group"))
    must_pass: bool = Field(default=False, validation_alias=AliasChoices("mustPass", "must_pass"))

    @property
    @abstractmethod
    def message(self) -> str: ...


class LabelSpec(AnySpelling):
    id: Name
    source: Text = ""
