"""One suite as the page numbers it. Elements and data are named by these numbers, never by users' ids."""

from collections.abc import Sequence
from urllib.parse import urlencode

from evalrun.base.errors import listing
from evalrun.records.metrics import PASS_RATE, Metric, MetricSpec
from evalrun.records.run import CellSummary, Results, SuiteSummary
from evalrun.report import wording
from evalrun.report.html.markup import Content, Markup, tag
from evalrun.report.html.plots import scale_of
from evalrun.report.tables import MOST_CELLS_IN_FULL, ranked

_IDS_NAMED, _ROOM_FOR_IDS = 3, 40
_QUESTION_LENGTH = 160


class SuiteView:
    def __init__(self, results: Results, suite: SuiteSummary, number: int) -> None:
        self.results = results
        self.suite = suite
        self.number = number
        self.anchor = f"suite-{number}"
        self.cells = sorted(results.run.cells_of(suite), key=lambda cell: not cell.auto)
        self.columns = [cell for cell in self.cells if not cell.unavailable]
        self.specs = {spec.name: spec for spec in suite.metrics}
        self.headline = list(filter(self.has, wording.column_metrics(suite, self.cells))) or suite.headline_metrics
        candidates = (self.specs.get(suite.objective, PASS_RATE), *self.headline)
        self.objective = next(filter(self.has, candidates), PASS_RATE)
        self.recommended = suite.recommendation.cell if suite.recommendation else None
        # Many cells are sorted by the objective, take a line each, and go by their numbers.
        self.is_sweep = len(self.columns) > MOST_CELLS_IN_FULL
        if self.is_sweep:
            self.columns = ranked(suite, self.columns)
        self.scales = {
            spec.name: scale_of(spec, (cell.metrics.get(spec.name) for cell in self.columns))
            for spec in (self.objective, *suite.metrics)
        }
        self.cases = results.layout.cases[suite.id]
        self._rows = {case.id: row for row, case in enumerate(self.cases)}
        self._columns = {cell.label: column for column, cell in enumerate(self.columns)}

    def has(self, spec: MetricSpec) -> bool:
        """Whether some cell has a value of the metric."""
        return any(cell.metrics.get(spec.name, Metric()).value is not None for cell in self.columns)

    def cell_number(self, label: str) -> int:
        return self._columns[label] + 1

    def row_of(self, case_id: str) -> int:
        return self._rows[case_id]

    def rows(self, case_ids: Sequence[str]) -> list[int]:
        return [self._rows[case_id] for case_id in case_ids if case_id in self._rows]

    def _address(self, view: dict[str, str]) -> str:
        """As address.js reads it."""
        return "#" + urlencode({"suite": self.suite.id} | view, errors="replace")

    def cell_link(self, cell: CellSummary, content: Content, **filters: str) -> Content:
        """Narrows the grid to the cell."""
        if cell.unavailable:
            return content
        return tag("a.to-cases", content, href=self._address({"cell": cell.label} | filters))

    def trial_link(self, label: str, case_id: str, listed_in: str, repeat: int | None = None) -> Content:
        """The case's question and id, as a link that opens its trial. From there, one steps along the same list."""
        if case_id not in self._rows or label not in self._columns:
            return case_id
        trial = {"case": case_id, "in": label}
        if repeat is not None:
            trial["repeat"] = str(repeat)
        question = wording.case_text(self.cases[self._rows[case_id]], _QUESTION_LENGTH)
        link = tag("a.to-trial", question or case_id, href=self._address(trial | {"from": listed_in}), dir="auto")
        return link, tag("small", case_id)

    def case_list(self, case_ids: Sequence[str], meaning: str, *labels: str) -> Content:
        """A count and the first few ids, as a link to those cases."""
        if not case_ids:
            return tag("span.muted", "0")
        named = _IDS_NAMED if sum(map(len, case_ids[:_IDS_NAMED])) <= _ROOM_FOR_IDS else 1
        content = tag("b", f"{len(case_ids):,}"), " ", tag("span.ids", listing(case_ids, named))
        return self.list_link(content, case_ids, meaning, *labels)

    def list_link(self, content: Content, case_ids: Sequence[str], meaning: str, *labels: str) -> Content:
        """Narrows the grid to these cases, in this order, and to the cells of `labels`."""
        rows = self.rows(case_ids)
        if not (self.columns and rows):
            return content
        columns = [self._columns[label] for label in labels if label in self._columns]
        address = self._address({"list": meaning})
        return tag(
            "a.to-cases.case-list", content, href=address, data_rows=_joined(rows), data_columns=_joined(columns)
        )

    def cell_name(self, cell: CellSummary) -> Markup:
        number = tag("span.number", str(self.cell_number(cell.label))) if self.is_sweep else None
        return tag("span", number, tag("b", cell.label, dir="auto"))


def _joined(numbers: Sequence[int]) -> str:
    return ",".join(map(str, numbers))
