"""Makes a routing suite of a chat log that has a row for each message."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from evalrun.base.jsonio import Json, encode, to_text
from evalrun.base.schema import as_text
from evalrun.base.text import excerpt, plural
from evalrun.drivers.decisions.catalog import folded
from evalrun.importers.new_suite import NewSuite, json_lines
from evalrun.importers.source import Source
from evalrun.loading.cell_values import ROLES
from evalrun.loading.column_names import CHAT_LOG

# Each point repeats its history, so a long conversation would otherwise grow with its square.
_MOST_HISTORY = 50
_ROLES = ROLES | {"customer": "user"}


class _Message(NamedTuple):
    place: str
    is_users: bool
    text: str
    agent: str
    """Who wrote it. For a user's message, whom it was sent to, if the log says."""


@dataclass
class RoutingSuite(NewSuite):
    """Its `cases` are points."""

    labels: list[Json] = field(default_factory=list)
    agents: dict[str, str] = field(default_factory=dict)
    """The first spelling of each, by its folded name."""

    def data_files(self) -> tuple[dict[str, Iterable[bytes] | Path], Json]:
        catalog = {"agents": [{"ID": agent, "Name": agent} for agent in self.agents.values()]}
        files: dict[str, Iterable[bytes] | Path] = {
            "corpus.jsonl": json_lines(self.cases.values()),
            "labels.jsonl": json_lines(self.labels),
            "agents.json": [encode(catalog) + b"\n"],
        }
        return files, {"decision": "conversation-routing"}


def read_chat_log(source: Source) -> NewSuite | None:
    """A conversation's rows are in order, but may lie among those of others."""
    header = source.header()
    header.take_chosen({key: name for key, name in source.columns.items() if key in CHAT_LOG})
    for key, names in CHAT_LOG.items():
        # The best name first: a log may have both `agent_id` and `agent_name`.
        for name in names.usual:
            header.take_usual(key, [name])
    if not all(map(header.has, CHAT_LOG)):
        return None
    suite = RoutingSuite("a chat log")
    conversations: dict[str, list[_Message]] = defaultdict(list)
    for place, record in source.records:
        known, _ = header.split(record)
        cells = {key: _text(known.get(key)) for key in CHAT_LOG}
        role = _ROLES.get(cells["role"].casefold())
        if role is None:
            suite.lose(f'a row with the role "{excerpt(cells["role"], 30)}", which is not user or assistant', place)
        elif not cells["conversation"]:
            suite.lose("a row with no conversation", place)
        elif role in ("user", "assistant"):
            agent = cells["agent"] and suite.agents.setdefault(folded(cells["agent"]), cells["agent"])
            conversations[cells["conversation"]].append(_Message(place, role == "user", cells["text"], agent))
    for conversation, messages in conversations.items():
        _add_points(suite, conversation, _with_speakers(messages))
    switches = sum(label["label"] == "switch" for label in suite.labels)
    suite.notes.append(
        f"Each message is labelled by the agent that answered it, which makes {plural(switches, 'label')} a switch. "
        "That is what production did, right or wrong: correct labels.jsonl, and describe the agents in agents.json."
    )
    return suite


def _text(cell: object) -> str:
    return "" if cell is None else to_text(as_text(cell)).strip()


def _with_speakers(messages: Sequence[_Message]) -> list[_Message]:
    """Some logs name the agent on the user's message, and not on the reply."""
    named = []
    addressee = ""
    for message in messages:
        if message.is_users:
            addressee = message.agent
        named.append(message._replace(agent=message.agent or addressee))
    return named


def _add_points(suite: RoutingSuite, conversation: str, messages: Sequence[_Message]) -> None:
    """Of several messages in a row from the user, the last is the one that was routed."""
    previous = None
    for position, message in enumerate(messages):
        if not message.is_users:
            previous = message
            continue
        reply = _last_reply_to(position, messages)
        if previous is None or reply is None:
            continue
        if not (message.text and previous.agent and reply.agent):
            suite.lose("a message with no text, or with no agent on the reply before or after it", message.place)
            continue
        point_id = f"{conversation}-{position + 1}"
        while point_id.casefold() in suite.cases:
            point_id += "+"
        suite.cases[point_id.casefold()] = {
            "id": point_id,
            "conversation_id": conversation,
            "latest_message": message.text,
            "previous_agent": {"id": previous.agent},
            "history": [_history_row(earlier) for earlier in messages[max(position - _MOST_HISTORY, 0) : position]],
        }
        if reply.agent == previous.agent:
            suite.labels.append({"id": point_id, "label": "continue"})
        else:
            suite.labels.append({"id": point_id, "label": "switch", "agentId": reply.agent})


def _last_reply_to(position: int, messages: Sequence[_Message]) -> _Message | None:
    """An agent that says "I will pass you on" is not the one that answered."""
    end = position + 1
    while end < len(messages) and not messages[end].is_users:
        end += 1
    return messages[end - 1] if end > position + 1 else None


def _history_row(message: _Message) -> Json:
    if message.is_users:
        return {"role": "User", "message": message.text}
    return {"role": "AI", "message": message.text, "agent_id": message.agent or None}
