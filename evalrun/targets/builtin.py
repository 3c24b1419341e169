"""The target that needs no server: the built-in pipeline for questions, and a model for the rest."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from evalrun.base.errors import TrialError, UsageError
from evalrun.base.jsonio import Json, digest, plain
from evalrun.base.text import bare_key, excerpt, find_json_object
from evalrun.base.version import VERSION
from evalrun.contracts.requests import DecisionRequest, PromptRequest, QuestionRequest, Request
from evalrun.contracts.target import Readiness, Target, TargetContext, TargetSpec
from evalrun.records.cell_config import CellConfig
from evalrun.records.corpus import Document
from evalrun.runtime.log import TrialLog
from evalrun.targets import word_overlap

if TYPE_CHECKING:
    from evalrun.pipeline.runner import Pipeline


class BuiltinTarget(Target):
    """The built-in pipeline, or a configured model."""

    name = "builtin"

    def __init__(self, spec: TargetSpec, context: TargetContext) -> None:
        super().__init__(spec, context)
        self._pipeline: Pipeline | None = None
        if context.request_kind == "question":
            from evalrun.pipeline import runner

            source = _source(context)
            self._pipeline = runner.Pipeline(source, context.data.get("ingestSeedDetectorPlugin"), context.services)

    @cached_property
    def _corpus_identity(self) -> list[str]:
        """A story needs none, since it is part of each trial's fingerprint."""
        return [digest(self.context.corpus.documents)] if self.context.corpus else []

    def check(self, cell: CellConfig) -> Readiness:
        models = self.context.services.models
        if self._pipeline:
            for key in cell["params"]:
                if key != "topK" and bare_key(key) == "topk":
                    self.context.services.warn(f"{cell.label}: the built-in pipeline reads params.topK, not {key}.")
            unavailable_plugins = self._pipeline.unavailable_plugins(cell)
            return Readiness([VERSION, self._pipeline.identity(cell), *self._corpus_identity], unavailable_plugins)
        if self.context.request_kind == "prompt":
            return Readiness(models.require("default", cell))
        return Readiness(VERSION if cell.get("modelId") == word_overlap.NAME else models.require("decision", cell))

    async def prepare(self, cells: Sequence[CellConfig], log: TrialLog) -> None:
        if self._pipeline:
            await self._pipeline.prepare(cells, log)

    async def respond(self, request: Request, log: TrialLog) -> Json:
        if isinstance(request, DecisionRequest):
            return await self._decide(request, log)
        if isinstance(request, PromptRequest):
            return {"reply": plain(await self.context.services.models.chat("default", request.chat, log))}
        if self._pipeline is None or not isinstance(request, QuestionRequest):
            raise TrialError("the builtin target was not set up for questions")
        return await self._pipeline.answer(request.input, log, request.history)

    async def _decide(self, request: DecisionRequest, log: TrialLog) -> Json:
        if request.cell.get("modelId") == word_overlap.NAME:
            log.model_calls = 0
            log.ran.update(model=word_overlap.NAME, vendor="builtin")
            return {"answers": word_overlap.decide(request)}
        reply = await self.context.services.models.chat("decision", request.chat, log)
        if defect := reply.defect():
            raise TrialError(defect, {"reply": reply.text})
        answers = find_json_object(reply.text)
        if answers is None:
            raise TrialError(f"the reply is no JSON object: {excerpt(reply.text)}", {"reply": reply.text})
        return {"answers": answers, "reply": reply.text}


def _source(context: TargetContext) -> str | list[Document]:
    if context.corpus:
        from evalrun.loading.corpus.reading import complete_documents

        return complete_documents(context.corpus, context.services.warn)
    story: str = context.data.get("story") or ""
    if not story.strip():
        raise UsageError(
            "the builtin target answers from documents or a story, and this suite's is missing or empty. "
            'Name a folder with "documents", or write the story in story.nl or the file that "storyFile" names.'
        )
    return story
