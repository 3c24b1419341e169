"""Real HTTP servers on loopback."""

import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes
    number: int

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    """`body` is bytes, text, a JSON value, or an iterator of bytes to send bit by bit."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


class Server:
    def __init__(self, handler, tls=None):
        self.requests = []
        lock = threading.Lock()
        requests = self.requests

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def respond(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                with lock:
                    requests.append(request := Request(self.command, self.path, headers, body, len(requests)))
                reply = handler(request)
                with suppress(OSError):
                    _send(self, reply if isinstance(reply, Reply) else Reply(reply))

            do_GET = do_POST = do_PUT = do_DELETE = do_CONNECT = respond

            def log_message(self, *arguments):
                pass

        self._server = _QuietServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _QuietServer(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, address):
        pass


def _send(handler, reply):
    body, kind = reply.body, "text/plain; charset=utf-8"
    if isinstance(body, str):
        body = body.encode()
    elif not isinstance(body, bytes) and not hasattr(body, "__next__"):
        body, kind = json.dumps(body).encode(), "application/json"
    length = {"content-length": len(body)} if isinstance(body, bytes) else {"connection": "close"}
    handler.send_response(reply.status)
    for name, value in ({"content-type": kind} | length | reply.headers).items():
        handler.send_header(name, str(value))
    handler.end_headers()
    for chunk in [body] if isinstance(body, bytes) else body:
        handler.wfile.write(chunk)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def completion(content, model="m", finish="stop", usage=(10, 5), **message):
    """An OpenAI-style chat completion."""
    body = {
        "id": "call-1",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [
            {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": content, **message}}
        ],
    }
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    return body
