"""Reads a decision suite's files: its points, their labels, the catalog, prompts and calibrations."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from pydantic import ValidationError

from evalrun.base.errors import TrialError, listing
from evalrun.base.jsonio import Json
from evalrun.base.schema import as_json, as_text
from evalrun.base.text import bare_key, excerpt, plural
from evalrun.contracts.driver import SuiteSource
from evalrun.drivers.decisions.catalog import Catalog
from evalrun.drivers.decisions.specs import CalibrationFile, DecisionSuiteSpec, LabelSpec, PointSpec, cell_values
from evalrun.drivers.decisions.wording import DEFAULT_PROMPT_NAME
from evalrun.drivers.sandbox import names_in
from evalrun.records.suite import Case

_DEFAULT_AGENTS = "agents.json"
_ALWAYS_HIDDEN = ("next_handler", "hindsight*")
KeyPath = tuple[str, ...]


class Points(NamedTuple):
    cases: list[Case]
    agents: Json | None
    """The catalog, as written."""


class _Label(NamedTuple):
    written_id: str
    place: str
    expected: Json


def read_catalog(spec: DecisionSuiteSpec, source: SuiteSource, *, required: bool) -> Json | None:
    if not (required or spec.agents_file or source.exists(_DEFAULT_AGENTS)):
        return None
    found = source.document(spec.agents_file or _DEFAULT_AGENTS, "agentsFile")
    if not found:
        return None
    place, document = found
    catalog = source.parse(Catalog, document, place)
    if catalog is None:
        return None
    manager = catalog.conversation_manager_id
    if manager and not catalog.find(manager):
        # Misspelt, it would leave the real manager among the options.
        source.warn(f'{place}: conversation_manager_id "{manager}" is the ID of no agent. Check its spelling.')
    written: Json = as_json(document)
    return written


def read_cases(
    spec: DecisionSuiteSpec,
    source: SuiteSource,
    point_model: type[PointSpec],
    label_model: type[LabelSpec],
    expectation: Callable[[Any], Json],
) -> list[Case]:
    """The labelled points. `expectation` turns a label into `expected`, and raises ValueError for a bad one."""
    labels = _read_labels(spec, source, label_model, expectation)
    cases, unlabelled = [], []
    for place, value in source.records(spec.corpus_file, "corpusFile"):
        point = source.parse(point_model, value, place)
        if point is None or not source.claim(point.id.casefold(), place):
            continue
        if (label := labels.pop(point.id.casefold(), None)) is None:
            unlabelled.append(point.id)
            continue
        tags = tuple(map(str, point.tags)) if isinstance(point.tags, list) else ()
        cases.append(
            Case(
                id=point.id,
                input=as_json(value),
                expected=label.expected,
                tags=tags,
                must_pass=point.must_pass,
                headline=excerpt(point.message),
                group=_group_of(point),
            )
        )
    if unlabelled:
        count = plural(len(unlabelled), "unlabelled point")
        source.warn(f'{spec.corpus_file}: {count} (source "{spec.label_source}") left out: {listing(unlabelled, 5)}.')
    if labels:
        orphans = listing((label.written_id for label in labels.values()), 5)
        source.warn(f"{spec.labels_file}: {plural(len(labels), 'orphan label')} with no point: {orphans}.")
    if unlabelled and not cases:
        source.problem(
            source.place("labelSource"), f'no point has a label from "{spec.label_source}". Check {spec.labels_file}.'
        )
    return cases


def _group_of(point: PointSpec) -> str | None:
    group = as_text(point.group)
    return group if isinstance(group, str) and group.strip() else None


def _read_labels(
    spec: DecisionSuiteSpec, source: SuiteSource, model: type[LabelSpec], expectation: Callable[[Any], Json]
) -> dict[str, _Label]:
    """The labels of the suite's `labelSource`, and those that name no source, by their id in lower case."""
    labels: dict[str, _Label] = {}
    for place, value in source.records(spec.labels_file, "labelsFile"):
        label = source.parse(model, value, place)
        if label is None or label.source.strip().casefold() not in ("", spec.label_source.casefold()):
            continue
        try:
            expected = expectation(label)
        except ValueError as error:
            source.problem(place, str(error))
            continue
        first = labels.setdefault(label.id.casefold(), _Label(label.id, place, expected))
        if first.expected != expected:
            source.problem(place, f'the label of "{label.id}" conflicts with that at {first.place}. Keep one.')
    return labels


