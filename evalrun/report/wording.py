"""Phrases that the formats share, and users' text made safe to show."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from evalrun.base.errors import listing
from evalrun.base.jsonio import to_text
from evalrun.base.text import excerpt, plural
from evalrun.records.comparison import CellComparison, Comparison, MetricComparison
from evalrun.records.metrics import Metric, MetricSpec, show_value
from evalrun.records.run import CellSummary, Results, SuiteSummary
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import Check, Trial

# Control characters, marks that reorder text, and what XML cannot hold.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_BLAME_MEANINGS = {
    "suite": "The case asks for text that the suite's documents do not hold, so no system could pass it.",
    "intent": "The question was misread: an expected intent is missing.",
    "route": "The request went to the wrong agent.",
    "tool": "The calls of tools went wrong: one was missing, had a wrong argument, failed, or was not allowed.",
    "retrieval": "The passages were wrong: what the answer needs was not retrieved, or something unwanted was.",
    "answer": "The answer was wrong, and no fault was found in the passages.",
    "unknown": "The case does not say enough to tell a fault of retrieval from one of the answer.",
    "options": "The right agent was not among those offered.",
    "format": "The reply was not well formed.",
}


def visible(text: str) -> str:
    """Spells out the characters that a terminal or a parser would act on."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def with_denominator(metric: Metric, spec: MetricSpec) -> str:
    shown = show_value(metric.value, spec.unit)
    if spec.unit != "rate" or metric.value is None:
        return shown
    # A mean over cases with unequal repeats is no count of trials.
    if not math.isclose(metric.value * metric.n, round(metric.value * metric.n), abs_tol=1e-6):
        return shown
    return f"{shown} {round(metric.value * metric.n)}/{metric.n}"


def interval(metric: Metric, spec: MetricSpec) -> str:
    if metric.low is None or metric.high is None:
        return ""
    if spec.unit == "rate":
        decimals = 0 if metric.high - metric.low >= 0.02 else 1
        return f"{metric.low * 100:.{decimals}f}–{metric.high * 100:.{decimals}f}%"
    if spec.unit == "number" and (largest := max(abs(metric.low), abs(metric.high))) < 1000:
        style = _digits(largest, ".2f")
        return f"{metric.low:{style}}{'–' if metric.low >= 0 else ' to '}{metric.high:{style}}"
    return f"{show_value(metric.low, spec.unit)}–{show_value(metric.high, spec.unit)}"


def _digits(size: float, usual: str) -> str:
    """The format for numbers of this size: a tiny one must not read as zero."""
    return ".2g" if 0 < abs(size) < 0.005 else usual


def majority(metric: Metric, spec: MetricSpec) -> str:
    return "" if metric.chance is None else f"majority {show_value(metric.chance, spec.unit)}"


def table_value(value: str | int | float | None) -> str:
    return show_value(value, "number") if value is None or isinstance(value, float) else str(value)


def table_row(row: Sequence[str | int | float | None]) -> list[str]:
    """A threshold in the first column keeps its digits, since neighbours may differ only in the last."""
    shown = [table_value(value) for value in row]
    if row and isinstance(row[0], float) and round(row[0], 6) == row[0] != round(row[0], 3):
        shown[0] = f"{row[0]:.6f}".rstrip("0")
    return shown


def direction(spec: MetricSpec) -> str:
    """Marks a column in which less is better, where its name may not say so."""
    return " ↓" if spec.oracle and not spec.higher_is_better else ""


def column_labels(suite: SuiteSummary) -> list[str]:
    return [spec.label + direction(spec) for spec in suite.headline_metrics]


def figures(suite: SuiteSummary, metrics: Mapping[str, Metric]) -> list[str]:
    """A value for each column, with its interval."""
    shown = []
    for spec in suite.headline_metrics:
        metric = metrics[spec.name]
        aside = ", ".join(filter(None, (interval(metric, spec), majority(metric, spec))))
        shown.append(with_denominator(metric, spec) + (f" ({aside})" if aside else ""))
    return shown


def cells_table(suite: SuiteSummary, cells: Sequence[CellSummary]) -> tuple[list[str], list[list[str]]]:
    """Its columns and rows, for a page."""
    rows = [
        [
            cell.label,
            *figures(suite, cell.metrics),
            "–" if cell.unavailable else str(cell.errored),
            show_value(cell.metrics["latencyP50Ms"].value, "ms"),
            show_value(cell.metrics["costUsd"].value, "usd"),
            f"partial: outraced after {cell.outraced.after_cases} cases" if cell.outraced else cell.status,
        ]
        for cell in cells
    ]
    return ["Cell", *column_labels(suite), "Errors", "Latency p50", "Cost", "Gate"], rows


def weakest_first(suite: SuiteSummary, cells: Sequence[CellSummary]) -> list[str]:
    """The tags, by their mean over the cells."""
    strengths: dict[str, list[float]] = {}
    for cell in cells:
        for tag, part in cell.slices.items():
            strengths.setdefault(tag, []).append(suite.strength(part.metrics))
    return sorted(strengths, key=lambda tag: sum(strengths[tag]) / len(strengths[tag]))


