"""A comparison in a line."""

from evalrun.base.text import plural
from evalrun.records.comparison import CellComparison, MetricComparison
from evalrun.records.metrics import MetricSpec, show_value

_MOST_OTHERS = 3


def of_metric(spec: MetricSpec, result: MetricComparison) -> str:
    before, after = show_value(result.before, spec.unit), show_value(result.after, spec.unit)
    if result.verdict == "same":
        return f"{spec.name} stayed at {after}"
    if not result.delta:
        return f"{spec.name} stayed at {after}, though {plural(result.worse_cases, 'case')} got worse"
    verb = "fell" if result.delta < 0 else "rose"
    return f"{spec.name} {verb} from {before} to {after} (p = {result.adjusted_p_value:.2g})"


def of_cell(cell: CellComparison, changes_needed: int) -> str:
    if not cell.metrics:
        return "inconclusive: no case was scored on both sides"
    if cell.verdict == "same":
        return f"same: none of {plural(cell.cases, 'case')} changed"
    leading, *_ = cell.metrics.values()
    parts = [f"{cell.verdict}: {leading.summary}"]
    others = [name for name, result in list(cell.metrics.items())[1:] if result.verdict == cell.verdict]
    if others and cell.verdict != "inconclusive":
        more = f" and {len(others) - _MOST_OTHERS} more" if len(others) > _MOST_OTHERS else ""
        parts.append(f"also {', '.join(others[:_MOST_OTHERS])}{more}")
    if cell.delta is not None:
        parts.append(f"{len(cell.broken)} broken and {len(cell.fixed)} fixed of {cell.cases}")
    if cell.verdict == "inconclusive":
        if max(result.worse_cases + result.better_cases for result in cell.metrics.values()) < changes_needed:
            parts.append(f"too few cases changed to tell, as it takes {changes_needed} all one way")
        else:
            parts.append("chance could explain that")
    return "; ".join(parts)
