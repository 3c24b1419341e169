"""Phrases that the formats share, and users' text made safe to show."""

import math
from collections.abc import Iterable, Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from itertools import islice

from evalrun.base.errors import listing
from evalrun.base.jsonio import to_text
from evalrun.base.patterns import pattern
from evalrun.base.text import excerpt, plural
from evalrun.records.comparison import WORST_FIRST, CaseChange, CellComparison, Comparison, MetricComparison
from evalrun.records.metrics import PASS_RATE, Metric, MetricSpec, Unit, show_value
from evalrun.records.run import CellSummary, Results, SuiteSummary
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import Trial

CONTEXT_WORDS = "contextWords"
# Cells differ much in their contexts when one is this many times another, and longer by this many words.
_CONTEXT_RATIO, _CONTEXT_GAP = 2, 100
_RANKING_METRIC = pattern(r"mrr|map|ndcg|(?!pass@)\w+@\d+")
_MOST_WARNINGS = 24
_COMPLETENESS = "completeness"
# Control characters, marks that reorder text, and what XML cannot hold.
_UNSAFE = pattern("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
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
    # pass^K is an estimate, even where it happens to equal a count.
    if spec.unit != "rate" or metric.value is None or spec.tries:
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
        style = ".2g" if 0 < largest < 0.005 else ".2f"  # A tiny number must not read as zero.
        return f"{metric.low:{style}}{'–' if metric.low >= 0 else ' to '}{metric.high:{style}}"
    return f"{show_value(metric.low, spec.unit)}–{show_value(metric.high, spec.unit)}"


def majority(metric: Metric, spec: MetricSpec) -> str:
    return "" if metric.chance is None else f"majority {show_value(metric.chance, spec.unit)}"


def coverage(metric: Metric) -> str:
    """Says when a figure rests on fewer cases than its row has."""
    return f"{metric.cases:,} of {metric.out_of:,} cases" if metric.out_of and metric.value is not None else ""


def table_value(value: str | int | float | None) -> str:
    return show_value(value, "number") if value is None or isinstance(value, float) else str(value)


def table_row(row: Sequence[str | int | float | None]) -> list[str]:
    """A threshold in the first column keeps its digits, since neighbours may differ only in the last."""
    shown = [table_value(value) for value in row]
    if row and isinstance(row[0], float) and round(row[0], 6) == row[0] != round(row[0], 3):
        shown[0] = f"{row[0]:.6f}".rstrip("0")
    return shown


def objective_of(suite: SuiteSummary) -> MetricSpec:
    """The metric by which the analysis chose. It may stand in for a pass rate that has no value."""
    return suite.metric(suite.recommendation.objective if suite.recommendation else suite.objective)


def column_metrics(suite: SuiteSummary, cells: Sequence[CellSummary]) -> list[MetricSpec]:
    """The suite's own columns, and the size of the context where that may explain the rest."""
    specs = suite.headline_metrics
    if _contexts_differ(cells) and suite.metric(CONTEXT_WORDS) not in specs:
        return [*specs, suite.metric(CONTEXT_WORDS)]
    return specs


def _contexts_differ(cells: Sequence[CellSummary]) -> bool:
    sizes = [cell.metrics.get(CONTEXT_WORDS, Metric()).value for cell in cells]
    known = [size for size in sizes if size is not None]
    return bool(known) and max(known) >= max(min(known) * _CONTEXT_RATIO, min(known) + _CONTEXT_GAP)


def column_label(spec: MetricSpec) -> str:
    """An arrow marks a column in which less is better, where its name may not say so."""
    return f"{spec.label} ↓" if spec.oracle and not spec.higher_is_better else spec.label


def marked_label(cell: CellSummary) -> str:
    return f"{cell.label} (partial)" if cell.partial else cell.label


def weakest_first(suite: SuiteSummary, cells: Sequence[CellSummary]) -> list[str]:
    """The tags, by their mean over the cells."""
    strengths: dict[str, list[float]] = {}
    for cell in cells:
        for tag, part in cell.slices.items():
            strengths.setdefault(tag, []).append(suite.strength(part.metrics))
    return sorted(strengths, key=lambda tag: sum(strengths[tag]) / len(strengths[tag]))


def describe_suite(results: Results, suite: SuiteSummary) -> str:
    targets = listing(cell.target for cell in results.run.cells_of(suite))
    repeats = f" × {suite.repeats} repeats" if suite.repeats > 1 else ""
    shard = f" · shard {results.run.shard.index}/{results.run.shard.count}" if results.run.shard else ""
    return f"{plural(len(results.layout.cases[suite.id]), 'case')}{repeats} · target {targets}{shard}"


def table_remarks(suite: SuiteSummary, cells: Sequence[CellSummary]) -> Iterator[str]:
    """What a reader must know to trust the table as a whole."""
    if _contexts_differ(cells):
        remark = "The cells retrieve very different amounts of text."
        if any(_RANKING_METRIC.fullmatch(spec.name) for spec in (*suite.headline_metrics, objective_of(suite))):
            remark += " Ranks are by document where cases name one, and more passages can then raise them."
        yield remark
    if retried := sum(cell.retried for cell in cells):
        labels = listing((cell.label for cell in cells if cell.retried), 3)
        yield f"Retried: {plural(retried, 'trial')} in {labels}. A request that is sent again may act twice."
    if times := _setup_times(cells):
        yield f"Set-up, apart from the latency: {listing(times, 6)}"
    if suite.setup_cost_usd:
        yield f"Set-up cost {show_value(suite.setup_cost_usd, 'usd')}, apart from the cells"


def _setup_times(cells: Sequence[CellSummary]) -> list[str]:
    """Cells that share a set-up state the same time."""
    sharing: dict[float, list[str]] = {}
    for cell in cells:
        if cell.setup_ms is not None:
            sharing.setdefault(cell.setup_ms, []).append(cell.label)
    return [f"{show_value(ms, 'ms')} ({listing(labels, 2)})" for ms, labels in sharing.items()]


def cell_notes(cell: CellSummary, *, in_full: bool = True) -> Iterator[str]:
    """What a row of numbers does not say. `in_full` adds the notes that affect no figure and no cost."""
    if cell.unavailable:
        return
    if cell.partial:
        yield f"partial: {cell.partial}"
    if used := _used(cell, in_full=in_full):
        yield f"used {listing(used, 12)}"
    if in_full and cell.unavailable_plugins and cell.auto:
        yield f"unavailable: {listing(cell.unavailable_plugins)}"
    if spent := _spending(cell):
        yield spent
    for count, what in ((cell.cached, "from the cache"), (cell.reused, "reused"), (cell.not_run, "not run")):
        if count:
            yield f"{plural(count, 'trial')} {what}"
    undecided = cell.counts.get("skipped", 0) - cell.not_run
    if in_full and undecided and not cell.partial:
        yield f"{undecided} skipped (nothing to decide, or only advisory checks)"


def _used(cell: CellSummary, *, in_full: bool) -> list[str]:
    """The model that answered, and `in_full` the plugins that a planner chose, unless the cell names them."""
    used = []
    for key, seen in cell.routes.items():
        is_telling = key == "model" or (in_full and cell.auto and key != "vendor")
        if key in cell.config or not is_telling:
            continue
        for value, count in seen.items():
            if value != cell.label:
                used.append(f"{value} ({count})" if len(seen) > 1 else value)
    return used


def _spending(cell: CellSummary) -> str:
    read, written = cell.metrics["inputTokens"].value, cell.metrics["outputTokens"].value
    cost, judge = cell.metrics["costUsd"].value, cell.metrics["judgeCostUsd"].value
    parts = []
    if read is not None:
        parts.append(f"{read:,.0f} tokens in, {show_value(written, 'count')} out")
    if cost is not None:
        parts.append(f"cost {show_value(cost, 'usd')}")
    elif read is not None:
        parts.append("cost unknown")
    if judge is not None:
        parts.append(f"judge {show_value(judge, 'usd')} apart")
    return ", ".join(parts)


def warnings(cells: Sequence[CellSummary], *, with_notes: bool) -> Iterator[str]:
    """Each warning once, with the cells that it concerns."""
    warned: dict[str, list[str]] = {}
    for cell in cells:
        for warning in cell.warnings:
            if with_notes or warning not in cell.notes:
                warned.setdefault(warning, []).append(cell.label)
    measured = sum(not cell.unavailable for cell in cells)
    for warning, labels in islice(warned.items(), None if with_notes else _MOST_WARNINGS):
        yield f"{'All cells' if len(labels) == measured > 2 else listing(labels, 3)}: {warning}"
    if len(warned) > _MOST_WARNINGS and not with_notes:
        yield f"… and {plural(len(warned) - _MOST_WARNINGS, 'more warning')}; --verbose lists all"


def advice(suite: SuiteSummary, cells: Sequence[CellSummary]) -> tuple[str, str] | None:
    """The recommendation and its reason, where there was a choice to make."""
    if suite.recommendation is None or sum(bool(cell.scored) for cell in cells) < 2:
        return None
    cell, reason = suite.recommendation.cell, suite.recommendation.reason
    return f"Recommended: {cell}" if cell else "No recommendation", f"{reason[:1].upper()}{reason[1:]}."


def findings(suite: SuiteSummary, cells: Sequence[CellSummary], *, in_full: bool = True) -> list[str]:
    """The findings, then the recommendation. Unless `in_full`, only a race's summary and the finding to act on."""
    fewest = 2 if suite.race else 1
    lines = list(suite.findings if in_full else suite.findings[:fewest])
    if found := advice(suite, cells):
        lines += [". ".join(found), *hints(suite, cells)]
    return lines


def hints(suite: SuiteSummary, cells: Sequence[CellSummary]) -> Iterator[str]:
    """What to do next about a recommendation."""
    if objective_of(suite).name == PASS_RATE.name:
        for name in _without_a_verdict(suite):
            yield f"The pass rate does not count {name}. To choose by that, pass --objective {name}."
    yield from _gate_hint(suite, cells)


def _without_a_verdict(suite: SuiteSummary) -> list[str]:
    """The column that stands in for pass and fail where references are long."""
    return [spec.name for spec in suite.headline_metrics if spec.automatic and spec.name == _COMPLETENESS]


def _gate_hint(suite: SuiteSummary, cells: Sequence[CellSummary]) -> Iterator[str]:
    advised = suite.recommendation
    if advised is None or suite.tag_gates or any(cell.gate for cell in cells):
        return
    if any(gate.kind == "regression" for cell in cells for gate in cell.gates):
        return
    chosen = next((cell for cell in cells if cell.label == advised.cell), None)
    if chosen is None:
        return
    limits = []
    for name in dict.fromkeys((advised.objective, *_without_a_verdict(suite))):
        spec, metric = suite.metric(name), chosen.metrics[name]
        if metric.value is not None:
            flag, bound = ("min", metric.low) if spec.higher_is_better else ("max", metric.high)
            limits.append(f"--{flag} {name}={_rounded_limit(metric.value if bound is None else bound, spec)}")
    if limits:
        yield f'No gate is set. To set one, pass {" ".join(limits)}, or add "gate" to the suite.'


def _rounded_limit(bound: float, spec: MetricSpec) -> str:
    """To two digits, and away from the good end, so that the cell would meet it."""
    rounding = ROUND_FLOOR if spec.higher_is_better else ROUND_CEILING
    return f"{Context(prec=2, rounding=rounding).create_decimal(f'{bound:.10g}').normalize():f}"


def skipped_cells(cells: Sequence[Cell]) -> Iterator[str]:
    for reason in dict.fromkeys(cell.unavailable for cell in cells if cell.unavailable):
        yield f"Skipped {listing(cell.label for cell in cells if cell.unavailable == reason)}: {reason}"


def unavailable_plugins(cells: Sequence[Cell]) -> Iterator[str]:
    """What planners must do without."""
    planners = [cell for cell in cells if cell.auto and cell.unavailable_plugins and not cell.unavailable]
    for plugins in dict.fromkeys(tuple(cell.unavailable_plugins) for cell in planners):
        labels = listing(cell.label for cell in planners if tuple(cell.unavailable_plugins) == plugins)
        yield f"Unavailable to {labels}: {listing(plugins)}"


def trial_figures(trial: Trial) -> list[str]:
    figures = [] if trial.score is None else [f"score {trial.score:.3g}"]
    if trial.duration_ms is not None:
        figures.append(f"latency {show_value(trial.duration_ms, 'ms')}")
    if trial.first_token_ms is not None:
        figures.append(f"first token after {show_value(trial.first_token_ms, 'ms')}")
    if trial.usage:
        figures.append(f"{trial.usage.input_tokens:,} tokens in, {trial.usage.output_tokens:,} out")
    if trial.cost_usd is not None:
        figures.append(show_value(trial.cost_usd, "usd"))
    if trial.judge and trial.judge.usage:
        figures.append(f"judge {trial.judge.usage.input_tokens + trial.judge.usage.output_tokens:,} tokens")
    if trial.judge and trial.judge.cost_usd is not None:
        figures.append(f"judge {show_value(trial.judge.cost_usd, 'usd')}")
    if trial.retries:
        figures.append(f"retried {plural(trial.retries, 'time')}")
    if trial.failed_stage:
        figures.append("the call failed" if trial.failed_stage == "call" else "it answered, but scoring failed")
    if trial.cached:
        figures.append("cached")
    if trial.reused:
        figures.append("reused")
    return figures


def blame_meaning(stage: str) -> str:
    """A user's own driver may name any stage."""
    return _BLAME_MEANINGS.get(stage) or f"The fault is in the {stage} stage."


def case_text(case: Case, length: int) -> str:
    if case.turns:
        return excerpt(" → ".join(to_text(turn["input"]) for turn in case.turns), length)
    return excerpt(case.headline or to_text(case.input), length)


def signed(change: float, unit: Unit) -> str:
    """A difference. That of two rates is in points."""
    size = f"{abs(change) * 100:.1f}" if unit == "rate" else show_value(abs(change), unit)
    return ("−" if change < 0 else "+") + size


def signed_interval(low: float | None, high: float | None, unit: Unit) -> str:
    return "" if low is None or high is None else f"{signed(low, unit)} to {signed(high, unit)}"


def interval_remarks(changes: Iterable[MetricComparison]) -> list[str]:
    """A remark if some verdict and its interval would seem to disagree."""
    for change in changes:
        if change.verdict in ("worse", "better") and (change.low or 0) < 0 < (change.high or 0):
            return ["A verdict is about these cases. Its interval is about any like them, and so can cross zero."]
    return []


def why_broken(cell: CellComparison, change: CaseChange) -> str:
    causes = ["its expectation was edited"] if change.case in cell.edited else []
    if change.before == change.after:
        causes.append("the output is the same")
    return "; ".join(filter(None, [*causes, change.reason]))


def worst_first(comparison: Comparison) -> list[CellComparison]:
    return sorted(
        comparison.cells, key=lambda cell: (cell.verdict != "worse", not cell.broken, WORST_FIRST.index(cell.verdict))
    )
