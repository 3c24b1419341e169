"""One suite as the page numbers it. Elements and data are named by these numbers, never by users' ids."""

from collections.abc import Sequence

from evalrun.base.errors import listing
from evalrun.records.comparison import CellComparison
from evalrun.records.run import CellSummary, Results, SuiteSummary
from evalrun.report.html.markup import Content, tag

_IDS_NAMED, _ROOM_FOR_IDS = 3, 40


class SuiteView:
    def __init__(self, results: Results, suite: SuiteSummary, number: int) -> None:
        self.results = results
        self.suite = suite
        self.number = number
        self.anchor = f"suite-{number}"
        self.cells = sorted(results.run.cells_of(suite), key=lambda cell: not cell.auto)
        self.columns = [cell for cell in self.cells if not cell.unavailable]
        self.cases = results.layout.cases[suite.id]
        self._rows = {case.id: row for row, case in enumerate(self.cases)}

    def rows(self, case_ids: Sequence[str]) -> list[int]:
        return [self._rows[case_id] for case_id in case_ids if case_id in self._rows]

    def comparison(self, cell: CellSummary) -> CellComparison | None:
        compared = self.results.run.comparison.cells if self.results.run.comparison else []
        return next((one for one in compared if (one.suite, one.label) == (cell.suite, cell.label)), None)

    def case_list(self, case_ids: Sequence[str], meaning: str) -> Content:
        """A count and the first few ids, as a link that narrows the grid to all of them."""
        if not case_ids:
            return tag("span.muted", "0")
        named = _IDS_NAMED if sum(map(len, case_ids[:_IDS_NAMED])) <= _ROOM_FOR_IDS else 1
        content = tag("b", f"{len(case_ids):,}"), " ", tag("span.ids", listing(case_ids, named))
        if not (self.columns and (rows := self.rows(case_ids))):
            return content
        numbers = ",".join(map(str, rows))
        target = f"#{self.anchor}-cases"
        return tag("a.case-list", content, href=target, data_suite=self.number, data_rows=numbers, data_meaning=meaning)
