"""Asks a target each question, and says which stage is to blame for a failure."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

from pydantic import Field

from evalrun.base.jsonio import Json
from evalrun.base.schema import Name
from evalrun.contracts.driver import Content, DefaultCell, Driver, SuiteSource
from evalrun.contracts.requests import QuestionRequest
from evalrun.contracts.services import Services
from evalrun.contracts.specs import SuiteSpec
from evalrun.contracts.target import Target
from evalrun.drivers.question_answering import metrics
from evalrun.drivers.question_answering.cells import MODE_PINS, Combo, Mode, Profile, default_combos, legacy_cells
from evalrun.drivers.question_answering.questions import QuestionSpec, read_questions
from evalrun.records.metrics import Scorecard
from evalrun.records.suite import Case, Cell, Suite, SuiteHeader
from evalrun.records.trial import Check, Output, TrialSummary
from evalrun.replies.answers import read_answer
from evalrun.runtime import offload
from evalrun.runtime.log import TrialLog
from evalrun.scoring.terms import Term, find, fold, quoted

_DEFAULT_STORY = "story.nl"
_BEFORE_THE_ANSWER = ("intent", "context-recall", "context-precision")
_ON_THE_ANSWER = ("answer-content", "answer-noise", "reference-answer", "refusal", "llm-judge")
_REFUSAL_METRICS = ("refusalRate", "falseRefusalRate")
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
    oracles = dict.fromkeys((*_BEFORE_THE_ANSWER, *_ON_THE_ANSWER), 1.0)
    metrics = metrics.METRICS

    def load(self, spec: QuestionSuiteSpec, source: SuiteSource) -> Content:
        if (spec.modes or spec.profiles) and (spec.cells or spec.plugin_combos or spec.matrix):
            source.warn(f'{source.place("modes")}: "modes" and "profiles" are ignored beside pluginCombos or matrix.')
        story = None
        if spec.story_file or source.exists(_DEFAULT_STORY):
            story = source.text(spec.story_file or _DEFAULT_STORY, "storyFile")
        by_mode = MODE_PINS.get(spec.ingest_processing_mode or "", {}).get("seedDetectorPlugin")
        data = {"story": story, "ingestSeedDetectorPlugin": spec.ingest_seed_detector_plugin or by_mode}
        cases = list(self._cases(spec, source))
        has_unanswerable = any(case.expected.get("unanswerable") for case in cases)
        return Content(cases, data, {"match": spec.match}, metrics=_REFUSAL_METRICS if has_unanswerable else ())

    def _cases(self, spec: QuestionSuiteSpec, source: SuiteSource) -> Iterator[Case]:
        judged_anyway = bool(spec.metrics) or source.metrics_named_elsewhere
        judged_anyway |= any(self._checks_any_case(oracle.as_json()) for oracle in spec.oracles)
        return read_questions(spec.questions, spec.questions_file, source, needs_checks=not judged_anyway)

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
            cell=log.cell,
            case_id=case.id,
            repeat=log.repeat,
            input=case.input,
            story=suite.data["story"],
            history=list(case.history),
            vars=case.vars or {},
        )
        return read_answer(await target.respond(request, log))

    def blame(self, suite: Suite, case: Case, output: Output, checks: Sequence[Check]) -> str:
        failed = [check for check in checks if not check.passed and not check.advisory]
        if _not_in_story(suite, case):
            return "suite"
        if any(check.oracle == "intent" for check in failed):
            return "intent"
        return "retrieval" if any(check.category == "CTX" for check in failed) else "answer"

    def values(self, case: Case, trial: TrialSummary) -> dict[str, float]:
        return metrics.context_values(case, trial)

    def rates_at_stake(self, suite: SuiteHeader, cell: Cell, case: Case) -> Iterable[str]:
        added = any(self._checks_any_case(oracle) for oracle in (*suite.options["oracles"], *cell.oracles))
        return metrics.rates_at_stake(case, checks_every_case=added)

    def summarise(
        self, suite: SuiteHeader, cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialSummary]
    ) -> Scorecard:
        return Scorecard(metrics.never_checked(trials))

    def _checks_any_case(self, oracle: Json) -> bool:
        """The user's own oracles, and a judge with a rubric of its own, need no expectation."""
        return oracle["type"] not in self.oracles or not {"rubric", "promptFile"}.isdisjoint(oracle.get("config", {}))


def _not_in_story(suite: Suite, case: Case) -> list[Term]:
    terms = case.expected.get("contextMustMention")
    if not terms or not suite.data["story"]:
        return []
    story, whole_words = [_fold_story(suite.data["story"])], suite.options["match"] == "word"
    return [term for term in terms if not find(term, story, whole_words=whole_words)]
