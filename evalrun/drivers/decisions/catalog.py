"""agents.json: the agents that exist, and who may run them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from copy import copy
from functools import cached_property
from typing import Self

from pydantic import Field, model_validator

from evalrun.base.jsonio import Json
from evalrun.base.schema import Name, Text
from evalrun.drivers.decisions.specs import AnySpelling


def folded(name: object) -> str:
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def same_id(first: object, second: object) -> bool:
    return first is not None and second is not None and folded(first) == folded(second)


class Agent(AnySpelling):
    id: Name = Field(alias="ID")
    name: Text = Field(default="", alias="Name")
    description: Text = Field(default="", alias="Description")
    status: Text = Field(default="Active", alias="Status")
    parent_id: Text = Field(default="", alias="ParentID")
    allowed_users: list[Text] | None = Field(default=None, alias="AllowedUsers")

    @property
    def is_active(self) -> bool:
        return self.status.strip().casefold() in ("active", "")

    def admits(self, user: str | None) -> bool:
        return self.allowed_users is None or any(same_id(user, allowed) for allowed in self.allowed_users)


class Catalog(AnySpelling):
    conversation_manager_id: Name | None = None
    agents: list[Agent]

    @model_validator(mode="after")
    def _ids_are_distinct(self) -> Self:
        seen: set[str] = set()
        for index, agent in enumerate(self.agents):
            if folded(agent.id) in seen:
                raise ValueError(f'agents[{index}]: ID "{agent.id}" is used twice. Change one.')
            seen.add(folded(agent.id))
        return self

    @classmethod
    def of(cls, written: "Catalog | Json | None") -> "Catalog":
        return written if isinstance(written, Catalog) else cls.model_validate(written or {"agents": []})

    @cached_property
    def _by_id(self) -> dict[str, Agent]:
        return {folded(agent.id): agent for agent in self.agents}

    def find(self, agent_id: object) -> Agent | None:
        return None if agent_id is None else self._by_id.get(folded(agent_id))

    def is_manager(self, agent_id: object) -> bool:
        return same_id(agent_id, self.conversation_manager_id)


class Roster:
    """What routers and labels may call an agent, and what they say for none."""

    def __init__(self, catalog: Catalog, none_labels: Iterable[str]) -> None:
        self._catalog = catalog
        self._none_labels = frozenset(map(folded, none_labels))
        self._ids_by_name: dict[str, list[str]] = defaultdict(list)
        for agent in catalog.agents:
            self._ids_by_name[folded(agent.name)].append(agent.id)
        self._aliases: dict[str, str] = {}

    def with_aliases(self, ids_by_name: Mapping[str, str]) -> "Roster":
        """A copy that also knows these names, where the catalog does not."""
        roster = copy(self)
        roster._aliases = {folded(name): agent_id for name, agent_id in ids_by_name.items()}
        return roster

    def id_of(self, name: str) -> str | None:
        """The id of the agent with this id or name. Raises ValueError for a name that several agents share."""
        if agent := self._catalog.find(name):
            return agent.id
        if self._catalog.is_manager(name):
            return name
        ids = self._ids_by_name.get(folded(name), [])
        if len(ids) > 1:
            raise ValueError(f'"{name}" is the name of both {ids[0]} and {ids[1]} (give the ID)')
        return ids[0] if ids else self._aliases.get(folded(name))

    def means_none(self, name: str | None) -> bool:
        return name is None or (folded(name) in self._none_labels and not self.id_of(name))
