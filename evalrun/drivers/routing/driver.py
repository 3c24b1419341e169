"""Asks whether each new message stays with the previous agent, and what production would do about it."""

from collections.abc import Mapping, Sequence
from typing import Literal

from evalrun.core.errors import UsageError
from evalrun.core.jsonio import Json, to_text
from evalrun.core.log import TrialLog
from evalrun.core.scorecard import MetricSpec, Scorecard
from evalrun.core.services import Services
from evalrun.core.suite import Case, Cell, Suite, SuiteHeader
from evalrun.core.target import Readiness, Target
from evalrun.core.trial import Output, TrialBrief
from evalrun.drivers.decisions.catalog import Catalog, same_id
from evalrun.drivers.decisions.driver import TOLERANCE, Fixtures, ProductionView, TypedDecisionDriver
from evalrun.drivers.decisions.notes import ON_TIME
from evalrun.drivers.decisions.specs import LabelSpec
from evalrun.drivers.routing import scorecard
from evalrun.drivers.routing.builder import RoutingPoint, build_routing_decision
from evalrun.drivers.routing.oracle import NAME, LabelRule
from evalrun.drivers.tallies import AGREEMENT


class RoutingLabel(LabelSpec):
    label: Literal["continue", "switch", "ambiguous"]


class RoutingDriver(TypedDecisionDriver):
    """Continue with the previous agent, or switch."""

    name = "conversation-routing"
    point_model = RoutingPoint
    label_model = RoutingLabel
    policy = {"timeoutMs": 350, "minConfidence": 0.7, "minOptions": 2}
    oracles = {NAME: 1.0}
    metrics = (
        MetricSpec(name="accuracy", label="Accuracy", unit="rate", headline=True),
        MetricSpec(name="balancedAccuracy", label="Balanced accuracy", unit="number", headline=True),
        MetricSpec(name="switchRecall", label="Switch recall", unit="rate", headline=True),
        MetricSpec(name="auc", label="AUC", unit="number"),
        MetricSpec(name="brier", label="Brier", unit="number"),
        MetricSpec(name="ece", label="ECE", unit="number"),
        AGREEMENT,
        ON_TIME,
    )

    def expectation(self, label: RoutingLabel, catalog: Catalog | None) -> Json:
        return {"label": label.label}

    def check(self, suite: Suite, cell: Cell, target: Target, services: Services) -> Readiness:
        if "baseline" in cell.config:
            raise UsageError('"baseline" is for agent-discovery suites. Remove it.')
        return super().check(suite, cell, target, services)

    async def run(self, suite: Suite, case: Case, target: Target, fixtures: Fixtures, log: TrialLog) -> Output:
        if fixtures.builder:
            decision = await self.build_with(fixtures.builder, case.input, suite.data["agents"], log.cell)
        else:
            decision = build_routing_decision(
                case.input, fixtures.catalog, log.cell, min_options=suite.data["minOptions"]
            )
        return await self.ask(decision, to_text(case.input["latest_message"]), suite, case, target, log)

    def interpret(self, suite: Suite, cell: Cell, case: Case, output: Output) -> Json:
        view, rule = ProductionView(suite, output, needs=("continues",)), LabelRule.of(suite, cell)
        route, continues = output["picks"].get("route"), output["answers"].get("continues")
        sure = view.policy["minConfidence"] - TOLERANCE
        switches = bool(
            view.may_act
            and route
            and isinstance(continues, float)
            and not same_id(route["value"], case.input["previous_agent"]["id"])
            and view.value("route", route["confidence"]) >= sure
            and 1 - view.value("continues", continues) >= sure
        )
        verdict = "switch" if switches and not view.late else "stay"
        output.update(verdict=verdict, wouldSwitch=verdict == "switch", late=view.late, calibrated=view.calibrated)
        samples = {rule.question: [rule.likelihood(output), case.expected["label"] == rule.positive_label]}
        return {key: output[key] for key in ("model", "late", "calibrated")} | {
            "switches": switches,
            "samples": samples,
        }

    def summarise(
        self, suite: SuiteHeader, cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialBrief]
    ) -> Scorecard:
        return scorecard.summarise(LabelRule.of(suite, cell), suite.options["policy"], cases, trials)
