"""Builds the discovery decision. Production can import this, so that the eval sends what it sends."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from evalrun.core.errors import NothingToDecide
from evalrun.core.jsonio import Json, to_text
from evalrun.core.requests import Decision, Option, Question
from evalrun.drivers.decisions.catalog import Agent, Catalog

_REQUEST_LENGTH = 8000


def runnable_agents(catalog: Catalog, user: str | None) -> list[Agent]:
    """The active top-level agents with a description that `user` may run, without the manager."""
    return [
        agent
        for agent in catalog.agents
        if agent.is_active and not agent.parent_id and agent.description.strip()
        if agent.admits(user) and not catalog.is_manager(agent.id)
    ]


@lru_cache(maxsize=8)
def _mention(names: frozenset[str]) -> re.Pattern[str]:
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.compile(rf"(?<![\w.])@[\"“]?({longest_first})(?!\w)")


def trimmed_request(point: Json, catalog: Catalog) -> str:
    """Raises NothingToDecide for a blank request, or one that already names its agent."""
    request = to_text(point["request"]).strip()
    if not request:
        raise NothingToDecide("the request is blank")
    if "@" in request and (agents := {agent.name.casefold(): agent for agent in catalog.agents if agent.name}):
        for name in _mention(frozenset(agents)).findall(request.casefold()):
            if not catalog.is_manager(agents[name].id):
                raise NothingToDecide(f"the request mentions @{agents[name].name}")
    return request[:_REQUEST_LENGTH]


def discovery_decision(request: str, agents: list[Agent]) -> Decision:
    options = tuple(Option(value=agent.id, description=agent.description.strip()) for agent in agents)
    return Decision(
        request,
        {
            "agent": Question(type="choice", text="Which agent is best suited to this request?", options=options),
            "anyApplies": Question(type="likelihood", text="Is this request work for one of those agents at all?"),
        },
    )


def build_discovery_decision(
    point: Json,
    agents: Json | Catalog,
    cell: Mapping[str, Any] | None = None,
    *,
    user: str | None = None,
    min_options: int = 3,
) -> Decision:
    """`point` has the `request`, and `agents` is the catalog, already narrowed if it is large.

    Raises NothingToDecide when production would make no call.
    """
    catalog = Catalog.of(agents)
    request = trimmed_request(point, catalog)
    return discovery_decision(request, enough(runnable_agents(catalog, user), min_options))


def enough(agents: list[Agent], min_options: int) -> list[Agent]:
    if len(agents) < min_options:
        raise NothingToDecide(f"there are under {min_options} agents to choose from")
    return agents