def marked_label(cell: CellSummary) -> str:
    """For a table with no other place to say that a race cut its figures short."""
    return f"{cell.label} (partial)" if cell.outraced else cell.label


def describe_suite(results: Results, suite: SuiteSummary) -> str:
    targets = listing(cell.target for cell in results.run.cells_of(suite))
    repeats = f" × {suite.repeats} repeats" if suite.repeats > 1 else ""
    shard = f" · shard {results.run.shard.index}/{results.run.shard.count}" if results.run.shard else ""
    return f"{plural(len(results.layout.cases[suite.id]), 'case')}{repeats} · target {targets}{shard}"


def cell_notes(cell: CellSummary) -> Iterator[str]:
    """What a row of numbers does not say."""
    if cell.unavailable:
        return
    if cell.outraced:
        yield f"partial: outraced by {cell.outraced.by} after {plural(cell.outraced.after_cases, 'case')}"
    used = [
        f"{value} ({count})" if len(seen) > 1 else value
        for key, seen in cell.routes.items()
        if key not in cell.config and (cell.auto or key == "model") and key != "vendor"
        for value, count in seen.items()
        if value != cell.label
    ]
    if used:
        yield f"used {listing(used, 12)}"
    if cell.unavailable_plugins and cell.auto:
        yield f"unavailable: {listing(cell.unavailable_plugins)}"
    if spent := _spending(cell):
        yield spent
    for count, what in ((cell.cached, "from the cache"), (cell.reused, "reused"), (cell.not_run, "not run")):
        if count:
            yield f"{plural(count, 'trial')} {what}"
    if not cell.outraced and (undecided := cell.counts.get("skipped", 0) - cell.not_run):
        yield f"{undecided} skipped (nothing to decide, or only advisory checks)"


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
    if found is None:
        return list(suite.findings)
    return [*suite.findings, ". ".join(found), *gate_hint(suite, cells)]


def gate_hint(suite: SuiteSummary, cells: Sequence[CellSummary]) -> Iterator[str]:
    advised = suite.recommendation
    if advised is None or suite.tag_gates or any(cell.gate for cell in cells):
        return
    spec = suite.metric(advised.objective)
    chosen = next((cell.metrics[spec.name] for cell in cells if cell.label == advised.cell), None)
    if chosen and chosen.value is not None:
        flag, bound = ("min", chosen.low) if spec.higher_is_better else ("max", chosen.high)
        limit = f"--{flag} {spec.name}={_rounded_limit(chosen.value if bound is None else bound, spec)}"
        yield f'No gate is set. To set one, pass {limit}, or add "gate" to the suite.'


def _rounded_limit(bound: float, spec: MetricSpec) -> str:
    """To two digits, and away from the good end, so that the cell would meet it."""
    rounding = ROUND_FLOOR if spec.higher_is_better else ROUND_CEILING
    return f"{Context(prec=2, rounding=rounding).create_decimal(f'{bound:.10g}').normalize():f}"


def skipped_cells(cells: Sequence[Cell]) -> Iterator[str]:
    for reason in dict.fromkeys(cell.unavailable for cell in cells if cell.unavailable):
        yield f"Skipped {listing(cell.label for cell in cells if cell.unavailable == reason)}: {reason}"


def blame_meaning(stage: str) -> str:
    """A user's own driver may name any stage."""
    return _BLAME_MEANINGS.get(stage) or f"The fault is in the {stage} stage."


def failed_checks(trial: Trial) -> list[Check]:
    return [check for check in trial.checks if not check.passed and not check.advisory]


def failure(check: Check, suite: SuiteSummary) -> str:
    """A built-in check's message speaks for itself; that of an oracle which the suite added needs its name."""
    is_added = any(spec.oracle == check.oracle and not spec.on_demand for spec in suite.metrics)
    if is_added and check.message:
        return f"{check.oracle}: {check.message}"
    return check.message or check.oracle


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


CHANGE_COLUMNS = ("Metric", "Before", "After", "Change", "95% interval", "p")


def metric_change(name: str, change: MetricComparison) -> list[str]:
    """A row under `CHANGE_COLUMNS`."""
    before, after = (show_value(value, "number") for value in (change.before, change.after))
    bounds = ""
    if change.low is not None and change.high is not None:
        style = _digits(max(abs(change.low), abs(change.high)), ".2f")
        bounds = f"{change.low:+{style}} to {change.high:+{style}}"
    delta = f"{change.delta:+{_digits(change.delta, '.3f')}}"
    return [name, before, after, delta, bounds, f"{change.adjusted_p_value:.2g}"]


def worst_first(comparison: Comparison) -> list[CellComparison]:
    return sorted(comparison.cells, key=lambda cell: (cell.verdict != "worse", not cell.broken))
