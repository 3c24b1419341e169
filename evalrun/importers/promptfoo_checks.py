"""promptfoo's assertions as our expectations."""

import re
from collections.abc import Callable
from typing import Any

from evalrun.base.jsonio import Json, to_text
from evalrun.base.schema import as_json, as_text
from evalrun.loading.cell_values import as_list

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
# In a table: `contains: Paris`, `similar(0.8): Paris`, `is-json`. Any other text is an `equals`.
_WRITTEN = re.compile(r"(?P<type>[a-z][a-z0-9-]*)(?:\([\d.]+\))?(?::(?P<value>.*))?", re.DOTALL)
_TYPE = re.compile(
    r"(not-)?(i?contains(-\w+)*|is-[\w-]+|equals|regex|starts-with|similar|factuality|llm-rubric|g-eval|grade|fn|eval"
    r"|model-graded-\w+|context-\w+|answer-relevance|javascript|python|ruby|webhook|levenshtein|rouge-\w|bleu|gleu"
    r"|meteor|latency|cost|perplexity(-score)?|classifier|moderation|finish-reason|word-count|select-best|max-score)"
)
_REFERENCES = ("equals", "similar", "factuality", "model-graded-factuality")
_RUBRICS = ("llm-rubric", "grade", "model-graded-closedqa", "g-eval")


def from_cell(cell: str) -> Json:
    if cell.startswith("file://"):
        return {"type": "code in a file"}
    written = _WRITTEN.fullmatch(cell)
    if written and _TYPE.fullmatch(written["type"]) and (written["value"] is not None or "-" in written["type"]):
        return {"type": written["type"], "value": (written["value"] or "").strip()}
    return {"type": "equals", "value": cell}


def filled_in(template: str, variables: Json) -> str | None:
    """None when it takes more than plain {{names}}."""
    if "{%" in template or "{{" in _PLACEHOLDER.sub("", template):
        return None
    if not variables.keys() >= set(_PLACEHOLDER.findall(template)):
        return None
    return _PLACEHOLDER.sub(lambda name: text_of(variables[name[1]]), template)


def text_of(value: Any) -> str:
    text = as_text(value)
    return str(text) if isinstance(text, str) else to_text(as_json(value))


class Expectations:
    def __init__(self, variables: Json, read_file: Callable[[str], str | None], lose: Callable[[str], None]) -> None:
        self.expected: Json = {}
        self._variables = variables
        self._read_file = read_file
        self._lose = lose

    def add(self, assertion: Json) -> None:
        kind = str(assertion.get("type"))
        if assertion.get("transform") or as_json(assertion.get("weight")) == 0:
            self._lose("an assertion with a transform, or with the weight 0")
        elif kind == "assert-set" and as_json(assertion.get("threshold")) in (None, 1):
            for inner in as_list(assertion.get("assert")):
                self.add(inner if isinstance(inner, dict) else {})
        elif kind == "is-refusal":
            self.expected["unanswerable"] = True
        elif not self._take(kind, assertion.get("value")):
            self._lose(f'a "{kind}" assertion')

    def _take(self, kind: str, value: Any) -> bool:
        plain = kind.replace("icontains", "contains")
        if plain.endswith(("-any", "-all")) and isinstance(value, str) and not value.startswith("file://"):
            value = [part.strip() for part in value.split(",") if part.strip()]
        texts = self._texts(value)
        if not texts:
            return False
        if plain in ("contains", "contains-all"):
            self.expected.setdefault("answerMustMention", []).extend(texts)
        elif plain == "contains-any":
            self.expected.setdefault("answerMustMention", []).append(texts)
        elif plain in ("not-contains", "not-contains-any"):
            self.expected.setdefault("answerMustNotContain", []).extend(texts)
        elif plain in _RUBRICS:
            self.expected["rubric"] = "\n".join([*self.expected.get("rubric", "").splitlines(), *texts])
        elif plain in _REFERENCES and "answer" not in self.expected:
            self.expected["answer"] = texts[0] if len(texts) == 1 else texts
        else:
            return False
        return True

    def _texts(self, value: Any) -> list[str]:
        """Empty unless each value can be had without running anything."""
        texts = []
        for item in as_list(value):
            text = None if item is None or isinstance(item, dict | list) else text_of(item)
            if text and text.startswith("file://"):
                text = self._read_file(text)
            if not (text and (text := filled_in(text, self._variables)) and text.strip()):
                return []
            texts.append(text.strip())
        return texts
