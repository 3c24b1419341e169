"""Parses JSON and JSON Lines that people wrote."""

import json
import math
from collections.abc import Iterator
from typing import Any

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import may_be_too_deep, too_deep
from evalrun.base.limits import MAX_NESTING
from evalrun.base.schema import Decimal


class _Refused(ValueError):
    def __init__(self, message: str, token: str) -> None:
        super().__init__(message)
        self.token = token


class _Repeated(dict[str, Any]):
    """An object with a repeated key, kept until its place is known."""

    key: str


def _number(text: str) -> Decimal:
    number = Decimal(text)
    if not math.isfinite(number):
        raise _Refused(f"{text} is not a finite number. Write one, or put it in quotes.", text)
    return number


class _Parser:
    def __init__(self) -> None:
        self._repeats = False
        self._decode = json.JSONDecoder(
            object_pairs_hook=self._object, parse_float=_number, parse_constant=_number
        ).decode

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            seen: set[str] = set()
            for key, _ in pairs:
                if key in seen and not key.startswith("_"):
                    repeated = _Repeated(found)
                    repeated.key, self._repeats = key, True
                    return repeated
                seen.add(key)
        return found

    def parse(self, text: str, name: str, line: int | None = None) -> Any:
        place = name if line is None else f"{name}: line {line}"
        too_nested = f"{place}: is nested past the limit of {MAX_NESTING} levels. Flatten it."
        self._repeats = False
        try:
            value = self._decode(text)
        except json.JSONDecodeError as error:
            at = f"{name}: line {line or error.lineno}, column {error.colno}"
            raise UsageError(f"{at}: is not valid JSON ({error.msg}). {_remedy(text, error, line)}") from None
        except _Refused as error:
            line = line or text.count("\n", 0, text.find(error.token)) + 1
            raise UsageError(f"{name}: line {line}: {error}") from None
        except RecursionError:
            raise UsageError(too_nested) from None
        except ValueError:
            raise UsageError(f"{place}: a number is too long. Put it in quotes.") from None
        if may_be_too_deep(text) and too_deep(value):
            raise UsageError(too_nested)
        if self._repeats:
            raise UsageError(*(f"{place}: {problem}" for problem in _repeated_keys(value, "")))
        if "\\ud" in text or "\\uD" in text:
            _refuse_lone_surrogates(value, place)
        return value


def _refuse_lone_surrogates(value: Any, place: str) -> None:
    try:
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        half = f"\\u{ord(error.object[error.start]):04x}"
        raise UsageError(f"{place}: {half} is half of a character. Complete it or remove it.") from None


def _repeated_keys(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, _Repeated):
        yield f'{path.lstrip(".") or "top level"}: key "{value.key}" is given twice. Keep one.'
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _repeated_keys(item, f"{path}.{key}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _repeated_keys(item, f"{path}[{index}]")


def _remedy(text: str, error: json.JSONDecodeError, line: int | None) -> str:
    here, before = text[error.pos : error.pos + 1], text[: error.pos].rstrip()[-1:]
    if not text.strip():
        return "The file is empty: fill it in."
    if here == "`":
        return "Remove the Markdown fence around it."
    if here == "\xa0":
        return "Replace the no-break space with a plain one."
    if here in ("/", "#"):
        return 'JSON has no comments: use a key that starts with "_".'
    if "trailing comma" in error.msg or (here in ("]", "}") and before == ","):
        return "Remove the comma before the closing bracket."
    if here and here in "'“”‘’":
        return 'Use straight double quotes (").'
    if line is not None:
        return "Put exactly one whole JSON object on each line."
    return "Check the quotes, commas and brackets there."


def parse_json(text: str, name: str) -> Any:
    return _Parser().parse(text, name)


def parse_json_lines(text: str, name: str, problems: list[str]) -> Iterator[tuple[str, Any]]:
    """Each line's place and value. A bad line joins `problems`, and the rest are still read."""
    parser = _Parser()
    # Not splitlines: U+2028 and its kin may stand inside a JSON string.
    for number, line in enumerate(text.split("\n"), start=1):
        if line := line.strip().lstrip("\ufeff"):
            try:
                yield f"{name}: line {number}", parser.parse(line, name, number)
            except UsageError as error:
                problems += error.problems
