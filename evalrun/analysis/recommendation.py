"""Which cell to ship: the best, unless a cheaper or faster one is shown to be as good."""

import math
from collections.abc import Sequence

from evalrun.analysis.contrasts import Performance, with_errors_as_worst
from evalrun.base.errors import listing
from evalrun.base.text import plural
from evalrun.records.choice import Recommendation
from evalrun.records.limits import TOLERANCE
from evalrun.records.metrics import PASS_RATE, MetricSpec, show_value
from evalrun.records.run import CellSummary, SuiteSummary
from evalrun.records.suite import SuiteHeader
from evalrun.stats import paired
from evalrun.stats.intervals import Groups, mean, units_of

_LEAST_SAVING = 0.1
# Nobody would give up a right answer to save this, and it would change from run to run.
_SAME_LATENCY_MS = 3.0
_DEFAULT_GATES = ("allPass", "judged")


def objective_value(cell: CellSummary, suite: SuiteHeader, name: str | None = None) -> float | None:
    """With errors as failures, and with stored times, so that a rescore chooses as the run did."""
    name = name or suite.objective
    if name == "costUsd":
        return cell.comparable_cost_usd
    metric = cell.metrics[name]
    return metric.strict_value if metric.with_replayed is None else metric.with_replayed


def _outcomes(cell: CellSummary) -> set[str]:
    """Of the gates that someone set."""
    return {gate.outcome for gate in cell.gates if gate.kind not in _DEFAULT_GATES}


class Chooser:
    def __init__(self, suite: SuiteSummary, spec: MetricSpec, groups: Groups) -> None:
        self._suite, self._spec, self._groups = suite, spec, groups
        self._with_errors: dict[Performance, dict[str, float]] = {}

    def recommend(self, cells: Sequence[Performance], *, heed_gates: bool) -> Recommendation:
        self._with_errors = with_errors_as_worst(cells, self._spec)
        finished = [one for one in cells if not one.cell.outraced]
        contenders = [one for one in finished if not one.cell.reference] or finished
        measured = [one for one in contenders if "unmeasured" not in _outcomes(one.cell)]
        valued = [one for one in measured if self._value(one) is not None]
        if not valued:
            return self._none(f"no cell has a value of {self._spec.name}" if measured else "no cell was fully measured")
        eligible = [one for one in valued if not heed_gates or "failed" not in _outcomes(one.cell)]
        best = self._best(eligible or valued)
        if not eligible:
            return self._none(f"no cell meets its gate; the best, {best.cell.label}, {self._figure(best)}")
        if self._spec.name == PASS_RATE.name and not best.pass_rate:
            return self._none(f"no cell passes a trial; the best, {best.cell.label}, {self._figure(best)}")
        advice = self._advise(best, eligible)
        if len(eligible) < len(valued):
            advice.reason += f". Left out for failing a gate: {_labels([o for o in valued if o not in eligible])}"
        if len(measured) < len(contenders):
            advice.reason += ". Cells that were not fully measured are left out"
        for yardstick in (one for one in finished if one not in contenders and self._value(one) is not None):
            if self._merit(yardstick) >= self._merit(best):
                advice.reason += f". But the plain reference {yardstick.cell.label} {self._figure(yardstick)}"
        return advice

    def _none(self, reason: str) -> Recommendation:
        return Recommendation(cell=None, reason=reason, objective=self._spec.name)

    def _value(self, one: Performance) -> float | None:
        if one in self._with_errors and one.cell.metrics[self._spec.name].with_errors is None:
            return mean(list(self._with_errors[one].values()))
        return objective_value(one.cell, self._suite, self._spec.name)

    def _by_case(self, one: Performance) -> dict[str, float]:
        return self._with_errors.get(one) or one.by_case(self._spec.name)

    def _merit(self, one: Performance) -> float:
        return self._spec.direction * (self._value(one) or 0.0)

    def _figure(self, one: Performance) -> str:
        shown = show_value(self._value(one), self._spec.unit)
        if self._spec.name == PASS_RATE.name:
            return f"passes {shown} of {plural(one.cell.checked + one.cell.errored, 'trial')}"
        if one in self._with_errors:
            shown += " with errors as the worst value"
        return f"has {self._spec.name} {shown}"

    def _best(self, cells: Sequence[Performance]) -> Performance:
        return _thriftiest(self._tied_for_best(cells))

    def _tied_for_best(self, cells: Sequence[Performance]) -> list[Performance]:
        top = max(map(self._merit, cells))
        return [one for one in cells if self._merit(one) >= top - TOLERANCE]

    def _losses(self, one: Performance, best: Performance) -> dict[str, float]:
        changes = paired.differences(self._by_case(one), self._by_case(best))
        return {case: self._spec.direction * change for case, change in changes.items()}

    def _is_within_margin(self, one: Performance, best: Performance) -> bool:
        losses, (lowest, highest) = self._losses(one, best), self._spec.bounds
        # The paired bound is blind to the cases for which only one of them has a value.
        if not losses or self._merit(best) - self._merit(one) > self._suite.margin:
            return False
        return paired.loss_bound(units_of(losses, self._groups), highest - lowest) <= self._suite.margin

    def _advise(self, best: Performance, eligible: Sequence[Performance]) -> Recommendation:
        as_good = [one for one in eligible if _saving(one.cell, best.cell) and self._is_within_margin(one, best)]
        tied = self._tied_for_best(eligible)
        if as_good:
            chosen = _thriftiest(as_good)
            reason = (
                f"it {_saving(chosen.cell, best.cell)} than {best.cell.label}, the best, and is shown to be within "
                f"{self._suite.margin:g} of it. It {self._figure(chosen)}, and the best {self._figure(best)}"
            )
        elif len(tied) > 1:
            chosen, rivals = best, [one for one in tied if one is not best]
            reason = f"it {self._figure(best)}, level with {_labels(rivals)}{_tie_break(best, rivals)}"
        elif len(eligible) > 1 or self._suite.race:
            chosen, reason = best, f"it {self._figure(best)}, the best"
        else:
            chosen, reason = best, f"it {self._figure(best)}, and no other cell qualifies"
        advice = Recommendation(cell=chosen.cell.label, reason=reason, objective=self._spec.name, best=best.cell.label)
        self._say_how_sure(advice, chosen, [one for one in eligible if one is not chosen])
        return advice

    def _say_how_sure(self, advice: Recommendation, chosen: Performance, others: Sequence[Performance]) -> None:
        gaps = {one: losses for one in others if (losses := self._losses(one, chosen))}
        if not gaps:
            if others:
                advice.reason += f". {self._spec.name} has no value for each case, so chance may explain the order"
            return
        p_values = paired.holm([paired.paired_test(gap, self._groups) for gap in gaps.values()])
        close = [one for one, p_value in zip(gaps, p_values, strict=True) if p_value >= paired.ALPHA]
        ahead = [one for one, gap in gaps.items() if one not in close and math.fsum(gap.values()) < 0]
        if ahead and advice.cell == advice.best:
            advice.reason += f". But on the cases for which both have a value, it is behind {_labels(ahead)}"
        if not close:
            if advice.cell == advice.best and not ahead:
                advice.reason += ". Every other cell is measurably worse"
            return
        close.sort(key=lambda one: -self._merit(one))
        advice.indistinguishable = tuple(one.cell.label for one in close)
        advice.reason += f". These cases cannot tell it from {_labels(close)}"
        for rival in close:
            if needed := paired.cases_to_tell(units_of(gaps[rival], self._groups)):
                advice.cases_to_tell = _roughly(max(needed, 1.2 * len(gaps[rival])))
                which = "" if len(close) == 1 else f", for {rival.cell.label}"
                advice.reason += f"; about {advice.cases_to_tell:,} cases would{which}"
                return


