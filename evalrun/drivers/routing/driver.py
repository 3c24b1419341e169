"""Asks whether each new message stays with the previous agent, and what production would do about it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import Field

from evalrun.base.errors import UsageError, listing
from evalrun.base.jsonio import Json, to_text
from evalrun.base.schema import as_text
from evalrun.base.text import plural
from evalrun.contracts.driver import Content, SuiteSource
from evalrun.contracts.requests import Decision
from evalrun.contracts.services import Services
from evalrun.contracts.target import Readiness, Target
from evalrun.drivers.decisions.answers import AgentChoice, Choice
from evalrun.drivers.decisions.catalog import Catalog, Roster, same_id
from evalrun.drivers.decisions.driver import Fixtures, PendingDecision, TypedDecisionDriver
from evalrun.drivers.decisions.production import ProductionView
from evalrun.drivers.decisions.specs import DecisionSuiteSpec, LabelSpec
from evalrun.drivers.routing import scorecard
from evalrun.drivers.routing.builder import SOMEONE_ELSE, RoutingPoint, build_routing_decision
from evalrun.drivers.routing.oracle import NAME, DestinationMatch, LabelRule
from evalrun.records.cell_config import CellConfig
from evalrun.records.limits import TOLERANCE
from evalrun.records.metrics import Metric, Scorecard
from evalrun.records.suite import Case, Cell, Suite, SuiteHeader
from evalrun.records.trial import Output, TrialSummary
from evalrun.runtime.log import TrialLog


class RoutingLabel(LabelSpec):
    label: Literal["continue", "switch", "ambiguous"]
    agent_id: Any = Field(default=None, alias="agentId")


class RoutingDriver(TypedDecisionDriver):
    """Continue with the previous agent, or switch."""

    name = "conversation-routing"
    point_model = RoutingPoint
    label_model = RoutingLabel
    policy = {"timeoutMs": 350, "minConfidence": 0.7, "minOptions": 2, "requireCalibration": False}
    oracles = {NAME: 1.0}
    metrics = scorecard.SPECS

    def expectation(self, label: RoutingLabel, catalog: Catalog | None) -> Json:
        agent_id = as_text(label.agent_id)
        if label.label == "ambiguous" or not isinstance(agent_id, str) or not agent_id.strip():
            return {"label": label.label}
        known_id = Roster(catalog, ()).id_of(agent_id) if catalog else None
        return {"label": label.label, "agentId": known_id or agent_id.strip()}

    def load(self, spec: DecisionSuiteSpec, source: SuiteSource) -> Content:
        content = super().load(spec, source)
        if DestinationMatch.name in source.built_in_oracles and any("agentId" in c.expected for c in content.cases):
            spec.add_oracle(DestinationMatch.name)
            catalog = Catalog.of(content.data["agents"])
            content.options["activeAgents"] = [agent.id for agent in catalog.agents if agent.is_active]
            content.options["elsewhere"] = catalog.conversation_manager_id or SOMEONE_ELSE
            content.columns = ["destinationAccuracy"]
            if unknown := _unknown_destinations(content.cases, catalog):
                source.warn(
                    f"{spec.labels_file}: the agentId of {plural(len(unknown), 'label')} is not in the catalog or the "
                    f"conversation, so it is not checked: {listing(unknown, 5)}. Correct it, or add the agent."
                )
        return content

    def default_decision(self, suite: Suite, point: Json, catalog: Catalog, cell: CellConfig) -> Decision:
        return build_routing_decision(point, catalog, cell, min_options=suite.data["minOptions"])

    def check(self, suite: Suite, cell: Cell, target: Target, services: Services) -> Readiness:
        if "baseline" in cell.config:
            raise UsageError('"baseline" is for agent-discovery suites. Remove it.')
        return super().check(suite, cell, target, services)

    async def run(self, suite: Suite, case: Case, target: Target, fixtures: Fixtures, log: TrialLog) -> Output:
        point = fixtures.visible(case)
        if fixtures.builder:
            decision = await fixtures.builder.build(point, suite.data["agents"], log.cell)
        else:
            decision = self.default_decision(suite, point, fixtures.catalog, log.cell)
        message, choice = to_text(point["latest_message"]), _route_choice(decision, point, fixtures)
        return await self.ask(PendingDecision(decision, message, point, choice), suite, case, target, log)

    def interpret(self, suite: Suite, cell: Cell, case: Case, output: Output) -> Json:
        view, rule = ProductionView(suite, output, needs=("continues",)), LabelRule.of(suite, cell)
        confidence = _switch_confidence(view, output, case.input["previous_agent"]["id"])
        switches = confidence is not None and confidence >= view.policy["minConfidence"] - TOLERANCE
        verdict = "switch" if switches and not view.late else "stay"
        output.update(verdict=verdict, wouldSwitch=verdict == "switch", decidingConfidence=confidence)
        output.update(late=view.late, calibrated=view.calibrated)
        samples = {rule.question: [rule.likelihood(output), case.expected["label"] == rule.positive_label]}
        return view.facts() | {"switches": switches, "strength": confidence, "samples": samples}

    def values(self, case: Case, trial: TrialSummary) -> dict[str, float]:
        return scorecard.trial_values(case.expected["label"], trial)

    def rates_at_stake(self, suite: SuiteHeader, cell: Cell, case: Case) -> Iterable[str]:
        if case.expected["label"] == "switch":
            yield "productionSwitchRecall"
            if "agentId" in case.expected:
                yield "destinationAccuracy"

    def measure(
        self, suite: SuiteHeader, cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialSummary]
    ) -> dict[str, Metric]:
        return scorecard.Likelihoods(LabelRule.of(suite, cell), cases, trials).metrics()

    def summarise(
        self, suite: SuiteHeader, cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialSummary]
    ) -> Scorecard:
        likelihoods = scorecard.Likelihoods(LabelRule.of(suite, cell), cases, trials)
        return scorecard.summarise(likelihoods, suite.options["policy"], cell.gate, cases)


def _speakers(point: Json) -> dict[str, str]:
    """The ids of a point's agents, by their ids and by their names."""
    previous = point["previous_agent"]
    spoke = [(turn.get("agent_id"), turn.get("agent_name")) for turn in point.get("history") or ()]
    ids = {}
    for agent_id, name in (*spoke, (previous["id"], previous.get("name"))):
        if agent_id is not None:
            ids[str(agent_id)] = ids[str(name or agent_id)] = str(agent_id)
    return ids


