"""A question and what is expected of it, in JSON, YAML or a spreadsheet's row."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema

from evalrun.base.errors import listing
from evalrun.base.jsonio import Json
from evalrun.base.schema import FilledText, FreeObject, Model, Name, Text, as_text
from evalrun.contracts.driver import SuiteSource
from evalrun.contracts.specs import CaseSpec
from evalrun.records.suite import Case
from evalrun.scoring.terms import fold

TERM_KEYS = ("contextMustMention", "contextMustNotMention", "answerMustMention", "answerMustNotContain")


def _wording(value: Any) -> str:
    text = as_text(value)
    if not isinstance(text, str):
        raise ValueError("a term is text, a number, or a list of alternatives. Put it in quotes.")
    if not fold(text):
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


class IntentSpec(Model):
    intent_must_mention: list[Term] = Field(min_length=1)
    order_independent: bool = True


class ExpectedSpec(Model):
    intents: list[IntentSpec] | None = None
    context_must_mention: list[Term] | None = None
    context_must_not_mention: list[Term] | None = None
    answer_must_mention: list[Term] | None = None
    answer_must_not_contain: list[Term] | None = None
    rubric: FilledText | None = None
    answer: FilledText | list[FilledText] | None = None
    documents: list[Name] | dict[str, float] | None = None
    unanswerable: bool = False


class TurnSpec(Model):
    role: Name
    content: Text


class QuestionSpec(CaseSpec):
    input: FilledText
    history: list[TurnSpec] = []
    vars: FreeObject | None = None
    expected: ExpectedSpec | None = None


class QuestionColumns:
    known: Sequence[str] = ("id", "input", "tags", "intentMustMention", *TERM_KEYS, "rubric", "mustPass", "description")
    required: Sequence[str] = ("id", "input")

    def to_record(self, row: Mapping[str, str], others: Mapping[str, str]) -> Json:
        record: Json = {key: row[key] for key in ("id", "input", "mustPass", "description") if key in row}
        expected: Json = {key: _terms(row[key]) for key in TERM_KEYS if key in row}
        if "intentMustMention" in row:
            expected["intents"] = [{"intentMustMention": _terms(row["intentMustMention"])}]
        if "rubric" in row:
            expected["rubric"] = row["rubric"]
        tags = [tag.strip() for tag in re.split(r"&&|[\n,;|]", row.get("tags", "")) if tag.strip()]
        return record | {"tags": tags, "expected": expected, "metadata": dict(others) or None}


def _terms(cell: str) -> list[str | list[str]]:
    terms = [term for line in cell.split("\n") if line.strip() for term in line.split("&&")]
    return [[wording.strip() for wording in term.split("|")] if "|" in term else term.strip() for term in terms]


def read_questions(inline: list[Any], file: str | None, source: SuiteSource, *, needs_checks: bool) -> Iterator[Case]:
    for place, value in source.listed(inline, "questions", file, QuestionColumns()):
        question = source.parse(QuestionSpec, value, place)
        if question and source.claim(question.id, place):
            written = question.expected.as_json() if question.expected else {}
            expected = {key: value for key, value in written.items() if value}
            if needs_checks and not expected:
                keys = listing(["answer", "documents", *TERM_KEYS, "intents", "rubric"])
                source.problem(place, f'"{question.id}" has no check. Under "expected", fill in one of {keys}.')
            case = question.to_case(question.input, expected)
            case.history, case.vars = tuple(turn.as_json() for turn in question.history), question.vars
            yield case
