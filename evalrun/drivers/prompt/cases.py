"""A prompt case: the frozen state, and the step that is expected."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from evalrun.base.jsonio import Json
from evalrun.base.schema import Free, FreeObject, Model, Name, Text
from evalrun.contracts.specs import CaseSpec, PricedCellSpec, SuiteSpec
from evalrun.drivers.decisions.specs import AnySpelling, MatrixFile
from evalrun.scoring.matchers import MatcherSpec, ignoring_case, read_expected

Mode = Literal["native", "envelope", "hybrid"]
# An editor offers a matcher's keys, and takes any plain value.
Expected = Annotated[Any, BeforeValidator(read_expected, json_schema_input_type=MatcherSpec | Any)]


class ToolSpec(Model):
    name: Name
    description: Text = ""
    parameters: FreeObject = {"type": "object", "properties": {}}


def _text_or_json(value: Any) -> Any:
    """Text stays as it was typed, even where YAML would make a number of it."""
    return str(value) if isinstance(value, str) else value


class MessageSpec(AnySpelling):
    role: Literal["system", "user", "assistant", "tool"]
    content: Annotated[Any, BeforeValidator(_text_or_json)] = ""
    tool_calls: list[FreeObject] = Field(default=[], alias="toolCalls")
    tool_call_id: Text | None = Field(default=None, alias="toolCallId")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if "content" not in self.model_fields_set and not self.tool_calls:
            raise ValueError('"content" is missing. Add it.')
        return self


class InputSpec(Model):
    system_prompt: Text | None = None
    conversation_messages: list[MessageSpec] = []
    payload: Free = None
    template_data: FreeObject = {}
    tools: list[ToolSpec] | None = None
    tool_choice: Free = None


def _named(value: Any) -> Any:
    return value["name"] if isinstance(value, dict) and value.keys() == {"name"} else value


class ActionSpec(Model):
    name: Name
    params: dict[str, Expected] = {}


class ExpectSpec(Model):
    kind: Literal[
        "action", "subAgent", "chat", "taskComplete", "payloadChange", "other", "unparseable", "empty", "anyOf"
    ]
    actions: list[ActionSpec] = []
    sub_agents: list[Annotated[Name, BeforeValidator(_named)]] = []
    message: Expected = None
    payload: dict[str, Expected] = {}
    forbidden_actions: list[Name] = []
    forbidden_payload_paths: list[Name] = []
    ordered: bool = False
    allow_additional_actions: bool = False
    any_of: list["ExpectSpec"] = []

    @model_validator(mode="after")
    def _alternatives_match_the_kind(self) -> Self:
        if (self.kind == "anyOf") != bool(self.any_of):
            raise ValueError('kind "anyOf" and a filled "anyOf" list go together. Give both or neither.')
        if self.any_of and (self.actions or self.sub_agents):
            raise ValueError('"actions" and "subAgents" belong inside the alternatives of "anyOf". Move them there.')
        for key, listed, kind in (("actions", self.actions, "action"), ("subAgents", self.sub_agents, "subAgent")):
            if listed and self.kind != kind:
                raise ValueError(f'"{key}" can only hold for the kind "{kind}", not "{self.kind}". Change one.')
        return self

    def ignore_case(self) -> None:
        for action in self.actions:
            action.params.update({name: ignoring_case(value) for name, value in action.params.items()})
        self.payload.update({path: ignoring_case(value) for path, value in self.payload.items()})
        if self.message is not None:
            self.message = ignoring_case(self.message)
        for branch in self.any_of:
            branch.ignore_case()


def branches(expect: Json) -> list[Json]:
    """The alternatives of an expectation, at any depth."""
    if not expect.get("anyOf"):
        return [expect]
    return [leaf for branch in expect["anyOf"] for leaf in branches(branch)]


def expected_kinds(expect: Json) -> list[str]:
    return sorted({branch["kind"] for branch in branches(expect)})


class PromptCaseSpec(CaseSpec):
    agent: Name | None = None
    input: InputSpec
    expect: ExpectSpec


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


class PromptCell(PricedCellSpec):
    tool_calling_mode: Mode = "native"
    response_format: Annotated[Literal["json", "text", "any"], BeforeValidator(_lower)] | None = None
    effort_level: Name | None = None
    prompt_file: Name | None = None
    template_data: FreeObject = {}


class PromptMatrixFile(MatrixFile):
    cells: list[PromptCell] = []


class PromptSuiteSpec(SuiteSpec):
    cases: list[Any] = Field(default=[], json_schema_extra={"items": {"$ref": "#/$defs/PromptCaseSpec"}})
    cases_file: Name | None = None
    matrix_file: Name | None = None
    ignore_case: bool = False
    tools: list[ToolSpec] = []
    cells: list[PromptCell] | None = None
    plugin_combos: list[PromptCell] | None = None
