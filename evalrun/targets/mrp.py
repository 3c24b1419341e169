"""An MRP-VM server: a fresh session for each trial, with the story loaded into its workspace."""

import asyncio
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, digest, encode, to_text
from evalrun.base.text import excerpt
from evalrun.contracts.http import Response
from evalrun.contracts.requests import Request
from evalrun.contracts.target import Readiness, TargetContext
from evalrun.records.cell_config import CellConfig
from evalrun.replies.usage import read_usage, token_count
from evalrun.runtime.log import TrialLog
from evalrun.targets.served import ServedSpec, ServedTarget
from evalrun.transport.urls import expanded_headers

_WIRE_NAMES = {
    "plannerPlugin": "planner_plugin",
    "seedDetectorPlugin": "seed_detector_plugin",
    "kbPlugin": "kb_plugin",
    "goalSolverPlugin": "goal_solver_plugin",
}
_CLEAN_UP_S = 5.0


class MrpTarget(ServedTarget):
    """An MRP-VM server."""

    name = "mrp"
    serves = frozenset({"question"})
    spec_model = ServedSpec

    def __init__(self, spec: ServedSpec, context: TargetContext) -> None:
        super().__init__(spec, context)
        self.url = self.url.rstrip("/")
        self.ready_url = self.ready_url or f"{self.url}/health"
        self.ready_headers = expanded_headers(spec.headers, context.services.variables, f"{context.place}.headers")
        self._headers = {"content-type": "application/json"} | self.ready_headers
        self._open_sessions: set[str] = set()
        self._deletions: set[asyncio.Task[bool]] = set()

    def check(self, cell: CellConfig) -> Readiness:
        sent = digest({key: cell.get(key) for key in (*_WIRE_NAMES, "modelId")})
        return Readiness(sent=sent, placeholders=("input", "story", "sessionId"))

    async def __aexit__(self, *exception: object) -> None:
        for session in list(self._open_sessions):
            self._delete(session)
        await asyncio.gather(*self._deletions)

    async def respond(self, request: Request, log: TrialLog) -> Json:
        pins = {wire: request.cell[key] for key, wire in _WIRE_NAMES.items() if key in request.cell}
        session = log.session.state if log.session else None
        goes_on = False
        try:
            if session is None:
                with log.paused():
                    session = await self._open(pins, log)
                    if request.story:
                        await self._load_story(_path_of(session), request, log)
            # On the session the pins are only preferences, so the chat repeats them.
            chat = {"session_id": session, "messages": [{"role": "user", "content": request.input}], **pins}
            if "modelId" in request.cell:
                chat["model"] = request.cell["modelId"]
            log.trace.append({"stage": "http", "url": "/chat/completions", "request": chat})
            reply = await self._post("/chat/completions", chat, log, may_repeat=self.may_repeat(log))
            output = self._read(reply, request.cell, log)
            if log.session:
                log.session.state = session
                goes_on = log.session.turn < log.session.length
            return output
        finally:
            if session and not goes_on:
                self._delete(session)

    async def _open(self, pins: Json, log: TrialLog) -> str:
        session = (await self._post("/sessions", pins, log)).get("session_id")
        if not isinstance(session, str):
            raise TrialError("POST /sessions gave no session_id. Is this an MRP-VM server?")
        self._open_sessions.add(session)
        return session

    def _delete(self, session: str) -> None:
        """In a task of its own, so that it outlives a time-out or Ctrl-C and adds to no latency."""
        self._open_sessions.discard(session)
        url = self.url + _path_of(session)
        deletion = asyncio.create_task(self.endpoint.probe("DELETE", url, self.ready_headers, _CLEAN_UP_S))
        self._deletions.add(deletion)
        deletion.add_done_callback(self._deletions.discard)

    async def _post(self, path: str, body: Json, log: TrialLog, *, may_repeat: bool = True) -> Json:
        url, retries = self.url + path, self.spec.retries
        response = await self.endpoint_for(log.cell).send(
            "POST", url, self._headers, encode(body), log, _is_permanent, retries=retries, may_repeat=may_repeat
        )
        document = response.json()
        if not isinstance(document, dict):
            raise TrialError(f"POST {path} did not give an object: {excerpt(response.text)}")
        return document

    async def _load_story(self, session_path: str, request: Request, log: TrialLog) -> None:
        detector = self.context.data.get("ingestSeedDetectorPlugin") or request.cell.get("seedDetectorPlugin")
        source = {"name": "story.nl", "content": request.story, "seed_detector_plugin": detector or "sd-symbolic"}
        if not (await self._post(f"{session_path}/workspace/sources", source, log)).get("unitCount"):
            raise TrialError(
                f"the server made no units of the story (unitCount 0) with {source['seed_detector_plugin']}. "
                'Give the server that detector\'s model, or set "ingestSeedDetectorPlugin": "sd-symbolic".'
            )

    def _read(self, body: Json, cell: CellConfig, log: TrialLog) -> Json:
        log.ran.update({key: body[wire] for key, wire in _WIRE_NAMES.items() if body.get(wire)})
        stages = _objects(body.get("execution_trace"), "stages")
        log.trace += [_attempt(stage) for stage in stages]
        if stages:
            calls = sum(token_count(stage.get("llmCalls")) or 0 for stage in stages)
            log.model_calls = (log.model_calls or 0) + calls
        if usage := read_usage(body.get("usage")):
            self.context.services.models.account(None, usage, log)

        groups = _objects(body.get("response_document"), "groups")
        answers = [to_text(group["answerMarkdown"]) for group in groups if group.get("answerMarkdown") is not None]
        if not answers:
            raise TrialError(f"the reply has no response_document.groups[].answerMarkdown: {excerpt(to_text(body))}")
        output = {
            "answer": "\n\n".join(answers),
            "context": list(dict.fromkeys(_passages(groups))),
            "intents": [to_text(group["intent"]) for group in groups if group.get("intent")],
        }
        for key in _WIRE_NAMES:
            if key in cell and log.ran.get(key) != cell[key]:
                raise TrialError(f"the cell pins {cell[key]}, but the server ran {log.ran.get(key) or 'none'}", output)
        return output


def _path_of(session: str) -> str:
    return f"/sessions/{quote(session, safe='')}"


def _objects(holder: Any, key: str) -> list[Json]:
    items = holder.get(key) if isinstance(holder, dict) else None
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _passages(groups: list[Json]) -> Iterator[str]:
    """currentTurnContext echoes the question, so it is no context."""
    for group in groups:
        for source in (*_objects(group, "kbSources"), *_objects(group, "sessionSources")):
            unit = source.get("unit")
            if isinstance(unit, dict):
                yield from (to_text(unit[field]) for field in ("claim", "procedure") if unit.get(field))


def _attempt(stage: Json) -> Json:
    names = {
        "stage": "stage",
        "plugin": "pluginId",
        "outcome": "status",
        "durationMs": "durationMs",
        "modelCalls": "llmCalls",
    }
    return {ours: stage.get(theirs) for ours, theirs in names.items()}


def _is_permanent(response: Response) -> bool:
    """MRP-VM answers a bad plugin or an exhausted stage with a 500 that no retry will change."""
    try:
        code = str(response.json()["error"]["code"])
    except (TrialError, LookupError, TypeError):
        return False
    return any(word in code for word in ("INVALID", "VALIDATION", "EXHAUSTED", "NOT_FOUND"))
