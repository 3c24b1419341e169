"""Which cell to ship, what each setting does, and how the race went."""

from collections import Counter
from collections.abc import Iterator

from evalrun.base.text import plural
from evalrun.records.choice import Effect, Race
from evalrun.records.metrics import MetricSpec, show_value
from evalrun.report import wording
from evalrun.report.html.figures import change_figure, widest_of
from evalrun.report.html.markup import Markup, badge, disclosure, panel, remark, row, table, tag
from evalrun.report.html.plot import Axis, Plot
from evalrun.report.html.view import SuiteView


def recommendation(view: SuiteView) -> Markup | None:
    if not (advice := wording.advice(view.suite, view.cells)):
        return None
    title, reason = advice
    hints = (tag("small", hint) for hint in wording.gate_hint(view.suite, view.cells))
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
    evidence = f"p = {effect.adjusted_p_value:.2g}, on {plural(effect.cases, 'case')}"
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
        tag("p.muted", f"{finished:,} of {plural(len(view.columns), 'cell')} stayed in. {_savings(race)}"),
        _field_plot(len(view.columns), Counter(stop.after_cases for _, stop in stops), race.cases),
        disclosure(f"{plural(len(stops), 'cell')} outraced", listed) if stops else None,
    )


def _savings(race: Race) -> str:
    if not race.trials_saved:
        return "No trial was saved."
    share = show_value(race.trials_saved / (race.trials_run + race.trials_saved), "rate")
    estimates = []
    if race.seconds_saved:
        estimates.append(show_value(race.seconds_saved * 1000, "ms"))
    if race.cost_saved_usd:
        estimates.append(show_value(race.cost_saved_usd, "usd"))
    about = f", about {' and '.join(estimates)}" if estimates else ""
    return f"It ran {plural(race.trials_run, 'trial')} and saved {race.trials_saved:,} ({share}){about}."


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
