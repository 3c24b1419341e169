"""promptfoo's tests: a whole config, or a file of tests alone. No code is run, and nothing is fetched."""

import glob
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from evalrun.base.errors import TrialError, UsageError
from evalrun.base.jsonio import Json, digest, map_text
from evalrun.base.schema import as_json
from evalrun.base.text import excerpt
from evalrun.importers.new_suite import NewSuite
from evalrun.importers.promptfoo_checks import Expectations, filled_in, from_cell, keeps_the_answer, text_of
from evalrun.importers.source import Source, read_source
from evalrun.loading.cell_values import as_list, read_input
from evalrun.loading.column_names import INPUT
from evalrun.loading.columns import columns_called
from evalrun.loading.decoding import Warn, read_text, shown
from evalrun.loading.json_text import parse_json
from evalrun.loading.yaml_text import parse_yaml

_DATA_FILES = (".yaml", ".yml", ".json", ".jsonl", ".csv", ".tsv", ".xlsx")
_TEXT_FILES = (".txt", ".md", ".html", ".xml", ".j2", ".njk", ".json", ".yaml", ".yml")
_NAMES_A_FILE = re.compile(r"(exec:|\w+://).*|[^\s{]+\.\w{1,5}(:\w+)?")
_MOST_COMBINATIONS = 1000
_CONFIGS = ("promptfooconfig.yaml", "promptfooconfig.yml", "promptfooconfig.json")
_NOTE = "Terms match as substrings, whatever their case, spacing and quotation marks."
_LOST_IN_CONFIG = {
    "providers": "the providers and their settings (a target of yours takes their place)",
    "targets": "the providers and their settings (a target of yours takes their place)",
    "extensions": "the extensions, which are code",
    "redteam": "the red team's tests, which promptfoo generates",
    "derivedMetrics": "the derived metrics",
    "commandLineOptions": "the options for promptfoo's command line",
}
_LOST_IN_TEST = {
    "threshold": "a test's threshold (each of its checks must now pass)",
    "assertScoringFunction": "a test's scoring function (each of its checks must now pass)",
    "provider": "a test's own provider or grader",
    "providers": "a test's choice of providers",
    "prompts": "a test's choice of prompts (it gets them all)",
    "rubricPrompt": "a grader's own prompt",
    "factuality": "the scores given to each kind of factuality",
    "storeOutputAs": "an output that is stored for later tests",
    "repeat": "a test's own number of repeats",
    "assertionConfig": "an assertion's threshold or other setting in a __config column",
}


def read_promptfoo(source: Source) -> NewSuite | None:
    if source.path.is_dir():
        configs = [source.path / name for name in _CONFIGS if (source.path / name).is_file()]
        return read_promptfoo(Source(configs[0], source.warn)) if configs else None
    if not _is_promptfoo(source.keys):
        return None
    records, file, warn = source.records, source.path, source.warn
    first = records[0][1]
    is_test = "vars" in first or "assert" in first
    config = first if first.keys() & {"tests", "scenarios", "defaultTest", "prompts"} and not is_test else {}
    reader = _Reader(config, file, warn)
    if not config:
        for place, test in records:
            reader.add(_from_row(test), place)
    # With no tests, promptfoo runs each prompt once, under the default test.
    implied: list[Json] = [{}] if config and "scenarios" not in config else []
    for place, test in reader.tests(config.get("tests") or implied, f"{shown(file)}: tests"):
        reader.add(test, place)
    for at, scenario in reader.tests(config.get("scenarios"), f"{shown(file)}: scenarios"):
        for _, shared in reader.tests(scenario.get("config") or [{}], f"{at}.config"):
            for place, test in reader.tests(scenario.get("tests") or [{}], f"{at}.tests"):
                reader.add(_merged(shared, test), place)
    return reader.suite


def _is_promptfoo(keys: Sequence[str]) -> bool:
    if {"tests", "scenarios", "assert", "defaultTest"}.intersection(keys) or {"prompts", "providers"} <= set(keys):
        return True
    if "vars" in keys and "input" not in keys:
        return True
    return any(key.startswith("__expected") for key in keys)


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _merged(default: Json, test: Json) -> Json:
    merged = default | test
    for key in ("metadata", "options", "vars"):
        merged[key] = _mapping(default.get(key)) | _mapping(test.get(key))
    inherits = as_json(_mapping(test.get("options")).get("disableDefaultAsserts")) is not True
    inherited = as_list(default.get("assert")) if inherits else []
    merged["assert"] = [*inherited, *as_list(test.get("assert"))]
    return merged


