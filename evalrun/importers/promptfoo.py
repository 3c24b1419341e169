"""promptfoo's tests: a whole config, or a file of tests alone. No code is run, and nothing is fetched."""

import glob
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import Json
from evalrun.base.schema import as_json
from evalrun.importers.new_suite import NewSuite
from evalrun.importers.promptfoo_checks import Expectations, filled_in, from_cell, text_of
from evalrun.importers.source import read_source
from evalrun.loading.cell_values import as_list
from evalrun.loading.column_names import INPUT
from evalrun.loading.columns import columns_called
from evalrun.loading.decoding import Warn, read_text, shown

_DATA_FILES = (".yaml", ".yml", ".json", ".jsonl", ".csv", ".tsv", ".xlsx")
_TEXT_FILES = (".txt", ".md", ".html", ".xml", ".j2")
_MOST_COMBINATIONS = 1000
_NOTE = (
    "Terms ignore case, also those of contains. equals, similar and factuality became reference answers, "
    "which accept other wordings. Prompts and providers are not imported: a target gets the input and the vars."
)


def read_promptfoo(records: Sequence[tuple[str, Json]], file: Path, warn: Warn) -> NewSuite:
    config = records[0][1] if "tests" in records[0][1] or "scenarios" in records[0][1] else {}
    reader = _Reader(config, file, warn)
    if not config:
        for place, test in records:
            reader.add(_from_row(test), place)
    for place, test in reader.tests(config.get("tests"), f"{shown(file)}: tests"):
        reader.add(test, place)
    for at, scenario in reader.tests(config.get("scenarios"), f"{shown(file)}: scenarios"):
        for _, shared in reader.tests(scenario.get("config") or [{}], f"{at}.config"):
            for place, test in reader.tests(scenario.get("tests") or [{}], f"{at}.tests"):
                reader.add(_merged(shared, test), place)
    return reader.suite


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _merged(default: Json, test: Json) -> Json:
    merged = default | test | {"assert": [*as_list(default.get("assert")), *as_list(test.get("assert"))]}
    return merged | {
        key: _mapping(default.get(key)) | _mapping(test.get(key)) for key in ("metadata", "options", "vars")
    }


def _from_row(row: Json) -> Json:
    """A table's row has its variables as columns, and all else under names that start with two underscores."""
    if {"vars", "assert", "config", "tests"}.intersection(row):
        return row
    special = {key: value for key, value in row.items() if key.startswith("__")}
    return {
        "vars": {key: value for key, value in row.items() if key not in special},
        "assert": [from_cell(text_of(cell)) for key, cell in special.items() if key.startswith("__expected")],
        "metadata": {key[11:].removesuffix("[]"): row[key] for key in special if key.startswith("__metadata:")},
        "options": {key[2:]: row[key] for key in ("__prefix", "__suffix") if key in row},
        **{key[2:]: row[key] for key in ("__description", "__threshold", "__providerOutput") if key in row},
    }