def _unknown_destinations(cases: Sequence[Case], catalog: Catalog) -> list[str]:
    """The labelled agents that no router could pick, one for each such case."""
    unknown = []
    for case in cases:
        wanted = case.expected.get("agentId")
        known = [catalog.conversation_manager_id or SOMEONE_ELSE, *_speakers(case.input).values()]
        if wanted and not catalog.find(wanted) and not any(same_id(wanted, agent_id) for agent_id in known):
            unknown.append(wanted)
    return unknown


def _route_choice(decision: Decision, point: Json, fixtures: Fixtures) -> AgentChoice:
    """How to read `route`. A router may name any agent, and one that is not in the conversation is "someone else"."""
    options = [option.value for option in decision.questions["route"].options] if "route" in decision.questions else []
    rest = next((value for value in options if value == SOMEONE_ELSE or fixtures.catalog.is_manager(value)), None)
    aliases = {SOMEONE_ELSE: rest or SOMEONE_ELSE} | _speakers(point)

    def continues(choice: Choice) -> float:
        """The previous agent's share or, where the router gave it none, all that the others leave."""
        for option in choice.named:
            if same_id(option, point["previous_agent"]["id"]):
                return choice.shares[option]
        return 1 - sum(choice.shares.values())

    return AgentChoice("route", fixtures.roster.with_aliases(aliases), "continues", continues, rest, "artifact")


def _switch_confidence(view: ProductionView, output: Output, previous_agent: object) -> float | None:
    """What production holds against minConfidence. None when it would stay at any threshold."""
    route, continues = output["picks"].get("route"), output["answers"].get("continues")
    if not (view.may_act and route and isinstance(continues, float)):
        return None
    if route["value"] is None or same_id(route["value"], previous_agent):
        return None
    leaves = 1 - view.calibrate("continues", continues)
    # Where `continues` is made from the route's confidence, the raw one would undo its calibration.
    if "continues" in output.get("implied", ()) and view.has_fit("continues") and not view.has_fit("route"):
        return leaves
    return min(view.calibrate("route", route["confidence"]), leaves)
