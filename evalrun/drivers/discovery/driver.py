"""Asks which agent should take each request, and whether production would inject it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from evalrun.base.errors import TrialError, Unavailable, unknown
from evalrun.base.jsonio import Json
from evalrun.base.schema import Name, Text
from evalrun.contracts.requests import Decision
from evalrun.contracts.services import Services
from evalrun.contracts.target import Readiness, Target
from evalrun.drivers.decisions.catalog import Agent, Catalog, same_id
from evalrun.drivers.decisions.driver import TOLERANCE, Fixtures, ProductionView, TypedDecisionDriver
from evalrun.drivers.decisions.notes import ON_TIME
from evalrun.drivers.decisions.specs import SEMANTIC_SEARCH, WORD_OVERLAP, LabelSpec, PointSpec
from evalrun.drivers.decisions.spelling import bare_key
from evalrun.drivers.discovery import scorecard
from evalrun.drivers.discovery.builder import discovery_decision, enough, runnable_agents, trimmed_request
from evalrun.drivers.discovery.search import AgentSearch
from evalrun.drivers.tallies import AGREEMENT
from evalrun.records.cell_config import CellConfig
from evalrun.records.metrics import MetricSpec, Scorecard
from evalrun.records.suite import Case, Cell, Suite, SuiteHeader
from evalrun.records.trial import Check, Output, TrialSummary
from evalrun.runtime.log import TrialLog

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
    policy = {
        "timeoutMs": 1500,
        "minConfidence": 0.85,
        "minOptions": 3,
        "optionCap": 25,
        "similarityFloor": 0.5,
        "requireCalibration": False,
    }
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

    def default_decision(self, suite: Suite, case: Case, catalog: Catalog, cell: CellConfig) -> Decision:
        return discovery_decision(trimmed_request(case.input, catalog), runnable_agents(catalog, suite.data["user"]))

    def check(self, suite: Suite, cell: Cell, target: Target, services: Services) -> Readiness:
        if "baseline" in cell.config:
            return Readiness(services.embedder().name)
        readiness = super().check(suite, cell, target, services)
        agents = runnable_agents(Catalog.of(suite.data["agents"]), suite.data["user"])
        if len(agents) > _option_cap(suite, cell, services):
            # The embeddings decide what is offered. With none, each trial says so as its error.
            with suppress(Unavailable):
                return Readiness([readiness.identity, services.embedder().name])
        return readiness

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
            offered = _catalog_of(agents, fixtures.catalog, suite.data["agents"])
            decision = await fixtures.builder.build(case.input, offered, log.cell)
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
        is_search = "baseline" in cell.config
        view = ProductionView(suite, output, needs=() if is_search else ("agent", "anyApplies"))
        wanted = case.expected.get("agentId")
        right = same_id(output["pick"], wanted)
        samples = {}
        if is_search:
            strength, needed = output["confidence"], view.policy["similarityFloor"]
        else:
            applies = output["answers"]["anyApplies"]
            strength = min(view.value("agent", output["confidence"]), view.value("anyApplies", applies))
            needed = view.policy["minConfidence"]
            samples["anyApplies"] = [applies, wanted is not None]
            if wanted:
                samples["agent"] = [output["confidence"], right]
        eligible = view.may_act and not view.late
        injects = eligible and strength >= needed - TOLERANCE
        output.update(wouldInject=injects, late=view.late, calibrated=None if is_search else view.calibrated)
        return view.facts() | {
            "pick": output["pick"],
            "right": right,
            "tied": not is_search and list(output["answers"]["agent"].values()).count(output["confidence"]) > 1,
            "offered": _was_offered(wanted, output),
            "strength": strength,
            "eligible": eligible,
            "injects": injects,
            "samples": samples,
        }

    def blame(self, suite: Suite, case: Case, output: Output, checks: Sequence[Check]) -> str | None:
        wanted = case.expected.get("agentId")
        return "options" if wanted and not _was_offered(wanted, output) else None

    def summarise(
        self, suite: SuiteHeader, cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialSummary]
    ) -> Scorecard:
        return scorecard.summarise(suite.options["policy"], cases, trials, is_search="baseline" in cell.config)


def _was_offered(agent_id: str | None, output: Output) -> bool:
    return any(same_id(offered, agent_id) for offered in output["offered"])


def _catalog_of(offered: list[Agent], catalog: Catalog, written: Json) -> Json:
    """The catalog as written, cut down to the offered agents.

    `AllowedUsers` has been applied, and is left out: a builder that knows no user would drop those agents.
    """
    others = {key: value for key, value in written.items() if bare_key(key) != "agents"}
    listed = next(value for key, value in written.items() if key not in others)
    entries = {agent.id: entry for agent, entry in zip(catalog.agents, listed, strict=True)}
    agents = [
        {key: value for key, value in entries[agent.id].items() if bare_key(key) != "allowedusers"} for agent in offered
    ]
    return others | {"agents": agents}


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
