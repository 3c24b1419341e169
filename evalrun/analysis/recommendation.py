"""Which cell to ship: the best, unless a cheaper or faster one is shown to be as good."""

import math
from collections.abc import Sequence

from evalrun.analysis.contrasts import CellPairs, Difference, Performance
from evalrun.base.errors import listing
from evalrun.base.text import plural
from evalrun.records.choice import Recommendation
from evalrun.records.limits import TOLERANCE, GateOutcome
from evalrun.records.metrics import PASS_RATE, show_gap, show_value
from evalrun.records.run import CellSummary, SuiteSummary
from evalrun.records.suite import SuiteHeader
from evalrun.stats import paired
from evalrun.stats.intervals import mean, units_of

_LEAST_SAVING = 0.1
# Nobody would give up a right answer to save this, and it would change from run to run.
_SAME_LATENCY_MS = 3.0
_DEFAULT_GATES = ("allPass", "judged")


def objective_value(cell: CellSummary, suite: SuiteHeader, name: str | None = None) -> float | None:
    """The cell's value with errors as failures and with stored times, so that a rescore chooses as the run did."""
    name = name or suite.objective
    if name == "costUsd":
        return cell.comparable_cost_usd
    metric = cell.metrics[name]
    return metric.strict_value if metric.with_replayed is None else metric.with_replayed


