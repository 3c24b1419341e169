"""Builds the discovery decision. Production can import this, so that the eval sends what it sends."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from evalrun.base.errors import NothingToDecide
from evalrun.base.jsonio import Json, to_text
from evalrun.contracts.requests import Decision, Option, Question
from evalrun.drivers.decisions.catalog import Agent, Catalog

_REQUEST_LENGTH = 8000


def runnable_agents(catalog: Catalog, user: str | None) -> list[Agent]:
    """The active top-level agents with a description that `user` may run, without the manager."""
    runnable = []
    for agent in catalog.agents:
        is_offered = agent.is_active and not agent.parent_id.strip() and agent.description.strip()
        if is_offered and agent.admits(user) and not catalog.is_manager(agent.id):
            runnable.append(agent)
    return runnable


@lru_cache(maxsize=8)
def _mention(names: frozenset[str]) -> re.Pattern[str]:
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    # An @ after a letter or digit is part of an e-mail address, except in scripts that use no spaces.
    return re.compile(rf"(?<![a-z0-9_])@[\"“]?({longest_first})(?![a-z0-9_])")


def trimmed_request(point: Json, catalog: Catalog) -> str:
    """Raises NothingToDecide for a blank request, or one that already names its agent."""
    request = to_text(point["request"]).strip()
    if not request:
        raise NothingToDecide("the request is blank")
    for agent in _mentioned(request, catalog):
        if not catalog.is_manager(agent.id):
            raise NothingToDecide(f"the request mentions @{agent.name}")
    return request[:_REQUEST_LENGTH]


def _mentioned(request: str, catalog: Catalog) -> list[Agent]:
    if "@" not in request:
        return []
    by_name = {name: agent for agent in catalog.agents if (name := agent.name.strip().casefold())}
    names = _mention(frozenset(by_name)).findall(request.casefold()) if by_name else []
    return [by_name[name] for name in names]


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
    return discovery_decision(request, require_enough(runnable_agents(catalog, user), min_options))


def require_enough(agents: list[Agent], min_options: int) -> list[Agent]:
    """Returns them. Raises NothingToDecide."""
    if len(agents) < min_options:
        raise NothingToDecide(f"there are under {min_options} agents to choose from")
    return agents
