"""Reads a reply as a target would, with no run around it."""

import json
from types import SimpleNamespace

from evalrun.contracts.http import Response
from evalrun.records.cell_config import CellConfig
from evalrun.replies.answers import read_answer
from evalrun.replies.incoming import IncomingReply
from evalrun.replies.objects import plain_reply
from evalrun.replies.reader import ReplyReader
from evalrun.replies.streams import read_yielded
from evalrun.runtime.log import TrialLog
from evalrun.targets.http import HttpSpec
from evalrun.targets.python import PythonSpec


def _reader(spec, kind="question"):
    models = SimpleNamespace(account=lambda *call: None, price=lambda *call: None)
    services = SimpleNamespace(models=models, warn_once=lambda note: None)
    return ReplyReader(spec, SimpleNamespace(request_kind=kind, place="t", services=services))


def _python_reader(settings):
    return _reader(PythonSpec.model_validate({"type": "python", "call": "a:b", **settings}))


def new_log():
    return TrialLog(CellConfig())


def returned(value, log=None, **settings):
    """The output for what a Python function returned."""
    return read_answer(_python_reader(settings).read(plain_reply(value), log or new_log()))


def yielded(values, log=None, **settings):
    """The output for what a Python generator yielded."""
    timed = [(0.0, plain_reply(value)) for value in values]
    return read_answer(read_yielded(timed, None, _python_reader(settings), log or new_log()))


def sent(document, log=None, **settings):
    """The output for an HTTP body of one JSON document."""
    return received([json.dumps(document).encode()], log=log, **settings)


def streamed(events, log=None, **settings):
    """The output for server-sent events. Each is its data, or a pair of its name and its data."""
    frames = []
    for event in events:
        name, data = event if isinstance(event, tuple) else (None, event)
        frames.append(f"event: {name}\n" if name else "")
        frames.append(f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n")
    return received(["".join(frames).encode()], "text/event-stream", log, **settings)


def received(chunks, label="application/json", log=None, kind="question", **settings):
    """The output for an HTTP body that came in these chunks."""
    reader = _reader(HttpSpec.model_validate({"type": "http", "url": "http://h/", **settings}), kind)
    reply, headers, taken = IncomingReply(reader, log or TrialLog(CellConfig())), {"content-type": label}, []
    listener = reply.begin(headers)
    for chunk in filter(None, chunks):
        taken.append(chunk)
        if listener.feed(chunk):
            break
    reply.finish(Response(200, headers, b"".join(taken)))
    return read_answer(reply.output) if kind == "question" else reply.output
