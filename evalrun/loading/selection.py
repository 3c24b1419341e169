"""The filter flags. They choose among cells and cases, and never change one."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from pydantic.alias_generators import to_snake

from evalrun.base.errors import UsageError, listing, nearest
from evalrun.base.jsonio import Json
from evalrun.records.suite import Case, Cell, Suite

# Each filter's name, and the key of a cell that it reads.
_CELL_FILTERS = {
    **{key: key for key in ("plannerPlugin", "seedDetectorPlugin", "kbPlugin", "goalSolverPlugin")},
    "mode": "processingMode",
    "profile": "retrievalProfile",
    "combo": "label",
}
_CASE_FILTERS: dict[str, Callable[[Case], Sequence[str]]] = {
    "case": lambda case: (case.id,),
    "tag": lambda case: case.tags,
}
NARROWING_KEYS = ("suite", "limit", *_CELL_FILTERS, *_CASE_FILTERS)
"""The keys of a run's `selection` that leave trials out."""


def _flag(name: str) -> str:
    return "--" + to_snake(name).replace("_", "-")


def _cell_values(cell: Cell, name: str) -> list[str]:
    key = _CELL_FILTERS[name]
    own = cell.label if key == "label" else cell.config.get(key)
    return ([own] if own else []) + cell.aliases.get(key, [])


def _values(suite: Suite, name: str) -> list[str]:
    if name in _CELL_FILTERS:
        return [value for cell in suite.cells for value in _cell_values(cell, name)]
    return [value for case in suite.cases for value in _CASE_FILTERS[name](case)]


@dataclass
class Selection:
    filters: dict[str, list[str]] = field(default_factory=dict)
    """Any of a filter's values will do, and all filters must hold."""
    limit: int | None = None

    @classmethod
    def stored(cls, selection: Json) -> "Selection":
        """From the `selection` of a run."""
        return cls(
            {name: selection[name] for name in (*_CELL_FILTERS, *_CASE_FILTERS) if name in selection},
            selection.get("limit"),
        )

    def apply(self, suites: Sequence[Suite], note: Callable[[str], None]) -> list[Suite]:
        """Narrows the suites in place, and returns those that still have a trial."""
        existing = {name: [value for suite in suites for value in _values(suite, name)] for name in self.filters}
        wanted = {name: _as_spelt(values, existing[name]) for name, values in self.filters.items()}
        for suite in suites:
            for name, values in wanted.items():
                if name in _CELL_FILTERS:
                    suite.cells = [cell for cell in suite.cells if values.intersection(_cell_values(cell, name))]
                else:
                    suite.cases = [case for case in suite.cases if values.intersection(_CASE_FILTERS[name](case))]
            suite.cases = _sample(suite.cases, self.limit)
        kept = [suite for suite in suites if suite.cells and suite.cases]
        if not kept:
            raise UsageError("the filters leave nothing to run.", *(self._advice(f, existing[f]) for f in wanted))
        for name, values in wanted.items():
            for value in sorted(values.difference(existing[name])):
                note(f'{_flag(name)} "{value}" matches nothing.')
        for suite in suites:
            if not (suite.cells and suite.cases):
                note(f"{suite.id} is left out: none of its {'cases' if suite.cells else 'cells'} match the filters.")
        return kept

    def _advice(self, name: str, existing: list[str]) -> str:
        missing = [value for value in self.filters[name] if value not in existing]
        match = nearest(missing[0], existing[:5000]) if missing else None
        hint = f' Did you mean "{match}"?' if match else ""
        return f"{_flag(name)} {listing(self.filters[name])}: the values that exist are {listing(existing)}.{hint}"


def _as_spelt(values: list[str], existing: list[str]) -> set[str]:
    """The values as the suites spell them, where they differ only in upper and lower case."""
    exact, folded = set(existing), {value.casefold(): value for value in existing}
    return {value if value in exact else folded.get(value.casefold(), value) for value in values}


def _sample(cases: list[Case], limit: int | None) -> list[Case]:
    if limit is None or limit >= len(cases):
        return cases
    # By the id's hash, so that the choice does not depend on the order, and a larger sample holds a smaller.
    shuffled = sorted(cases, key=lambda case: hashlib.sha256(case.id.encode()).digest())
    chosen = {case.id for case in shuffled[:limit]}
    return [case for case in cases if case.id in chosen]
