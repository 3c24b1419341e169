"""Builds the routing decision. Production can import this, so that the eval sends what it sends."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, field_validator

from evalrun.base.errors import NothingToDecide
from evalrun.base.jsonio import Json
from evalrun.base.schema import Name, Text
from evalrun.contracts.requests import Decision, Option, Question
from evalrun.drivers.decisions.catalog import Catalog, same_id
from evalrun.drivers.decisions.specs import AnySpelling, OneSpelling, PointSpec

SOMEONE_ELSE = "someone-else"
_RECENT_TURNS = 6
_TURN_LENGTH = 150
_MESSAGE_LENGTH = 1000
_MOST_VERSIONS = 20


class Speaker(OneSpelling):
    id: Name
    name: Text = ""
    description: Text = ""


class Turn(OneSpelling):
    id: Text | None = None
    role: str
    message: Text = ""
    agent_id: Text | None = None
    agent_name: Text = ""

    @field_validator("role")
    @classmethod
    def _is_known(cls, role: str) -> str:
        if (known := {"user": "User", "ai": "AI", "assistant": "AI"}.get(role.strip().casefold())) is None:
            raise ValueError(f'must be "User" or "AI", not "{role}".')
        return known


class Version(AnySpelling):
    id: Name = Field(alias="versionId")
    number: Text = Field(default="", alias="versionNumber")
    name: Text = Field(default="", alias="versionName")


class Artifact(AnySpelling):
    name: Text = Field(default="", alias="artifactName")
    type: Text = Field(default="artifact", alias="artifactType")
    versions: list[Version] = []


class RoutingPoint(PointSpec):
    latest_message: Text
    previous_agent: Speaker
    history: list[Turn] = []
    artifacts: list[Artifact] = []

    @property
    def message(self) -> str:
        return self.latest_message


def build_routing_decision(
    point: Json, agents: Json | Catalog | None = None, cell: Mapping[str, Any] | None = None, *, min_options: int = 2
) -> Decision:
    """`point` is a corpus line and `agents` the catalog; `cell` may set `stateLayout`.

    Raises NothingToDecide when production would make no call.
    """
    parsed, catalog = RoutingPoint.model_validate(point), Catalog.of(agents)
    history = [turn for turn in parsed.history if not same_id(turn.id, parsed.id)]
    if history and history[-1].role == "User" and history[-1].message.strip() == parsed.latest_message.strip():
        history.pop()
    participants = _participants(history, parsed.previous_agent, catalog)
    previous = next((agent for agent in participants if same_id(agent.id, parsed.previous_agent.id)), None)
    if previous is None:
        raise NothingToDecide("the previous agent is not an active participant")
    options = [Option(value=agent.id, description=_introduced(agent)) for agent in participants]
    elsewhere = "Someone else: none of the agents above suits the new message."
    options.append(Option(value=catalog.conversation_manager_id or SOMEONE_ELSE, description=elsewhere))
    if len(options) < min_options:
        raise NothingToDecide(f"there are under {min_options} options")

    questions = {
        "route": Question(type="choice", text="Who should answer the new message?", options=tuple(options)),
        "continues": Question(type="likelihood", text=f"Does the new message continue the work with {previous.name}?"),
    }
    versions = _version_options(parsed.artifacts)
    if versions:
        no_version = Option(value="none", description="The new message is about none of these.")
        text = "Which artifact version is the new message about?"
        questions["artifact"] = Question(type="choice", text=text, options=(*versions, no_version))
    state = {
        "previous_agent": {"name": previous.name, "description": previous.description},
        "recent_conversation": [
            {"speaker": _speaker(turn), "message": " ".join(turn.message.split())[:_TURN_LENGTH]}
            for turn in history[-_RECENT_TURNS:]
        ],
        "previous_agent_artifacts": [version.description for version in versions],
        "latest_user_message": parsed.latest_message.strip()[:_MESSAGE_LENGTH],
    }
    is_structured = cell is not None and cell.get("stateLayout") == "structured"
    return Decision(state if is_structured else _transcript(state), questions)


def _participants(history: list[Turn], previous: Speaker, catalog: Catalog) -> list[Speaker]:
    """The active agents that spoke, newest first, without the manager."""
    found: dict[str, Speaker] = {}
    for turn in reversed(history):
        agent_id = (turn.agent_id or "").strip()
        if turn.role != "AI" or not agent_id or agent_id.casefold() in found or catalog.is_manager(agent_id):
            continue
        listed = catalog.find(agent_id)
        if listed and not listed.is_active:
            continue
        # The catalog knows an agent best, then the point, then the row.
        accounts = [account for account in (listed, previous) if account and same_id(account.id, agent_id)]
        found[agent_id.casefold()] = Speaker(
            id=accounts[0].id if accounts else agent_id,
            name=next((account.name for account in accounts if account.name), turn.agent_name or agent_id),
            description=next((account.description for account in accounts if account.description), ""),
        )
    return list(found.values())


def _introduced(agent: Speaker) -> str:
    return f"{agent.name}: {agent.description}" if agent.description else agent.name


def _speaker(turn: Turn) -> str:
    return "User" if turn.role == "User" else turn.agent_name or turn.agent_id or "AI"


def _version_options(artifacts: list[Artifact]) -> list[Option]:
    options = {}
    for artifact in artifacts:
        for version in artifact.versions:
            which = " ".join(filter(None, ("version", version.number, version.name)))
            options[version.id] = Option(value=version.id, description=f"{artifact.name} ({artifact.type}), {which}")
    return list(options.values())[:_MOST_VERSIONS]


def _transcript(state: Json) -> str:
    lines = [f"Previous agent: {state['previous_agent']['name']}", "", "Recent conversation:"]
    lines += [f"{turn['speaker']}: {turn['message']}" for turn in state["recent_conversation"]]
    if state["previous_agent_artifacts"]:
        lines += ["", "Its artifacts:", *(f"- {artifact}" for artifact in state["previous_agent_artifacts"])]
    return "\n".join([*lines, "", "New message from the user:", state["latest_user_message"]])
