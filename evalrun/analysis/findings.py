"""A few sentences on what a suite's results mean, for a reader with no statistics."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evalrun.analysis.contrasts import Performance
from evalrun.analysis.effects import UNSET
from evalrun.base.errors import listing
from evalrun.base.text import plural
from evalrun.records.choice import Effect, Race, Regret
from evalrun.records.metrics import show_gap, show_value
from evalrun.records.run import CellSummary, SuiteSummary

_MOST_CELLS_TO_MEND = 5
_MOST_SETTINGS_NAMED = 2


def findings(suite: SuiteSummary, cells: Sequence[Performance]) -> Iterator[str]:
    """The finding to act on comes first, since a short report shows no other."""
    summaries = [one.cell for one in cells]
    if suite.race:
        yield _race(suite.race, summaries)
    clear = [_clear_effect(effect, suite, cells) for effect in suite.effects if effect.significant]
    to_try = list(_what_to_try(suite, cells))
    # With one setting, the recommendation already says which level helps.
    yield from (clear + to_try) if len(suite.effects) > 1 else (to_try + clear)
    yield from _interactions(suite.effects)
    yield from _blame(summaries)
    yield from _unclear_effects(suite)
    for cell in summaries:
        if cell.regret and (cell.regret.failed or cell.regret.overspent):
            yield f"Regret: {cell.label} {', and '.join(_regrets(cell.regret))}."
    if flaky := [case for cell in summaries for case in cell.flaky]:
        yield f"Flaky: the repeats of {listing(flaky, 8)} disagree."


def _race(race: Race, cells: Sequence[CellSummary]) -> str:
    stopped, planned = sum(bool(cell.partial) for cell in cells), race.trials_run + race.trials_saved
    if not stopped:
        return f"Race: no cell fell far enough behind on {race.objective} to be stopped early."
    saved = [plural(race.trials_saved, "trial")]
    if race.seconds_saved is not None:
        saved.append(f"about {show_value(race.seconds_saved * 1000, 'ms')} of calls")
    if race.cost_saved_usd:
        saved.append(f"about {show_value(race.cost_saved_usd, 'usd')}")
    return (
        f"Race: {stopped} of {len(cells)} cells were stopped early. It ran {race.trials_run:,} of {planned:,} trials "
        f"({race.trials_run / planned:.0%}), and saved {', '.join(saved)}."
    )


def _named(setting: str, value: str) -> str:
    return value if setting.endswith("Plugin") and value != UNSET else f"{setting}={value}"


def _evidence(effect: Effect, suite: SuiteSummary) -> str:
    spec = suite.metric(effect.metric)
    gap = effect.levels[0].effect - next(level.effect for level in effect.levels if level.value == effect.against)
    size = f"{spec.name} {'+' if gap >= 0 else '-'}{show_gap(gap, spec.unit)}"
    return f"against {effect.against} it wins {plural(effect.wins, 'case')} and loses {effect.losses:,} ({size})"


def _clear_effect(effect: Effect, suite: SuiteSummary, cells: Sequence[Performance]) -> str:
    best = effect.levels[0].value
    claim = f"{_named(effect.setting, best)} helps: {_evidence(effect, suite)}."
    advice = suite.recommendation
    chosen = next((one for one in cells if advice and one.cell.label == advice.cell), None)
    if advice is None or chosen is None or (level := chosen.settings.get(effect.setting, UNSET)) == best:
        return claim
    if level in effect.indistinguishable and not _has_clear_pair(suite, effect.setting, {best, level}):
        return f"{claim} These cases cannot tell it from {_named(effect.setting, level)}, which is recommended."
    with_best = [one.cell for one in cells if one.cell.scored and one.settings.get(effect.setting, UNSET) == best]
    rival = max(with_best, key=lambda cell: (not cell.partial, suite.strength(cell.metrics)))
    if rival.label in advice.left_out:
        why = f"since {rival.label} does not qualify"
    elif advice.cell != advice.best:
        why = "since it is nearly as good for less money or time"
    else:
        why = "which does at least as well beside its other settings"
    return f"{claim} The recommended cell has {_named(effect.setting, level)}, {why}."


def _has_clear_pair(suite: SuiteSummary, setting: str, levels: set[str]) -> bool:
    """Whether some two cells that differ only in two of these levels were told apart."""
    pairs = (pair for pair in suite.head_to_head if pair.significant and pair.setting == setting)
    return any({pair.value, pair.other_value} <= levels for pair in pairs)


def _unclear_effects(suite: SuiteSummary) -> Iterator[str]:
    """Silent where the race, a pair of cells or an interaction has shown that the setting matters somewhere."""
    has_sure_winner = suite.recommendation and suite.recommendation.cell and not suite.recommendation.indistinguishable
    if has_sure_winner or (suite.race and suite.race.trials_saved):
        return
    for effect in suite.effects:
        if effect.significant or effect.interactions or effect.wins == effect.losses:
            continue
        if not _has_clear_pair(suite, effect.setting, {level.value for level in effect.levels}):
            best = _named(effect.setting, effect.levels[0].value)
            yield f"{best} is not clearly better: {_evidence(effect, suite)}, which could be chance."


def _interactions(effects: Sequence[Effect]) -> Iterator[str]:
    told: set[frozenset[str]] = set()
    for effect in effects:
        for found in effect.interactions:
            if (pair := frozenset((effect.setting, found.partner))) not in told:
                told.add(pair)
                level = _named(effect.setting, found.value)
                helps, hurts = _named(found.partner, found.helps_with), _named(found.partner, found.hurts_with)
                yield f"Interaction: against {found.against}, {level} helps with {helps} and hurts with {hurts}."


def _blame(cells: Sequence[CellSummary]) -> Iterator[str]:
    blame: Counter[str] = sum((Counter(cell.blame) for cell in cells), Counter())
    unexplained = blame.pop("unknown", 0)
    if not blame:
        return
    (stage, count), *others = blame.most_common()
    if unexplained:
        others.append(("unknown", unexplained))
    failures = sum(cell.counts["failed"] for cell in cells)
    rest = f" ({', '.join(f'{other} {times:,}' for other, times in others)})" if others else ""
    yield f"Blame: {stage} is at fault in {count:,} of {plural(failures, 'failure')}{rest}."


def _what_to_try(suite: SuiteSummary, cells: Sequence[Performance]) -> Iterator[str]:
    """Names a cell that lacks the commonest fault of the recommended cell, or else of one that failed, or of any."""
    whole = [one for one in cells if one.values.outcomes and not one.cell.partial]
    chosen = suite.recommendation and suite.recommendation.cell
    faulty = [one for one in whole if one.blame]
    faulty.sort(key=lambda one: (one.cell.label != chosen, one.cell.status != "failed", -one.pass_rate))
    for one in faulty[:_MOST_CELLS_TO_MEND]:
        if advice := _remedy(one, [other for other in whole if other is not one]):
            yield advice
            return


def _remedy(one: Performance, others: Sequence[Performance]) -> str | None:
    ((stage, _),) = Counter(one.blame.values()).most_common(1)
    if stage == "unknown" or not others:
        return None
    failed = [case for case, blamed in one.blame.items() if blamed == stage]

    def mended_by(other: Performance) -> int:
        return sum(_gets_past(other, stage, case) for case in failed)

    def spoilt_by(other: Performance) -> int:
        return sum(blamed == stage and _gets_past(one, stage, case) for case, blamed in other.blame.items())

    rival = max(others, key=lambda other: (mended_by(other) - spoilt_by(other), -len(_changes(one, other))))
    mended = mended_by(rival)
    # One or two cases, or as many lost as won, are what any other cell would show by luck.
    if mended < max(2, len(failed) / 3, 2 * spoilt_by(rival)):
        return None
    changes = _changes(one, rival)
    which = f"a cell with {' and '.join(changes)}" if 0 < len(changes) <= _MOST_SETTINGS_NAMED else rival.cell.label
    verb = "retrieves" if stage == "retrieval" else "passes"
    but = "" if rival.pass_rate > one.pass_rate else ", though it passes no more in all"
    return (
        f"To try: {stage} is at fault in {plural(len(failed), 'case')} of {one.cell.label}; "
        f"{which} {verb} {mended:,} of these {len(failed):,}{but}."
    )


def _gets_past(one: Performance, stage: str, case: str) -> bool:
    """Whether the cell gets this case past the stage. One that fails in the answer got past retrieval."""
    if case not in one.blame:
        return one.passes(case)
    return stage == "retrieval" and one.blame[case] == "answer"


def _changes(one: Performance, other: Performance) -> list[str]:
    names = dict.fromkeys([*other.settings, *one.settings])
    differing = [name for name in names if one.settings.get(name) != other.settings.get(name)]
    return [_named(name.removeprefix("params."), other.settings.get(name, UNSET)) for name in differing]


def _regrets(regret: Regret) -> Iterator[str]:
    if regret.failed:
        yield f"failed {plural(len(regret.failed), 'case')} that a pinned cell passed ({listing(regret.failed, 2)})"
    if regret.overspent:
        yield f"passed {len(regret.overspent)} at a higher cost than needed"
