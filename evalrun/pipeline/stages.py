"""The four stages of the pipeline, and the values that pass between them.

One instance of a stage serves all trials of a suite, several at a time. Its methods may be plain or async.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, TypeAlias, TypeVar, cast

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json
from evalrun.contracts.chat import SHORT_REPLY_TOKENS, ChatRequest, Role
from evalrun.contracts.registry import Kind
from evalrun.contracts.services import Services
from evalrun.records.cell_config import CellConfig
from evalrun.records.corpus import Document
from evalrun.runtime import offload
from evalrun.runtime.log import TrialLog

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
Act = Literal["identify", "verify", "explain", "compare", "list", "define", "describe"]
Form = Literal["free", "word", "yes-no"]

NO_EVIDENCE = "The sources do not contain enough evidence to answer."


@dataclass(frozen=True, slots=True)
class Sentence:
    """A passage: one sentence of a story, or a few of a document, one a line."""

    text: str
    """In the story's own words."""
    headings: tuple[str, ...] = ()
    """Those above it, outermost first."""
    paragraph: int = -1
    position: int = -1
    """Its place among the story's sentences, or -1 for a passage from elsewhere."""
    notes: str = ""
    """More words to find it by: a table's header, or what the ingest detector added."""
    document: str | None = None
    """The id of the document that it is from."""
    score: float | None = field(default=None, compare=False)
    """How well a KB found it to match."""

    @property
    def searchable(self) -> str:
        return "\n".join(filter(None, (*self.headings, self.text, self.notes)))


@dataclass(slots=True)
class Story:
    """All that the suite gives to answer from."""

    text: str
    sentences: Sequence[Sentence]
    documents: Sequence[Document] = ()
    _derived: dict[object, Any] = field(default_factory=dict, repr=False)

    def derived(self, build: Callable[["Story"], T]) -> T:
        """`build(story)`, made once however many stages ask for it."""
        if build not in self._derived:
            self._derived[build] = build(self)
        return cast(T, self._derived[build])


@dataclass(frozen=True, slots=True)
class Intent:
    """One thing that a message asks for."""

    text: str
    act: Act = "identify"
    form: Form = "free"
    background: str = ""
    """Other words of the message that it needs, such as what its "she" stands for."""
    steps: tuple[str, ...] = ()
    """Simpler questions that lead to the answer."""

    @property
    def search_text(self) -> str:
        return f"{self.text}\n{self.background}" if self.background else self.text


@dataclass(frozen=True, slots=True)
class Plan:
    """Plugin names for each stage, in the order in which to try them."""

    seed_detectors: Sequence[str]
    kbs: Sequence[str]
    goal_solvers: Sequence[str]


@dataclass(frozen=True, slots=True)
class Unsure(Generic[T_co]):
    """A result to be used only if no other plugin of the stage does better."""

    value: T_co
    reason: str = "unsure"


Result: TypeAlias = T | Unsure[T] | Awaitable[T | Unsure[T]]


class Unreadable(TrialError):
    """A model's reply could not be used. A planner moves on; with no next plugin the trial is an error."""


@dataclass(slots=True)
class Query:
    """A question on its way through the stages. Each stage sees what the earlier ones found."""

    question: str
    log: TrialLog
    services: Services
    intents: Sequence[Intent] = ()
    passages: Sequence[Sentence] = ()
    history: Sequence[Json] = ()
    """Earlier turns, as `role` and `content`."""
    _engine_loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop, repr=False)

    @property
    def params(self) -> Json:
        return self.log.cell.get("params") or {}

    async def chat(self, role: Role, messages: list[Json], json_schema: Json | None = None) -> str:
        """Asks the model of `role` under the cell's pins. Raises Unreadable for a cut-off or empty reply."""
        request = ChatRequest(
            messages=messages,
            json_schema=json_schema,
            max_tokens=SHORT_REPLY_TOKENS,
            temperature=self.log.cell.get("temperature"),
            seed=self.log.cell.get("seed"),
        )
        call = self.services.models.chat(role, request, self.log)
        if asyncio.get_running_loop() is self._engine_loop:
            reply = await call
        else:
            # Users' stages run on a loop of their own, but connections belong to the engine's.
            reply = await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, self._engine_loop))
        if defect := reply.defect():
            raise Unreadable(defect, {"reply": reply.text})
        return reply.text


class Stage(ABC):
    kind: ClassVar[Kind]
    name: ClassVar[str]
    weight: ClassVar[int] = 1
    """How much effort one attempt is, from 1 for a look-up to 20 for a deep model."""
    role: ClassVar[Role | None] = None
    """The model that the stage asks through `Query.chat`, without which its cell is skipped."""

    @classmethod
    def require(cls, services: Services, cell: CellConfig) -> object:
        """Describes what the stage depends on, making no call. Raises Unavailable when that is missing."""
        return services.models.require(cls.role, cell) if cls.role else None

    def index(self, story: Story) -> Awaitable[None] | None:
        """Called once per suite, before the first trial."""
        return None

    async def prepare(self, story: Story, services: Services, log: TrialLog) -> None:
        await offload.call(self.index, story)


class Planner(Stage):
    kind = "planner"

    @abstractmethod
    def plan(self, query: Query, usable: Plan) -> Plan | Awaitable[Plan]:
        """Picks and orders plugins from `usable`, which lists them cheapest first, or just the pinned one."""


class SeedDetector(Stage):
    kind = "seed-detector"

    @abstractmethod
    def detect(self, query: Query) -> Result[Sequence[Intent | str]]:
        """What `query.question` asks for."""

    def read(self, query: Query) -> Sequence[str] | Awaitable[Sequence[str]]:
        """As the ingest detector: for each of `query.passages`, more words to find it by."""
        return [""] * len(query.passages)


class KnowledgeBase(Stage):
    kind = "kb"

    @abstractmethod
    def retrieve(self, query: Query) -> Result[Sequence[Sentence | str]]:
        """The passages that bear on `query.intents`, best first."""


class GoalSolver(Stage):
    kind = "goal-solver"

    @abstractmethod
    def solve(self, query: Query) -> Result[str]:
        """The answer that `query.passages` give, which may be empty."""
