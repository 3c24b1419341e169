"""Asks whether each new message stays with the previous agent, and what production would do about it."""

from collections.abc import Mapping, Sequence
from typing import Literal

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import Json, to_text
from evalrun.contracts.requests import Decision
from evalrun.contracts.services import Services
from evalrun.contracts.target import Readiness, Target
from evalrun.drivers.decisions.catalog import Catalog, same_id
from evalrun.drivers.decisions.driver import TOLERANCE, Fixtures, ProductionView, TypedDecisionDriver
from evalrun.drivers.decisions.notes import ON_TIME
from evalrun.drivers.decisions.specs import LabelSpec
from evalrun.drivers.routing import scorecard
from evalrun.drivers.routing.builder import RoutingPoint, build_routing_decision
from evalrun.drivers.routing.oracle import NAME, LabelRule
from evalrun.drivers.tallies import AGREEMENT
from evalrun.records.cell_config import CellConfig
from evalrun.records.metrics import MetricSpec, Scorecard
from evalrun.records.suite import Case, Cell, Suite, SuiteHeader
from evalrun.records.trial import Output, TrialSummary
from evalrun.runtime.log import TrialLog


class RoutingLabel(LabelSpec):
    label: Literal["continue", "switch", "ambiguous"]


class RoutingDriver(TypedDecisionDriver):
    """Continue with the previous agent, or switch."""

    name = "conversation-routing"
    point_model = RoutingPoint
    label_model = RoutingLabel
    policy = {"timeoutMs": 350, "minConfidence": 0.7, "minOptions": 2, "requireCalibration": False}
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

    def default_decision(self, suite: Suite, case: Case, catalog: Catalog, cell: CellConfig) -> Decision:
        return build_routing_decision(case.input, catalog, cell, min_options=suite.data["minOptions"])

    def check(self, suite: Suite, cell: Cell, target: Target, services: Services) -> Readiness:
        if "baseline" in cell.config:
            raise UsageError('"baseline" is for agent-discovery suites. Remove it.')
        return super().check(suite, cell, target, services)

    async def run(self, suite: Suite, case: Case, target: Target, fixtures: Fixtures, log: TrialLog) -> Output:
        if fixtures.builder:
            decision = await fixtures.builder.build(case.input, suite.data["agents"], log.cell)
        else:
            decision = self.default_decision(suite, case, fixtures.catalog, log.cell)
        return await self.ask(decision, to_text(case.input["latest_message"]), suite, case, target, log)

    def interpret(self, suite: Suite, cell: Cell, case: Case, output: Output) -> Json:
        view, rule = ProductionView(suite, output, needs=("continues",)), LabelRule.of(suite, cell)
        switches = _switches_if_in_time(view, output, case.input["previous_agent"]["id"])
        verdict = "switch" if switches and not view.late else "stay"
        output.update(verdict=verdict, wouldSwitch=verdict == "switch", late=view.late, calibrated=view.calibrated)
        samples = {rule.question: [rule.likelihood(output), case.expected["label"] == rule.positive_label]}
        return view.facts() | {"switches": switches, "samples": samples}

    def summarise(
        self, suite: SuiteHeader, cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialSummary]
    ) -> Scorecard:
        return scorecard.summarise(LabelRule.of(suite, cell), suite.options["policy"], cases, trials)


def _switches_if_in_time(view: ProductionView, output: Output, previous_agent: object) -> bool:
    route, continues = output["picks"].get("route"), output["answers"].get("continues")
    if not (view.may_act and route and isinstance(continues, float)) or same_id(route["value"], previous_agent):
        return False
    needed: float = view.policy["minConfidence"] - TOLERANCE
    return view.value("route", route["confidence"]) >= needed and 1 - view.value("continues", continues) >= needed
