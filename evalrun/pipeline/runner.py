"""Runs questions through the stages that a cell pins or its planner chooses."""

import asyncio
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from evalrun.base.errors import TrialError, Unavailable, UsageError, describe, listing
from evalrun.base.jsonio import Json
from evalrun.base.text import excerpt
from evalrun.contracts.outputs import Passage
from evalrun.contracts.registry import Kind
from evalrun.contracts.services import Services
from evalrun.pipeline.catalog import BUILT_IN
from evalrun.pipeline.stages import Intent, Plan, Query, SeedDetector, Sentence, Stage, Story, Unreadable, Unsure
from evalrun.pipeline.text.sentences import split_documents, split_story
from evalrun.records.cell_config import CellConfig
from evalrun.records.corpus import Document
from evalrun.runtime import offload
from evalrun.runtime.log import TrialLog

T = TypeVar("T")
Plugin = tuple[str, Stage]

CHUNK_CHARACTERS = 1200
CHUNK_SENTENCES = 8
CHUNKS_AT_ONCE = 4

DEFAULT_PLANNER = "planner-default"
DEFAULT_INGEST_DETECTOR = "sd-symbolic"


@dataclass(frozen=True)
class Step(Generic[T]):
    """One method of one kind of stage, and what it must return."""

    kind: Kind
    cell_key: str
    method: str
    expected: str
    accept: Callable[[object], T | None]
    """The result in its standard form, or None when it is of the wrong type."""


def _list_of(kind: type[T]) -> Callable[[object], list[T] | None]:
    from_text: Callable[..., T] = kind

    def accept(value: object) -> list[T] | None:
        if not isinstance(value, list | tuple):
            return None
        items = [from_text(item) if isinstance(item, str) else item for item in value]
        return items if all(isinstance(item, kind) for item in items) else None

    return accept


def _plan(value: object) -> Plan | None:
    return value if isinstance(value, Plan) else None


def _text(value: object) -> str | None:
    return value.strip() if isinstance(value, str) else None


PLAN = Step("planner", "plannerPlugin", "plan", "a Plan", _plan)
DETECT = Step("seed-detector", "seedDetectorPlugin", "detect", "a list of strings or Intents", _list_of(Intent))
READ = Step("seed-detector", "seedDetectorPlugin", "read", "a list of one string per passage", _list_of(str))
RETRIEVE = Step("kb", "kbPlugin", "retrieve", "a list of strings or Sentences", _list_of(Sentence))
SOLVE = Step("goal-solver", "goalSolverPlugin", "solve", "a string", _text)
PLANNED: tuple[Step[Any], ...] = (DETECT, RETRIEVE, SOLVE)


def _check_plan(plan: Plan, usable: Plan, planner: str) -> None:
    if plan is usable:
        return
    for step, chosen, offered in zip(PLANNED, _orders(plan), _orders(usable), strict=True):
        if not isinstance(chosen, list | tuple) or not chosen or any(name not in offered for name in chosen):
            raise TrialError(
                f"{planner} planned {excerpt(repr(chosen))} for the {step.kind} stage; "
                f"expected a list of one or more of: {listing(offered)}"
            )


def _orders(plan: Plan) -> tuple[Sequence[str], ...]:
    """The plan's names for each of `PLANNED`."""
    return plan.seed_detectors, plan.kbs, plan.goal_solvers


async def call(step: Step[T], plugin: Plugin, *arguments: object) -> tuple[T, str | None]:
    """A plugin's result and, when it is unsure of it, why."""
    name, stage = plugin
    method = getattr(stage, step.method)
    try:
        if name in BUILT_IN[step.kind]:
            returned = method(*arguments)
            if inspect.iscoroutine(returned):
                returned = await returned
        else:
            # A user's stage may block or hang, which must not stop the other trials' clocks.
            returned = await offload.call(method, *arguments)
    except Unreadable as error:
        raise Unreadable(f"{name}: {error}", error.output) from error
    except TrialError:
        raise
    except Exception as error:
        raise TrialError(f"{name}.{step.method} raised {describe(error)}") from error
    value, doubt = (returned.value, returned.reason) if isinstance(returned, Unsure) else (returned, None)
    result = step.accept(value)
    if result is None:
        raise TrialError(f"{name}.{step.method} returned {excerpt(repr(value), 80)}; expected {step.expected}")
    return result, doubt


