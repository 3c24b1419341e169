"""A discovery suite's keys, points and labels; and a corpus that is one table, as classifiers' test sets come."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic import Field

from evalrun.base.errors import listing, unknown
from evalrun.base.jsonio import Json, digest, to_text
from evalrun.base.schema import Model, Name, Text, as_text
from evalrun.base.text import excerpt, plural
from evalrun.contracts.driver import SuiteSource
from evalrun.drivers.decisions.catalog import Catalog, Roster, folded
from evalrun.drivers.decisions.corpus import Points, read_catalog
from evalrun.drivers.decisions.specs import DecisionSuiteSpec, LabelSpec, PointSpec, PolicySpec
from evalrun.loading.table_text import TableColumns, named_as
from evalrun.records.suite import Case

_ENDINGS = (".csv", ".tsv", ".xlsx")
_USUAL_COLUMNS = {
    "text": ("text", "request", "utterance", "input", "query", "message", "sentence"),
    "label": ("category", "label", "intent", "agent"),
    "id": ("id",),
    "tags": ("tags",),
    "group": ("group", "conversation_id"),
}
_NEEDED = ("text", "label")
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


class _Columns(TableColumns):
    """Keeps each row as it is. Which column is which is settled once all rows are read."""

    def __init__(self, written: ColumnsSpec) -> None:
        named: Json = written.as_json() | {
            "text": written.text or written.input,
            "label": written.label or written.category,
        }
        required = [named[role] for role in _USUAL_COLUMNS if named.get(role)]
        taken = set(map(folded, required))
        self.by_role = {
            role: [named[role]] if named.get(role) else [column for column in usual if column not in taken]
            for role, usual in _USUAL_COLUMNS.items()
        }
        super().__init__([column for columns in self.by_role.values() for column in columns], required)

    def assign(self, header: Sequence[str], place: str) -> dict[str, str]:
        """With the text and the label found, `subcategory` or `idx` is the user's own, and no misspelling."""
        found = named_as(header, self.known, place)
        is_complete = all(set(self.by_role[role]) & set(found.values()) for role in _NEEDED)
        return super().assign(list(found) if is_complete else header, place)

    def no_header(self, first_row: list[str]) -> str:
        return (
            f"has no header row with a known name: it starts with {listing(map(excerpt, first_row), 8)}. Head the "
            'columns text and category, or name them in the suite: "columns": {"text": "…", "label": "…"}.'
        )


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
    columns = _Columns(spec.columns or ColumnsSpec())
    records = []
    for place, record in source.records(spec.corpus_file, "corpusFile", columns):
        if isinstance(record, dict):
            records.append((place, record))
        else:
            source.problem(place, "must be an object with a text and a label.")
    filled = dict.fromkeys(column for _, record in records for column in record)
    chosen = {}
    for role, known in columns.by_role.items():
        found = [column for column in known if column in filled]
        if found:
            chosen[role] = found[0]
        if records and len(found) != 1 and role in _NEEDED:
            fault = f"no {role} is found under {listing(known)}"
            if found:
                fault = f"both {found[0]} and {found[1]} could be the {role} column"
            remedy = f'Name it in the suite: "columns": {{"{role}": "<its heading>"}}.'
            source.problem(source.place("corpusFile"), f"in {spec.corpus_file}, {fault}. {remedy}")
            return []
    return [_row(place, record, chosen) for place, record in records]


def _row(place: str, record: Json, chosen: dict[str, str]) -> _Row:
    cells = {role: _cell_text(record.get(chosen.get(role, ""))) for role in _USUAL_COLUMNS}
    # A spreadsheet or pandas may write the class 3 as 3.0.
    cells["label"] = re.sub(r"^(\d+)\.0$", r"\1", cells["label"])
    return _Row(place, cells, {column: cell for column, cell in record.items() if column not in chosen.values()})


def _cell_text(value: object) -> str:
    return "" if value is None else to_text(as_text(value)).strip()


def _catalog_of_labels(rows: list[_Row], spec: DiscoverySuiteSpec, source: SuiteSource) -> Json:
    labels: dict[str, str] = {}
    for row in rows:
        labels.setdefault(folded(row.cells["label"]), row.cells["label"])
    agents = [labels[key] for key in sorted(labels.keys() - map(folded, spec.none_labels))]
    by_letters: dict[str, str] = {}
    for label in agents:
        if (first := by_letters.setdefault(re.sub(r"[\s_.,-]", "", folded(label)), label)) != label:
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
        if (expected := expectations[label]) and source.claim(case_id.casefold(), place):
            case = Case(id=case_id, input={"id": case_id, "request": text}, expected=expected, headline=excerpt(text))
            # Another column may give the label away, and metadata is never sent.
            case.tags, case.group, case.metadata = _tags(cells["tags"]), cells["group"] or None, others or None
            cases.append(case)
    return cases


def _id_stem(text: str) -> str:
    """From the words, so that it survives reordering, and saving by another program."""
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
