"""Ids for the questions that have none."""

from collections import Counter

from evalrun.base.jsonio import digest
from evalrun.base.text import excerpt
from evalrun.contracts.driver import SuiteSource
from evalrun.loading.usual_names import id_from_input
from evalrun.records.suite import Case


def make_ids(cases: list[Case], source: SuiteSource) -> None:
    """From what is asked, so that a baseline survives sorting the file, adding a column and correcting a reference."""
    for case in cases:
        case.id = id_from_input(case.input) + (f"-{digest(case.history)[:6]}" if case.history else "")
    for case in _sharing_an_id(cases):
        case.id += f"-{digest(case.vars)[:6]}" if case.vars else ""
    repeated = _sharing_an_id(cases)
    seen: Counter[str] = Counter()
    for case in repeated:
        case.id += f"-{digest(case.expected, case.tags)[:6]}"
        seen[case.id] += 1
        if seen[case.id] > 1:
            case.id += f"-{seen[case.id]}"
    if repeated:
        source.warn(
            f'{source.place("")}: "{excerpt(repeated[0].input, 60)}" is asked more than once '
            f"({len(repeated):,} cases repeat a question). Each is a case of its own."
        )


def _sharing_an_id(cases: list[Case]) -> list[Case]:
    counts = Counter(case.id for case in cases)
    return [case for case in cases if counts[case.id] > 1]
