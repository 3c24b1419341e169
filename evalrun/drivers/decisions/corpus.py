"""Reads the points of a decision suite, with their labels and the catalog."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pydantic import ValidationError

from evalrun.base.errors import listing
from evalrun.base.jsonio import Json
from evalrun.base.schema import as_json, as_text
from evalrun.base.text import excerpt, plural
from evalrun.contracts.driver import SuiteSource
from evalrun.drivers.decisions.catalog import Catalog
from evalrun.drivers.decisions.hindsight import Hindsight
from evalrun.drivers.decisions.specs import DecisionSuiteSpec, LabelSpec, PointSpec
from evalrun.records.suite import Case

_DEFAULT_AGENTS = "agents.json"


class _Label(NamedTuple):
    written_id: str
    place: str
    expected: Json


class Points(NamedTuple):
    cases: list[Case]
    agents: Json | None
    """The catalog, as written."""


def read_catalog(spec: DecisionSuiteSpec, source: SuiteSource, *, required: bool) -> Json | None:
    if not (required or spec.agents_file or source.exists(_DEFAULT_AGENTS)):
        return None
    found = source.document(spec.agents_file or _DEFAULT_AGENTS, "agentsFile")
    if not found or not (catalog := source.parse(Catalog, found[1], found[0])):
        return None
    manager = catalog.conversation_manager_id
    if manager and not catalog.find(manager):
        # Misspelt, it would leave the real manager among the options.
        source.warn(f'{found[0]}: conversation_manager_id "{manager}" is the ID of no agent. Check its spelling.')
    written: Json = as_json(found[1])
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
    """By folded id. A label that names no source counts for any."""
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
