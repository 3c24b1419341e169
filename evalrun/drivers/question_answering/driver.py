"""Asks a target each question, and says which stage is to blame for a failure."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, Literal, cast

from pydantic import Field

from evalrun.base.errors import listing
from evalrun.base.jsonio import Json
from evalrun.base.schema import Name, Text
from evalrun.base.text import excerpt, plural
from evalrun.contracts.driver import Content, DefaultCell, Driver, SuiteSource, Unjudged
from evalrun.contracts.outputs import Answer
from evalrun.contracts.services import Services
from evalrun.contracts.specs import SuiteSpec
from evalrun.contracts.target import Readiness, Target
from evalrun.drivers.question_answering import long_references, metrics, sessions
from evalrun.drivers.question_answering.blame import Blame, needs_sources
from evalrun.drivers.question_answering.cells import MODE_PINS, Combo, Mode, Profile, default_combos, legacy_cells
from evalrun.drivers.question_answering.columns import ColumnsSpec
from evalrun.drivers.question_answering.expected import STEP_KEYS, expects_of_steps, relevant_documents, same_form
from evalrun.drivers.question_answering.questions import QuestionOrSession, read_questions
from evalrun.drivers.question_answering.retrieval import id_warnings, retrieval_facts
from evalrun.records.corpus import Corpus
from evalrun.records.metrics import TOOL_CHECKS, Scorecard
from evalrun.records.suite import Case, Cell, Suite, SuiteHeader
from evalrun.records.trial import Check, Output, TrialSummary
from evalrun.runtime import offload
from evalrun.runtime.log import LateReport, TrialLog
from evalrun.scoring.terms import quoted

_DEFAULT_STORY = "story.nl"
# Each takes a slow search of all the documents.
_MOST_QUOTES_NAMED = 20
# Each check, in the order of the stages, and the key of `expected` that calls for it.
_CHECKS = {
    "intent": "intents",
    "context-recall": "contextMustMention",
    "context-precision": "contextMustNotMention",
    "document-recall": "documents",
    "evidence-recall": "evidence",
    "answer-content": "answerMustMention",
    "answer-noise": "answerMustNotContain",
    "reference-answer": "answer",
    "refusal": "unanswerable",
    "llm-judge": "rubric",
}
_REFUSAL_METRICS = ("refusalRate", "falseRefusalRate")
_TOOL_CALLS = "tool-calls"
_STEP_METRICS = ("toolRecall", "toolPrecision", "toolErrorRate", "steps")


class QuestionSuiteSpec(SuiteSpec):
    documents: Name | None = None
    story: Text | None = None
    story_file: Name | None = None
    questions: list[Any] = Field(default=[], json_schema_extra={"items": {"$ref": "#/$defs/QuestionOrSession"}})
    questions_file: Name | None = None
    columns: ColumnsSpec | None = None
    cells: list[Combo] | None = None
    plugin_combos: list[Combo] | None = None
    modes: list[Mode] | None = None
    profiles: list[Profile] | None = None
    ingest_seed_detector_plugin: Name | None = None
    ingest_processing_mode: Mode | None = None
    match: Literal["word", "substring"] = "word"
    ignore_self_hits: bool = False
    """BEIR's rule: where the queries are among the documents, finding the query itself is no hit."""