async def _first_sure(step: Step[T], plugins: Sequence[Plugin], query: Query, *arguments: object) -> T:
    """The first sure result or, failing that, the heaviest plugin's unsure one."""
    log = query.log
    unsure: list[tuple[tuple[bool, int], str, T]] = []
    for number, (name, stage) in enumerate(plugins, 1):
        started, calls = log.busy_seconds(), log.model_calls or 0
        entry: dict[str, object] = {"stage": step.kind, "plugin": name, "outcome": "error"}
        log.effort = (log.effort or 0) + (0 if step is PLAN else stage.weight)
        try:
            result, doubt = await call(step, (name, stage), query, *arguments)
        except Unreadable as error:
            entry.update(outcome="unreadable", detail=str(error))
            if number == len(plugins):
                raise
        else:
            if result and doubt is None:
                entry["outcome"] = "success"
                log.ran[step.cell_key] = name
                return result
            entry.update(outcome="insufficient", detail=doubt or "found nothing")
            unsure.append(((bool(result), stage.weight), name, result))
        finally:
            entry["durationMs"] = round(max(0.0, log.busy_seconds() - started) * 1000, 3)
            entry["modelCalls"] = (log.model_calls or 0) - calls
            log.trace.append(entry)
    _, log.ran[step.cell_key], result = max(unsure, key=lambda candidate: candidate[0])
    return result


def _chunks(sentences: Sequence[Sentence]) -> Iterator[list[Sentence]]:
    chunk: list[Sentence] = []
    for sentence in sentences:
        size = len(sentence.text) + sum(len(earlier.text) for earlier in chunk)
        full = len(chunk) == CHUNK_SENTENCES or size > CHUNK_CHARACTERS
        if chunk and (full or sentence.headings != chunk[0].headings):
            yield chunk
            chunk = []
        chunk.append(sentence)
    if chunk:
        yield chunk


async def _annotate(
    sentences: Sequence[Sentence], detector: Plugin, services: Services, log: TrialLog
) -> Sequence[Sentence]:
    """The same sentences, with the detector's notes added."""
    name, stage = detector
    if getattr(type(stage), "read", None) is SeedDetector.read:
        return sentences
    annotated = list(sentences)
    chunks = _chunks(sentences)

    async def read_chunks() -> None:
        for chunk in chunks:
            notes, _ = await call(READ, detector, Query("", log, services, passages=chunk))
            if len(notes) != len(chunk):
                raise TrialError(f"{name}.read returned {len(notes)} strings; expected {len(chunk)}, one per passage")
            for sentence, note in zip(chunk, notes, strict=True):
                annotated[sentence.position] = replace(sentence, notes=f"{sentence.notes} {note}".strip())

    try:
        async with asyncio.TaskGroup() as readers:
            for _ in range(CHUNKS_AT_ONCE):
                readers.create_task(read_chunks())
    except* TrialError as failures:
        raise TrialError(f"{name} could not read the story: {failures.exceptions[0]}") from None
    return annotated


@dataclass(frozen=True)
class _Choices:
    """The plugins open to one cell."""

    planner: str | None
    usable: Plan
    unavailable: list[str]
    dependencies: Json

    def plugins(self) -> list[tuple[Kind, str]]:
        planners = [(PLAN.kind, self.planner)] if self.planner else []
        stages = zip(PLANNED, _orders(self.usable), strict=True)
        return planners + [(step.kind, name) for step, names in stages for name in names]


def _check_top_k(cell: CellConfig) -> None:
    top_k = (cell.get("params") or {}).get("topK")
    if top_k is not None and (isinstance(top_k, bool) or not isinstance(top_k, int) or top_k < 1):
        raise UsageError(f"params.topK must be a whole number of passages, 1 or more, not {top_k!r}.")


def _split(source: str | Sequence[Document]) -> Story:
    if isinstance(source, str):
        return Story(source, split_story(source))
    return Story("\n\n".join(document.text for document in source), split_documents(source), source)


def _reported(passage: Sentence) -> Passage:
    metadata = {"section": " > ".join(passage.headings)} if passage.headings else None
    return Passage(id=passage.document, text=passage.text, score=passage.score, metadata=metadata)


