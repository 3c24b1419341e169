"""Retrieved passages, in whatever shape a service or a framework gives them."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt
from evalrun.contracts.outputs import Passage
from evalrun.replies.messages import unwrapped
from evalrun.replies.paths import ReplyPath

_TEXT_KEYS = ("text", "content", "page_content", "pageContent", "passage", "intent", "chunk", "snippet")
_ID_KEYS = ("id", "id_", "node_id")
_METADATA_KEYS = ("metadata", "meta")
_OWN_KEYS = {*_TEXT_KEYS, *_ID_KEYS, *_METADATA_KEYS, "score", "embedding", "sparse_embedding", "vector", "type"}
# LlamaIndex's NodeWithScore, and its likes, hold the passage beside its score.
_HOLDER_KEYS = ("node", "document", "doc")
_TEXT_LISTS = ("documents", "document", "texts")
# A distance is no score, since less of it is better.
_OTHER_LISTS = {
    "id": ("ids",),
    "metadata": ("metadatas", "metadata"),
    "score": ("scores",),
    "distance": ("distances",),
}


def read_passages(reported: Any, document_id: ReplyPath | None = None, field: str = "context") -> list[Passage]:
    """In the order given. A bare string is a text, unless `document_id` is `@`. Raises TrialError."""
    return [_passage(item, score, document_id, field) for item, score in _scored_items(reported)]


def has_parallel_lists(item: Any) -> bool:
    """Chroma and Open WebUI give one list of texts, and beside it one of ids, one of metadata, and so on."""
    if not isinstance(item, dict) or _text(item) is not None:
        return False
    texts = _column(item, _TEXT_LISTS)
    if texts is None:
        return "documents" in item and _column(item, ("ids",)) is not None
    has_others = any(_column(item, keys) is not None for keys in _OTHER_LISTS.values())
    return has_others and all(isinstance(text, str | None) for text in texts)


def _column(item: Json, keys: tuple[str, ...]) -> list[Any] | None:
    for key in keys:
        if isinstance(column := item.get(key), list):
            # Chroma has a list for each query.
            is_nested = bool(column) and all(isinstance(row, list) for row in column)
            return list(chain.from_iterable(column)) if is_nested else column
    return None


def _rows(item: Json) -> list[Json]:
    columns = {}
    for field, keys in {"text": _TEXT_LISTS, **_OTHER_LISTS}.items():
        if column := _column(item, keys):
            columns[field] = column
    if len(set(map(len, columns.values()))) > 1:
        raise TrialError(f"the passages' parallel lists differ in length: {excerpt(repr(item), 120)}")
    shared = {key: value for key, value in item.items() if isinstance(value, dict)}
    return [shared | dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _scored_items(reported: Any) -> Iterator[tuple[Any, float | None]]:
    if has_parallel_lists(reported):
        reported = _rows(reported)
    if not isinstance(reported, list | tuple):
        yield reported, None
        return
    for item in reported:
        is_pair = isinstance(item, list | tuple) and len(item) == 2
        if is_pair and isinstance(item[0], dict | str) and _is_number(item[1]):
            yield item[0], _score(item[1])
        elif is_pair and isinstance(item[1], dict) and _is_number(item[0]):
            yield item[1], _score(item[0])
        elif item is not None:
            yield from _scored_items(item)


def _passage(item: Any, score: float | None, document_id: ReplyPath | None, field: str) -> Passage:
    lists_ids = document_id is not None and document_id.written == "@"
    if not isinstance(item, dict):
        if not isinstance(item, str | int) and _score(item) is None:
            raise _unreadable(item, field)
        if lists_ids:
            return Passage(id=_id(item), text=None, score=score, metadata=None)
        return Passage(id=None, text=to_text(item), score=score, metadata=None)

    fields = _fields(item)
    if score is None and "score" in fields:
        score = _score(fields["score"])
    passage = Passage(id=_own_id(fields), text=_text(fields), score=score, metadata=_metadata(fields))
    if document_id and not lists_ids:
        # As it came, then without its wrapping, then as it is stored: `metadata.source` fits every framework.
        found = (_id(document_id.find(shape)) for shape in (item, fields, passage))
        passage["id"] = next(filter(None, found), None)
    # An object of nothing but nulls is a gap in the ranking.
    if passage["id"] is None and passage["text"] is None and any(value is not None for value in item.values()):
        path = document_id.written if document_id else "id"
        raise TrialError(f'{_unreadable(item, field)}. The target\'s documentId, the path to the id, is "{path}".')
    return passage


def _fields(item: Json) -> Json:
    fields = unwrapped(item)
    for key in _HOLDER_KEYS:
        if isinstance(fields.get(key), dict) and _text(fields) is None:
            beside = {name: value for name, value in fields.items() if name != key and value is not None}
            return unwrapped(fields[key]) | beside
    return fields


def _own_id(fields: Json) -> str | None:
    for key in _ID_KEYS:
        if fields.get(key) is not None:
            return _id(fields[key])
    return None


def _text(fields: Json) -> str | None:
    for key in _TEXT_KEYS:
        if isinstance(text := fields.get(key), str):
            return text
    resource = fields.get("text_resource")
    return _text(resource) if isinstance(resource, dict) else None


def _metadata(fields: Json) -> Json | None:
    """The passage's own, or else its other fields."""
    for key in _METADATA_KEYS:
        if isinstance(fields.get(key), dict):
            return fields[key] or None
    return {key: value for key, value in fields.items() if key not in _OWN_KEYS and value is not None} or None


def _id(value: Any) -> str | None:
    if isinstance(value, str):
        return str(value) or None
    if isinstance(value, float) and value.is_integer():
        # A column of whole numbers with a gap in it comes out of pandas as 7.0.
        return str(int(value))
    return str(value) if type(value) is int or _score(value) is not None else None


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _score(value: Any) -> float | None:
    try:
        return float(value) if _is_number(value) and math.isfinite(value) else None
    except OverflowError:
        return None


def _unreadable(item: Any, field: str) -> TrialError:
    return TrialError(f'"{field}" must hold text, or objects with "text" or "id", not {excerpt(repr(item), 120)}')
