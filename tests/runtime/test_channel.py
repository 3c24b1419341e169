import asyncio
from concurrent.futures import Future

import pytest

from evalrun.base.errors import UsageError
from evalrun.runtime.channel import Channel, RemoteError


def joined(**handlers):
    """The asking end of a channel whose other end has these handlers."""
    asking = Channel(lambda message: serving.receive([message]))
    serving = Channel(lambda message: asking.receive([message]), handlers)
    return asking


def test_replies_find_their_requests_in_any_order():
    work = [Future(), Future()]
    channel = joined(get=work.__getitem__)
    first, second = channel.request("get", 0), channel.request("get", 1)
    work[1].set_result("b")
    assert second.result(0) == "b"
    assert not channel.is_idle
    work[0].set_result("a")
    assert first.result(0) == "a"
    assert channel.is_idle


@pytest.mark.parametrize(
    ("error", "arrives_as"),
    [(UsageError("no"), UsageError), (KeyError("no"), RemoteError), (SystemExit("no"), RemoteError)],
)
def test_whatever_a_handler_raises_is_the_reply(error, arrives_as):
    def plain():
        raise error

    async def later():
        plain()

    async def ask(name):
        await joined(plain=plain, later=later).ask(name)

    for name in ("plain", "later"):
        with pytest.raises(arrives_as, match="no"):
            asyncio.run(ask(name))


def test_closing_fails_the_open_requests_and_later_ones():
    channel = joined(wait=Future)
    before = channel.request("wait")
    channel.close(ConnectionError("gone"))
    for reply in (before, channel.request("wait")):
        with pytest.raises(ConnectionError):
            reply.result(0)
