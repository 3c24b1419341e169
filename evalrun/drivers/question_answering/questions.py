"""A question and what is expected of it, inline or in a file."""

import re
from collections import Counter
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, RootModel, WithJsonSchema, model_validator

from evalrun.base.errors import listing, unknown
from evalrun.base.jsonio import Json, digest
from evalrun.base.limits import MAX_TRIALS
from evalrun.base.schema import FilledText, FreeObject, Model, Name, Text, as_text
from evalrun.base.text import excerpt, plural
from evalrun.contracts.driver import SuiteSource
from evalrun.contracts.specs import CaseSpec
from evalrun.drivers.question_answering.columns import ColumnsSpec, QuestionColumns
from evalrun.drivers.question_answering.rows import TERM_KEYS
from evalrun.loading.cell_values import ROLES
from evalrun.loading.columns import Rows
from evalrun.loading.documents import is_table
from evalrun.loading.made_ids import id_from_input
from evalrun.records.suite import Case
from evalrun.scoring.terms import fold

_WHOLE_FLOAT = re.compile(r"-?\d+\.0")


def _wording(value: Any) -> str:
    text = as_text(value)
    if not isinstance(text, str):
        raise ValueError("a term is text, a number, or a list of alternatives. Put it in quotes.")
    starts_with_word = text[:1].isascii() and text[:1].isalnum()  # Far quicker to see than folding is.
    if not starts_with_word and not fold(text):
        raise ValueError("the term is empty, and so could check nothing. Fill it in, or remove it.")
    return str(text)


def _term(value: Any) -> str | list[str]:
    return [_wording(item) for item in value or [""]] if isinstance(value, list) else _wording(value)


_WORDING_SCHEMA = {"type": ["string", "number"]}
Term = Annotated[
    Any,
    BeforeValidator(_term),
    WithJsonSchema({"anyOf": [_WORDING_SCHEMA, {"type": "array", "items": _WORDING_SCHEMA, "minItems": 1}]}),
]


def _filled(value: Any, what: str) -> str:
    if isinstance(value, str) and (stripped := value.strip()):
        return stripped
    text = str(value).lower() if isinstance(value, bool) else as_text(value)
    if not isinstance(text, str):
        raise ValueError(f"{what} is text or a number. Put it in quotes.")
    if not text.strip():
        raise ValueError(f"{what} is empty. Fill it in, or remove it.")
    return text.strip()


def _answer(value: Any) -> str | list[str]:
    if isinstance(value, list):
        return list(dict.fromkeys(_filled(item, "a reference answer") for item in value))
    return _filled(value, "a reference answer")


def _with_alternatives(value: Any, what: str) -> list[str | list[str]]:
    """Each item once. An item that is a list holds alternatives, of which any will do."""
    items: dict[str, str | list[str]] = {}
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, list):
            alternatives = list(dict.fromkeys(_filled(each, what) for each in item or [""]))
            items["\0".join(alternatives)] = alternatives if len(alternatives) > 1 else alternatives[0]
        else:
            text = _filled(item, what)
            items[text] = text
    return list(items.values())


def _documents(value: Any) -> list[str | list[str]] | dict[str, float]:
    if isinstance(value, dict):
        return {_filled(key, "a document's id"): _grade(key, grade) for key, grade in value.items()}
    return _with_alternatives(value, "a document's id")


def _evidence(value: Any) -> list[str | list[str]]:
    return _with_alternatives(value, "a quote")


def _grade(key: str, value: Any) -> float:
    if not re.fullmatch(r"-?\d{1,9}(\.\d+)?", str(value)):
        raise ValueError(f'the grade of "{key}" is no number. Give one, above 0 for a relevant document.')
    return float(value)


def _role(value: Any) -> str:
    role = ROLES.get(str(value).strip().lower())
    if role is None:
        raise ValueError(unknown("role", str(value), ROLES.values()))
    return role


_ONE_OR_MORE = [_WORDING_SCHEMA, {"type": "array", "items": _WORDING_SCHEMA}]
_WITH_ALTERNATIVES = [_WORDING_SCHEMA, {"type": "array", "items": {"anyOf": _ONE_OR_MORE}}]
_GRADED = {"type": "object", "additionalProperties": {"type": "number"}}
Answer = Annotated[Any, BeforeValidator(_answer), WithJsonSchema({"anyOf": _ONE_OR_MORE})]
Documents = Annotated[Any, BeforeValidator(_documents), WithJsonSchema({"anyOf": [*_WITH_ALTERNATIVES, _GRADED]})]
Evidence = Annotated[Any, BeforeValidator(_evidence), WithJsonSchema({"anyOf": _WITH_ALTERNATIVES})]


