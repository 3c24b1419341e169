"""Runs questions through the stages that a cell pins or its planner chooses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from evalrun.base.errors import TrialError, Unavailable, UsageError, describe
from evalrun.base.jsonio import Json
from evalrun.contracts.outputs import Passage
from evalrun.contracts.registry import Kind
from evalrun.contracts.services import Services
from evalrun.pipeline.attempts import (
    DETECT,
    PLAN,
    PLANNED,
    RETRIEVE,
    SOLVE,
    Plugin,
    Step,
    check_plan,
    first_sure,
    orders,
)
from evalrun.pipeline.catalog import BUILT_IN
from evalrun.pipeline.ingest import annotate
from evalrun.pipeline.stages import Plan, Query, Sentence, Stage, Story
from evalrun.pipeline.text.passages import split_documents
from evalrun.pipeline.text.sentences import split_story
from evalrun.records.cell_config import CellConfig
from evalrun.records.corpus import Document
from evalrun.runtime import offload
from evalrun.runtime.log import TrialLog

DEFAULT_PLANNER = "planner-default"
DEFAULT_INGEST_DETECTOR = "sd-symbolic"


@dataclass(frozen=True)
class _Choices:
    """The plugins open to one cell."""

    planner: str | None
    usable: Plan
    unavailable: list[str]
    dependencies: Json

    def plugins(self) -> list[tuple[Kind, str]]:
        planners = [(PLAN.kind, self.planner)] if self.planner else []
        stages = zip(PLANNED, orders(self.usable), strict=True)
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
            self._story = replace(story, sentences=await annotate(story.sentences, reader, self._services, log))
        for kind, name in (plugin for cell in cells for plugin in self._choices_of(cell).plugins()):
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
            plan = await first_sure(PLAN, self._plugins(PLAN, [choices.planner]), query, choices.usable)
            check_plan(plan, choices.usable, choices.planner)
        query.intents = await first_sure(DETECT, self._plugins(DETECT, plan.seed_detectors), query)
        query.passages = await first_sure(RETRIEVE, self._plugins(RETRIEVE, plan.kbs), query)
        # With no evidence every solver would say the same, so one is asked.
        solvers = plan.goal_solvers if query.passages else plan.goal_solvers[:1]
        answer = await first_sure(SOLVE, self._plugins(SOLVE, solvers), query)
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
        for kind in (step.kind for step in PLANNED if step.kind not in pins):
            found[kind] = {}
            for name in BUILT_IN[kind]:
                try:
                    found[kind][name] = self._class_of(kind, name).require(self._services, cell)
                except Unavailable:
                    unavailable.append(name)
        usable = Plan(*(tuple(found[step.kind]) for step in PLANNED))
        return _Choices(pins.get("planner"), usable, unavailable, found)
