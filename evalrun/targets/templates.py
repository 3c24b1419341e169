"""`{{placeholders}}` and `${VARIABLES}` in a request, filled in one pass so that no value is expanded again."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from evalrun.base.jsonio import Json, to_text
from evalrun.base.secrets import VARIABLE

_SLOT = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}|" + VARIABLE.pattern)
_PLAIN_HEADER = "".join(chr(code) for code in range(0x20, 0x7F))

Render = Callable[[Json], Any]


@dataclass(frozen=True)
class Placeholder:
    name: str

    def value(self, values: Json) -> Any:
        found: Any = values
        for step in self.name.split("."):
            found = found.get(step) if isinstance(found, dict) else None
        return found

    def text(self, values: Json) -> str:
        value = self.value(values)
        return "" if value is None else to_text(value)


class Templates:
    """Compiles the templates of one request, and notes the placeholders that they use."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def keys_under(self, root: str) -> list[str]:
        """`topK`, where the root is `params` and a placeholder is `params.topK`."""
        return sorted({name.split(".")[1] for name in self.names if name.startswith(f"{root}.")})

    def _parts(self, template: str, variable: Callable[[str], str]) -> list[str | Placeholder]:
        parts: list[str | Placeholder] = []
        position = 0
        for slot in _SLOT.finditer(template):
            parts += [template[position : slot.start()], Placeholder(slot[1]) if slot[1] else variable(slot[2])]
            position = slot.end()
        self.names.update(part.name for part in parts if isinstance(part, Placeholder))
        return [part for part in (*parts, template[position:]) if part]

    def text(self, template: str, variable: Callable[[str], str], escape: Callable[[str], str] = str) -> Render:
        parts = self._parts(template, variable)
        if all(isinstance(part, str) for part in parts):
            fixed = "".join(map(str, parts))
            return lambda values: fixed
        return lambda values: "".join(p if isinstance(p, str) else escape(p.text(values)) for p in parts)

    def json(self, template: Any, variable: Callable[[str], str]) -> Render:
        if isinstance(template, dict):
            members = [(key, self.json(item, variable)) for key, item in template.items()]
            return lambda values: {key: render(values) for key, render in members}
        if isinstance(template, list):
            items = [self.json(item, variable) for item in template]
            return lambda values: [render(values) for render in items]
        if not isinstance(template, str):
            return lambda values: template
        parts = self._parts(template, variable)
        if len(parts) == 1 and isinstance(parts[0], Placeholder):
            return parts[0].value
        return self.text(template, variable)


def for_url(text: str) -> str:
    # A value of ".." must stay a value, and not climb the path.
    return text.replace(".", "%2E") if text in (".", "..") else quote(text, safe="")


def for_header(text: str) -> str:
    """Line breaks and non-ASCII characters are percent-encoded, since a header cannot hold them."""
    return quote(text, safe=_PLAIN_HEADER)
