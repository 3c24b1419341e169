"""Asks which agent should take each request, and whether production would inject it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from evalrun.base.errors import TrialError, unknown
from evalrun.base.jsonio import Json
from evalrun.base.text import bare_key
from evalrun.contracts.driver import SuiteSource
from evalrun.contracts.requests import Decision
from evalrun.contracts.services import Services
from evalrun.contracts.target import Readiness, Target
from evalrun.drivers.decisions.answers import AgentChoice, Choice
from evalrun.drivers.decisions.catalog import Agent, Catalog, same_id
from evalrun.drivers.decisions.corpus import Points
from evalrun.drivers.decisions.driver import Fixtures, PendingDecision, TypedDecisionDriver
from evalrun.drivers.decisions.production import ProductionView
from evalrun.drivers.decisions.specs import SEMANTIC_SEARCH
from evalrun.drivers.discovery import scorecard
from evalrun.drivers.discovery.builder import discovery_decision, require_enough, runnable_agents, trimmed_request
from evalrun.drivers.discovery.corpus import DiscoveryLabel, DiscoveryPoint, DiscoverySuiteSpec, is_table, read_table
from evalrun.drivers.discovery.search import AgentSearch, narrowed_to
from evalrun.records.cell_config import CellConfig
from evalrun.records.limits import TOLERANCE
from evalrun.records.metrics import Metric, Scorecard
from evalrun.records.suite import Case, Cell, Suite, SuiteHeader
from evalrun.records.trial import Check, Output, TrialSummary
from evalrun.runtime.log import TrialLog

_BASELINE_MATCHES = 15


@dataclass
class DiscoveryFixtures(Fixtures):
    agents: list[Agent]
    search: AgentSearch
    caps: dict[str, int | None]
    """By cell: how many agents the search keeps, if it narrows them."""


class DiscoveryDriver(TypedDecisionDriver):
    """Pick the agent for a request, or none."""

    name = "agent-discovery"
    suite_model = DiscoverySuiteSpec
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
    metrics = scorecard.SPECS

    def read_points(self, spec: DiscoverySuiteSpec, source: SuiteSource) -> Points:
        return read_table(spec, source) if is_table(spec) else super().read_points(spec, source)

    def expectation(self, label: DiscoveryLabel, catalog: Catalog | None) -> Json:
        if label.label == "none":
            return {"label": "none", "kind": label.kind}
        if label.agent_id is None:
            raise ValueError('"agentId" is missing. An agent label needs the ID of its agent.')
        agent = catalog.find(label.agent_id) if catalog else None
        if catalog and agent is None:
            raise ValueError(unknown("agentId", label.agent_id, [known.id for known in catalog.agents]))
        return {"label": "agent", "agentId": agent.id if agent else label.agent_id}

    def default_decision(self, suite: Suite, point: Json, catalog: Catalog, cell: CellConfig) -> Decision:
        return discovery_decision(trimmed_request(point, catalog), runnable_agents(catalog, suite.data["user"]))

    def check(self, suite: Suite, cell: Cell, target: Target, services: Services) -> Readiness:
        if "baseline" in cell.config:
            return Readiness(services.embedder().name)
        readiness = super().check(suite, cell, target, services)
        agents = runnable_agents(Catalog.of(suite.data["agents"]), suite.data["user"])
        if narrowed_to(len(agents), suite, cell, services):
            # The embeddings decide what is offered.
            return Readiness([readiness.identity, services.embedder().name])
        return readiness

    async def setup(self, suite: Suite, services: Services, log: TrialLog) -> DiscoveryFixtures:
        shared = await super().setup(suite, services, log)
        agents = runnable_agents(shared.catalog, suite.data["user"])
        cells = [cell for cell in suite.cells if not cell.unavailable]
        caps = {cell.label: narrowed_to(len(agents), suite, cell, services) for cell in cells}
        search = AgentSearch(agents, services)
        if agents and any("baseline" in cell.config or caps[cell.label] for cell in cells):
            await search.index(log)
        return DiscoveryFixtures(**vars(shared), agents=agents, search=search, caps=caps)

    async def run(self, suite: Suite, case: Case, target: Target, fixtures: DiscoveryFixtures, log: TrialLog) -> Output:
        point = fixtures.visible(case)
        request = trimmed_request(point, fixtures.catalog)
        agents = require_enough(fixtures.agents, suite.data["minOptions"])
        if "baseline" in log.cell:
            return await _search_alone(request, fixtures.search, log)
        if cap := fixtures.caps[log.cell["label"]]:
            agents = [agent for agent, _ in await fixtures.search.nearest(request, cap, log)]
        if fixtures.builder:
            offered = _catalog_of(agents, fixtures.catalog, suite.data["agents"])
            decision = await fixtures.builder.build(point, offered, log.cell)
        else:
            decision = discovery_decision(request, agents)
        choice = AgentChoice("agent", fixtures.roster, "anyApplies", _best_share)
        output = await self.ask(PendingDecision(decision, request, point, choice), suite, case, target, log)
        if "agent" not in output["picks"] or not isinstance(output["answers"].get("anyApplies"), float):
            raise TrialError('the builder must ask the choice "agent" and the likelihood "anyApplies"', output)
        pick = output["picks"]["agent"]
        return output | {
            "pick": pick["value"],
            "confidence": pick["confidence"],
            "offered": list(output["answers"]["agent"]),
        }

    def interpret(self, suite: Suite, cell: Cell, case: Case, output: Output) -> Json:
        wanted, has_pick = case.expected.get("agentId"), output["pick"] is not None
        right = same_id(output["pick"], wanted)
        samples, tied = {}, False
        if "baseline" in cell.config:
            view = ProductionView(suite, output, needs=())
            confidence, needed = output["confidence"], view.policy["similarityFloor"]
            output["calibrated"] = None
        else:
            is_implied = "anyApplies" in output.get("implied", ())
            view = ProductionView(suite, output, needs=("agent",) if is_implied else ("agent", "anyApplies"))
            confidence, needed = _injection_confidence(view, output, is_implied), view.policy["minConfidence"]
            output["calibrated"] = view.calibrated
            samples["anyApplies"] = [output["answers"]["anyApplies"], wanted is not None]
            if wanted and has_pick:
                samples["agent"] = [output["confidence"], right]
            tied = has_pick and list(output["answers"]["agent"].values()).count(output["confidence"]) > 1
        eligible = has_pick and view.may_act and not view.late
        injects = eligible and confidence >= needed - TOLERANCE
        output.update(wouldInject=injects, late=view.late, decidingConfidence=confidence if has_pick else None)
        return view.facts() | {
            "pick": output["pick"],
            "right": right,
            "tied": tied,
            "offered": _was_offered(wanted, output),
            "strength": confidence,
            "eligible": eligible,
            "injects": injects,
            "samples": samples,
        }

    def values(self, case: Case, trial: TrialSummary) -> dict[str, float]:
        return scorecard.trial_values(case.expected, trial.facts) if trial.facts else {}

    def rates_at_stake(self, suite: SuiteHeader, cell: Cell, case: Case) -> Iterable[str]:
        return ("top1Accuracy", "coverage") if case.expected["label"] == "agent" else ()

    def blame(self, suite: Suite, case: Case, output: Output, checks: Sequence[Check]) -> str | None:
        wanted = case.expected.get("agentId")
        return "options" if wanted and not _was_offered(wanted, output) else None

    def measure(
        self, suite: SuiteHeader, cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialSummary]
    ) -> dict[str, Metric]:
        return scorecard.cell_metrics(cases, trials)

    def summarise(
        self, suite: SuiteHeader, cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialSummary]
    ) -> Scorecard:
        return scorecard.summarise(suite.options["policy"], cell, cases, trials)


def _injection_confidence(view: ProductionView, output: Output, any_applies_is_implied: bool) -> float:
    """What production holds against minConfidence: the lower of the pick's confidence and `anyApplies`."""
    confidence = view.calibrate("agent", output["confidence"])
    # Uncalibrated, an implied anyApplies is the raw confidence again, and would undo its calibration.
    if any_applies_is_implied and not view.has_fit("anyApplies"):
        return confidence
    return min(confidence, view.calibrate("anyApplies", output["answers"]["anyApplies"]))


def _best_share(choice: Choice) -> float:
    """The pick's confidence or, where the router picked no agent, that of the runner-up."""
    return max(choice.shares.values())


def _was_offered(agent_id: str | None, output: Output) -> bool:
    return any(same_id(offered, agent_id) for offered in output["offered"])


def _catalog_of(offered: list[Agent], catalog: Catalog, written: Json) -> Json:
    """The catalog as written, cut down to the offered agents.

    `AllowedUsers` has been applied, and is left out: a builder that knows no user would drop those agents.
    """
    others = {key: value for key, value in written.items() if bare_key(key) != "agents"}
    listed = next(value for key, value in written.items() if key not in others)
    entries = {agent.id: entry for agent, entry in zip(catalog.agents, listed, strict=True)}
    agents = []
    for agent in offered:
        agents.append({key: value for key, value in entries[agent.id].items() if bare_key(key) != "allowedusers"})
    return others | {"agents": agents}


async def _search_alone(request: str, search: AgentSearch, log: TrialLog) -> Output:
    """The output of the baseline that picks the nearest agent, and asks no target."""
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
