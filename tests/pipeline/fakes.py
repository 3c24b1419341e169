"""Services with scripted models, and a short way to put a question through the pipeline."""

import asyncio
import json

import numpy as np

from evalrun.base.errors import Unavailable
from evalrun.contracts.chat import ChatReply
from evalrun.contracts.registry import Registry
from evalrun.pipeline.catalog import register
from evalrun.pipeline.runner import Pipeline
from evalrun.records.cell_config import CellConfig
from evalrun.runtime.log import TrialLog


class ScriptedModels:
    """Gives the replies of each role in turn: text, an object, a ChatReply, or an exception to raise."""

    def __init__(self, **replies):
        self.replies = {role: list(script) for role, script in replies.items()}
        self.calls = []
        self.loops = set()

    def require(self, role, cell):
        if role not in self.replies:
            raise Unavailable(f"no {role} model is configured")
        return {"model": f"{role}-model"}

    async def chat(self, role, request, log):
        self.calls.append((role, request))
        self.loops.add(asyncio.get_running_loop())
        log.add_call(None, None)
        reply = self.replies[role].pop(0)
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, ChatReply):
            return reply
        return ChatReply(text=reply if isinstance(reply, str) else json.dumps(reply))


class SynonymEmbedder:
    """One dimension for each group of words that mean the same, and one for text with none of them."""

    name = "synonyms"

    def __init__(self, *groups):
        self.groups = groups
        self.embedded = []

    async def embed(self, texts, log):
        self.embedded += texts
        rows = [[any(word in text for word in group) for group in self.groups] for text in texts]
        vectors = np.array([[*row, not any(row)] for row in rows], np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class FakeServices:
    def __init__(self, models=None, embedder=None, plugins=()):
        self.models = models or ScriptedModels()
        self._embedder = embedder
        self.registry = Registry()
        register(self.registry)
        for plugin in plugins:
            self.registry.install(plugin, "plugins")

    def embedder(self):
        if self._embedder is None:
            raise Unavailable("no embeddings are configured")
        return self._embedder


def pinned(kb="kb-fast", detector="sd-symbolic", solver="gs-symbolic", **settings):
    return CellConfig(seedDetectorPlugin=detector, kbPlugin=kb, goalSolverPlugin=solver, **settings)


def planned(planner="planner-default", **settings):
    return CellConfig(plannerPlugin=planner, **settings)


async def ready(story, cell, services=None, ingest=None):
    pipeline = Pipeline(story, ingest, services or FakeServices())
    pipeline.unavailable_plugins(cell)
    await pipeline.prepare([cell], TrialLog(cell))
    return pipeline


def ask(story, question, cell=None, services=None, ingest=None):
    """The pipeline's output and the trial's log."""
    log = TrialLog(pinned() if cell is None else cell)

    async def run():
        return await (await ready(story, log.cell, services, ingest)).answer(question, log)

    return asyncio.run(run()), log


def attempts(log, stage):
    return [(entry["plugin"], entry["outcome"]) for entry in log.trace if entry["stage"] == stage]
