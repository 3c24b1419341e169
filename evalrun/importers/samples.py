"""The data sets of ragas and DeepEval, and any other with a record a question: a test set, perhaps with responses."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from evalrun.base.errors import UsageError, unknown
from evalrun.base.jsonio import Json, to_text
from evalrun.base.schema import as_json, as_text
from evalrun.drivers.question_answering.column_notes import ColumnNotes
from evalrun.drivers.question_answering.columns import ColumnsSpec, QuestionColumns
from evalrun.importers.new_suite import NewSuite
from evalrun.importers.source import Source
from evalrun.loading import cell_values as cells
from evalrun.loading import column_names as names
from evalrun.loading.columns import Header, columns_called
from evalrun.loading.literals import parse_list

_DEEPEVAL_KEYS = {"actual_output", "expected_output", "retrieval_context", "expected_outcome", "turns"}
_RAGAS_KEYS = {"user_input", "retrieved_contexts", "reference_contexts", "contexts"}
_OUTPUT_NAMES = {"response": names.RESPONSE, "retrieved": names.RETRIEVED, "retrievedIds": names.RETRIEVED_IDS}
_OTHER_NAMES = {
    "input": "turns",
    "description": "name",
    "sources": "context",
    "gradingNotes": "expectedoutcome|gradingnotes|rubric",
    "steps": "toolscalled",
}
_NOT_CHECKED = ("rubrics", "reference_topics", "multi_responses")
_DEEPEVAL_SOURCE = re.compile(r"deepeval_source=(?P<source>.*?),deepeval_context=(?P<text>.*)", re.DOTALL)

_COLUMN_KEYS = (*(field.alias or name for name, field in ColumnsSpec.model_fields.items()), *_OUTPUT_NAMES)


def read_samples(source: Source) -> NewSuite | None:
    keys = source.keys
    if not _holds_questions(source):
        return None
    is_ours = isinstance(source.records[0][1].get("expected"), dict) and "input" in keys and not source.columns
    if is_ours or "questionsFile" in keys:
        raise UsageError(f"{source.name}: is in evalrun's own form already. Use it in a suite as it is.")
    for key in source.columns:
        if key not in _COLUMN_KEYS:
            raise UsageError(f"--column: {unknown('key', key, _COLUMN_KEYS, most=30)}")
    kind = "a test set"
    if _RAGAS_KEYS.intersection(keys):
        kind = "ragas"
    elif _DEEPEVAL_KEYS.intersection(keys):
        kind = "DeepEval"
    suite = NewSuite(kind)
    columns = _SampleColumns(suite, source.columns)
    problems: list[str] = []
    for place, case in columns.read_objects(source.name, source.records, problems):
        for what in case.pop("lost"):
            suite.lose(what, place)
        output = case.pop("output")
        suite.add_case(case, place, output)
    if problems:
        raise UsageError(*problems)
    for text, document_id in columns.passages.items():
        suite.add_document(text, document_id)
    if columns.passages:
        suite.notes.append("The documents are only the passages that the data set quotes, not your corpus.")
    return suite


class _ImportNotes(ColumnNotes):
    can_be_overruled = "--column can say otherwise."

    def how_to_name(self, key: str, column: str) -> str:
        return f'import again with --column "{key}={column}"'


class _SampleColumns(QuestionColumns):
    """Gives each case two more keys: its stored `output`, and under `lost` what is not carried over."""

    def __init__(self, suite: NewSuite, chosen: Mapping[str, str]) -> None:
        super().__init__(ColumnsSpec(), suite.notes.append, needs_checks=True)
        self.chosen = dict(chosen)
        self.notes = _ImportNotes(suite.notes.append)
        self.passages: dict[str, str | None] = {}
        """Every passage, with its id if one was ever given."""
        self._kind = suite.kind

    def take_named(self, header: Header) -> None:
        header.take_chosen(self.chosen)
        for key, each in _OUTPUT_NAMES.items():
            header.take_usual(key, each.usual)
        for key, each in _OUTPUT_NAMES.items():
            header.take_like(key, each.likely, each.fits, keep=False)
        # Before its version 0.2, ragas called the response "answer", and a test set's own passages "contexts".
        others = set(header.free).difference(columns_called(names.BARE_ANSWER, header.free))
        has_reference = header.has("answer") or any(self.could_be(column, "answer") for column in others)
        if has_reference or header.has("retrieved"):
            header.take_usual("response", names.BARE_ANSWER)
        if header.keys.get("contexts") == "retrieved" and not (header.has("response") or header.has("evidence")):
            header.keys["contexts"] = "evidence"
        for key, pattern in _OTHER_NAMES.items():
            if key not in self.names or not any(self.could_be(column, key) for column in header.free):
                header.take_like(key, pattern, bool, keep=False)
        if "expectations" in header.free and any(map(_is_must_list, header.cells("expectations"))):
            header.take("expectations", "musts")
        self.take_ours(header)
        self.take_expected_steps(header)

    def has_our_checks(self, header: Header) -> bool:
        return False

    def refuse_unchecked(self, header: Header) -> None:
        """Refuses nothing: a suite with no expectation can still measure groundedness."""

    def to_record(self, row: Mapping[str, Any], others: Mapping[str, Any]) -> Json:
        fields = {key: cell for key, cell in row.items() if cells.is_filled(cell)}
        stored = {key: fields.pop(key, None) for key in (*_OUTPUT_NAMES, "sources", "steps", "gradingNotes", "musts")}
        lost = [f'a check on "{key}" (it is kept as metadata)' for key in _NOT_CHECKED if others.get(key)]
        exchange = cells.read_input(fields.get("input"))
        if exchange.has_tool_traffic:
            lost.append("the tool calls and tool results in a conversation")
        if reply := exchange.reply:
            stored |= {"response": reply["content"], "retrieved": reply.get("retrieval_context")}
        if rubric := _rubric(stored["gradingNotes"], stored["musts"]):
            fields["rubric"] = rubric
        if self._kind == "DeepEval" and isinstance(fields.get("evidence"), str):
            fields["evidence"] = self._texts(fields["evidence"])
        case = super().to_record(fields, others)

        sources = self._texts(stored["sources"])
        if sources:
            lost.append('a check on "context", which is among the documents (for one, pass --column evidence=context)')
        quotes, ids = _quotes_and_ids(case.get("expected"))
        self._keep_passages(quotes or sources, ids)
        return case | {"output": self._output(stored), "lost": lost}

    def _output(self, stored: Json) -> Json:
        output: Json = {}
        if stored["response"] is not None:
            output["answer"] = as_text(stored["response"])
        context = self._context(stored["retrieved"], stored["retrievedIds"])
        if context or stored["retrieved"] is not None:
            output["context"] = context
        if output and stored["steps"] is not None:
            calls = filter(None, cells.read_tools(stored["steps"]))
            output["steps"] = [
                {"kind": "tool"} | (call if isinstance(call, dict) else {"name": call}) for call in calls
            ]
        return output

    def _context(self, retrieved: Any, retrieved_ids: Any) -> list[Any]:
        texts = self._texts(retrieved)
        ids = [str(as_text(each)) for each in cells.read_names(retrieved_ids)]
        marked = [_DEEPEVAL_SOURCE.fullmatch(text) for text in texts]
        texts = [match["text"] if match else text for match, text in zip(marked, texts, strict=True)]
        if all(marked) and not ids:
            ids = [match["source"] for match in marked if match]
        self._keep_passages(texts, ids)
        if len(ids) == len(texts):
            return [{"id": each, "text": text} for each, text in zip(ids, texts, strict=True)]
        return texts or [{"id": each} for each in ids]

    def _texts(self, cell: Any) -> list[str]:
        if isinstance(cell, str):
            # DeepEval joins them with a bar in CSV and JSON Lines, and writes no list.
            is_joined = self._kind == "DeepEval" and not cell.startswith(("['", '["', "[]"))
            listed = cell.split("|") if is_joined else parse_list(cell)
            cell = [cell] if listed is None else listed
        items = [item for item in cells.as_list(cell) if cells.is_filled(item)]
        try:
            return cells.flattened(cells.read_quotes(items))
        except ValueError:
            return [to_text(as_json(item)) for item in items]

    def _keep_passages(self, texts: Sequence[str], ids: Sequence[Any]) -> None:
        for index, text in enumerate(texts):
            document_id = str(as_text(ids[index])) if len(ids) == len(texts) else None
            self.passages[text] = self.passages.get(text) or document_id


def _holds_questions(source: Source) -> bool:
    is_named = columns_called((*names.INPUT.usual, "turns", "scenario", "instruction", "questionsFile"), source.keys)
    is_likely = source.header().called_like(names.INPUT.likely)
    return bool(source.records and (is_named or is_likely or "input" in source.columns))


def _quotes_and_ids(expected: Any) -> tuple[list[str], list[Any]]:
    """The evidence and the documents that a case expects. It has not been validated yet."""
    if not isinstance(expected, dict):
        return [], []
    quotes = [quote for quote in cells.flattened(cells.as_list(expected.get("evidence"))) if isinstance(quote, str)]
    ids = expected.get("documents")
    return quotes, ids if isinstance(ids, list) else []


def _is_must_list(cell: Any) -> bool:
    fields = cells.structure(cell)
    return isinstance(fields, dict) and not fields.keys().isdisjoint(("must", "must_not"))


def _rubric(notes: Any, musts: Any) -> str:
    lines = [] if notes is None else [str(notes)]
    demands = cells.structure(musts)
    if not isinstance(demands, dict):
        demands = {"must": demands}
    lines += [f"The answer must: {line}" for line in cells.as_list(demands.get("must"))]
    lines += [f"The answer must not: {line}" for line in cells.as_list(demands.get("must_not"))]
    return "\n".join(lines)