class _Reader:
    def __init__(self, config: Json, file: Path, warn: Warn) -> None:
        self.suite = NewSuite("promptfoo", {"match": "substring"}, notes=[_NOTE])
        self._config = config
        self._folder = file.parent
        self._warn = warn
        defaults = self.tests(config.get("defaultTest"), f"{shown(file)}: defaultTest")
        self._default: Json = next((test for _, test in defaults), {})
        if isinstance(config.get("description"), str):
            self.suite.keys["title"] = str(config["description"])

    def tests(self, written: Any, place: str) -> Iterator[tuple[str, Json]]:
        for index, entry in enumerate(as_list(written)):
            at = f"{place}[{index}]" if isinstance(written, list) else place
            if isinstance(entry, dict) and "path" not in entry:
                yield at, entry
                continue
            files = self._files(entry, _DATA_FILES) if isinstance(entry, str) else []
            if not files:
                self.suite.lose("tests that code makes, or that are in no file of this project", at)
            for file in files:
                yield from ((found_at, _from_row(test)) for found_at, test in read_source(file, self._warn))

    def _files(self, reference: str, endings: tuple[str, ...]) -> list[Path]:
        """A config may be a stranger's, so it cannot have a file from elsewhere copied into the suite."""
        name = reference.removeprefix("file://").partition("#")[0]
        if "\0" in name or not name.lower().endswith(endings):
            return []
        found = (self._folder / match for match in sorted(glob.glob(name, root_dir=self._folder)))  # noqa: PTH207
        return [file for file in found if any(map(file.resolve().is_relative_to, (self._folder.resolve(), Path.cwd())))]

    def _text(self, reference: str) -> str | None:
        files = self._files(reference, _TEXT_FILES)
        return read_text(files[0], self._warn).strip() if len(files) == 1 else None

    def add(self, test: Json, place: str) -> None:
        if isinstance(test.get("vars"), str):
            test = test | {"vars": next((found.get("vars") for _, found in self.tests(test["vars"], place)), {})}
        test = _merged(self._default, test)
        options = test["options"]
        if options.get("transform") or options.get("postprocess"):
            self.suite.lose("a test whose assertions are on a transformed output", place)
            return
        if test.get("threshold") is not None:
            self.suite.lose("a test's threshold (each of its checks must now pass)", place)
        if options.get("prefix") or options.get("suffix"):
            self.suite.lose("a prompt's prefix or suffix", place)
        for variables in self._combinations(test["vars"], options, place):
            self._add_case(test, variables, place)

    def _combinations(self, written: Json, options: Json, place: str) -> Iterator[Json]:
        """A variable that is a list of texts makes a test of each."""
        choices = {}
        for name, value in written.items():
            expands = isinstance(value, list) and value and all(isinstance(item, str) for item in value)
            choices[name] = value if expands and not as_json(options.get("disableVarExpansion")) else [value]
        if math.prod(map(len, choices.values())) > _MOST_COMBINATIONS:
            raise UsageError(f"{place}: its lists make more than the limit of {_MOST_COMBINATIONS:,} tests. Split it.")
        for values in itertools.product(*choices.values()):
            loaded = [self._text(each) if str(each).startswith("file://") else each for each in values]
            if loaded.count(None) > values.count(None):
                self.suite.lose("a test with a variable from a file that is missing, or no text", place)
            else:
                yield dict(zip(choices, loaded, strict=True))

    def _add_case(self, test: Json, variables: Json, place: str) -> None:
        checks = Expectations(variables, self._text, lambda what: self.suite.lose(what, place))
        for assertion in test["assert"]:
            for each in as_list(self._resolved(assertion)):
                checks.add(_mapping(each))
        if not checks.expected:
            self.suite.lose("a test that is left with nothing to check", place)
            return
        question, others = self._question(variables)
        case: Json = {"input": question, "vars": others, "expected": checks.expected}
        case |= {"description": test.get("description"), "metadata": test["metadata"]}
        stored = test.get("providerOutput")
        self.suite.add_case(case, place, None if stored is None else {"answer": text_of(stored)})
        if isinstance(variables.get("context"), str):
            self.suite.add_document(str(variables["context"]))

    def _resolved(self, assertion: Any) -> Any:
        if isinstance(assertion, str):
            return [found for _, found in self.tests(assertion, "an assertion")]
        pointer = _mapping(assertion).get("$ref")
        if not isinstance(pointer, str):
            return assertion
        found: Any = self._config
        for step in pointer.removeprefix("#/").split("/"):
            found = _mapping(found).get(step)
        return found or {"type": "$ref"}

    def _question(self, variables: Json) -> tuple[str, Json]:
        """The variable that is the question, else the only prompt, else all the variables. Then the others."""
        names = columns_called((*INPUT.usual, "prompt", "message"), variables)
        if names or len(variables) == 1:
            chosen = (names or list(variables))[0]
            return text_of(variables[chosen]), {name: value for name, value in variables.items() if name != chosen}
        prompts = as_list(self._config.get("prompts"))
        if len(prompts) == 1 and isinstance(prompts[0], str):
            is_file = re.fullmatch(r"file://.*|\S+\.\w+", prompts[0])
            template = self._text(prompts[0]) if is_file else prompts[0]
            if template and (question := filled_in(template, variables)):
                return question, variables
        return "\n".join(f"{name}: {text_of(value)}" for name, value in variables.items()), variables
