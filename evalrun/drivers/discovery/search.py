"""Semantic search over the agents' descriptions."""

from typing import Any

from evalrun.base.errors import TrialError
from evalrun.contracts.services import Services
from evalrun.drivers.decisions.catalog import Agent
from evalrun.runtime.log import TrialLog


class AgentSearch:
    """A failure to index is kept for the trials that search, so that the other cells still run."""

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
