"""Panels that set a suite's cells against each other: which to ship, what each setting does, and why they fail."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evalrun.base.text import plural
from evalrun.records.choice import Effect, HeadToHead, Race
from evalrun.records.metrics import MetricSpec, Unit, show_value
from evalrun.records.run import CellSummary
from evalrun.report import wording
from evalrun.report.html.cells import shown_cost
from evalrun.report.html.markup import Content, Markup, badge, disclosure, long_table, panel, remark, row, table, tag
from evalrun.report.html.plots import Axis, Plot, Point, change_figure, count_bars, scatter_plot, widest_of
from evalrun.report.html.view import SuiteView

_MOST_ROUTES = 12
_CONTRASTS_SHOWN = 6


def recommendation(view: SuiteView) -> Markup | None:
    if not (advice := wording.advice(view.suite, view.cells)):
        return None
    title, reason = advice
    hints = (tag("small", hint) for hint in wording.hints(view.suite, view.cells))
    return tag("div.advice", tag("b", title), tag("p", reason), hints)


def choice_panels(view: SuiteView) -> Iterator[Markup]:
    if view.suite.effects:
        yield _effects(view)
    if view.suite.race:
        yield _race(view, view.suite.race)


def _effects(view: SuiteView) -> Markup:
    effects = view.suite.effects
    spec = view.specs[effects[0].metric]
    levels = [level for effect in effects for level in effect.levels]
    widest = widest_of(*(end for level in levels for end in (level.low, level.effect, level.high)))
    direction = "" if spec.higher_is_better else " Lower is better."
    about = f"{spec.label} at each level, against the mean of its setting's levels.{direction}"
    if any(effect.significant and (effect.levels[0].low or 0) < 0 < (effect.levels[0].high or 0) for effect in effects):
        about += " The bars allow for a rare case that these lack, so they can cross zero where a setting matters."
    return panel("What each setting does", tag("p.muted", about), (_setting(one, spec, widest) for one in effects))


def _setting(effect: Effect, spec: MetricSpec, widest: float) -> Markup:
    bars = []
    for level in effect.levels:
        bar = change_figure(level.effect, level.low, level.high, spec, widest)
        bars += [tag("dt", level.value, dir="auto"), tag("dd", bar)]
    verdict = badge("good", "matters") if effect.significant else badge("quiet", "no effect shown")
    evidence = f"adjusted p = {effect.adjusted_p_value:.2g}, on {plural(effect.cases, 'case')}"
    return tag(
        "div.effect" if effect.significant else "div.effect.unsure",
        tag("h5", effect.setting, " ", verdict, " ", tag("span.muted", evidence)),
        tag("dl.dense", bars),
        _interactions(effect),
    )


def _interactions(effect: Effect) -> Iterator[Markup]:
    for one in effect.interactions:
        yield remark(
            "warn",
            f"Against {one.against}, {one.value} helps with {one.partner}={one.helps_with} "
            f"and hurts with {one.partner}={one.hurts_with}.",
        )


def _race(view: SuiteView, race: Race) -> Markup:
    stops = [(cell, cell.outraced) for cell in view.columns if cell.outraced]
    finished = len(view.columns) - len(stops)
    rows = (
        row(view.cell_name(cell), f"{stop.after_cases:,}", stop.by)
        for cell, stop in sorted(stops, key=lambda pair: pair[1].after_cases)
    )
    listed = table(f"Outraced cells of {view.suite.id}", ["Cell", "After cases", "Beaten by"], rows)
    return panel(
        "The race",
        tag("p.muted", f"{finished:,} of {plural(len(view.columns), 'cell')} stayed in."),
        _field_plot(len(view.columns), Counter(stop.after_cases for _, stop in stops), race.cases),
        disclosure(f"{plural(len(stops), 'cell')} outraced", listed) if stops else None,
    )


def _field_plot(cells: int, stopped_after: Counter[int], cases: int) -> Markup:
    """The area under the line is the trials that ran, and the area over it those that were saved."""
    plot = Plot(
        Axis.holding("cases run", [0, cases], "count", (0, cases)),
        Axis.holding("cells still in the race", [0, cells], "count", (0, cells)),
    )
    corners, dots, left = [(0, cells)], [], cells
    for after, stopped in sorted(stopped_after.items()):
        corners += [(after, left), (after, left - stopped)]
        left -= stopped
        dots.append(plot.dot(after, left, 2.5, f"after {plural(after, 'case')}: {stopped:,} stopped, {left:,} left"))
    corners.append((cases, left))
    area = plot.shape("polygon.area", [(0, 0), *corners, (cases, 0)])
    last = tag("text.end.strong", f"{left:,} left", x="100%", y=plot.top(left), dy=-8)
    return plot.draw("The field thinning", area, tag("g.series", plot.shape("polyline", corners), dots), last)


def analysis_panels(view: SuiteView) -> Iterator[Markup]:
    scored = [cell for cell in view.columns if cell.scored]
    # A partial cell's total cost is that of a few cases.
    finished = [cell for cell in scored if not cell.partial and cell.metrics[view.objective.name].value is not None]
    if len(finished) > 1:
        yield _trade_off(view, finished, "usd")
        yield _trade_off(view, finished, "ms")
    if blamed := [cell for cell in scored if cell.blame]:
        yield _blame(view, blamed)
    if planners := [cell for cell in scored if cell.auto and (_choices(cell) or cell.regret)]:
        yield panel("Routes and regret", tag("div.columns", (_routes(view, cell) for cell in planners)), wide=True)
    if contrasts := view.suite.head_to_head:
        columns = ["Setting", "Cell", "Against", "Wins", "Losses", "Verdict", "By check"]
        rows = [_contrast(view, contrast) for contrast in contrasts]
        drawn = long_table(f"Head to head in {view.suite.id}", columns, rows, _CONTRASTS_SHOWN, style="prose")
        yield panel("Head to head", drawn, wide=True)


def _amount(cell: CellSummary, unit: Unit) -> tuple[float | None, str]:
    """Where the cell stands on the axis, if anywhere, and that in words."""
    if unit == "usd":
        words = "unknown (cached)" if cell.cached and not cell.free else shown_cost(cell)
        return cell.comparable_cost_usd, words
    value = cell.metrics["latencyP50Ms"].value
    return value, "unknown" if value is None else show_value(value, "ms")


def _trade_off(view: SuiteView, cells: list[CellSummary], unit: Unit) -> Markup:
    """Plots quality against cost or latency, as `unit` says."""
    noun, axis = ("cost", "total cost") if unit == "usd" else ("latency", "latency p50")
    title = f"Quality against {noun}"
    points, entries = [], []
    for cell in cells:
        number, chosen = view.cell_number(cell.label), cell.label == view.recommended
        amount, words = _amount(cell, unit)
        quality = cell.metrics[view.objective.name]
        figures = f"{show_value(quality.value, view.objective.unit)} of {quality.n:,} · {words}"
        if amount is not None:
            points.append(Point(number, f"{number}. {cell.label}: {figures}", amount, quality, chosen))
        name = tag("span", cell.label, tag("span.muted", " (recommended)") if chosen else None)
        entries.append(tag("li", tag("b", str(number)), name, tag("span.muted", figures)))
    key = tag("ul.key", entries)
    if view.is_sweep:
        key = disclosure("The cells by number", key)
    if not any(point.amount > 0 for point in points):
        why = f"No cell has a known {noun} above zero"
        if unit == "usd" and all(cell.free for cell in cells):
            why = "No cell made a model call"
        return panel(title, tag("p.no-plot", f"{why}, so there is nothing to plot."), key)
    left_out = tag("p.muted", f"A cell of unknown {noun} is not plotted.") if len(points) < len(cells) else None
    return panel(title, scatter_plot(title, axis, unit, view.objective, points), key, left_out)


def _blame(view: SuiteView, cells: Sequence[CellSummary]) -> Markup:
    total: Counter[str] = sum((Counter(cell.blame) for cell in cells), Counter())
    groups = {"All cells": dict(total)} if view.is_sweep else {cell.label: cell.blame for cell in cells}
    most = max(count for counts in groups.values() for count in counts.values())
    bars = ((tag("h5", name), count_bars(dict(sorted(counts.items())), most)) for name, counts in groups.items())
    meanings = (tag("small", tag("b", stage), f": {wording.blame_meaning(stage)}") for stage in sorted(total))
    return panel("Blame", tag("p.muted", "Failed trials, by the stage at fault."), bars, tag("div.meanings", meanings))


def _choices(cell: CellSummary) -> dict[str, dict[str, int]]:
    return {key: seen for key, seen in cell.routes.items() if key not in cell.config}


def _routes(view: SuiteView, cell: CellSummary) -> Markup:
    parts: list[Content] = [tag("h5", cell.label)]
    for key, seen in _choices(cell).items():
        parts += [tag("small", key), count_bars(dict(list(seen.items())[:_MOST_ROUTES]), cell.scored)]
        if len(seen) > _MOST_ROUTES:
            parts.append(tag("small", f"and {len(seen) - _MOST_ROUTES:,} more"))
    if cell.unavailable_plugins:
        parts.append(tag("p.muted", f"Unavailable: {', '.join(cell.unavailable_plugins)}"))
    if cell.regret:
        labels = [cell.label, *(other.label for other in view.columns if not other.auto)]
        for meaning, cases in (
            ("Failed where a pinned cell passed", cell.regret.failed),
            ("Passed at a higher cost than needed", cell.regret.overspent),
        ):
            parts.append(tag("p", f"{meaning}: ", view.case_list(cases, f"{cell.label}: {meaning.lower()}", *labels)))
    return tag("div", parts)


def _contrast(view: SuiteView, contrast: HeadToHead) -> Markup:
    def side(value: str, label: str) -> Content:
        return value, None if value == label else tag("small", label)

    both = contrast.cell, contrast.other_cell
    return row(
        contrast.setting,
        side(contrast.value, contrast.cell),
        side(contrast.other_value, contrast.other_cell),
        view.case_list(contrast.wins, f"{contrast.cell} wins against {contrast.other_cell}", *both),
        view.case_list(contrast.losses, f"{contrast.cell} loses to {contrast.other_cell}", *both),
        _contrast_verdict(contrast),
        (tag("p.unbroken", f"{name} +{wins} −{losses}") for name, (wins, losses) in contrast.by_category.items()),
    )


def _contrast_verdict(contrast: HeadToHead) -> Content:
    if contrast.adjusted_p_value is None:
        return tag("span.muted.unbroken", f"unadjusted p = {contrast.p_value:.2g}")
    verdict = badge("good", "better") if contrast.significant else badge("quiet", "too close to call")
    return verdict, tag("small.unbroken", f"adjusted p = {contrast.adjusted_p_value:.2g}")
