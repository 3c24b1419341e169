"""promptfoo's assertions as our expectations."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.schema import as_json, as_text
from evalrun.drivers.sandbox import names_in, render
from evalrun.loading.cell_values import as_list

# In a table: `contains: Paris`, `similar(0.8): Paris`, `is-json`. Any other text is an `equals`.
_WRITTEN = re.compile(r"(?P<type>[a-z][a-z0-9-]*)(?:\((?P<threshold>[\d.]+)\))?(?::(?P<value>.*))?", re.DOTALL)
_TYPE = re.compile(
    r"(not-)?(i?contains(-\w+)*|is-[\w-]+|equals|regex|starts-with|similar|factuality|llm-rubric|g-eval|grade|fn|eval"
    r"|model-graded-\w+|context-\w+|answer-relevance|javascript|python|ruby|webhook|levenshtein|rouge-\w|bleu|gleu"
    r"|meteor|latency|cost|perplexity(-score)?|classifier|moderation|finish-reason|word-count|select-best|max-score)"
)
_PICKS_THE_ANSWER = re.compile(
    r"(?:output|JSON\.parse\(output\))\.(?P<path>(?:\w+\.){0,9}(?:answer|response|reply|text|content|message))"
)
_LISTED_VALUE = re.compile(r'\s*+(?:"((?:[^"\\]|\\.|"")*+)"\s*+(?=,|$)|([^,]+))')
# The assertions that become a reference answer, and what each loses by that.
_REFERENCES = {
    "equals": "the exact match",
    "similar": "the comparison by embeddings",
    "factuality": "the grading by a model",
    "model-graded-factuality": "the grading by a model",
}
_LOST_KEYS = {"threshold": "the threshold", "provider": "the grader", "rubricPrompt": "the grader's prompt"}
_RUBRICS = ("llm-rubric", "grade", "model-graded-closedqa", "g-eval")


def from_cell(cell: str) -> Json:
    """The assertion in a table's `__expected` column."""
    if cell.startswith("file://"):
        return {"type": "code in a file"}
    written = _WRITTEN.fullmatch(cell)
    if written and _TYPE.fullmatch(written["type"]) and (written["value"] is not None or "-" in written["type"]):
        return {"type": written["type"], "value": (written["value"] or "").strip(), "threshold": written["threshold"]}
    return {"type": "equals", "value": cell}


def keeps_the_answer(transform: Any, lose: Callable[[str], None]) -> bool:
    """Whether there is no transform, or one that only takes the answer out of a reply, as a target does."""
    if not transform:
        return True
    picked = _PICKS_THE_ANSWER.fullmatch(str(transform).strip())
    if picked:
        lose(f'the transform {picked[0]} (give your target the "answer" path {picked["path"]})')
    return picked is not None


def filled_in(template: str, variables: Json) -> str:
    """Nunjucks, as far as it is Jinja. A variable may use the others. Raises TrialError."""
    template = re.sub(r"\|\s*dump\b", "| tojson", template)
    values = {name: _typed(value) for name, value in variables.items()}
    for name in sorted(names_in(template) & values.keys()):
        if isinstance(values[name], str):
            # Text such as a program's source may hold braces that mean nothing.
            with suppress(TrialError):
                values[name] = render(values[name], values)
    return render(template, values)


def _typed(value: Any) -> Any:
    """With its JSON type, unless it would then print otherwise than it was typed, as 1.10 would."""
    typed = as_json(value)
    return typed if to_text(typed) == text_of(value) else text_of(value)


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
        if as_json(assertion.get("weight")) == 0 or not keeps_the_answer(assertion.get("transform"), self._lose):
            self._lose("an assertion with a transform, or with the weight 0")
        elif kind == "assert-set" and as_json(assertion.get("threshold")) in (None, 1):
            for inner in as_list(assertion.get("assert")):
                self.add(inner if isinstance(inner, dict) else {})
        elif kind == "is-refusal":
            self.expected["unanswerable"] = True
        elif not self._take(kind, assertion.get("value")):
            self._lose(f'a "{kind}" assertion')
        else:
            for key, what in _LOST_KEYS.items():
                if assertion.get(key) is not None:
                    self._lose(f'{what} of a "{kind}" assertion')

    def _take(self, kind: str, value: Any) -> bool:
        """False for an assertion that has no counterpart here, and whose loss is not listed yet."""
        plain = kind.replace("icontains", "contains")
        texts = self._texts(value)
        if plain.endswith(("-any", "-all")) and isinstance(value, str) and texts:
            texts = _comma_separated(texts[0])
        if not texts:
            return False
        if "contains" in plain and any(text != text.strip() for text in texts):
            # Without its spaces, " i " would be found in nearly any answer.
            self._lose(f'a "{kind}" assertion whose value starts or ends with a space')
            return True
        if not self._expect(plain, [text.strip() for text in texts]):
            return False
        if kind.removeprefix("not-").startswith("contains") and any(text.lower() != text.upper() for text in texts):
            self._lose(f'the case of letters in a "{kind}" assertion (any case now matches)')
        elif plain in _REFERENCES:
            self._lose(f'{_REFERENCES[plain]} of a "{kind}" assertion (it is now a reference answer)')
        return True

    def _expect(self, plain: str, texts: list[str]) -> bool:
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
            try:
                text = filled_in(text or "", self._variables)
            except TrialError:
                return []
            if not text.strip():
                return []
            texts.append(text)
        return texts


def _comma_separated(text: str) -> list[str]:
    """A value in double quotes keeps its commas and spaces."""
    values = []
    for quoted, bare in _LISTED_VALUE.findall(text):
        values.append(re.sub(r'\\(["\\])|"(")', r"\1\2", quoted) or bare.strip())
    return list(filter(None, values))
