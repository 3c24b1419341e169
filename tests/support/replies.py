"""Reads a reply as a target would, with no run around it."""

from types import SimpleNamespace

from evalrun.contracts.http import Response
from evalrun.records.cell_config import CellConfig
from evalrun.replies.answers import read_answer
from evalrun.replies.incoming import IncomingReply
from evalrun.replies.objects import plain_reply
from evalrun.replies.reader import ReplyReader
from evalrun.runtime.log import TrialLog
from evalrun.targets.http import HttpSpec
from evalrun.targets.python import PythonSpec


def _reader(spec):
    models = SimpleNamespace(account=lambda *call: None, price=lambda *call: None)
    services = SimpleNamespace(models=models, hosting=SimpleNamespace(warn_once=lambda note: None))
    return ReplyReader(spec, SimpleNamespace(request_kind="question", place="t", services=services))


def returned(value, **settings):
    """The output for what a Python function returned."""
    reader = _reader(PythonSpec.model_validate({"type": "python", "call": "a:b", **settings}))
    return read_answer(reader.read(plain_reply(value), TrialLog(CellConfig())))


def received(chunks, label="application/json", log=None, **settings):
    """The output for an HTTP body that came in these chunks."""
    reader = _reader(HttpSpec.model_validate({"type": "http", "url": "http://h/", **settings}))
    reply, headers, taken = IncomingReply(reader, log or TrialLog(CellConfig())), {"content-type": label}, []
    listener = reply.begin(headers)
    for chunk in filter(None, chunks):
        taken.append(chunk)
        if listener.feed(chunk):
            break
    reply.finish(Response(200, headers, b"".join(taken)))
    return read_answer(reply.output)
