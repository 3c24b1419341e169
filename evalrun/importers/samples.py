"""The data sets of ragas and DeepEval, and others with a record a question under the usual names."""

import re
from collections.abc import Sequence
from typing import Any

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.schema import as_json, as_text
from evalrun.importers.new_suite import NewSuite
from evalrun.importers.source import as_list
from evalrun.loading import usual_names as usual
from evalrun.loading.list_cells import parse_list, parse_literal, split_names

DEEPEVAL_KEYS = {"actual_output", "expected_output", "retrieval_context", "expected_outcome", "turns"}
RAGAS_KEYS = {"user_input", "retrieved_contexts", "reference_contexts", "contexts"}

_NAMES: dict[str, Sequence[str]] = {
    "id": usual.ID,
    "input": (*usual.INPUT, "turns"),
    "answer": usual.REFERENCE,
    "documents": usual.DOCUMENTS,
    "response": usual.RESPONSE,
    "retrieved": usual.RETRIEVED,
    "retrievedIds": usual.RETRIEVED_IDS,
    "sources": ("reference_contexts", "context"),
    "unanswerable": ("unanswerable",),
    "tags": ("tags",),
    "description": ("name", "description"),
    "rubric": ("expected_outcome", "grading_notes", "rubric"),
    "expectations": ("expectations",),
}
_NOT_CHECKED = ("rubrics", "expected_tools", "reference_tool_calls", "reference_topics", "multi_responses")
_READ_ONLY_IN_PLACE = (
    *("history", "group", "mustPass", "intentMustMention"),
    *("contextMustMention", "contextMustNotMention", "answerMustMention", "answerMustNotContain"),
)
_DEEPEVAL_SOURCE = re.compile(r"deepeval_source=(?P<source>.*?),deepeval_context=(?P<text>.*)", re.DOTALL)
_HOP_MARK = re.compile(r"\A<\d+-hop>\s*")
_ROLES = {"human": "user", "user": "user", "ai": "assistant", "assistant": "assistant", "system": "system"}


def read_samples(records: Sequence[tuple[str, Json]], keys: Sequence[str], name: str) -> NewSuite:
    kind = "a test set"
    if RAGAS_KEYS.intersection(keys):
        kind = "ragas"
    elif DEEPEVAL_KEYS.intersection(keys):
        kind = "DeepEval"
    reader = _Reader(NewSuite(kind), _meanings(keys, name))
    for place, record in records:
        try:
            reader.read({key: value for key, value in record.items() if value not in (None, "")}, place)
        except ValueError as error:
            raise UsageError(f"{place}: a field {error}") from None
    return reader.finish()


def _meanings(keys: Sequence[str], name: str) -> dict[str, str]:
    """By our name, the source's."""
    found = {}
    for ours, names in _NAMES.items():
        candidates = usual.columns_called(names, keys)
        if len(candidates) > 1 and ours in ("input", "answer", "response"):
            raise UsageError(f'{name}: "{candidates[0]}" and "{candidates[1]}" seem to say the same. Keep one.')
        if candidates:
            found[ours] = candidates[0]
    if (bare := usual.columns_called(["answer"], keys)) and not {"answer", "response"} <= found.keys():
        # Before its version 0.2, ragas called the response "answer", beside "contexts".
        if "response" in found or not ("answer" in found or "retrieved" in found):
            raise UsageError(
                f'{name}: "{bare[0]}" could hold the reference answers, or your system\'s. '
                "Rename it to reference or to response."
            )
        found["response"] = bare[0]
    return found