class Chooser:
    def __init__(self, suite: SuiteSummary, pairs: CellPairs) -> None:
        self._suite, self._pairs, self._spec = suite, pairs, pairs.spec

    def recommend(self, *, heed_gates: bool) -> Recommendation:
        finished = [one for one in self._pairs.cells if not one.cell.partial]
        contenders = [one for one in finished if not one.cell.reference] or finished
        references = [one for one in finished if one not in contenders]
        measured = [one for one in contenders if not _has_gate(one.cell, "unmeasured")]
        valued = [one for one in measured if self._value(one) is not None]
        if not valued:
            return self._none(f"no cell has a value of {self._spec.name}" if measured else "no cell was fully measured")
        passing = [one for one in valued if not heed_gates or not _has_gate(one.cell, "failed")]
        eligible = [one for one in passing if not one.cell.no_skill]
        best = _thriftiest(self._tied_for_best(eligible or passing or valued))
        if not passing:
            return self._none(f"no cell meets its gate; the best, {best.cell.label}, {self._figure(best)}")
        if not eligible:
            return self._none(f"the best, {best.cell.label}, {best.cell.no_skill}")
        if self._spec.name == PASS_RATE.name and not best.pass_rate:
            return self._none(f"no cell passes a trial; the best, {best.cell.label}, {self._figure(best)}")

        chosen, reason = self._choose(best, eligible)
        advice = Recommendation(chosen.cell.label, reason, self._spec.name, best=best.cell.label)
        advice.left_out = tuple(one.cell.label for one in finished if one not in eligible)
        sentences = [reason, *self._how_sure(advice, chosen, eligible)]
        if failing := [one for one in valued if one not in passing]:
            sentences.append(f"Left out for failing a gate: {_labels(failing)}")
        if len(measured) < len(contenders):
            sentences.append("Cells that were not fully measured are left out")
        for one in passing:
            if one.cell.no_skill and self._merit(one) >= self._merit(best):
                sentences.append(f"Left out: {one.cell.label} {one.cell.no_skill}")
        for one in references:
            if self._value(one) is not None and self._merit(one) >= self._merit(best):
                sentences.append(f"But the plain reference {one.cell.label} {self._figure(one)}")
        advice.reason = ". ".join(sentences)
        return advice

    def _none(self, reason: str) -> Recommendation:
        return Recommendation(cell=None, reason=reason, objective=self._spec.name)

    def _value(self, one: Performance) -> float | None:
        if one in self._pairs.with_errors and one.cell.metrics[self._spec.name].with_errors is None:
            return mean(list(self._pairs.by_case(one).values()))
        return objective_value(one.cell, self._suite, self._spec.name)

    def _merit(self, one: Performance) -> float:
        return self._spec.direction * (self._value(one) or 0.0)

    def _figure(self, one: Performance) -> str:
        shown = show_value(self._value(one), self._spec.unit)
        if self._spec.name == PASS_RATE.name:
            trials = plural(one.cell.checked + one.cell.errored, "trial")
            # A table may show only each stage's own pass rate, and this figure can be lower than all of them.
            stages = [spec for spec in self._suite.metrics if spec.category]
            if sum(one.cell.metrics[spec.name].value is not None for spec in stages) > 1:
                return f"passes every check at once in {shown} of {trials}"
            return f"passes {shown} of {trials}"
        if one in self._pairs.with_errors:
            shown += " with errors as the worst value"
        return f"has {self._spec.name} {shown}"

    def _tied_for_best(self, cells: Sequence[Performance]) -> list[Performance]:
        top = max(map(self._merit, cells))
        return [one for one in cells if self._merit(one) >= top - TOLERANCE]

    def _is_within_margin(self, one: Performance, best: Performance) -> bool:
        # The paired bound is blind to the cases for which only one of them has a value.
        if self._merit(best) - self._merit(one) > self._suite.margin:
            return False
        losses, (lowest, highest) = self._pairs.gains(best, one), self._spec.bounds
        if not losses:
            return False
        return paired.loss_bound(units_of(losses, self._pairs.groups), highest - lowest) <= self._suite.margin

    def _choose(self, best: Performance, eligible: Sequence[Performance]) -> tuple[Performance, str]:
        if as_good := [one for one in eligible if _saving(one.cell, best.cell) and self._is_within_margin(one, best)]:
            chosen = _thriftiest(as_good)
            return chosen, (
                f"it {_saving(chosen.cell, best.cell)} than {best.cell.label}, the best, and is shown to be within "
                f"{show_gap(self._suite.margin, self._spec.unit)} of it. "
                f"It {self._figure(chosen)}, and the best {self._figure(best)}"
            )
        if rivals := [one for one in self._tied_for_best(eligible) if one is not best]:
            return best, f"it {self._figure(best)}, level with {_labels(rivals)}{_tie_break(best, rivals)}"
        if len(eligible) > 1 or self._suite.race:
            return best, f"it {self._figure(best)}, the best"
        return best, f"it {self._figure(best)}, and no other cell qualifies"

    def _how_sure(self, advice: Recommendation, chosen: Performance, eligible: Sequence[Performance]) -> list[str]:
        """Fills in `advice.indistinguishable` and `advice.cases_to_tell`, and says the same in sentences."""
        others = sorted((one for one in eligible if one is not chosen), key=lambda one: -self._merit(one))
        differences = {one: self._pairs.difference(chosen, one) for one in others}
        tested = [one for one in others if differences[one].gains]
        if not tested:
            return ["The cells cannot be compared case by case, so chance may explain the order"] if others else []
        close = [one for one in tested if not differences[one].is_clear]
        advice.indistinguishable = tuple(one.cell.label for one in close)
        sentences = []
        if advice.cell == advice.best:
            if ahead := [one for one in tested if differences[one].is_clear and not differences[one].is_gain]:
                sentences.append(f"But on the cases for which both have a value, it is behind {_labels(ahead)}")
            elif not close:
                which = "other cell" if len(eligible) == len(self._pairs.cells) else "other cell that qualifies"
                sentences.append(f"Every {which} is measurably worse")
            # Those that are level with it have been named.
            close = [one for one in close if self._merit(one) < self._merit(chosen) - TOLERANCE]
        if close:
            sentences.append(self._too_close(advice, close, differences))
        return sentences

    def _too_close(
        self, advice: Recommendation, close: Sequence[Performance], differences: dict[Performance, Difference]
    ) -> str:
        sentence = f"These cases cannot tell it from {_labels(close)}"
        for rival in close:
            gains = differences[rival].gains
            if needed := paired.cases_to_tell(units_of(gains, self._pairs.groups), self._pairs.tests):
                advice.cases_to_tell = _roughly(max(needed, 1.2 * len(gains)))
                which = "" if len(close) == 1 else f" tell it from {rival.cell.label}"
                return f"{sentence}; about {advice.cases_to_tell:,} cases would{which}"
        return sentence


def _has_gate(cell: CellSummary, outcome: GateOutcome) -> bool:
    """Whether a gate that someone set has this outcome."""
    return any(gate.outcome == outcome and gate.kind not in _DEFAULT_GATES for gate in cell.gates)


def _labels(cells: Sequence[Performance]) -> str:
    return listing((one.cell.label for one in cells), 2)


def _roughly(count: float) -> int:
    step = int(10 ** max(0, math.floor(math.log10(count)) - 1))
    return math.ceil(count / step) * step


def _thriftiest(cells: Sequence[Performance]) -> Performance:
    lowest_cost = min(_cost(one.cell) for one in cells)
    cheapest = [one for one in cells if _cost(one.cell) == lowest_cost]
    lowest_latency = min(_latency(one.cell) for one in cheapest)
    return next(one for one in cheapest if _latency(one.cell) <= lowest_latency + _SAME_LATENCY_MS)


def _tie_break(best: Performance, rivals: Sequence[Performance]) -> str:
    if all(_latency(one.cell) > _latency(best.cell) + _SAME_LATENCY_MS for one in rivals):
        return ", and is the fastest of them"
    if any(_cost(one.cell) > _cost(best.cell) for one in rivals):
        return ", at the lowest known cost"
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
