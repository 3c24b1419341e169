"""Semantic search over the agents' descriptions, and which cells are offered only its nearest matches."""

from typing import Any

from evalrun.base.errors import TrialError, Unavailable, UsageError
from evalrun.contracts.services import Services
from evalrun.drivers.decisions.catalog import Agent
from evalrun.drivers.decisions.specs import WORD_OVERLAP
from evalrun.records.suite import Cell, Suite
from evalrun.runtime.log import TrialLog


class AgentSearch:
    """Finds the agents nearest a request. If indexing fails, only the trials that search are errors."""

    def __init__(self, agents: list[Agent], services: Services) -> None:
        self._agents = agents
        self._services = services
        self._vectors: Any = None
        self._failure = "the agents were not indexed"

    async def index(self, log: TrialLog) -> None:
        try:
            texts = [f"{agent.name}: {agent.description}" for agent in self._agents]
            self._vectors = await self._services.embedder().embed(texts, log)
        except TrialError as error:
            self._failure = f"the agents could not be indexed: {error}"

    async def nearest(self, request: str, most: int, log: TrialLog) -> list[tuple[Agent, float]]:
        if self._vectors is None:
            raise TrialError(self._failure)
        query = (await self._services.embedder().embed([request], log))[0]
        ranked = sorted(zip(self._agents, (self._vectors @ query).tolist(), strict=True), key=lambda pair: -pair[1])
        log.trace.append({"stage": "semantic-search", "outcome": f"kept {min(most, len(ranked))} of {len(ranked)}"})
        return ranked[:most]


def narrowed_to(agents: int, suite: Suite, cell: Cell, services: Services) -> int | None:
    """How many agents the cell is offered, or None for all. Raises UsageError for a cap that cannot be met."""
    if "baseline" in cell.config:
        return None
    caps = [cell.config.get("optionCap")]
    if cell.target == "builtin" and cell.config.get("modelId") != WORD_OVERLAP:
        models = services.models.require("decision", cell.view())["decision"]
        caps += [suite.data["optionCap"], *(model["optionCap"] for model in models)]
    elif suite.options.get("capsEveryTarget"):
        caps.append(suite.data["optionCap"])
    elif cell.target == "builtin" and agents > suite.data["optionCap"] and not _why_no_search(services):
        # Where it can be, word-overlap is offered what a chat model would be.
        caps.append(suite.data["optionCap"])
    cap: int = min(filter(None, caps), default=agents)
    if agents <= cap:
        return None
    if missing := _why_no_search(services):
        raise UsageError(
            f"{agents} agents are over the option cap of {cap}. Raise optionCap to {agents}, "
            f"or narrow them by search, which {missing}"
        )
    return cap


def _why_no_search(services: Services) -> str | None:
    try:
        services.embedder()
    except Unavailable as missing:
        return str(missing)
    return None