class _Reader:
    def __init__(self, suite: NewSuite, meanings: dict[str, str]) -> None:
        self._suite = suite
        self._meanings = meanings
        self._texts: dict[str, str | None] = {}
        """Every passage, with its id if one was ever given."""

    def read(self, record: Json, place: str) -> None:
        fields = {ours: record.pop(theirs) for ours, theirs in self._meanings.items() if theirs in record}
        case: Json = {key: fields.get(key) for key in ("id", "input", "description")}
        if (turns := _turns(fields.get("input"))) is not None:
            case |= self._last_exchange(turns, fields, place)

        documents = _ids(fields.get("documents"))
        sources = [_HOP_MARK.sub("", text) for text in self._passages(fields.get("sources"))]
        self._note_texts(sources, documents)
        if sources and not documents:
            self._suite.lose(
                "a check on the reference contexts, which have no ids (they are among the documents)", place
            )
        for key in _NOT_CHECKED:
            if record.get(key):
                self._suite.lose(f'a check on "{key}" (it is kept as metadata)', place)
        for key in usual.columns_called(_READ_ONLY_IN_PLACE, record):
            self._suite.lose(f'"{key}" (it is kept as metadata; a suite\'s questionsFile would read it)', place)

        expected = {"answer": _reference(fields.get("answer")), "documents": documents, "rubric": _rubric(fields)}
        if _is_yes(fields.get("unanswerable")):
            expected["unanswerable"] = True
        case["expected"] = {key: value for key, value in expected.items() if value not in (None, [], "")}
        case |= {"tags": _ids(fields.get("tags")), "metadata": as_json(record)}
        self._suite.add_case(case, place, self._output(fields))

    def _last_exchange(self, turns: list[Json], fields: Json, place: str) -> Json:
        """The last user turn is the question, and the reply to it the stored response."""
        spoken = [
            turn | {"role": _ROLES[role]}
            for turn in turns
            if (role := str(turn.get("role") or turn.get("type"))) in _ROLES and turn.get("content")
        ]
        if len(spoken) < len(turns):
            self._suite.lose("the tool calls and tool results in a conversation", place)
        last = max((index for index, turn in enumerate(spoken) if turn["role"] == "user"), default=None)
        if last is None:
            return {"input": None}
        if spoken[-1]["role"] == "assistant":
            fields |= {"response": spoken[-1]["content"], "retrieved": spoken[-1].get("retrieval_context")}
        history = [{"role": turn["role"], "content": turn["content"]} for turn in spoken[:last]]
        return {"input": spoken[last]["content"], "history": history}

    def _output(self, fields: Json) -> Json:
        output: Json = {} if fields.get("response") is None else {"answer": as_text(fields["response"])}
        texts, ids = self._passages(fields.get("retrieved")), _ids(fields.get("retrievedIds"))
        marked = [_DEEPEVAL_SOURCE.fullmatch(text) for text in texts]
        texts = [match["text"] if match else text for match, text in zip(marked, texts, strict=True)]
        if marked and all(marked) and not ids:
            ids = [match["source"] for match in marked if match]
        self._note_texts(texts, ids)
        if ids and len(ids) == len(texts):
            output["context"] = [{"id": each, "text": text} for each, text in zip(ids, texts, strict=True)]
        elif ids and not texts:
            output["context"] = [{"id": each} for each in ids]
        elif fields.get("retrieved") is not None:
            output["context"] = texts
        return output

    def _passages(self, value: Any) -> list[str]:
        if isinstance(value, str):
            # DeepEval joins them with a bar in CSV and JSON Lines, and writes no list.
            is_joined = self._suite.kind == "DeepEval" and not value.startswith(("['", '["', "[]"))
            listed = value.split("|") if is_joined else parse_list(value)
            value = [value] if listed is None else listed
        return [to_text(as_json(item)) for item in as_list(value) if item not in (None, "")]

    def _note_texts(self, texts: list[str], ids: list[str]) -> None:
        for index, text in enumerate(texts):
            self._texts[text] = self._texts.get(text) or (ids[index] if len(ids) == len(texts) else None)

    def finish(self) -> NewSuite:
        for text, document_id in self._texts.items():
            self._suite.add_document(text, document_id)
        if self._texts:
            self._suite.notes.append("The documents are only the passages that the data set quotes, not your corpus.")
        return self._suite


def _turns(value: Any) -> list[Json] | None:
    if isinstance(value, str) and value.startswith(("[{'", '[{"')) and "content" in value:
        value = parse_list(value)
    if isinstance(value, list) and all(isinstance(turn, dict) for turn in value):
        return value
    return None


def _is_yes(value: Any) -> bool:
    return str(value).strip().lower() in ("true", "yes", "y", "1", "1.0")


def _ids(value: Any) -> list[str]:
    if value is None:
        return []
    items = value if isinstance(value, list) else split_names(str(as_text(value)))
    return [str(as_text(item)) for item in items]


def _reference(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("['", '["', "[]")) and value.endswith("]"):
        return parse_list(value)
    return value.strip() if isinstance(value, str) else value


def _rubric(fields: Json) -> str:
    lines = [str(fields["rubric"])] if "rubric" in fields else []
    expectations = fields.get("expectations")
    if isinstance(expectations, str):
        expectations = parse_literal(expectations)
    if isinstance(expectations, dict):
        lines += [f"The answer must: {line}" for line in as_list(expectations.get("must"))]
        lines += [f"The answer must not: {line}" for line in as_list(expectations.get("must_not"))]
    return "\n".join(lines)