class Pipeline:
    """The built-in system for one suite's story or documents."""

    def __init__(self, source: str | Sequence[Document], ingest_detector: str | None, services: Services) -> None:
        self._source = source
        self._ingest_detector = ingest_detector or DEFAULT_INGEST_DETECTOR
        self._services = services
        self._story: Story | None = None
        self._stages: dict[tuple[Kind, str], Stage] = {}
        self._choices: dict[tuple[object, ...], _Choices] = {}

    def unavailable_plugins(self, cell: CellConfig) -> list[str]:
        """The plugins that the cell's planner must pass over. Raises UsageError or Unavailable."""
        if cell.get(RETRIEVE.cell_key) in (None, *BUILT_IN["kb"]):
            _check_top_k(cell)
        return list(self._choices_of(cell).unavailable)

    def identity(self, cell: CellConfig) -> Json:
        """What decides the answers, beyond the story and the cell."""
        return self._choices_of(cell).dependencies

    async def prepare(self, cells: Sequence[CellConfig], log: TrialLog) -> None:
        """Splits the story and readies each plugin that the cells can reach, once. Raises TrialError."""
        if self._story is None:
            story = await offload.call(_split, self._source)
            reader = (self._ingest_detector, await self._create("seed-detector", self._ingest_detector))
            self._story = replace(story, sentences=await _annotate(story.sentences, reader, self._services, log))
        reachable = [plugin for cell in cells for plugin in self._choices_of(cell).plugins()]
        for kind, name in reachable:
            if (kind, name) in self._stages:
                continue
            stage = await self._create(kind, name)
            try:
                await stage.prepare(self._story, self._services, log)
            except Exception as error:
                raise TrialError(f"{name} could not index the story: {describe(error)}") from error
            self._stages[kind, name] = stage

    async def answer(self, question: str, log: TrialLog, history: Sequence[Json] = ()) -> Json:
        log.model_calls = log.effort = 0
        choices = self._choices_of(log.cell)
        query = Query(question, log, self._services, history=history)
        plan = choices.usable
        if choices.planner:
            plan = await _first_sure(PLAN, self._plugins(PLAN, [choices.planner]), query, choices.usable)
            _check_plan(plan, choices.usable, choices.planner)
        query.intents = await _first_sure(DETECT, self._plugins(DETECT, plan.seed_detectors), query)
        query.passages = await _first_sure(RETRIEVE, self._plugins(RETRIEVE, plan.kbs), query)
        # With no evidence every solver would say the same, so one is asked.
        solvers = plan.goal_solvers if query.passages else plan.goal_solvers[:1]
        answer = await _first_sure(SOLVE, self._plugins(SOLVE, solvers), query)
        output: Json = {
            "answer": answer,
            "context": [passage.text for passage in query.passages],
            "intents": [intent.text for intent in query.intents],
        }
        if any(passage.document is not None for passage in query.passages):
            output["passages"] = [_reported(passage) for passage in query.passages]
        return output

    def _plugins(self, step: Step[Any], names: Sequence[str]) -> list[Plugin]:
        return [(name, self._stages[step.kind, name]) for name in names]

    def _class_of(self, kind: Kind, name: str) -> type[Stage]:
        found = self._services.registry.get(kind, name)
        if not (isinstance(found, type) and issubclass(found, Stage) and getattr(found, "kind", None) == kind):
            raise UsageError(f'{kind} "{name}" must subclass evalrun\'s base class for that stage.')
        if missing := sorted(found.__abstractmethods__):
            raise UsageError(f'{kind} "{name}" must define the method `{missing[0]}`.')
        return found

    async def _create(self, kind: Kind, name: str) -> Stage:
        try:
            stage: Stage = await offload.call(self._class_of(kind, name))
        except Exception as error:
            raise TrialError(f"{name} could not start: {describe(error)}") from error
        return stage

    def _choices_of(self, cell: CellConfig) -> _Choices:
        keys = (*(step.cell_key for step in (PLAN, *PLANNED)), "modelId", "vendorId", "failover")
        pins = tuple(cell.get(key) for key in keys)
        if pins not in self._choices:
            self._choices[pins] = self._find_choices(cell)
        return self._choices[pins]

    def _find_choices(self, cell: CellConfig) -> _Choices:
        pins = {step.kind: name for step in (PLAN, *PLANNED) if (name := cell.get(step.cell_key))}
        if any(step.kind not in pins for step in PLANNED):
            pins.setdefault("planner", DEFAULT_PLANNER)
        # Every name is looked up first: a misspelt one must not hide behind a missing model.
        pinned = {kind: self._class_of(kind, name) for kind, name in pins.items()}
        reader = self._class_of("seed-detector", self._ingest_detector)
        found: Json = {"ingest": {self._ingest_detector: reader.require(self._services, cell)}}
        found |= {kind: {pins[kind]: stage.require(self._services, cell)} for kind, stage in pinned.items()}
        unavailable = []
        unpinned = [step.kind for step in PLANNED if step.kind not in pins]
        for kind in unpinned:
            found[kind] = {}
            for name in BUILT_IN[kind]:
                try:
                    found[kind][name] = self._class_of(kind, name).require(self._services, cell)
                except Unavailable:
                    unavailable.append(name)
        usable = Plan(*(tuple(found[step.kind]) for step in PLANNED))
        return _Choices(pins.get("planner"), usable, unavailable, found)