def _from_row(row: Json) -> Json:
    """A table's row has its variables as columns, and all else under names that start with two underscores."""
    if {"vars", "assert", "config", "tests"}.intersection(row):
        return row
    test: Json = {"vars": {}, "assert": [], "metadata": {}, "options": {}}
    for column, cell in row.items():
        name = column.removeprefix("__")
        if name == column:
            test["vars"][name] = cell
        elif name.startswith("expected"):
            test["assert"].append(from_cell(text_of(cell)))
        elif name.startswith("metadata:"):
            test["metadata"][name.removeprefix("metadata:").removesuffix("[]")] = cell
        elif name.startswith("config:"):
            test["assertionConfig"] = cell
        elif name in ("prefix", "suffix"):
            test["options"][name] = cell
        elif name in ("description", "threshold", "providerOutput"):
            test[name] = cell
    return test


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
        for key, what in _LOST_IN_CONFIG.items():
            if config.get(key):
                self.suite.lose(what, f"{shown(file)}: {key}")
        repeats = as_json(_mapping(config.get("evaluateOptions")).get("repeat"))
        if isinstance(repeats, int) and repeats > 1:
            self.suite.keys["repeats"] = repeats
        self._prompts = list(self._read_prompts(config.get("prompts"), f"{shown(file)}: prompts"))
        if len(self._prompts) > 1:
            self.suite.notes.append("Each test is a case for each prompt, tagged prompt-1, prompt-2 and so on.")

    def _read_prompts(self, written: Any, place: str) -> Iterator[str]:
        """Each is a text, a file or a glob of them, an object with one of those, or a key of a mapping to labels."""
        for entry in list(written) if isinstance(written, dict) else as_list(written):
            prompt = (entry.get("raw") or entry.get("id")) if isinstance(entry, dict) else entry
            if _mapping(entry).get("config"):
                self.suite.lose("a prompt's own settings", place)
            if not isinstance(prompt, str):
                self.suite.lose("a prompt that is no text", place)
            elif not _NAMES_A_FILE.fullmatch(prompt):
                yield prompt
            elif files := self._files(prompt, _TEXT_FILES):
                for file in files:
                    text = read_text(file, self._warn)
                    yield from filter(str.strip, re.split(r"(?m)^---$", text) if file.suffix == ".txt" else [text])
            else:
                self.suite.lose("a prompt that code makes, or that is in no file of this project", f"{place}: {prompt}")

    def tests(self, written: Any, place: str) -> Iterator[tuple[str, Json]]:
        """The objects under a key, with their places, whether they stand there or in the files that it names."""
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
        """The files that a reference names, inside the project only: a config may be a stranger's."""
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
        transform = options.get("transform") or options.get("postprocess")
        if not keeps_the_answer(transform, lambda what: self.suite.lose(what, place)):
            self.suite.lose("a test whose assertions are on a transformed output", place)
            return
        if options.get("transformVars"):
            self.suite.lose("a test whose variables code transforms", place)
            return
        for key, what in _LOST_IN_TEST.items():
            if test.get(key) is not None or options.get(key) is not None:
                self.suite.lose(what, place)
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
        shared: Json = {
            "expected": checks.expected,
            "description": test.get("description"),
            "metadata": test["metadata"],
        }
        stored = test.get("providerOutput")
        for asked in self._questions(variables, test["options"], place):
            self.suite.add_case(asked | shared, place, None if stored is None else {"answer": text_of(stored)})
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

    def _questions(self, variables: Json, options: Json, place: str) -> Iterator[Json]:
        """What a provider would be sent, for each prompt."""
        prefix, suffix = (text_of(options.get(key) or "") for key in ("prefix", "suffix"))
        if not self._prompts:
            asked = _without_a_prompt(variables)
            yield asked | {"input": prefix + asked["input"] + suffix}
        for number, prompt in enumerate(self._prompts, start=1):
            try:
                asked = _rendered(prefix + prompt.strip() + suffix, variables)
            except TrialError as error:
                self.suite.lose(f"a test, since {excerpt(str(error), 120)}", place)
                continue
            asked["vars"] = {name: value for name, value in variables.items() if text_of(value) != asked["input"]}
            if len(self._prompts) > 1:
                asked |= {"tags": [f"prompt-{number}"], "group": digest(as_json(variables))[:12]}
            yield asked


def _without_a_prompt(variables: Json) -> Json:
    """The variable that is the question, or else all the variables."""
    names = columns_called((*INPUT.usual, "prompt", "message"), variables)
    if not names and len(variables) != 1:
        return {"input": "\n".join(f"{name}: {text_of(value)}" for name, value in variables.items()), "vars": variables}
    chosen = (names or list(variables))[0]
    others = {name: value for name, value in variables.items() if name != chosen}
    return {"input": text_of(variables[chosen]), "vars": others}


def _rendered(prompt: str, variables: Json) -> Json:
    """The input, and of a chat prompt the history. Raises TrialError."""
    # A variable's quotation marks must not end a message, so messages are parsed first where that can be done.
    if (messages := _messages(prompt)) is not None:
        messages = map_text(messages, lambda text: filled_in(text, variables))
    else:
        prompt = filled_in(prompt, variables)
        messages = _messages(prompt)
    if messages is None:
        return {"input": prompt.strip()}
    exchange = read_input(messages)
    if exchange.reply or exchange.has_tool_traffic or not isinstance(exchange.question, str):
        raise TrialError("its prompt holds more than text, or does not end with a user's message")
    return {"input": exchange.question, "history": list(exchange.history)}


def _messages(prompt: str) -> list[Any] | None:
    """The messages of a chat prompt in JSON or YAML, or None for a plain one."""
    if "role" not in prompt or not prompt.lstrip().startswith(("[", "- ", "#")):
        return None
    try:
        value = parse_json(prompt, "") if prompt.lstrip().startswith("[") else parse_yaml(prompt, "", lambda note: None)
    except UsageError:
        return None
    return value if isinstance(value, list) and all("role" in _mapping(item) for item in value) else None
