"""Outputs that were made elsewhere, read from a file."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

from pydantic import Field

from evalrun.base.errors import TrialError, UsageError
from evalrun.base.jsonio import Json, digest
from evalrun.base.schema import Name, NonNegative, OpenModel, as_json, as_text
from evalrun.base.text import excerpt
from evalrun.contracts.requests import QuestionRequest, Request
from evalrun.contracts.target import Readiness, Target, TargetContext
from evalrun.loading.columns import Rows
from evalrun.loading.documents import parse_record_lines, parse_records
from evalrun.loading.made_ids import id_from_input, plain_input
from evalrun.loading.retrieval_runs import read_retrieval_run
from evalrun.loading.validation import validated
from evalrun.records.cell_config import CellConfig
from evalrun.replies.endings import find_error
from evalrun.replies.reader import ReplyReader, ReplySpec
from evalrun.runtime.log import Session, TrialLog
from evalrun.targets.recorded_lines import RecordedColumns, RecordedColumnsSpec

_NOT_OUTPUT = ("id", "input", "suite", "cell", "repeat", "latencyMs")


class RecordedSpec(ReplySpec):
    file: Name
    columns: RecordedColumnsSpec | None = None


class Placing(OpenModel):
    """The keys of a line that say which trial it is for, and how long that took."""

    id: Name | None = None
    suite: Name | None = None
    cell: Name | None = None
    repeat: int | None = Field(default=None, ge=0)
    latency_ms: NonNegative | None = Field(default=None, alias="latencyMs")


Scope = tuple[str | None, int | None, str | None]
"""The cell, the repeat and the suite that a line is for. None stands for any."""


class Line(NamedTuple):
    place: str
    has_id: bool
    scope: Scope
    latency_ms: float | None
    fields: Json


class RecordedTarget(Target):
    """Outputs in a file: JSON Lines, JSON, YAML or a table."""

    name = "recorded"
    spec_model = RecordedSpec

    def __init__(self, spec: RecordedSpec, context: TargetContext) -> None:
        super().__init__(spec, context)
        self._file = context.services.variables.expand(spec.file, f"{context.place}.file", secret=False)
        text = context.services.read_text(self._file)
        self._digest = digest(text)
        self._by_id: dict[str, dict[Scope, Line]] = defaultdict(dict)
        self._by_input: dict[str, list[Line]] = defaultdict(list)
        # Beside a path, a line is a service's reply. Otherwise its `success` or `status` is as likely a grade.
        self._has_own_columns = not (spec.error or spec.answer or spec.context or spec.answers or spec.reply)
        self._reader = ReplyReader(
            spec.model_copy(update={"error": "error"}) if self._has_own_columns else spec, context
        )
        problems: list[str] = []
        for place, fields in self._records(text, problems):
            try:
                self._add(fields, place)
            except UsageError as error:
                problems += error.problems
        if problems:
            raise UsageError(*problems)

    def _records(self, text: str, problems: list[str]) -> Rows:
        if self.context.request_kind == "question" and (run := read_retrieval_run(text, self._file)) is not None:
            return run
        has_paths = bool(self.spec.answer or self.spec.context)
        columns = RecordedColumns(self.spec.columns, self.context.request_kind, has_paths=has_paths)
        # JSON Lines have always been read under any ending.
        if self._file.lower().endswith((".csv", ".tsv", ".yaml", ".yml")) and text.lstrip().startswith('{"'):
            return columns.read_objects(self._file, parse_record_lines(text, self._file, problems), problems)
        return parse_records(text, self._file, columns, problems, self.context.services.warn)

    def _add(self, fields: Any, place: str) -> None:
        placing = validated(Placing, fields, place)
        asked = as_text(fields.get("input", _first_input(fields.get("turns"))))
        if placing.id is None and not isinstance(asked, str):
            raise UsageError(f'{place}: "id" is missing. Add it, or the question as "input".')
        if placing.suite not in (None, self.context.suite_id):
            return
        scope = (placing.cell, placing.repeat, placing.suite)
        line = Line(place, placing.id is not None, scope, placing.latency_ms, fields)
        if placing.id is not None:
            by_scope = self._by_id[self._id(placing.id)]
            if scope in by_scope:
                raise UsageError(f'{place}: id "{placing.id}" is given twice. Keep one, or add "cell" or "repeat".')
            by_scope[scope] = line
        if isinstance(asked, str):
            self._by_input[plain_input(asked)].append(line)

    def _id(self, case_id: str) -> str:
        case_id = unicodedata.normalize("NFC", case_id)
        return case_id if self.context.request_kind == "question" else case_id.casefold()

    def check(self, cell: CellConfig) -> Readiness:
        return Readiness(self._digest)

    async def respond(self, request: Request, log: TrialLog) -> Json:
        log.timed = False
        if log.session:
            return self._read(self._turn(request, log.session, log), log)
        line = self._find(request)
        log.reported_ms = line.latency_ms
        output = _output(line.fields)
        if request.kind == "decision" and "answers" not in output and not self.spec.answers:
            output = _as_decision(output)
        return self._read(output, log)

    def _read(self, output: Json, log: TrialLog) -> Json:
        read = self._reader.read(output, log)
        if self._has_own_columns and find_error(output) is not None:
            self._reader.note(
                'lines whose "status", "success" or "errors" tells of a failure are scored like any other. '
                """If their calls failed, set "error", as in error: "status == 'failed'"."""
            )
        return read

    def _turn(self, request: Request, session: Session, log: TrialLog) -> Json:
        if session.turn == 1:
            session.state = self._find(request, session.inputs)
        line: Line = session.state
        turns = _turns(line)[: session.length]
        if len(turns) < session.length:
            raise TrialError(f'{line.place} has {len(turns)} of the case\'s {session.length} turns under "turns".')
        turn = turns[session.turn - 1]
        if not _is_about(turn, request.input):
            raise TrialError(
                f'{line.place}: this turn was recorded for another input, "{excerpt(str(turn["input"]))}".'
            )
        log.reported_ms = line.latency_ms
        latencies = [each.get("latencyMs") for each in turns]
        if line.latency_ms is None and all(type(ms) in (int, float) for ms in latencies):
            log.reported_ms = sum(filter(None, latencies))
        output = _output(turn)
        # What the line says of the whole session counts once.
        if session.turn == session.length:
            for key in ("usage", "model", "error"):
                if key in line.fields and not any(key in each for each in turns):
                    output[key] = as_json(line.fields[key])
        return output

    def _find(self, request: Request, inputs: Sequence[str] = ()) -> Line:
        """The most specific line with the case's id, or else with its input. `inputs` are a session's."""
        scopes = list(product((request.cell["label"], None), (request.repeat, None), (self.context.suite_id, None)))
        by_scope = self._by_id.get(self._id(request.case_id), {})
        for scope in scopes:
            if scope in by_scope:
                return by_scope[scope]
        with_input = self._by_input.get(plain_input(request.input), ())
        for scope in scopes:
            lines = [line for line in with_input if line.scope == scope and _could_answer(line, request)]
            if inputs:
                lines = [line for line in lines if _turns(line) and all(map(_is_about, _turns(line), inputs))]
            if lines:
                return _only_one(lines)
        raise TrialError(f"{self._file} has no line for this case, cell and repeat. Add one.")


def _only_one(lines: Sequence[Line]) -> Line:
    """Lines with the same output count as one."""
    first, *others = lines
    for other in others:
        if _output(other.fields) != _output(first.fields):
            raise TrialError(f"{first.place} and {other.place} both have this input. Give cases and lines ids.")
    return first


def _turns(line: Line) -> list[Json]:
    """A turn may be written as its answer alone."""
    turns = line.fields.get("turns")
    if not isinstance(turns, list):
        return []
    return [turn if isinstance(turn, dict) else {"answer": turn} for turn in turns]


def _first_input(turns: Any) -> Any:
    return turns[0].get("input") if isinstance(turns, list) and turns and isinstance(turns[0], dict) else None


def _is_about(turn: Json, asked: str) -> bool:
    return turn.get("input") is None or plain_input(str(as_text(turn["input"]))) == plain_input(asked)


def _could_answer(line: Line, request: Request) -> bool:
    """A line with an id is for the case of that id, unless cases have none. Its history and vars must be the case's."""
    if line.has_id and not request.case_id.startswith(id_from_input(request.input)):
        return False
    if not isinstance(request, QuestionRequest):
        return True
    sent = {"history": request.history, "vars": request.vars}
    sent |= {f"vars.{name}": value for name, value in request.vars.items()}
    stated = [key for key, value in line.fields.items() if _is_request_key(key) and value is not None]
    return all(key in sent and _same(line.fields[key], sent[key]) for key in stated)


def _is_request_key(key: str) -> bool:
    return key in ("history", "vars") or key.startswith("vars.")


def _same(written: Any, sent: Any) -> bool:
    """A table's 7 may have been sent as a number or as text."""
    return bool(as_json(written) == sent or written == sent)


def _output(fields: Json) -> Json:
    """What the system gave, without the keys that say which trial it was."""
    keys = [key for key in fields if key not in _NOT_OUTPUT and not _is_request_key(key)]
    return {key: as_json(fields[key]) for key in keys if fields[key] is not None}


def _as_decision(output: Json) -> Json:
    """A router's own reply, such as {"agent": "billing", "confidence": 0.9}."""
    about = {key: output.pop(key) for key in ("usage", "model", "error") if key in output}
    if list(output) == ["answer"]:
        return about | {"answers": output["answer"]}
    return about | ({"answers": output} if output else {})
