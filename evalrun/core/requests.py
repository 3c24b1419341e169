"""What a target is asked. No request holds an expectation."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from evalrun.core.chat import ChatRequest
from evalrun.core.jsonio import Json, Record

RequestKind = Literal["question", "decision", "prompt"]


class CellConfig(dict[str, Any]):
    """A cell's label and settings. `cell["kbPlugin"]` is also `cell.kb_plugin`, which is None when unset."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("model_dump", "tolist"):
            raise AttributeError(name)
        first, *rest = name.split("_")
        return self.get(first + "".join(word.capitalize() for word in rest))


@dataclass(slots=True, kw_only=True)
class Request:
    kind: ClassVar[RequestKind]
    cell: CellConfig
    case_id: str
    repeat: int
    input: str
    """The message at the heart of the case: the question, the new message or the last user turn."""
    story: str | None = None


@dataclass(slots=True, kw_only=True)
class QuestionRequest(Request):
    kind: ClassVar[RequestKind] = "question"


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
