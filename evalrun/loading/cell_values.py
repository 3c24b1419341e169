"""Reads a cell as a question, references, ids, quotes or turns. It is text, or in JSON may be a value already.

What a reader cannot make sense of it hands on, for the schema to refuse in its own words.
"""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from evalrun.base.jsonio import Json
from evalrun.base.patterns import pattern
from evalrun.base.schema import as_text
from evalrun.base.text import bare_key
from evalrun.loading.literals import parse_list, parse_literal
from evalrun.replies.messages import Other, read_message

ROLES = {role: role for role in ("user", "assistant", "system", "developer", "tool")}
ROLES |= {"human": "user"} | dict.fromkeys(("ai", "bot", "agent", "model", "gpt"), "assistant")

# The keys under which an object in a cell holds the value, the best first.
_QUESTION_KEYS = ("question", "query", "input", "userinput", "messages", "prompt", "text")
_ANSWER_KEYS = ("expectedresponse", "expectedanswer", "expectedoutput", "reference", "groundtruth", "answer", "text")
_DOCUMENT_KEYS = ("docid", "documentid", "docuri", "source", "id", "file", "filename", "path", "url", "doc", "document")
_GRADE_KEYS = ("relevance", "grade", "score")
_QUOTE_KEYS = ("quote", "evidencetext", "text", "content", "pagecontent", "passage", "snippet", "excerpt", "fact")
_CONTENT_KEYS = ("content", "text", "value", "message")

_FLAGS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_DATE_AT_MIDNIGHT = pattern(r"(?P<date>\d{4}-\d\d-\d\d)[ T]00:00:00")
_HOP_MARK = pattern(r"\A<\d+-hop>\s*")
_SPEAKER = pattern(rf"^({'|'.join(ROLES)}) ?:", re.IGNORECASE | re.MULTILINE)


class Exchange(NamedTuple):
    question: Any
    history: Sequence[Json] = ()
    reply: Json | None = None
    """The message that answers the question, if the cell holds that too."""
    has_tool_traffic: bool = False


