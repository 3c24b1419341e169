"""A discovery suite's keys, points and labels; and a corpus that is one table, as classifiers' test sets come."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import Field

from evalrun.base.errors import listing, unknown
from evalrun.base.jsonio import Json, digest, to_text
from evalrun.base.schema import Model, Name, Text, as_text
from evalrun.base.text import excerpt, plural
from evalrun.contracts.driver import SuiteSource
from evalrun.drivers.decisions.catalog import Catalog, Roster, folded
from evalrun.drivers.decisions.corpus import Points, read_catalog
from evalrun.drivers.decisions.specs import DecisionSuiteSpec, LabelSpec, PointSpec, PolicySpec
from evalrun.loading.column_names import CONVERSATION, LABEL, UTTERANCE, Names
from evalrun.loading.columns import ColumnMapper, Header
from evalrun.records.suite import Case

_ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet")
_NAMES = {"text": UTTERANCE, "label": LABEL, "id": Names(("id",)), "tags": Names(("tags",)), "group": CONVERSATION}
_ID_LENGTH = 12


class ColumnsSpec(Model):
    """The table's own name for each column."""

    text: Name | None = None
    input: Name | None = None
    """Question suites' word for `text`."""
    label: Name | None = None
    category: Name | None = None
    """The default column's name for `label`."""
    id: Name | None = None
    tags: Name | None = None
    group: Name | None = None


class DiscoverySuiteSpec(DecisionSuiteSpec):
    columns: ColumnsSpec | None = None


class DiscoveryPoint(PointSpec):
    request: Text

    @property
    def message(self) -> str:
        return self.request


class DiscoveryLabel(LabelSpec):
    label: Literal["agent", "none"]
    agent_id: Name | None = Field(default=None, alias="agentId")
    kind: Literal["chat", "direct", "workflow"] | None = None


class _Columns(ColumnMapper):
    def __init__(self, written: ColumnsSpec) -> None:
        named: Json = written.as_json() | {
            "text": written.text or written.input,
            "label": written.label or written.category,
        }
        super().__init__(
            _NAMES, required=("text", "label"), chosen={key: named[key] for key in _NAMES if named.get(key)}
        )

    def remedy(self, missing: Sequence[str], first_column: str = "…") -> str:
        return f'Name it in the suite: "columns": {{"{missing[0]}": "{first_column}"}}.'

    def refuse_unclear(self, header: Header) -> None:
        """With the text and the label found, `idx` is the user's own, and no misspelling."""
        if not all(map(header.has, self.required)):
            super().refuse_unclear(header)

    def to_record(self, row: Mapping[str, Any], others: Mapping[str, Any]) -> Json:
        cells = {key: _cell_text(row.get(key)) for key in _NAMES}
        # A spreadsheet or pandas may write the class 3 as 3.0.
        cells["label"] = re.sub(r"^(\d+)\.0$", r"\1", cells["label"])
        return {"cells": cells, "others": dict(others)}


class _Row(NamedTuple):
    place: str
    cells: dict[str, str]
    """By role."""
    others: Json


def is_table(spec: DiscoverySuiteSpec) -> bool:
    return spec.columns is not None or spec.corpus_file.lower().endswith(_ENDINGS)


def read_table(spec: DiscoverySuiteSpec, source: SuiteSource) -> Points:
    """With no catalog of the suite's own, the labels are the agents."""
    if "labels_file" in spec.model_fields_set:
        source.problem(source.place("labelsFile"), f"{spec.corpus_file} is a table, with its own labels. Remove it.")
    rows = _read_rows(spec, source)
    labelled = [row for row in rows if row.cells["label"]]
    if left_out := [row.place.rpartition(": ")[2] for row in rows if not row.cells["label"]]:
        source.warn(
            f"{spec.corpus_file}: {plural(len(left_out), 'unlabelled row')} left out: {listing(left_out, 5)}. "
            'Write "none" where no agent fits.'
        )
    agents = read_catalog(spec, source, required=False)
    if agents is None:
        agents = _catalog_of_labels(labelled, spec, source)
        # Two labels are a choice too.
        spec.policy = spec.policy or PolicySpec()
        spec.policy.min_options = spec.policy.min_options or 2
    return Points(_cases(labelled, Catalog.of(agents), spec, source), agents)


def _read_rows(spec: DiscoverySuiteSpec, source: SuiteSource) -> list[_Row]:
    rows = []
    for place, record in source.records(spec.corpus_file, "corpusFile", _Columns(spec.columns or ColumnsSpec())):
        if isinstance(record, dict):
            rows.append(_Row(place, record["cells"], record["others"]))
        else:
            source.problem(place, "must be an object with a text and a label.")
    return rows


def _cell_text(value: object) -> str:
    return "" if value is None else to_text(as_text(value)).strip()


def _catalog_of_labels(rows: list[_Row], spec: DiscoverySuiteSpec, source: SuiteSource) -> Json:
    labels: dict[str, str] = {}
    for row in rows:
        labels.setdefault(folded(row.cells["label"]), row.cells["label"])
    agents = [labels[key] for key in sorted(labels.keys() - map(folded, spec.none_labels))]
    by_letters: dict[str, str] = {}
    for label in agents:
        first = by_letters.setdefault(re.sub(r"[\s_.,-]", "", folded(label)), label)
        if first != label:
            source.warn(
                f'{spec.corpus_file}: "{first}" and "{label}" count as two agents. If they are one, spell it so.'
            )
    return {"agents": [{"ID": label, "Description": label.replace("_", " ").strip() or label} for label in agents]}


def _cases(rows: list[_Row], catalog: Catalog, spec: DiscoverySuiteSpec, source: SuiteSource) -> list[Case]:
    roster = Roster(catalog, spec.none_labels)
    cases = []
    texts_seen: Counter[str] = Counter()
    expectations: dict[str, Json | None] = {}
    for place, cells, others in rows:
        text, label = cells["text"], cells["label"]
        stem = _id_stem(text)
        texts_seen[stem] += 1
        case_id = cells["id"] or (stem if texts_seen[stem] == 1 else f"{stem}-{texts_seen[stem]}")
        if label not in expectations:
            expectations[label] = _expectation(label, roster, catalog, place, source)
        expected = expectations[label]
        if expected is None or not source.claim(case_id.casefold(), place):
            continue
        case = Case(id=case_id, input={"id": case_id, "request": text}, expected=expected, headline=excerpt(text))
        case.tags, case.group = _tags(cells["tags"]), cells["group"] or None
        # Another column may give the label away, and metadata is never sent.
        case.metadata = others or None
        cases.append(case)
    return cases


def _id_stem(text: str) -> str:
    """An id made from the words, so that it survives reordering, and saving by another program."""
    return digest(folded(text).split())[:_ID_LENGTH]


def _expectation(label: str, roster: Roster, catalog: Catalog, place: str, source: SuiteSource) -> Json | None:
    try:
        if roster.means_none(label):
            return {"label": "none", "kind": None}
        if agent_id := roster.id_of(label):
            return {"label": "agent", "agentId": agent_id}
        source.problem(place, unknown("agent", label, [agent.id for agent in catalog.agents]))
    except ValueError as error:
        source.problem(place, f"{error}.")
    return None


def _tags(cell: str) -> tuple[str, ...]:
    tags = (tag.strip(" '\"") for tag in re.split(r"[,;|]", cell.strip("[]")))
    return tuple(filter(None, tags))
