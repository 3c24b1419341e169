"""A chat endpoint on loopback that costs almost nothing, so that the runner is what gets measured.

usage: server.py DELAY_MS REPLY_BYTES. It prints its port. GET /count gives the requests since the last time.
"""

import asyncio
import json
import sys

import uvloop


def response(document: object) -> bytes:
    body = json.dumps(document).encode()
    return b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body)


def completion(size: int) -> bytes:
    text = "Marta keeps the north light. "
    message = {"role": "assistant", "content": (text * (size // len(text) + 1))[: max(size, len(text))]}
    return response(
        {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 0,
            "model": "bench",
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": 12, "completion_tokens": 7, "total_tokens": 19},
        }
    )


class Chat(asyncio.Protocol):
    served = 0

    def __init__(self, delay_s: float, reply: bytes) -> None:
        self.delay_s, self.reply, self.received = delay_s, reply, b""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self.received += data
        head, ended, body = self.received.partition(b"\r\n\r\n")
        length = int(head.lower().partition(b"content-length:")[2].partition(b"\r")[0] or 0) if ended else 0
        if not ended or len(body) < length:
            return
        self.received = body[length:]
        if head.startswith(b"GET /count"):
            self.transport.write(response(Chat.served))
            Chat.served = 0
        else:
            Chat.served += 1
            asyncio.get_running_loop().call_later(self.delay_s, self.answer)

    def answer(self) -> None:
        if not self.transport.is_closing():
            self.transport.write(self.reply)


async def serve(delay_s: float, reply: bytes) -> None:
    server = await asyncio.get_running_loop().create_server(lambda: Chat(delay_s, reply), "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(float(sys.argv[1]) / 1000, completion(int(sys.argv[2]))))
