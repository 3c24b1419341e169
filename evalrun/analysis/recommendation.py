"""Which cell to ship."""

import math
from collections.abc import Sequence

from evalrun.analysis.contrasts import Performance
from evalrun.core import paired
from evalrun.core.outcomes import differences
from evalrun.core.run import CellSummary, Recommendation
from evalrun.core.scorecard import show_value

_GAP_WORTH_MORE_CASES = 0.05


def recommend(cells: Sequence[Performance], *, heed_gates: bool) -> Recommendation:
    """Among cells that meet the gate and are not measurably worse than the best: the cheapest, then the fastest."""
    contenders = [one for one in cells if not one.cell.reference] or list(cells)
    measured = [one for one in contenders if all(gate.outcome != "unmeasured" for gate in one.cell.gates)]
    if not measured:
        return Recommendation(cell=None, reason="no cell was fully measured")
    eligible = [one for one in measured if not heed_gates or all(gate.outcome == "passed" for gate in one.cell.gates)]
    best = max(eligible or measured, key=lambda one: one.pass_rate)
    best_rate = f"{show_value(best.pass_rate, 'rate')} of {best.cell.scored} trials"
    if not eligible or not best.pass_rate:
        what = "meets its gate" if not eligible else "passes a trial"
        return Recommendation(cell=None, reason=f"no cell {what}; the best, {best.cell.label}, passes {best_rate}")

    peers = [one for one in eligible if one is best or not _measurably_worse(one, best)]
    if len(peers) == 1:
        others = "every other is measurably worse" if len(eligible) > 1 else "no other qualifies"
        return Recommendation(cell=best.cell.label, reason=f"it passes {best_rate}, and {others}")
    chosen = min(peers, key=lambda one: (_cost(one.cell), _latency(one.cell), -one.pass_rate))
    costs = [_cost(one.cell) for one in peers]
    if costs.count(min(costs)) == 1:
        merit = "cheapest" if chosen.cell.free or math.inf not in costs else "cheapest with a known cost"
    else:
        merit = "fastest" if _latency(chosen.cell) < math.inf else "highest scoring"
        merit = f"{merit} (costs are unknown)" if min(costs) == math.inf else f"cheapest, then {merit},"
    own_rate = show_value(chosen.pass_rate, "rate")
    rates = f"it passes {best_rate}" if chosen is best else f"it passes {own_rate}, and {best.cell.label} {best_rate}"
    reason = f"the {merit} of {len(peers)} cells not measurably worse than the best; {rates}"
    if best.pass_rate - chosen.pass_rate >= _GAP_WORTH_MORE_CASES:
        reason += ", a gap that more cases could show to be real"
    return Recommendation(cell=chosen.cell.label, reason=reason)


def _measurably_worse(one: Performance, best: Performance) -> bool:
    changes = list(differences(best.outcomes, one.outcomes).values())
    return sum(changes) < 0 and paired.sign_flip(changes) < paired.ALPHA


def _cost(cell: CellSummary) -> float:
    """Dollars a trial. Unknown is never cheap, and a cached trial's zero says nothing about shipping."""
    total = cell.metrics["costUsd"].value
    return 0.0 if cell.free else math.inf if total is None or cell.cached else total / cell.scored


def _latency(cell: CellSummary) -> float:
    value = cell.metrics["latencyP50Ms"].value
    return math.inf if value is None else value
