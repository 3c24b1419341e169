"""Planners: the order in which each stage's plugins are tried."""

from collections.abc import Sequence

from evalrun.pipeline.stages import Plan, Planner, Query
from evalrun.pipeline.text.cues import asks_for_depth


def _cheapest_last(names: Sequence[str]) -> list[str]:
    return [*names[1:], *names[:1]]


class DefaultPlanner(Planner):
    """Cheap first; moves on when a plugin finds too little."""

    name = "planner-default"

    def plan(self, query: Query, usable: Plan) -> Plan:
        if not asks_for_depth(query.question):
            return usable
        return Plan(usable.seed_detectors, usable.kbs[::-1], _cheapest_last(usable.goal_solvers))


class DepthPlanner(Planner):
    """Heavy first, falling back to cheaper plugins."""

    name = "planner-depth"

    def plan(self, query: Query, usable: Plan) -> Plan:
        return Plan(usable.seed_detectors[::-1], usable.kbs[::-1], usable.goal_solvers[::-1])