def _labels(cells: Sequence[Performance]) -> str:
    return listing((one.cell.label for one in cells), 4)


def _roughly(count: float) -> int:
    step = int(10 ** max(0, math.floor(math.log10(count)) - 1))
    return math.ceil(count / step) * step


def _thriftiest(cells: Sequence[Performance]) -> Performance:
    lowest_cost = min(_cost(one.cell) for one in cells)
    cheapest = [one for one in cells if _cost(one.cell) == lowest_cost]
    lowest_latency = min(_latency(one.cell) for one in cheapest)
    return next(one for one in cheapest if _latency(one.cell) <= lowest_latency + _SAME_LATENCY_MS)


def _tie_break(best: Performance, rivals: Sequence[Performance]) -> str:
    as_cheap = [one for one in rivals if _cost(one.cell) == _cost(best.cell)]
    if not as_cheap:
        return ", at the lowest known cost"
    if all(_latency(one.cell) > _latency(best.cell) + _SAME_LATENCY_MS for one in as_cheap):
        return ", and is the fastest"
    return ""


def _saving(cell: CellSummary, best: CellSummary) -> str | None:
    """What `cell` saves, if that is a tenth or more. Being faster does not count when it costs more."""
    cost, best_cost = _cost(cell), _cost(best)
    if 0 < best_cost < math.inf and cost <= best_cost * (1 - _LEAST_SAVING) * (1 + TOLERANCE):
        return f"costs {1 - cost / best_cost:.0%} less"
    latency, best_latency = _latency(cell), _latency(best)
    least_saved = max(best_latency * _LEAST_SAVING, _SAME_LATENCY_MS)
    if cost <= best_cost and best_latency < math.inf and best_latency - latency >= least_saved:
        return f"takes {1 - latency / best_latency:.0%} less time"
    return None


def _cost(cell: CellSummary) -> float:
    """Dollars a trial. Unknown is never cheap."""
    total = cell.comparable_cost_usd
    return math.inf if total is None else total / cell.scored


def _latency(cell: CellSummary) -> float:
    latency = cell.metrics["latencyP50Ms"].value_with_replayed
    return math.inf if latency is None else latency