class QuestionAnsweringDriver(Driver):
    """Questions over documents or a story: answer and context checks."""

    name = "question-answering"
    request_kind = "question"
    suite_model = QuestionSuiteSpec
    cell_model = Combo
    case_model = QuestionOrSession
    oracles = dict.fromkeys(_CHECKS, 1.0)
    calls_from_any_process = True
    metrics = metrics.METRICS

    _blame: Blame | None = None

    def load(self, spec: QuestionSuiteSpec, source: SuiteSource) -> Content:
        if (spec.modes or spec.profiles) and (spec.cells or spec.plugin_combos or spec.matrix):
            source.warn(f'{source.place("modes")}: "modes" and "profiles" are ignored beside pluginCombos or matrix.')
        story = _story(spec, source)
        corpus = source.corpus(spec.documents, "documents") if spec.documents else None
        if story and corpus:
            source.warn(f"{source.place('documents')}: the builtin target and blame use these, and not the story.")
        by_mode = MODE_PINS.get(spec.ingest_processing_mode or "", {}).get("seedDetectorPlugin")
        data: Json = {"story": story, "ingestSeedDetectorPlugin": spec.ingest_seed_detector_plugin or by_mode}
        if spec.ignore_self_hits:
            data["ignoreSelfHits"] = True
        cases = self._cases(spec, source)
        expected = {key for case in cases for key in case.expected}
        columns, side_metrics = [], []
        # Cells may differ in how much they retrieve, and the table then says so. A story is too short for that.
        if spec.matrix or spec.cells or corpus or (spec.plugin_combos and not story):
            side_metrics.append("contextWords")
        if long_references.cases_with_one(cases, spec.ignore_checks):
            columns += ["completeness", "answerWords"]
        if not expected.isdisjoint(STEP_KEYS):
            _add_tool_calls(spec, cases, source)
            columns.append("toolPassRate")
            side_metrics += _STEP_METRICS
        return Content(
            cases,
            data,
            {"match": spec.match},
            metrics=_REFUSAL_METRICS if "unanswerable" in expected else (),
            columns=columns,
            side_metrics=side_metrics,
            corpus=corpus,
            idle_oracles=[name for name, key in _CHECKS.items() if key not in expected],
        )

    def _cases(self, spec: QuestionSuiteSpec, source: SuiteSource) -> list[Case]:
        listed = [oracle.as_json() for oracle in spec.oracles]
        has_own_oracles = self._checks_any_case(listed, _TOOL_CALLS in source.built_in_oracles)
        return read_questions(
            spec.questions,
            spec.questions_file,
            source,
            needs_checks=not (source.has_added_metrics or has_own_oracles),
            columns=spec.columns,
            has_own_oracles=has_own_oracles and not spec.metrics and not spec.documents,
        )

    def default_cells(self, spec: QuestionSuiteSpec, target_type: str) -> list[DefaultCell]:
        if spec.modes or spec.profiles:
            return legacy_cells(spec.modes, spec.profiles)
        return default_combos() if target_type in ("builtin", "mrp") else super().default_cells(spec, target_type)

    def validate(self, suite: Suite) -> list[str]:
        warnings = _corpus_warnings(suite, suite.corpus) if suite.corpus else []
        warnings += long_references.warnings(suite)
        lacks = "the documents lack" if suite.corpus else "the story lacks"
        blame, cases = self._blame_for(suite), _each_turn(suite)
        for case in cases:
            for term in blame.impossible_terms(case):
                warnings.append(f"{suite.path}: {case.id}: {lacks} {quoted(term)}, so contextMustMention cannot pass.")
        quotes = blame.impossible_quotes(cases)
        for case, quote in islice(quotes, _MOST_QUOTES_NAMED):
            warnings.append(f'{suite.path}: {case.id}: {lacks} the evidence "{excerpt(quote, 60)}". Copy it exactly.')
        if next(quotes, None):
            warnings.append(f"{suite.path}: {lacks} more evidence than these {_MOST_QUOTES_NAMED} quotes.")
        return warnings

    def check(self, suite: Suite, cell: Cell, target: Target, services: Services) -> Readiness:
        if suite.corpus and suite.corpus.documents is None and any(map(needs_sources, _each_turn(suite))):
            from evalrun.loading.corpus.reading import readable_documents

            # Read now, so that they travel to a cluster's workers.
            readable_documents(suite.corpus, services.warn)
            for problem in suite.corpus.problems:
                services.warn(problem)
        readiness = super().check(suite, cell, target, services)
        unsent = sessions.unsent_warnings(suite, target, readiness)
        suite.warnings += tuple(warning for warning in unsent if warning not in suite.warnings)
        return readiness

    async def setup(self, suite: Suite, services: Services, log: TrialLog) -> None:
        if (suite.corpus or suite.data["story"]) and any(map(needs_sources, _each_turn(suite))):
            await offload.call(self._blame_for(suite).prepare)

    async def run(self, suite: Suite, case: Case, target: Target, fixtures: None, log: TrialLog) -> Output:
        output = await sessions.ask(target, case, suite.data["story"], log)
        return _without_document(output, case.id) if suite.data.get("ignoreSelfHits") else output

    async def add_late_report(
        self, suite: Suite, case: Case, output: Output, report: LateReport, *, has_failed: bool
    ) -> Output:
        output = await sessions.with_late_report(case, output, report, has_failed=has_failed)
        return _without_document(output, case.id) if suite.data.get("ignoreSelfHits") else output

    def may_repeat(self, case: Case) -> bool:
        return not (case.turns or expects_of_steps(case))

    def session_turns(self, case: Case, output: Output) -> Sequence[tuple[Case, Output]]:
        return sessions.judged_turns(case, output)

    def interpret(self, suite: Suite, cell: Cell, case: Case, output: Output) -> Json | None:
        return retrieval_facts(case, cast("Answer", output), suite.corpus) or None

    def blame(self, suite: Suite, case: Case, output: Output, checks: Sequence[Check]) -> str:
        stage = self._blame_for(suite).stage(case, cast("Answer", output), checks)
        if "steps" not in output and "agent" not in case.expected:
            return stage
        from evalrun.drivers.question_answering.tool_calls import blame_with_steps

        return blame_with_steps(stage, case, cast("Answer", output), checks)

    def _blame_for(self, suite: Suite) -> Blame:
        if self._blame is None or self._blame.suite is not suite:
            self._blame = Blame(suite)
        return self._blame

    def values(self, case: Case, trial: TrialSummary) -> dict[str, float]:
        return metrics.context_values(case, trial)

    def rates_at_stake(self, suite: SuiteHeader, cell: Cell, case: Case) -> Iterable[str]:
        checks_steps = any(spec.category == TOOL_CHECKS for spec in suite.metrics)
        added = self._checks_any_case([*suite.options["oracles"], *cell.oracles], checks_steps)
        return metrics.rates_at_stake(case, checks_every_case=added)

    def unjudged(
        self,
        suite: SuiteHeader,
        cell: Cell,
        cases: Mapping[str, Case],
        trials: Sequence[TrialSummary],
        ignored: Collection[str],
    ) -> Unjudged | None:
        return long_references.unjudged(suite, cell, cases, trials, ignored)

    def summarise(
        self, suite: SuiteHeader, cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialSummary]
    ) -> Scorecard:
        unchecked = metrics.never_checked(cases, trials)
        return Scorecard(unchecked, warnings=[*id_warnings(cases, trials), *metrics.f1_warnings(suite, unchecked)])

    def _checks_any_case(self, oracles: Sequence[Json], tool_calls_is_ours: bool) -> bool:
        """The user's own oracles, and a judge with a rubric or prompt of its own, need no expectation."""
        ours = {*self.oracles, _TOOL_CALLS} if tool_calls_is_ours else set(self.oracles)
        for oracle in oracles:
            if oracle["type"] not in ours or oracle.get("config", {}).keys() & {"rubric", "promptFile"}:
                return True
        return False


