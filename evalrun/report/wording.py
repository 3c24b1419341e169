"""Phrases that the formats share, and users' text made safe to show."""

import re
from collections.abc import Iterator, Sequence

from evalrun.base.errors import listing
from evalrun.base.jsonio import to_text
from evalrun.base.text import excerpt, plural
from evalrun.records.metrics import Metric, MetricSpec, show_value
from evalrun.records.run import CellSummary, Results, SuiteSummary
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import Check, Trial

# Control characters, marks that reorder text, and what XML cannot hold.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """Spells out the characters that a terminal or a parser would act on."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def with_denominator(metric: Metric, spec: MetricSpec) -> str:
    shown = show_value(metric.value, spec.unit)
    if spec.unit != "rate" or metric.value is None:
        return shown
    return f"{shown} {round(metric.value * metric.n)}/{metric.n}"


def interval(metric: Metric, spec: MetricSpec) -> str:
    if metric.low is None or metric.high is None:
        return ""
    if spec.unit == "rate":
        decimals = 0 if metric.high - metric.low >= 0.02 else 1
        return f"{metric.low * 100:.{decimals}f}–{metric.high * 100:.{decimals}f}%"
    if spec.unit == "number":
        return f"{metric.low:.2f}–{metric.high:.2f}"
    return f"{show_value(metric.low, spec.unit)}–{show_value(metric.high, spec.unit)}"


def majority(metric: Metric, spec: MetricSpec) -> str:
    return "" if metric.chance is None else f"majority {show_value(metric.chance, spec.unit)}"


def table_value(value: str | int | float | None) -> str:
    return show_value(value, "number") if value is None or isinstance(value, float) else str(value)


def describe_suite(results: Results, suite: SuiteSummary) -> str:
    targets = listing(cell.target for cell in results.run.cells_of(suite))
    repeats = f" × {suite.repeats} repeats" if suite.repeats > 1 else ""
    shard = f" · shard {results.run.shard.index}/{results.run.shard.count}" if results.run.shard else ""
    return f"{plural(len(results.layout.cases[suite.id]), 'case')}{repeats} · target {targets}{shard}"


def cell_notes(cell: CellSummary) -> Iterator[str]:
    """What a row of numbers does not say."""
    if cell.unavailable:
        return
    used = [
        f"{value} ({count})" if len(seen) > 1 else value
        for key, seen in cell.routes.items()
        if key not in cell.config and (cell.auto or key == "model") and key != "vendor"
        for value, count in seen.items()
        if value != cell.label
    ]
    if used:
        yield f"used {listing(used, 12)}"
    if cell.unavailable_plugins:
        yield f"unavailable: {listing(cell.unavailable_plugins)}"
    if spent := _spending(cell):
        yield spent
    for count, what in ((cell.cached, "from the cache"), (cell.reused, "reused"), (cell.not_run, "not run")):
        if count:
            yield f"{plural(count, 'trial')} {what}"
    if undecided := cell.counts.get("skipped", 0) - cell.not_run:
        yield f"{undecided} skipped (nothing to decide, or only advisory checks)"
    yield from cell.warnings


def _spending(cell: CellSummary) -> str:
    read, written, cost, judge = (
        cell.metrics[name].value for name in ("inputTokens", "outputTokens", "costUsd", "judgeCostUsd")
    )
    parts = [] if read is None else [f"{read:,.0f} tokens in, {show_value(written, 'count')} out"]
    parts += [f"cost {'unknown' if cost is None else show_value(cost, 'usd')}"] if parts or cost is not None else []
    parts += [] if judge is None else [f"judge {show_value(judge, 'usd')} apart"]
    return ", ".join(parts)


def advice(suite: SuiteSummary, cells: Sequence[CellSummary]) -> tuple[str, str] | None:
    """The recommendation and its reason, where there was a choice to make."""
    if suite.recommendation is None or sum(bool(cell.scored) for cell in cells) < 2:
        return None
    cell, reason = suite.recommendation.cell, suite.recommendation.reason
    return f"Recommended: {cell}" if cell else "No recommendation", f"{reason[:1].upper()}{reason[1:]}."


def findings(suite: SuiteSummary, cells: Sequence[CellSummary]) -> list[str]:
    found = advice(suite, cells)
    return [*suite.findings, *([". ".join(found)] if found else [])]


def skipped_cells(cells: Sequence[Cell]) -> Iterator[str]:
    for reason in dict.fromkeys(cell.unavailable for cell in cells if cell.unavailable):
        yield f"Skipped {listing(cell.label for cell in cells if cell.unavailable == reason)}: {reason}"


def failed_checks(trial: Trial) -> list[Check]:
    return [check for check in trial.checks if not check.passed and not check.advisory]


def obtained(trial: Trial, check: Check, length: int) -> str | None:
    """What stood in the field that the check judged, starting near an unwanted term if there is one."""
    value = (trial.output or {}).get(check.field or "")
    if value is None:
        return None
    text = " | ".join(map(to_text, value)) if isinstance(value, list) else to_text(value)
    at = text.lower().find(check.found[0].lower()) if check.found and check.unwanted else 0
    start = at - length // 3 if at > length // 2 else 0
    return excerpt(f"…{text[start:]}" if start else text, length) or "(nothing)"


def case_text(case: Case, length: int) -> str:
    return excerpt(case.headline or to_text(case.input), length)