class IntentSpec(Model):
    intent_must_mention: list[Term] = Field(min_length=1)
    order_independent: bool = True


def _expected_argument(value: Any) -> Any:
    # Matchers load `regex`, which suites with no tools never need.
    from evalrun.scoring.matchers import read_expected

    return read_expected(value)


def _named_call(value: Any) -> Any:
    return value if isinstance(value, dict) else {"name": value}


class ExpectedCallSpec(Model):
    name: Name
    arguments: dict[str, Annotated[Any, BeforeValidator(_expected_argument)]] = {}


ExpectedCall = Annotated[ExpectedCallSpec, BeforeValidator(_named_call, json_schema_input_type=str | ExpectedCallSpec)]


class ExpectedSpec(Model):
    intents: list[IntentSpec] | None = None
    context_must_mention: list[Term] | None = None
    context_must_not_mention: list[Term] | None = None
    answer_must_mention: list[Term] | None = None
    answer_must_not_contain: list[Term] | None = None
    rubric: FilledText | None = None
    answer: Answer | None = None
    documents: Documents | None = None
    evidence: Evidence | None = None
    unanswerable: bool = False
    tools: list[ExpectedCall] | None = None
    forbidden_tools: list[Name] | None = None
    agent: Name | None = None
    max_steps: int | None = Field(default=None, ge=0)

    def filled(self) -> Json:
        """The keys that ask something. `tools: []` and `maxSteps: 0` do, unlike other empty values."""
        return {key: value for key, value in self.as_json().items() if value or key in ("tools", "maxSteps")}


class MessageSpec(Model):
    role: Annotated[str, BeforeValidator(_role)]
    content: Text


class TurnSpec(Model):
    input: FilledText
    expected: ExpectedSpec | None = None

    def filled(self) -> Json:
        return {"input": self.input, "expected": self.expected.filled() if self.expected else {}}


class QuestionSpec(CaseSpec):
    id: Name = ""
    input: FilledText
    history: list[MessageSpec] = Field(default_factory=list)
    vars: FreeObject | None = None
    expected: ExpectedSpec | None = None

    def case(self) -> Case:
        case = self.to_case(self.input, self.expected.filled() if self.expected else {})
        case.vars = self.vars
        if self.history:
            case.history = tuple(message.as_json() for message in self.history)
        return case


class SessionSpec(CaseSpec):
    id: Name = ""
    turns: list[TurnSpec] = Field(min_length=1)
    history: list[MessageSpec] = Field(default_factory=list)
    vars: FreeObject | None = None

    @model_validator(mode="before")
    @classmethod
    def _has_only_turns(cls, written: Any) -> Any:
        for key in ("input", "expected"):
            if key in written:
                raise ValueError(f'has "{key}" beside "turns". Put it in the turn to which it belongs.')
        return written

    def case(self) -> Case:
        turns = tuple(turn.filled() for turn in self.turns)
        case = self.to_case(turns[-1]["input"], {})
        for turn in turns:
            case.expected |= turn["expected"]
        case.turns = turns
        case.history = tuple(message.as_json() for message in self.history)
        case.vars = self.vars
        return case


class QuestionOrSession(RootModel):  # type: ignore[type-arg]  # RootModel[...] would build its schema at import.
    """A question, or a session of several turns."""

    model_config = ConfigDict(defer_build=True)
    root: QuestionSpec | SessionSpec


