"""The keys of routing and discovery suites, and of the files beside them."""

from abc import abstractmethod
from functools import cache, lru_cache
from typing import Any, ClassVar, Literal, Self

from pydantic import AliasChoices, Field, model_validator
from pydantic.alias_generators import to_camel

from evalrun.base.schema import Duration, Free, Model, Name, OpenModel, Probability, Text
from evalrun.base.text import bare_key
from evalrun.contracts.driver import SuiteSource
from evalrun.contracts.specs import OracleSpec, PricedCellSpec, SuiteSpec

WORD_OVERLAP = "word-overlap"
SEMANTIC_SEARCH = "semantic-search"
NONE_LABELS = ("none", "oos", "out_of_scope", "nlu_fallback")


class AnySpelling(OpenModel):
    """Reads `parent_id` and `parentId` as `ParentID`."""

    respells: ClassVar[bool] = True

    @model_validator(mode="before")
    @classmethod
    def _settle_spelling(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        settled = data
        for written, key in _respellings(cls, tuple(data)):
            if key not in settled and data[written] is not None:
                if not cls.respells:
                    raise ValueError(f'the key "{written}" is spelt "{key}" here. Rename it.')
                settled = settled | {key: data[written]}
        return settled


class OneSpelling(AnySpelling):
    """Refuses other spellings: builders and targets get a point as it is written, and would not find them."""

    respells = False


class MatrixFile(Model):
    """A driver's subclass narrows `cells` to its own cell model."""

    suite_name: Text | None = None
    description: Text | None = None
    reps: int | None = Field(default=None, ge=1)
    cells: list[Any] = []
    oracles: list[OracleSpec] = []
    pinned_at: Free = None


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


def apply_matrix_file(spec: SuiteSpec, name: str | None, model: type[MatrixFile], source: SuiteSource) -> None:
    """Adds the file's cells and oracles to the suite's own, whose title, repeats and oracles of a type win."""
    found = source.document(name, "matrixFile") if name else None
    if found and (matrix := source.parse(model, found[1], found[0])):
        spec.cells, spec.plugin_combos = [*spec.listed_cells(), *matrix.cells], None
        own = {oracle.type for oracle in spec.oracles}
        spec.oracles = [*spec.oracles, *(oracle for oracle in matrix.oracles if oracle.type not in own)]
        spec.title = spec.title or matrix.suite_name
        if matrix.reps and "repeats" not in spec.model_fields_set:
            spec.repeats = matrix.reps


def cell_values(spec: SuiteSpec, field: str) -> list[str]:
    """The distinct values of a field, such as `prompt_file`, among the listed cells and in the matrix."""
    values = [getattr(cell, field) for cell in spec.listed_cells()]
    values += [*spec.matrix.get(to_camel(field), ()), *spec.matrix.get(field, ())]
    return list(dict.fromkeys(str(value).strip() for value in values if value is not None))


@cache
def _keys_of(model: type[OpenModel]) -> dict[str, str]:
    """The model's keys by their bare spelling, but for the fields that list their own spellings."""
    fields = model.model_fields.items()
    keys = [field.alias or name for name, field in fields if not isinstance(field.validation_alias, AliasChoices)]
    return {bare_key(key): key for key in keys}


@lru_cache(maxsize=1024)
def _respellings(model: type[OpenModel], keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each key that is spelt another way, with the model's spelling. Most lines of a file have the same keys."""
    known = _keys_of(model)
    respellings = []
    for written in keys:
        key = known.get(bare_key(written), written)
        # `_id` and `@id` are another tool's own.
        if key not in keys and written[:1].isalnum():
            respellings.append((written, key))
    return respellings
