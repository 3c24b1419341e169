"""Outputs that were made elsewhere, read from a file."""

from itertools import product

from pydantic import Field

from evalrun.base.errors import TrialError, UsageError, nearest
from evalrun.base.jsonio import Json, digest
from evalrun.base.schema import Free, Name, NonNegative, OpenModel
from evalrun.contracts.requests import Request
from evalrun.contracts.target import Readiness, Target, TargetContext, TargetSpec
from evalrun.loading.documents import parse_record_lines, validated
from evalrun.records.cell_config import CellConfig
from evalrun.runtime.log import TrialLog
from evalrun.targets.reported import take_reply

Key = tuple[str, str | None, int | None, str | None]
"""A line's id, cell, repeat and suite."""


class RecordedSpec(TargetSpec):
    file: Name


class Line(OpenModel):
    id: Name
    suite: Name | None = None
    cell: Name | None = None
    repeat: int | None = Field(default=None, ge=0)
    latency_ms: NonNegative | None = Field(default=None, alias="latencyMs")
    answer: Free = None
    context: Free = None
    intents: Free = None
    answers: Free = None
    reply: Free = None
    usage: Free = None
    model: Free = None


_KEYS = [field.alias or name for name, field in Line.model_fields.items()]


class RecordedTarget(Target):
    """Outputs in a JSON Lines file."""

    name = "recorded"
    spec_model = RecordedSpec

    def __init__(self, spec: RecordedSpec, context: TargetContext) -> None:
        super().__init__(spec, context)
        self._file = context.services.variables.expand(spec.file, f"{context.place}.file", secret=False)
        text = context.services.read_text(self._file)
        self._digest = digest(text)
        self._lines: dict[Key, Line] = {}
        problems: list[str] = []
        for place, value in parse_record_lines(text, self._file, problems):
            try:
                self._add(validated(Line, value, place), value, place)
            except UsageError as error:
                problems += error.problems
        if problems:
            raise UsageError(*problems)

    def _add(self, line: Line, written: Json, place: str) -> None:
        for key in written:
            # Other fields are welcome, but a misspelt "cell" would serve this line to every cell.
            if key not in _KEYS and key not in Line.model_fields and not key.startswith("_"):
                match = nearest(key, _KEYS, cutoff=0.8)
                if match and match not in written:
                    raise UsageError(f'{place}: unknown key "{key}". Did you mean "{match}"?')
        if line.suite in (None, self.context.suite_id):
            slot = (self._id(line.id), line.cell, line.repeat, line.suite)
            if self._lines.setdefault(slot, line) is not line:
                raise UsageError(f'{place}: id "{line.id}" is given twice. Keep one, or add "cell" or "repeat".')

    def _id(self, case_id: str) -> str:
        return case_id if self.context.request_kind == "question" else case_id.casefold()

    def check(self, cell: CellConfig) -> Readiness:
        return Readiness(self._digest)

    async def respond(self, request: Request, log: TrialLog) -> Json:
        log.timed = False
        case, label = self._id(request.case_id), request.cell["label"]
        for cell, repeat, suite in product((label, None), (request.repeat, None), (self.context.suite_id, None)):
            if line := self._lines.get((case, cell, repeat, suite)):
                log.reported_ms = line.latency_ms
                return take_reply(vars(line), request.kind, self.context.services, log)
        raise TrialError(f"{self._file} has no line for this case, cell and repeat. Add one.")