def _add_tool_calls(spec: QuestionSuiteSpec, cases: Sequence[Case], source: SuiteSource) -> None:
    """As if the suite had listed it. Among the driver's own, it would displace a user's oracle of that name."""
    if _TOOL_CALLS not in source.built_in_oracles:
        keys = listing(STEP_KEYS)
        source.problem(source.place(""), f"{keys} need the built-in oracle {_TOOL_CALLS}. Rename your plugin.")
    spec.add_oracle(_TOOL_CALLS)
    forbids_others = any(oracle.config.get("others") == "forbid" for oracle in spec.listed_oracles())
    if not forbids_others and (idle := [case.id for case in cases if case.expected.get("tools") == []]):
        source.warn(
            f'{source.place("oracles")}: "tools: []" ({listing(idle, 3)}) holds whatever is called. To mean that no '
            f"tool is, list {{type: {_TOOL_CALLS}, config: {{others: forbid}}}}."
        )


def _without_document(output: Output, document_id: str) -> Output:
    passages = [passage for passage in output.get("passages") or () if passage["id"] != document_id]
    if len(passages) == len(output.get("passages") or ()):
        return output
    texts = [passage["text"] for passage in passages if passage["text"] is not None]
    return output | {"passages": passages} | ({"context": texts} if "context" in output else {})


def _each_turn(suite: Suite) -> list[Case]:
    return [turn for case in suite.cases for turn in case.by_turn()]


def _story(spec: QuestionSuiteSpec, source: SuiteSource) -> str | None:
    if spec.story is not None:
        if spec.story_file:
            source.problem(source.place("story"), 'is given beside "storyFile". Keep one of the two.')
        return spec.story
    if spec.story_file or source.exists(_DEFAULT_STORY):
        return source.text(spec.story_file or _DEFAULT_STORY, "storyFile")
    return None


def _corpus_warnings(suite: Suite, corpus: Corpus) -> list[str]:
    from evalrun.loading.corpus.reading import readable_documents

    warnings: list[str] = []
    was_reported = corpus.documents is not None
    known = {same_form(document.id) for document in readable_documents(corpus, warnings.append)}
    if not was_reported:
        warnings += corpus.problems
    lacking = {
        f'"{document}" ({case.id})': None
        for case in _each_turn(suite)
        for document in relevant_documents(case)
        if same_form(document) not in known
    }
    if lacking and known:
        warnings.append(
            f"{suite.path}: the documents lack {plural(len(lacking), 'expected id')}: {listing(lacking)}. "
            f'Their ids look like "{min(known)}".'
        )
    return warnings
