"""Parses YAML without guessing types: `No`, `1.10`, `12:30` and `007` stay the text that was typed."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import too_deep, well_formed
from evalrun.base.limits import MAX_NESTING, MAX_YAML_ALIAS_NODES
from evalrun.base.schema import Unquoted
from evalrun.base.text import excerpt
from evalrun.loading.decoding import Warn

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STANDARD_TAG = "tag:yaml.org,2002:"
_KNOWN_TAGS = {None, "!", *(_STANDARD_TAG + tag for tag in ("str", "int", "float", "bool", "null", "seq", "map"))}
_NULLS = ("", "~", "null", "Null", "NULL")
_TOO_DEEP = f"is nested past the limit of {MAX_NESTING} levels. Flatten it."
_HOLDS_WORDING = re.compile(
    r"mention|contain|answer|input|question|query|rubric|content|reference|truth", re.IGNORECASE
)
_CUT_AT_HASH = re.compile(r" #( ?\d|[^\s#])[^\n]*")
_CUT_AT_COMMA = re.compile(r"(?<=\d),(\d+)[^,\]}\n]*")


class _Builder:
    """Builds values from parser events, which lets it stop at a limit before anything is expanded."""

    def __init__(self, text: str, name: str, warn: Warn) -> None:
        self._events = iter(yaml.parse(text, Loader=_LOADER))
        self._lines = text.split("\n")
        self._name = name
        self._warn = warn
        self._key = ""
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._nodes = 0
        self._aliased_nodes = 0

    def document(self) -> Any:
        found = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._node(next(self._events), 0)
                if value == "":
                    continue
                if found is not None:
                    raise self._refusal(event, "a second document starts here. Keep one document a file.")
                found = value
        return found

    def _refusal(self, event: Any, message: str) -> UsageError:
        return UsageError(f"{self._name}: line {event.start_mark.line + 1}: {message}")

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if event.tag not in _KNOWN_TAGS:
            raise self._refusal(event, f"the tag {event.tag} is not allowed. Remove it, or quote the text.")
        before, self._nodes = self._nodes, self._nodes + 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            is_text = event.style or event.tag in ("!", _STANDARD_TAG + "str")
            value = well_formed(event.value) if is_text else Unquoted(event.value)
            if not is_text:
                self._note_if_cut(event)
        elif depth >= MAX_NESTING:
            raise self._refusal(event, _TOO_DEEP)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._node(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._nodes - before
        return value

    def _note_if_cut(self, event: Any) -> None:
        """YAML ends `ticket #12` at the #, and parts `[1,000]` at the comma. Both are valid, and seldom meant."""
        end = event.end_mark
        line = self._lines[end.line] if end.line < len(self._lines) else ""
        if not line.startswith((" #", ","), end.column):
            return
        is_wording = _HOLDS_WORDING.search(self._key)
        if (cut := _CUT_AT_HASH.match(line, end.column)) and (is_wording or cut[1].isdigit()):
            cause = "is cut off at the #, which starts a comment"
        elif (cut := _CUT_AT_COMMA.match(line, end.column)) and (is_wording or re.fullmatch(r"0\d\d", cut[1])):
            cause = "is parted at the comma"
        else:
            return
        whole = excerpt((event.value[-40:] + cut[0]).strip(), 60)
        self._warn(f'{self._name}: line {end.line + 1}: "{whole}" {cause}. If it is one text, put it in quotes.')

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise self._refusal(event, f"*{event.anchor} names no finished anchor. Define it first, or quote it.")
        value, size = self._anchors[event.anchor]
        self._nodes += size
        self._aliased_nodes += size
        if self._aliased_nodes > MAX_YAML_ALIAS_NODES:
            raise self._refusal(event, f"aliases expand past the limit of {MAX_YAML_ALIAS_NODES:,} nodes. Use fewer.")
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._until(yaml.MappingEndEvent):
            key = self._node(event, depth)
            self._key = key if isinstance(key, str) else ""
            value = self._node(next(self._events), depth)
            if not isinstance(key, str):
                raise self._refusal(event, 'a key must be text. Put a {{placeholder}} in quotes: "{{input}}".')
            if key == "<<" and isinstance(key, Unquoted):
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self._refusal(event, "<< merges mappings only. Point it at one.")
                    merged = source | merged
            elif key in own and not key.startswith("_"):
                raise self._refusal(event, f'key "{key}" is given twice. Keep one.')
            else:
                own[str(key)] = None if isinstance(value, Unquoted) and value in _NULLS else value
        return merged | own


def _remedy(lines: list[str]) -> str:
    """From the line at fault and the one before it, where the mistake often is."""
    if any(line.startswith("```") for line in lines):
        return "Remove the Markdown fence around it."
    if any("\xa0" in line for line in lines):
        return "Replace the no-break space there, or on the line before, with a plain one."
    return "Indent with spaces, not tabs, and quote text that holds a colon, # or braces."


def parse_yaml(text: str, name: str, warn: Warn) -> Any:
    """The document's value, which is None for a file of comments alone."""
    try:
        value = _Builder(text, name, warn).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        # libyaml looks ahead through brackets, and so meets its own limit before we meet ours.
        if "nesting depth" in str(error.problem):
            raise UsageError(f"{name}: {place}{_TOO_DEEP}") from None
        remedy = _remedy(text.split("\n")[: mark.line + 1][-2:] if mark else [])
        raise UsageError(f"{name}: {place}is not valid YAML ({error.problem}). {remedy}") from None
    except yaml.YAMLError as error:
        raise UsageError(f"{name}: is not valid YAML ({str(error).splitlines()[0]}). Remove that.") from None
    if too_deep(value):
        raise UsageError(f"{name}: {_TOO_DEEP}")
    return value
