"""A few sentences on what a suite's results mean."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evalrun.analysis.effects import UNSET
from evalrun.base.errors import listing
from evalrun.base.text import plural
from evalrun.records.choice import Effect, Race, Regret
from evalrun.records.metrics import MetricSpec, show_value
from evalrun.records.run import CellSummary, SuiteSummary


def findings(suite: SuiteSummary, cells: Sequence[CellSummary]) -> Iterator[str]:
    blame: Counter[str] = sum((Counter(cell.blame) for cell in cells), Counter())
    unexplained = blame.pop("unknown", 0)
    if blame:
        (stage, count), *others = blame.most_common()
        others += [("unknown", unexplained)] if unexplained else []
        failures = sum(cell.counts["failed"] for cell in cells)
        rest = f" ({', '.join(f'{other} {times:,}' for other, times in others)})" if others else ""
        yield f"Blame: {stage} is at fault in {count:,} of {plural(failures, 'failure')}{rest}."
    if suite.race:
        yield _race(suite.race, cells)
    for effect in suite.effects:
        if effect.wins != effect.losses or effect.significant:
            yield _main_effect(effect, suite.metric(effect.metric))
    yield from _interactions(suite.effects)
    for cell in cells:
        if cell.regret and (cell.regret.failed or cell.regret.overspent):
            yield f"Regret: {cell.label} {', and '.join(_regrets(cell.regret))}."
    if flaky := [case for cell in cells for case in cell.flaky]:
        yield f"Flaky: the repeats of {listing(flaky, 8)} disagree."


def _regrets(regret: Regret) -> Iterator[str]:
    if regret.failed:
        yield f"failed {plural(len(regret.failed), 'case')} that a pinned cell passed ({listing(regret.failed, 2)})"
    if regret.overspent:
        yield f"passed {len(regret.overspent)} at a higher cost than needed"


def _named(setting: str, value: str) -> str:
    return value if setting.endswith("Plugin") and value != UNSET else f"{setting}={value}"


def _main_effect(effect: Effect, spec: MetricSpec) -> str:
    best = effect.levels[0]
    gap = best.effect - next(level.effect for level in effect.levels if level.value == effect.against)
    size = f"{gap * 100:+.1f} points" if spec.unit == "rate" else f"{gap:+.3g}"
    claim = "helps" if effect.significant else "is not clearly better"
    return (
        f"{_named(effect.setting, best.value)} {claim}: against {effect.against} it wins {plural(effect.wins, 'case')} "
        f"and loses {effect.losses:,} ({spec.name} {size}, p = {effect.adjusted_p_value:.2g})."
    )


def _interactions(effects: Sequence[Effect]) -> Iterator[str]:
    told: set[frozenset[str]] = set()
    for effect in effects:
        for found in effect.interactions:
            if (pair := frozenset((effect.setting, found.partner))) not in told:
                told.add(pair)
                level = _named(effect.setting, found.value)
                helps, hurts = _named(found.partner, found.helps_with), _named(found.partner, found.hurts_with)
                yield f"Interaction: against {found.against}, {level} helps with {helps} and hurts with {hurts}."


def _race(race: Race, cells: Sequence[CellSummary]) -> str:
    stopped, planned = sum(bool(cell.outraced) for cell in cells), race.trials_run + race.trials_saved
    if not stopped:
        return f"Race: no cell was shown to lose on {race.objective}, so none was stopped."
    saved = [plural(race.trials_saved, "trial")]
    if race.seconds_saved is not None:
        saved.append(f"about {show_value(race.seconds_saved * 1000, 'ms')} of calls")
    if race.cost_saved_usd:
        saved.append(f"about {show_value(race.cost_saved_usd, 'usd')}")
    first_stop = min(cell.outraced.after_cases for cell in cells if cell.outraced)
    return (
        f"Race: {stopped} of {len(cells)} cells were stopped early. It ran {race.trials_run:,} of {planned:,} trials "
        f"({race.trials_run / planned:.0%}), and saved {', '.join(saved)}. "
        f"Effects are over the {plural(first_stop, 'case')} that all cells ran."
    )