def is_filled(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(cell.strip())
    return cell is not None and cell == cell  # NaN is pandas' empty cell.


def is_plain_text(cell: Any) -> bool:
    """Whether it is text with no bracket, and so spells no list or mapping."""
    return isinstance(cell, str) and "[" not in cell and "{" not in cell and "(" not in cell


def as_list(value: Any) -> list[Any]:
    """The values of a field that may hold nothing, one value or several."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def flattened(items: Iterable[Any]) -> list[Any]:
    """The items, with each that is a list replaced by its own items."""
    return [each for item in items for each in as_list(item)]


def structure(cell: Any) -> Any:
    """The list or the mapping that a cell spells, or else the cell."""
    if not isinstance(cell, str):
        return cell
    try:
        value = {} if cell == "{}" else parse_literal(cell)
    except ValueError:
        return cell
    return cell if value is None else value


def whole_list(cell: Any) -> list[Any] | None:
    """The list that a cell of wording spells, or None.

    Wording may start like a list by chance, so only a damaged list that fills its cell is a ValueError.
    """
    if not isinstance(cell, str):
        return cell if isinstance(cell, list) else None
    try:
        return None if cell.startswith("{}") else parse_list(cell)
    except ValueError:
        if cell.endswith("]") and "&&" not in cell and "|" not in cell:
            raise
        return None


def read_flag(cell: Any) -> Any:
    """True or False. pandas writes a column of 1 and 0 with a gap as 1.0 and 0.0."""
    return _FLAGS.get(str(cell).strip().lower().removesuffix(".0"), cell)


def read_grade(cell: Any) -> Any:
    with suppress(ValueError, TypeError, OverflowError):
        if math.isfinite(grade := float(read_flag(cell))):
            return grade
    return cell


def read_names(cell: Any) -> list[Any]:
    """Ids or the like, as a list or between separators. Commas part them only where nothing else does."""
    if not isinstance(cell, str):
        return as_list(cell)
    if (listed := parse_list(cell)) is not None:
        return listed
    cell = cell.strip()
    if cell.startswith("[") and cell.endswith("]"):
        cell = cell[1:-1]
    names = re.split(r"&&|[\n;|]", cell)
    if len(names) == 1:
        names = cell.split(",")
    stripped = (name.strip().strip(",").strip() for name in names)
    return list(filter(None, stripped))


def read_tags(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    listed = structure(cell)
    if isinstance(listed, list) and not _are_numbers(listed):
        return [tag for tag in listed if tag is not None]
    return [tag.strip() for tag in re.split(r"&&|[\n,;|]", cell) if tag.strip()]


def read_terms(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    listed = whole_list(cell)
    # "[1]" is a citation marker, and "[1, 2]" with its space a list as pandas writes it.
    if listed is not None and (not _are_numbers(listed) or (", " in cell and cell.startswith("["))):
        return listed
    terms: list[str | list[str]] = []
    for line in filter(str.strip, cell.split("\n")):
        for term in line.split("&&"):
            wordings = [wording.strip() for wording in term.split("|")]
            terms.append(wordings if len(wordings) > 1 else wordings[0])
    return terms


def read_keywords(cell: Any) -> Any:
    """As `read_terms`, but semicolons and commas part terms too, except inside a number."""
    if isinstance(cell, str) and whole_list(cell) is None:
        cell = re.sub(r";|(?<!\d),|,(?!\d{3}\b)", "\n", cell)
    return as_list(read_terms(cell))


def read_input(cell: Any) -> Exchange:
    """The question in a cell. Of a conversation, it is the last user turn."""
    value = structure(cell)
    # Text that spells several keys may be just what the system takes.
    if isinstance(value, dict) and (len(value) == 1 or value is cell):
        inner = _only_value(value, _QUESTION_KEYS)
        if isinstance(inner, str):
            return Exchange(inner)
        value = inner
    if isinstance(value, list) and all(map(_turn_of, value)):
        return _last_exchange(value)
    return Exchange(cell)


def _last_exchange(messages: list[Json]) -> Exchange:
    spoken, reply = [], None
    for message in messages:
        turn = _turn_of(message)
        if turn and turn["content"] and turn["role"] != "tool":
            spoken.append(turn)
            reply = message | turn if turn["role"] == "assistant" else None
    asked = [index for index, turn in enumerate(spoken) if turn["role"] == "user"]
    if not asked:
        return Exchange(None)
    return Exchange(spoken[asked[-1]]["content"], spoken[: asked[-1]], reply, len(spoken) < len(messages))


def read_history(cell: Any) -> Any:
    """Messages, pairs of a question and its answer, or lines that start with `User:` and `Assistant:`."""
    if isinstance(cell, str) and _SPEAKER.match(cell):
        _, *parts = _SPEAKER.split(cell)
        return [_turn(ROLES[role.lower()], text.strip()) for role, text in zip(parts[::2], parts[1::2], strict=True)]
    items = parse_literal(cell) if isinstance(cell, str) else cell
    if not isinstance(items, list):
        return cell
    return [turn for item in items for turn in _turns_of(item)]


def read_references(cell: Any) -> Any:
    """One answer, or a list of acceptable ones."""
    if isinstance(cell, str) and (midnight := _DATE_AT_MIDNIGHT.fullmatch(cell)):  # As pandas writes a date.
        return midnight["date"]
    if is_plain_text(cell):
        return cell
    value = whole_list(cell)
    if value is None:
        value = structure(cell)
    if isinstance(value, dict):
        inner = _only_value(value, _ANSWER_KEYS)
        return cell if inner is None else read_references(inner)
    if not isinstance(value, list):
        return cell
    if value and (last := _turn_of(value[-1])):
        return last["content"]
    answers = [_field(item, _ANSWER_KEYS) if isinstance(item, dict) else item for item in value]
    if any(answer is None or isinstance(answer, list | dict) for answer in answers):
        return cell
    # Several numbers in brackets are one answer, such as a sorted list: any one of them would not do.
    return cell if isinstance(cell, str) and len(answers) > 1 and _are_numbers(answers) else answers


def read_documents(cell: Any) -> Any:
    """Ids, or a mapping of id to grade."""
    value = parse_literal(cell) if isinstance(cell, str) else cell
    if isinstance(value, dict) and not isinstance(_field(value, _DOCUMENT_KEYS), str):
        is_pages_by_file = all(isinstance(pages, list) and _are_numbers(pages) for pages in value.values())
        return list(value) if is_pages_by_file else value
    items = read_names(cell) if value is None else [item for item in as_list(value) if item is not None]
    if not items or not all(isinstance(item, dict) for item in items):
        return items
    ids = [as_text(_field(item, _DOCUMENT_KEYS)) for item in items]
    if not all(isinstance(each, str) for each in ids):
        raise ValueError('holds an object with no "id" or "source". Name the path to the ids under "columns".')
    grades = [_field(item, _GRADE_KEYS) for item in items]
    return ids if None in grades else dict(zip(ids, grades, strict=True))


def read_quotes(cell: Any) -> list[Any]:
    """Texts, of which an item may be a list of alternatives."""
    listed = whole_list(cell)
    if listed is None or (isinstance(cell, str) and _are_numbers(listed)):
        fields = structure(cell)
        listed = [fields if isinstance(fields, dict) else cell]
    quotes = [list(map(_quote, item)) if isinstance(item, list) else _quote(item) for item in listed]
    return list(filter(None, quotes))


def read_tools(cell: Any) -> list[Any]:
    value = structure(cell)
    return [_tool(call) for call in ([value] if isinstance(value, dict) else read_names(cell))]


def _quote(item: Any) -> str:
    text = as_text(_field(item, _QUOTE_KEYS) if isinstance(item, dict) else item)
    if not isinstance(text, str):
        raise ValueError('holds a passage with no "text". Name the path to the texts under "columns".')
    return _HOP_MARK.sub("", text).strip()  # ragas marks the passages of a multi-hop question.


def _are_numbers(items: list[Any]) -> bool:
    return bool(items) and not any(isinstance(item, str | list | dict) for item in items)


def _field(fields: Json, keys: Sequence[str]) -> Any:
    by_key = {bare_key(key): value for key, value in fields.items() if value is not None}
    return next((by_key[key] for key in keys if key in by_key), None)


def _only_value(fields: Json, keys: Sequence[str]) -> Any:
    return next(iter(fields.values())) if len(fields) == 1 else _field(fields, keys)


def _turn_of(item: Any) -> Json | None:
    """A message in any known shape as a role and content, or None. A user's image or file keeps its parts."""
    if not isinstance(item, dict):
        return None
    if speaker := _field(item, ("speaker", "from")):
        item = {"role": speaker, "content": _field(item, _CONTENT_KEYS)}
    message = read_message(item)
    if message is None or message.role not in ROLES:
        return None
    is_text = message.role != "user" or not any(isinstance(part, Other) for part in message.parts)
    return _turn(ROLES[message.role], message.text if is_text else _field(item, (*_CONTENT_KEYS, "parts")))


def _turn(role: str, content: Any) -> Json:
    return {"role": role, "content": content}


def _turns_of(item: Any) -> list[Any]:
    """The turns in one item of a history: a message, a role with its text, or a question with its answer."""
    if isinstance(item, dict) and item.keys() == {"role", "content"} and isinstance(item["content"], str):
        return [_turn(ROLES.get(str(item["role"]).strip().lower(), str(item["role"])), item["content"])]
    if turn := _turn_of(item):
        return [turn]
    pair = item
    if isinstance(item, dict):
        asked = _field(item, ("user", "human", *_QUESTION_KEYS, "inputs"))
        answered = _field(item, ("assistant", "ai", "bot", "answer", "response", "output", "outputs"))
        pair = [read_input(asked).question, read_references(answered) if isinstance(answered, dict) else answered]
    if not isinstance(pair, list) or len(pair) != 2 or not all(isinstance(text, str) for text in pair):
        return [item]
    if pair[0].lower() in ROLES:
        return [_turn(ROLES[pair[0].lower()], pair[1])]
    return [_turn("user", pair[0]), _turn("assistant", pair[1])]


def _tool(call: Any) -> Any:
    """Our form of an expected call, from those of ragas, DeepEval, LangChain and OpenAI."""
    if not isinstance(call, dict):
        return call
    call = call.get("function", call)
    name = _field(call, ("name", "toolname", "tool")) if isinstance(call, dict) else None
    if name is None:
        return call
    arguments = structure(_field(call, ("arguments", "args", "inputparameters", "toolinput", "parameters")))
    return {"name": name, "arguments": arguments} if arguments else name
