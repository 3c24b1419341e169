"""agents.json: the agents that exist, and who may run them."""

from typing import Self

from pydantic import Field, model_validator

from evalrun.base.jsonio import Json
from evalrun.base.schema import Name, Text
from evalrun.drivers.decisions.spelling import AnySpelling


def same_id(first: object, second: object) -> bool:
    if first is None or second is None:
        return False
    return str(first).strip().casefold() == str(second).strip().casefold()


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
            if agent.id.casefold() in seen:
                raise ValueError(f'agents[{index}]: ID "{agent.id}" is used twice. Change one.')
            seen.add(agent.id.casefold())
        return self

    @classmethod
    def of(cls, written: "Catalog | Json | None") -> "Catalog":
        return written if isinstance(written, Catalog) else cls.model_validate(written or {"agents": []})

    def find(self, agent_id: object) -> Agent | None:
        return next((agent for agent in self.agents if same_id(agent.id, agent_id)), None)

    def is_manager(self, agent_id: object) -> bool:
        return same_id(agent_id, self.conversation_manager_id)