class Hindsight:
    """The fields of a point that tell what happened next, and so may reach no target.

    A name matches at any depth and in any spelling. It may hold `*`, and dots between nested keys.
    """

    def __init__(self, hidden: Sequence[str] = ()) -> None:
        self._patterns = {name: _bare_path(name) for name in (*_ALWAYS_HIDDEN, *hidden)}
        self._hides: dict[KeyPath, bool] = {}
        self.found: set[str] = set()
        """The names that have matched a field so far."""

    def remove_from(self, value: Any, path: KeyPath = ()) -> Any:
        if isinstance(value, list):
            return [self.remove_from(item, path) for item in value]
        if not isinstance(value, dict):
            return value
        kept = {}
        for key, item in value.items():
            inner = (*path, key)
            if inner not in self._hides:
                self._hides[inner] = self._matches(inner)
            if not self._hides[inner]:
                kept[key] = self.remove_from(item, inner)
        return kept

    def _matches(self, path: KeyPath) -> bool:
        tails = [_bare_path(".".join(path[start:])) for start in range(len(path))]
        names = [name for name, pattern in self._patterns.items() if any(fnmatchcase(tail, pattern) for tail in tails)]
        self.found.update(names)
        return bool(names)


def _bare_path(path: str) -> str:
    """Each key in it as `bare_key` spells it, between the dots and the signs of a glob."""
    return re.sub(r"[^.*?!\[\]]+", lambda key: bare_key(key[0]), path)


def find_hindsight(
    spec: DecisionSuiteSpec, source: SuiteSource, point_model: type[PointSpec], cases: list[Case]
) -> list[str]:
    """The names that hide a field of some point."""
    hindsight = Hindsight(spec.hidden)
    for case in cases:
        visible = hindsight.remove_from(case.input)
        if spec.hidden and not _is_valid(point_model, visible):
            source.problem(source.place("hidden"), f'hides a field that "{case.id}" needs. List only hindsight.')
            return []
    for name in spec.hidden:
        if cases and name not in hindsight.found:
            source.warn(f'{source.place("hidden")}: no point has a field "{name}". Check its spelling.')
    return sorted(hindsight.found)


def _is_valid(model: type[PointSpec], point: Json) -> bool:
    try:
        model.model_validate(point)
    except ValidationError:
        return False
    return True


def read_calibrations(spec: DecisionSuiteSpec, source: SuiteSource) -> dict[str, dict[str, list[float]]]:
    """A and B, by model and question."""
    fits: dict[str, dict[str, list[float]]] = {}
    found = source.document(spec.calibration_file, "calibrationFile") if spec.calibration_file else None
    if found and (file := source.parse(CalibrationFile, as_json(found[1]), found[0])):
        for entry in file.calibrations:
            if entry.question in fits.setdefault(entry.model, {}):
                source.problem(found[0], f'"{entry.question}" is calibrated twice for "{entry.model}". Keep one.')
            fits[entry.model][entry.question] = [entry.a, entry.b]
    return fits


def read_prompts(spec: DecisionSuiteSpec, source: SuiteSource) -> dict[str, str]:
    prompts = {}
    for name in dict.fromkeys([*cell_values(spec, "prompt_name"), DEFAULT_PROMPT_NAME]):
        file = f"prompts/{name}.md"
        if name == DEFAULT_PROMPT_NAME and not source.exists(file):
            continue
        if (text := source.text(file, "promptName")) is not None:
            prompts[name] = text
            if fault := _prompt_fault(text):
                source.problem(source.place("promptName"), f"{file}: {fault}")
    return prompts


def _prompt_fault(text: str) -> str | None:
    if not text.strip():
        return "is empty. Fill it in."
    try:
        undefined = sorted(names_in(text) - {"state", "questions"})
    except TrialError as error:
        return f"{error}. Correct it."
    return f'"{undefined[0]}" is undefined. A decision prompt may use state and questions.' if undefined else None
