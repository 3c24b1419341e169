"""What a target is asked. No request holds an expectation."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from evalrun.base.jsonio import Json, Record
from evalrun.contracts.chat import ChatRequest
from evalrun.records.cell_config import CellConfig

RequestKind = Literal["question", "decision", "prompt"]


@dataclass(slots=True, kw_only=True)
class Request:
    kind: ClassVar[RequestKind]
    cell: CellConfig
    case_id: str
    repeat: int
    input: str
    """The message at the heart of the case: the question, the new message or the last user turn."""
    story: str | None = None
    traceparent: str | None = None
    """For a Python target with `traces`: the W3C header, to hand on to the services that it calls."""


@dataclass(slots=True, kw_only=True)
class QuestionRequest(Request):
    kind: ClassVar[RequestKind] = "question"
    history: list[Json] = field(default_factory=list)
    """Earlier turns, as `role` and `content`."""
    vars: Json = field(default_factory=dict)
    session_id: Any = None
    """New for each trial, and the same over its turns. None until a server that gives out the id has done so."""

    @property
    def messages(self) -> list[Json]:
        return [*self.history, {"role": "user", "content": self.input}]


class Option(Record):
    value: str
    description: str


class Question(Record, omit_defaults=True):
    """A likelihood takes a probability. A choice, or a score with its levels in order, takes one per option."""

    type: Literal["likelihood", "choice", "score"]
    text: str
    options: tuple[Option, ...] = ()


@dataclass(slots=True)
class Decision:
    """What a builder returns, and what production sends: a state and keyed questions."""

    state: str | Json
    questions: dict[str, Question]


@dataclass(slots=True, kw_only=True)
class DecisionRequest(Request):
    kind: ClassVar[RequestKind] = "decision"
    state: str | Json
    questions: Json
    """By key: `type`, `text` and `options`, each with `value` and `description`."""
    point: Json
    chat: ChatRequest
    """The same decision, worded for a chat model."""


@dataclass(slots=True, kw_only=True)
class PromptRequest(Request):
    kind: ClassVar[RequestKind] = "prompt"
    chat: ChatRequest

    @property
    def messages(self) -> list[Json]:
        return self.chat.messages

    @property
    def tools(self) -> list[Json]:
        return self.chat.tools

    @property
    def tool_choice(self) -> str | None:
        return self.chat.tool_choice