def read_questions(
    inline: list[Any],
    file: str | None,
    source: SuiteSource,
    *,
    needs_checks: bool,
    columns: ColumnsSpec | None = None,
    has_own_oracles: bool = False,
) -> list[Case]:
    """The inline cases, and then the file's. What is wrong with them goes to `source`.

    `has_own_oracles`: they check any case, and may read the metadata into which a table's other columns go.
    """

    def mapper(chosen: ColumnsSpec | None) -> QuestionColumns:
        return QuestionColumns(
            chosen,
            source.warn,
            needs_checks=needs_checks,
            has_own_oracles=has_own_oracles,
            has_own_scoring=source.has_own_scoring,
        )

    of_inline = mapper(None if file else columns)
    placed = _cases(source.listed(inline, "questions", None, of_inline), of_inline, source)
    if needs_checks:
        _refuse_unchecked(placed, source)
    if file:
        of_file = mapper(columns)
        of_file.most_rows = None if source.narrowed else MAX_TRIALS
        rows = _cases(source.records(file, "questionsFile", of_file), of_file, source)
        # A team's own file often has a few rows that nobody has filled in.
        has_few_gaps = of_file.is_foreign and 2 * sum(not case.expected for _, case in rows) < len(rows)
        if needs_checks and not has_few_gaps:
            _refuse_unchecked(rows, source)
        elif (is_table(file) or of_file.is_foreign) and not has_own_oracles:
            _note_unchecked(rows, source)
        placed += rows
    _make_ids([case for _, case in placed if not case.id], source)
    return [case for place, case in placed if source.claim(case.id, place)]


def _cases(records: Rows, columns: QuestionColumns, source: SuiteSource) -> list[tuple[str, Case]]:
    placed = []
    for place, value in records:
        is_session = isinstance(value, dict) and "turns" in value
        question = source.parse(SessionSpec, value, place) if is_session else source.parse(QuestionSpec, value, place)
        if question:
            placed.append((place, question.case()))
    if columns.is_foreign:
        for key in ("answer", "documents"):
            _undo_floats([case for _, case in placed if key in case.expected], key)
    return placed


def _refuse_unchecked(rows: list[tuple[str, Case]], source: SuiteSource) -> None:
    keys = listing(["answer", "documents", "evidence", "unanswerable", *TERM_KEYS, "intents", "rubric", "tools"])
    for place, case in rows:
        if not case.expected:
            name = case.id or excerpt(case.input, 60)
            source.problem(place, f'"{name}" has no check. Fill in one of the expected {keys}.')


def _note_unchecked(rows: list[tuple[str, Case]], source: SuiteSource) -> None:
    """A row that was left unfilled would drop out of the pass rates unseen."""
    unchecked = [place for place, case in rows if not case.expected]
    if 0 < len(unchecked) < len(rows):
        source.warn(
            f"{unchecked[0]}: expects nothing, so it counts in no pass rate ({plural(len(unchecked), 'such row')}). "
            'Fill it in, or write yes in a column "unanswerable" if the right reply is to decline.'
        )


def _undo_floats(cases: list[Case], key: str) -> None:
    """pandas writes a column of whole numbers that has a gap as 12.0, which is not the id 12."""
    values = [case.expected[key] for case in cases]
    texts = (text for value in values for text in ([value] if isinstance(value, str) else value))
    if all(isinstance(text, str) and _WHOLE_FLOAT.fullmatch(text) for text in texts):
        for case, value in zip(cases, values, strict=True):
            if isinstance(value, str):
                case.expected[key] = value.removesuffix(".0")
            elif isinstance(value, list):
                case.expected[key] = [text.removesuffix(".0") for text in value]


def _make_ids(cases: list[Case], source: SuiteSource) -> None:
    """Makes ids of what is asked, so that a baseline survives sorting, a new column and a corrected reference."""
    for case in cases:
        opening, *later = [turn["input"] for turn in case.turns] or [case.input]
        case.id = id_from_input(opening)
        if case.history or later:
            case.id += f"-{digest([*case.history, *later])[:6]}"
    for case in _sharing_an_id(cases):
        if case.vars:
            case.id += f"-{digest(case.vars)[:6]}"
    repeated = _sharing_an_id(cases)
    seen: Counter[str] = Counter()
    for case in repeated:
        case.id += f"-{digest(case.turns or case.expected, case.tags)[:6]}"
        seen[case.id] += 1
        if seen[case.id] > 1:
            case.id += f"-{seen[case.id]}"
    if repeated:
        source.warn(
            f'{source.place("")}: "{excerpt(repeated[0].input, 60)}" is asked more than once '
            f"({len(repeated):,} cases repeat a question). Each is a case of its own."
        )


def _sharing_an_id(cases: list[Case]) -> list[Case]:
    counts = Counter(case.id for case in cases)
    return [case for case in cases if counts[case.id] > 1]
