"""Lists and mappings inside one cell, as JSON, Python, pandas and numpy write them."""

import ast
import json
import re
import warnings
from typing import Any

from evalrun.base.jsonio import well_formed
from evalrun.base.limits import MAX_NESTING
from evalrun.base.patterns import pattern
from evalrun.base.schema import Decimal

_TOKEN = pattern(
    r"""[\s\xa0]*(?:
      u?(?P<text>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")
    | (?P<call>(?:np\.|numpy\.)?(?:array|list|str_|u?int\d+|float\d+)\()
    | (?P<keyword>(?!dtype=)[A-Za-z_]\w*+)=
    | (?P<object>[A-Z]\w*+)\(
    | (?P<number>[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d{1,2})?)(?![\w.-])
    | (?P<word>(?:True|False|None|true|false|null|nan|NaN)\b)
    | (?P<dtype>dtype=(?:'[^']*+'|\w+))
    | (?P<mark>[][(){},:])
    )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_OPENS = pattern(r"[\[({]|(?:np\.|numpy\.)?array\(")
# Most lists are texts with no escapes, which need no parser.
_PLAIN_TEXT = pattern(r"'[^'\\]*+'" + "|" + r'"[^"\\]*+"')
_PLAIN_TEXTS = pattern(rf"\[(?:(?:{_PLAIN_TEXT.pattern}),? ?)++\]")
_SURELY_A_LIST = pattern(r"""(?:(?:np\.|numpy\.)?array\()?\[\s*(?:\{\s*)?['"]""")
_SHORTENED = pattern(r"""['"\d],?\s+\.\.\.,?\s+['"\d]""")
_CLOSER = {"[": "]", "(": ")", "{": "}"}
_WORDS = {"true": True, "false": False}


class _Parser:
    """Commas are optional, since numpy writes none. Python's own parser would join `'a' 'b'` into one text."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0

    def whole(self) -> Any:
        value = self._value(self._next(), 0)
        if self._position < len(self._text):
            raise ValueError
        return value

    def _next(self) -> re.Match[str]:
        token = _TOKEN.match(self._text, self._position)
        if token is None:
            raise ValueError
        self._position = token.end()
        return token

    def _value(self, token: re.Match[str], depth: int) -> Any:
        if token["text"]:
            return _unquoted(token["text"])
        if number := token["number"]:
            return int(number) if re.fullmatch(r"0|-?[1-9]\d{0,100}", number) else Decimal(number.removesuffix("."))
        if token["word"]:
            return _WORDS.get(token["word"].lower())
        if token["call"]:
            (argument,) = self._items(")", depth + 1)
            return argument
        if token["object"]:  # Such as LangChain's Document(page_content='…').
            if not isinstance(fields := self._items(")", depth + 1), dict):
                raise ValueError
            return fields
        if token["mark"] not in _CLOSER:
            raise ValueError
        return self._items(_CLOSER[token["mark"]], depth + 1)

    def _items(self, closer: str, depth: int) -> Any:
        if depth > MAX_NESTING:
            raise ValueError
        items: list[Any] = []
        pairs: dict[str, Any] = {}
        while (token := self._next())["mark"] != closer:
            if token["mark"] == ":" and closer == "}" and len(items) == 1:
                key = items.pop()
                pairs[key.text if isinstance(key, Decimal) else str(key)] = self._value(self._next(), depth)
            elif token["keyword"] and closer == ")" and depth > 1:
                pairs[token["keyword"]] = self._value(self._next(), depth)
            elif token["mark"] != "," and not token["dtype"]:
                items.append(self._value(token, depth))
        if pairs and items:
            raise ValueError
        return pairs or items


def _unquoted(literal: str) -> str:
    if "\\" not in literal:
        return literal[1:-1]
    try:
        return well_formed(json.loads(literal, strict=False))
    except ValueError:
        pass
    with warnings.catch_warnings(action="ignore"):
        try:
            return well_formed(ast.literal_eval(literal.replace("\n", "\\n")))
        except SyntaxError:
            raise ValueError from None


def parse_literal(cell: str) -> list[Any] | dict[str, Any] | None:
    """None when the cell is ordinary text. Raises ValueError for a list that is damaged."""
    cell = cell.strip()
    if not _OPENS.match(cell):
        return None
    if _PLAIN_TEXTS.fullmatch(cell):
        return [quoted[1:-1] for quoted in _PLAIN_TEXT.findall(cell)]
    try:
        value: list[Any] | dict[str, Any] = _Parser(cell).whole()
    except ValueError:
        if cell.startswith(("[", "array(")) and _SHORTENED.search(cell):
            raise ValueError('holds a list that was shortened with "...". Save it in full, as JSON.') from None
        if _SURELY_A_LIST.match(cell):
            raise ValueError('holds a list that cannot be read. Write it as ["one", "two"].') from None
        return None
    # "(1889)" and "(5, 6)" are prose. A tuple of texts is not.
    if cell.startswith("(") and not ("," in cell and any(isinstance(item, str) for item in value)):
        return None
    return value


def parse_list(cell: str) -> list[Any] | None:
    value = parse_literal(cell)
    return [item for item in value if item is not None] if isinstance(value, list) else None
