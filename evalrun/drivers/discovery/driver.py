"""Asks which agent should take each request, and whether production would inject it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from evalrun.core.errors import TrialError, unknown
from evalrun.core.jsonio import Json
from evalrun.core.log import TrialLog
from evalrun.core.schema import Name, Text
from evalrun.core.scorecard import MetricSpec, Scorecard
from evalrun.core.services import Services
from evalrun.core.suite import Case, Cell, Suite, SuiteHeader
from evalrun.core.target import Readiness, Target
from evalrun.core.trial import Check, Output, TrialBrief
from evalrun.drivers.decisions.catalog import Agent, Catalog, same_id
from evalrun.drivers.decisions.driver import TOLERANCE, Fixtures, ProductionView, TypedDecisionDriver
from evalrun.drivers.decisions.notes import ON_TIME
from evalrun.drivers.decisions.specs import SEMANTIC_SEARCH, WORD_OVERLAP, LabelSpec, PointSpec
from evalrun.drivers.discovery import scorecard
from evalrun.drivers.discovery.builder import discovery_decision, enough, runnable_agents, trimmed_request
from evalrun.drivers.discovery.search import AgentSearch
from evalrun.drivers.tallies import AGREEMENT

_BASELINE_MATCHES = 15


class DiscoveryPoint(PointSpec):
    request: Text

    @property
    def message(self) -> str:
        return self.request


class DiscoveryLabel(LabelSpec):
    label: Literal["agent", "none"]
    agent_id: Name | None = Field(default=None, alias="agentId")
    kind: Literal["chat", "direct", "workflow"] | None = None


@dataclass
class DiscoveryFixtures(Fixtures):
    agents: list[Agent]
    search: AgentSearch
    caps: dict[str, int]
    """The most options, by cell."""


class DiscoveryDriver(TypedDecisionDriver):
    """Pick the agent for a request, or none."""

    name = "agent-discovery"
    point_model = DiscoveryPoint
    label_model = DiscoveryLabel
    needs_catalog = True
    policy = {"timeoutMs": 1500, "minConfidence": 0.85, "minOptions": 3, "optionCap": 25, "similarityFloor": 0.5}
    references = TypedDecisionDriver.references | {SEMANTIC_SEARCH: {"baseline": SEMANTIC_SEARCH}}
    oracles = {"discovery-label-match": 1.0}
    metrics = (
        MetricSpec(name="top1Accuracy", label="Top-1 accuracy", unit="rate", headline=True),
        MetricSpec(name="coverage", label="Coverage", unit="rate", headline=True),
        MetricSpec(name="injectionPrecision", label="Injection precision", unit="rate"),
        MetricSpec(name="falseInjectionRate", label="False injection", unit="rate", headline=True),
        *(
            MetricSpec(name=f"falseInjectionRate{kind.capitalize()}", label=f"False injection: {kind}", unit="rate")
            for kind in scorecard.NONE_KINDS
        ),
        MetricSpec(name="notOfferedRate", label="Labelled agent not offered", unit="rate"),
        AGREEMENT,
        ON_TIME,
    )

    def expectation(self, label: DiscoveryLabel, catalog: Catalog | None) -> Json:
        if label.label == "none":
            return {"label": "none", "kind": label.kind}
        if label.agent_id is None:
            raise ValueError('"agentId" is missing. An agent label needs the ID of its agent.')
        agent = catalog.find(label.agent_id) if catalog else None
        if catalog and agent is None:
            raise ValueError(unknown("agentId", label.agent_id, [known.id for known in catalog.agents]))
        return {"label": "agent", "agentId": agent.id if agent else label.agent_id}

    def check(self, suite: Suite, cell: Cell, target: Target, services: Services) -> Readiness:
        if "baseline" in cell.config:
            return Readiness(services.embedder().name)
        return super().check(suite, cell, target, services)

    async def setup(self, suite: Suite, services: Services, log: TrialLog) -> DiscoveryFixtures:
        shared = await super().setup(suite, services, log)
        agents = runnable_agents(shared.catalog, suite.data["user"])
        cells = [cell for cell in suite.cells if not cell.unavailable]
        caps = {cell.label: _option_cap(suite, cell, services) for cell in cells}
        search = AgentSearch(agents, services)
        if agents and any("baseline" in cell.config or len(agents) > caps[cell.label] for cell in cells):
            await search.index(log)
        return DiscoveryFixtures(shared.catalog, shared.builder, agents, search, caps)

    async def run(self, suite: Suite, case: Case, target: Target, fixtures: DiscoveryFixtures, log: TrialLog) -> Output:
        request = trimmed_request(case.input, fixtures.catalog)
        agents, cap = enough(fixtures.agents, suite.data["minOptions"]), fixtures.caps[log.cell["label"]]
        if "baseline" in log.cell:
            return await _search_alone(request, fixtures.search, log)
        if len(agents) > cap:
            agents = [agent for agent, _ in await fixtures.search.nearest(request, cap, log)]
        if fixtures.builder:
            written = dict(
                zip((agent.id for agent in fixtures.catalog.agents), suite.data["agents"]["agents"], strict=True)
            )
            offered = suite.data["agents"] | {"agents": [written[agent.id] for agent in agents]}
            decision = await self.build_with(fixtures.builder, case.input, offered, log.cell)
        else:
            decision = discovery_decision(request, agents)
        output = await self.ask(decision, request, suite, case, target, log)
        if "agent" not in output["picks"] or not isinstance(output["answers"].get("anyApplies"), float):
            raise TrialError('the builder must ask the choice "agent" and the likelihood "anyApplies"', output)
        pick = output["picks"]["agent"]
        return output | {
            "pick": pick["value"],
            "confidence": pick["confidence"],
            "offered": list(output["answers"]["agent"]),
        }

    def interpret(self, suite: Suite, cell: Cell, case: Case, output: Output) -> Json:
        view, wanted = ProductionView(suite, output, needs=("agent", "anyApplies")), case.expected.get("agentId")
        right = same_id(output["pick"], wanted)
        samples = {}
        if "baseline" in cell.config:
            strength, needed, eligible = output["confidence"], view.policy["similarityFloor"], not view.late
        else:
            applies = output["answers"]["anyApplies"]
            strength = min(view.value("agent", output["confidence"]), view.value("anyApplies", applies))
            needed, eligible = view.policy["minConfidence"], view.may_act and not view.late
            samples = {"anyApplies": [applies, bool(wanted)]} | (
                {"agent": [output["confidence"], right]} if wanted else {}
            )
        injects = eligible and strength >= needed - TOLERANCE
        output.update(wouldInject=injects, late=view.late, calibrated=view.calibrated if samples else None)
        offered = any(same_id(agent, wanted) for agent in output["offered"])
        facts = {"right": right, "offered": offered, "strength": strength, "eligible": eligible, "injects": injects}
        return {key: output[key] for key in ("model", "late", "calibrated", "pick")} | facts | {"samples": samples}

    def blame(self, suite: Suite, case: Case, output: Output, checks: Sequence[Check]) -> str:
        wanted = case.expected.get("agentId")
        return "options" if wanted and not any(same_id(agent, wanted) for agent in output["offered"]) else "decision"

    def summarise(
        self, suite: SuiteHeader, cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialBrief]
    ) -> Scorecard:
        return scorecard.summarise(suite.options["policy"], cases, trials)


def _option_cap(suite: Suite, cell: Cell, services: Services) -> int:
    caps = [suite.data["optionCap"], cell.config.get("optionCap")]
    asks_a_model = (
        cell.target == "builtin" and "baseline" not in cell.config and cell.config.get("modelId") != WORD_OVERLAP
    )
    if asks_a_model:
        caps += [model["optionCap"] for model in services.models.require("decision", cell.view())["decision"]]
    return int(min(cap for cap in caps if cap))


async def _search_alone(request: str, search: AgentSearch, log: TrialLog) -> Output:
    log.model_calls = 0
    log.ran.update(model=SEMANTIC_SEARCH, vendor="builtin")
    matches = await search.nearest(request, _BASELINE_MATCHES, log)
    return {
        "matches": [{"agentId": agent.id, "similarity": similarity} for agent, similarity in matches],
        "pick": matches[0][0].id,
        "confidence": matches[0][1],
        "offered": [agent.id for agent, _ in matches],
        "model": SEMANTIC_SEARCH,
        "latencyMs": log.latency_ms(),
    }
