"""Which cell to ship."""

import math
from collections.abc import Sequence

from evalrun.analysis.contrasts import Performance
from evalrun.records.choice import Recommendation
from evalrun.records.metrics import show_value
from evalrun.records.outcomes import differences
from evalrun.records.run import CellSummary
from evalrun.stats import paired

_GAP_WORTH_MORE_CASES = 0.05
# Nobody would give up a right answer to save this, and it would change from run to run.
_SAME_LATENCY_MS = 3.0


def recommend(cells: Sequence[Performance], *, heed_gates: bool) -> Recommendation:
    """Among cells that meet the gate and are not measurably worse than the best: the cheapest, then the fastest."""
    contenders = [one for one in cells if not one.cell.reference] or list(cells)
    measured = [one for one in contenders if one.cell.status != "unmeasured"]
    if not measured:
        return Recommendation(cell=None, reason="no cell was fully measured")
    advice = _among(measured, heed_gates)
    if len(measured) < len(contenders):
        advice.reason += "; cells that were not fully measured are left out"
    chosen = next((one for one in contenders if one.cell.label == advice.cell), None)
    yardstick = max(cells, key=lambda one: (one.cell.reference, one.pass_rate), default=None)
    if chosen and yardstick and yardstick not in contenders and yardstick.pass_rate >= chosen.pass_rate:
        advice.reason += (
            f"; but the plain reference {yardstick.cell.label} passes {show_value(yardstick.pass_rate, 'rate')}"
        )
    return advice


def _among(measured: Sequence[Performance], heed_gates: bool) -> Recommendation:
    eligible = [one for one in measured if not heed_gates or one.cell.status != "failed"]
    best = max(eligible or measured, key=lambda one: one.pass_rate)
    best_rate = f"{show_value(best.pass_rate, 'rate')} of {best.cell.scored} trials"
    if not eligible or not best.pass_rate:
        what = "meets its gate" if not eligible else "passes a trial"
        return Recommendation(cell=None, reason=f"no cell {what}; the best, {best.cell.label}, passes {best_rate}")

    peers = [one for one in eligible if one is best or not _measurably_worse(one, best)]
    if len(peers) == 1:
        others = "every other is measurably worse" if len(eligible) > 1 else "no other qualifies"
        return Recommendation(cell=best.cell.label, reason=f"it passes {best_rate}, and {others}")
    chosen, merit = _choose(peers)
    own_rate = show_value(chosen.pass_rate, "rate")
    rates = f"it passes {best_rate}" if chosen is best else f"it passes {own_rate}, and {best.cell.label} {best_rate}"
    reason = f"the {merit} of {len(peers)} cells not measurably worse than the best; {rates}"
    if best.pass_rate - chosen.pass_rate >= _GAP_WORTH_MORE_CASES:
        reason += ", a gap that more cases could show to be real"
    return Recommendation(cell=chosen.cell.label, reason=reason)


def _choose(peers: Sequence[Performance]) -> tuple[Performance, str]:
    """The one to ship, and what set it apart."""
    lowest_cost = min(_cost(one.cell) for one in peers)
    cheapest = [one for one in peers if _cost(one.cell) == lowest_cost]
    if len(cheapest) == 1:
        is_sure = lowest_cost == 0 or all(_cost(one.cell) < math.inf for one in peers)
        return cheapest[0], "cheapest" if is_sure else "cheapest with a known cost"
    lowest_latency = min(_latency(one.cell) for one in cheapest)
    fastest = [one for one in cheapest if _latency(one.cell) <= lowest_latency + _SAME_LATENCY_MS]
    merit = "fastest" if len(fastest) == 1 else "highest scoring"
    merit = f"{merit} (costs are unknown)" if lowest_cost == math.inf else f"{merit}, at the lowest cost,"
    return max(fastest, key=lambda one: one.pass_rate), merit


def _measurably_worse(one: Performance, best: Performance) -> bool:
    changes = list(differences(best.outcomes, one.outcomes).values())
    return sum(changes) < 0 and paired.sign_flip(changes) < paired.ALPHA


def _cost(cell: CellSummary) -> float:
    """Dollars a trial. Unknown is never cheap."""
    total = cell.comparable_cost_usd
    return math.inf if total is None else total / cell.scored


def _latency(cell: CellSummary) -> float:
    value = cell.metrics["latencyP50Ms"].value
    return math.inf if value is None else value
