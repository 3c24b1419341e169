"""Asks a target each question, and says which stage is to blame for a failure."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

from pydantic import Field

from evalrun.base.errors import TrialError, listing
from evalrun.base.jsonio import Json, to_text
from evalrun.base.schema import Name
from evalrun.base.text import excerpt, strip_reasoning
from evalrun.contracts.driver import Content, DefaultCell, Driver, SuiteSource
from evalrun.contracts.requests import QuestionRequest
from evalrun.contracts.services import Services
from evalrun.contracts.specs import SuiteSpec
from evalrun.contracts.target import Target
from evalrun.drivers.question_answering import metrics
from evalrun.drivers.question_answering.cells import MODE_PINS, Combo, Mode, Profile, default_combos, legacy_cells
from evalrun.drivers.question_answering.questions import TERM_KEYS, QuestionColumns, QuestionSpec
from evalrun.records.metrics import Scorecard
from evalrun.records.suite import Case, Cell, Suite, SuiteHeader
from evalrun.records.trial import Check, Output, TrialSummary
from evalrun.runtime import offload
from evalrun.runtime.log import TrialLog
from evalrun.scoring.terms import Term, find, fold, quoted

_DEFAULT_STORY = "story.nl"
_TEXT_KEYS = ("text", "content", "page_content", "pageContent", "passage", "intent")
_fold_story = lru_cache(maxsize=1)(fold)


class QuestionSuiteSpec(SuiteSpec):
    story_file: Name | None = None
    questions: list[Any] = Field(default=[], json_schema_extra={"items": {"$ref": "#/$defs/QuestionSpec"}})
    questions_file: Name | None = None
    cells: list[Combo] | None = None
    plugin_combos: list[Combo] | None = None
    modes: list[Mode] | None = None
    profiles: list[Profile] | None = None
    ingest_seed_detector_plugin: Name | None = None
    ingest_processing_mode: Mode | None = None
    match: Literal["word", "substring"] = "word"


class QuestionAnsweringDriver(Driver):
    """Questions over a story: answer and context checks."""

    name = "question-answering"
    request_kind = "question"
    suite_model = QuestionSuiteSpec
    cell_model = Combo
    case_model = QuestionSpec
    oracles = dict.fromkeys(
        ("intent", "context-recall", "context-precision", "answer-content", "answer-noise", "llm-judge"), 1.0
    )
    metrics = metrics.METRICS

    def load(self, spec: QuestionSuiteSpec, source: SuiteSource) -> Content:
        if (spec.modes or spec.profiles) and (spec.cells or spec.plugin_combos or spec.matrix):
            source.warn(f'{source.place("modes")}: "modes" and "profiles" are ignored beside pluginCombos or matrix.')
        story = None
        if spec.story_file or source.exists(_DEFAULT_STORY):
            story = source.text(spec.story_file or _DEFAULT_STORY, "storyFile")
        by_mode = MODE_PINS.get(spec.ingest_processing_mode or "", {}).get("seedDetectorPlugin")
        data = {"story": story, "ingestSeedDetectorPlugin": spec.ingest_seed_detector_plugin or by_mode}
        return Content(list(self._cases(spec, source)), data, {"match": spec.match})

    def _cases(self, spec: QuestionSuiteSpec, source: SuiteSource) -> Iterator[Case]:
        checked_anyway = any(self._checks_any_case(oracle.as_json()) for oracle in spec.oracles)
        for place, value in source.listed(spec.questions, "questions", spec.questions_file, QuestionColumns()):
            question = source.parse(QuestionSpec, value, place)
            if question and source.claim(question.id, place):
                written = question.expected.as_json() if question.expected else {}
                expected = {key: value for key, value in written.items() if value}
                if not expected and not checked_anyway:
                    keys = listing([*TERM_KEYS, "intents", "rubric"])
                    source.problem(place, f'"{question.id}" has no check. Under "expected", fill in one of {keys}.')
                yield question.to_case(question.input, expected)

    def default_cells(self, spec: QuestionSuiteSpec, target_type: str) -> list[DefaultCell]:
        if spec.modes or spec.profiles:
            return legacy_cells(spec.modes, spec.profiles)
        return default_combos() if target_type in ("builtin", "mrp") else super().default_cells(spec, target_type)

    def validate(self, suite: Suite) -> list[str]:
        return [
            f"{suite.path}: {case.id}: the story lacks {quoted(term)}, so contextMustMention cannot pass."
            for case in suite.cases
            for term in _not_in_story(suite, case)
        ]

    async def setup(self, suite: Suite, services: Services, log: TrialLog) -> None:
        # Blame needs the folded story, and folding it mid-run would hold up the trials in flight.
        if suite.data["story"] and any("contextMustMention" in case.expected for case in suite.cases):
            await offload.call(_fold_story, suite.data["story"])

    async def run(self, suite: Suite, case: Case, target: Target, fixtures: None, log: TrialLog) -> Output:
        request = QuestionRequest(
            cell=log.cell, case_id=case.id, repeat=log.repeat, input=case.input, story=suite.data["story"]
        )
        output = await target.respond(request, log)
        if output.get("answer") is not None:
            output["answer"] = strip_reasoning(_answer_text(output["answer"]))
        for field in ("context", "intents"):
            if output.get(field) is not None:
                output[field] = _texts(output[field], field)
        return output

    def blame(self, suite: Suite, case: Case, output: Output, checks: Sequence[Check]) -> str:
        failed = [check for check in checks if not check.passed and not check.advisory]
        if _not_in_story(suite, case):
            return "suite"
        if any(check.oracle == "intent" for check in failed):
            return "intent"
        return "retrieval" if any(check.category == "CTX" for check in failed) else "answer"

    def summarise(
        self, suite: SuiteHeader, cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialSummary]
    ) -> Scorecard:
        added = any(self._checks_any_case(oracle) for oracle in (*suite.options["oracles"], *cell.oracles))
        return Scorecard(metrics.summarise(cases, trials, checks_every_case=added))

    def _checks_any_case(self, oracle: Json) -> bool:
        """The user's own oracles, and a judge with a rubric of its own, need no expectation."""
        return oracle["type"] not in self.oracles or "rubric" in oracle.get("config", {})


def _not_in_story(suite: Suite, case: Case) -> list[Term]:
    terms = case.expected.get("contextMustMention")
    if not terms or not suite.data["story"]:
        return []
    story, whole_words = [_fold_story(suite.data["story"])], suite.options["match"] == "word"
    return [term for term in terms if not find(term, story, whole_words=whole_words)]


def _answer_text(value: Any) -> str:
    if isinstance(value, dict):
        # Its other keys might echo the question or the passages, and pass for an answer.
        raise TrialError(f"the answer is an object, not text: {excerpt(to_text(value))}", {"reply": to_text(value)})
    return value if isinstance(value, str) else "\n".join(_texts(value, "answer"))


def _texts(value: Any, field: str) -> list[str]:
    if isinstance(value, list | tuple):
        return [text for item in value if item is not None for text in _texts(item, field)]
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return [to_text(value)]
    for key in _TEXT_KEYS if isinstance(value, dict) else ():
        if isinstance(value.get(key), str):
            return [value[key]]
    raise TrialError(f'"{field}" must hold text, or objects with "text", not {excerpt(repr(value), 120)}')
