"""A few sentences on what a suite's results mean."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evalrun.base.errors import listing
from evalrun.base.text import plural
from evalrun.records.choice import HeadToHead, Regret
from evalrun.records.run import CellSummary, SuiteSummary
from evalrun.stats.paired import ALPHA, mcnemar


def findings(suite: SuiteSummary, cells: Sequence[CellSummary]) -> Iterator[str]:
    blame: Counter[str] = sum((Counter(cell.blame) for cell in cells), Counter())
    if blame:
        (stage, count), *others = blame.most_common()
        failures = sum(cell.counts["failed"] for cell in cells)
        rest = f" ({', '.join(f'{other} {times:,}' for other, times in others)})" if others else ""
        yield f"Blame: {stage} is at fault in {count:,} of {plural(failures, 'failure')}{rest}."
    for setting in dict.fromkeys(contrast.setting for contrast in suite.head_to_head):
        widest = max((contrast for contrast in suite.head_to_head if contrast.setting == setting), key=_margin)
        if _margin(widest) > (0, 0):
            yield _contrast(widest)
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


def _margin(contrast: HeadToHead) -> tuple[int, int]:
    return len(contrast.wins) - len(contrast.losses), sum(
        wins - losses for wins, losses in contrast.by_category.values()
    )


def _contrast(contrast: HeadToHead) -> str:
    setting, value, other = contrast.setting, contrast.value, contrast.other_value
    if not setting.endswith("Plugin"):
        value = f"{setting}={value}"
    whole = (len(contrast.wins), len(contrast.losses))
    clear = {name: tally for name, tally in contrast.by_category.items() if tally != whole and mcnemar(*tally) < ALPHA}
    claim = "helps" if contrast.p_value < ALPHA else "is not clearly better"
    parts = "".join(
        f"; on {name} checks alone it wins {wins} and loses {losses}" for name, (wins, losses) in clear.items()
    )
    return (
        f"{value} {claim}: against {other} it wins {plural(whole[0], 'case')} and loses {whole[1]} "
        f"(p = {contrast.p_value:.2g}){parts}."
    )
