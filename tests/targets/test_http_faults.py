import asyncio
import base64
import gzip
import sys
import zlib
from pathlib import Path

import httpx
import pytest

from evalrun.base import secrets
from evalrun.contracts.http import Response
from evalrun.transport.adapter import AiohttpTransport, is_exempt
from evalrun.transport.endpoint import is_lasting
from evalrun.transport.urls import expanded_url, shown_url
from tests.support.project import question, questions
from tests.support.server import Reply, completion, free_port

GOOD = {"answer": "Marta"}
PACKED = gzip.compress(b'{"answer": "Marta"}')


def aim(project, server, count=1, **spec):
    project.suite(questions(count))
    project.target(type="http", **{"url": server.url} | spec)


def test_bodies_and_headers(project, serve):
    def packed(body, encoding="gzip"):
        return Reply(body, headers={"content-encoding": encoding})

    replies = [
        (packed(gzip.compress(b"Mar") + gzip.compress(b"ta")), None),
        (packed(zlib.compress(b"Marta", wbits=-15), "deflate"), None),
        (Reply(GOOD, headers={"x-trace": "x" * 9000}), None),
        (Reply("Marta".encode("utf-16-le"), headers={"content-type": 'Text/Plain; Charset="UTF-16LE"'}), None),
        (packed(PACKED[:-4]), "gzip data broke off"),
        (packed(gzip.compress(b"Marta " * (3 << 20), 1)), "over the limit of 16 MB"),
    ]
    aim(project, serve(lambda request: replies[int(request.json["caseId"][1:])][0]), len(replies))
    for trial, (_, reason) in zip(project.results("--retries", "0").results, replies, strict=True):
        assert trial["status"] == ("error" if reason else "passed")
        assert reason is None or reason in trial["reason"]


def test_an_error_behind_a_200_is_retried_and_every_attempt_is_paid_for(project, serve):
    server = serve(lambda request: completion("Marta", finish="stop" if request.number else "error"))
    aim(project, server, answer="choices[0].message.content", usage="usage")
    (trial,) = project.results().results
    assert trial["status"] == "passed"
    assert trial["usage"]["inputTokens"] == 20


def test_flagged_inputs_do_not_end_the_run_and_a_server_can_forbid_a_retry(project, serve):
    flagged, hopeless = Reply({"error": "input was flagged"}, 403), Reply("", 503, {"x-should-retry": "false"})
    replies = [*[flagged] * 6, hopeless, GOOD]
    aim(project, serve(lambda request: replies[request.number]), 8)
    assert project.results("--concurrency", "1").statuses == [*["error"] * 7, "passed"]


@pytest.mark.parametrize(
    ("status", "said", "has_answered", "lasting"),
    [
        (400, "You have reached your specified API usage limits.", True, True),
        (400, "Your credit balance is too low", True, True),
        (429, '{"code": "project_spend_limit_exceeded"}', True, True),
        (429, "You exceeded your current quota, please check your plan and billing details.", True, False),
        (403, "Forbidden", False, True),
        (403, "Forbidden", True, False),
        (403, "This API key was revoked", True, True),
    ],
)
def test_which_refusals_would_meet_every_request(status, said, has_answered, lasting):
    assert is_lasting(Response(status, {}, said.encode()), has_answered=has_answered) == lasting


def test_a_proxy_that_wants_a_login_ends_the_run(project, serve, monkeypatch):
    proxy = serve(lambda request: Reply("", 407))
    monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//ann:wrong-one@"))
    aim(project, origin := serve(lambda request: GOOD), 20, url=origin.url.replace("http", "https"))
    outcome = project.results("--concurrency", "1")
    assert outcome.code == 3
    assert [request.method for request in proxy.requests] == ["CONNECT"] * 5
    assert base64.b64decode(proxy.requests[0].headers["proxy-authorization"].split()[1]) == b"ann:wrong-one"
    assert "HTTP 407" in outcome.results[-1]["reason"]


def test_a_proxy_for_plain_http_gets_its_login(project, serve, monkeypatch):
    proxy = serve(lambda request: GOOD)
    monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("//", "//ann:right-one@"))
    aim(project, serve(lambda request: GOOD))
    assert project.run("suite").code == 0
    assert base64.b64decode(proxy.requests[0].headers["proxy-authorization"].split()[1]) == b"ann:right-one"


@pytest.mark.parametrize(
    ("url", "no_proxy", "exempt"),
    [
        ("http://127.0.0.5:8000", "127.0.0.0/8", True),
        ("http://127.0.0.5", "localhost,*", True),
        ("http://[::1]:80", "a, [::1]:80", True),
        ("https://api.corp.example", "*.corp.example", True),
        ("https://corp.example", ".CORP.example:443", True),
        ("https://notcorp.example", "corp.example", False),
        ("http://corp.example:81", "corp.example:80,10.0.0.0/8,", False),
    ],
)
def test_no_proxy(url, no_proxy, exempt):
    assert is_exempt(httpx.URL(url), no_proxy) == exempt


def test_the_error_of_a_failed_start_is_found_above_its_stack(project):
    said = "\x1b[31mError: Cannot find module 'x'\x1b[0m\n" + "    at load (loader.js:1)\n" * 9 + "\nNode.js v22"
    project.write("said.txt", said)
    project.suite(questions(1))
    start = [sys.executable, "-c", "exit(open('said.txt').read())"]
    project.target(type="http", url=f"http://127.0.0.1:{free_port()}/", start=start)
    assert "ready: Error: Cannot find module 'x' | at load" in project.results().results[0]["reason"]


def test_a_token_inside_an_address_from_a_variable_reaches_no_file(project, serve, monkeypatch):
    server = serve(
        lambda request: Reply(f"no route {request.path}", 404) if request.number else {"answer": request.path}
    )
    monkeypatch.setenv("RAG_URL", f"{server.url}/webhook/9f2c41d7e0ab?code=Zq%2F81kkPw3x")
    aim(project, server, 2, url="${RAG_URL}")
    outcome = project.run("suite", "--verbose", "--json", "out.json", "--html", "out.html")
    written = b"".join(path.read_bytes() for path in project.root.rglob("*") if path.is_file()) + outcome.text.encode()
    assert b"/webhook/[secret]" in written
    assert b"9f2c41d7e0ab" not in written
    assert b"81kkPw3x" not in written


@pytest.mark.parametrize(
    "address",
    [
        "https://rag-7f3a9c21.example/openai/deployments/text-embedding-3-small/embeddings",
        "http://h/v1beta/models/gemini-2.5-flash:generateContent",
        "http://h/api/2024-10-21/chat-messages",
    ],
)
def test_the_words_of_an_address_are_shown(project, address):
    assert shown_url(expanded_url("${URL}", secrets.Variables({"URL": address}), "t")) == address


def test_the_default_body_has_history_and_vars_only_when_the_case_does(project, serve):
    history = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    aim(project, server := serve(lambda request: GOOD))
    project.suite([question("a"), question("b", "Who?") | {"history": history, "vars": {"n": 1}, "metadata": {"x": 1}}])
    project.run("suite", "--concurrency", "1")
    plain, full = (request.json for request in server.requests)
    assert list(plain) == ["input", "story", "cell", "caseId", "repeat"]
    assert {key: full[key] for key in full.keys() - plain.keys()} == {
        "history": history,
        "messages": [*history, {"role": "user", "content": "Who?"}],
        "vars": {"n": 1},
    }


def test_only_a_case_that_checks_the_answer_needs_one(project, serve):
    aim(project, serve(lambda request: {"hits": [{"text": "north"}, {"body": "ferry"}]}), context="hits[].text")
    cases = [question("a", contextMustMention=["north"]), question("b"), question("c", contextMustNotMention=["ferry"])]
    project.suite(cases)
    outcome = project.results()
    assert outcome.statuses == ["passed", "error", "error"]
    assert 'nothing at the path "answer"' in outcome.results[1]["reason"]


def test_what_came_before_a_break_is_read_even_when_the_break_is_noticed_first(serve):
    url = httpx.URL(serve(lambda request: Reply(iter([b"piece"]), headers={"content-length": 99})).url)

    async def read_late():
        async with AiohttpTransport(url, {}, Path()) as transport:
            chunks = aiter((await transport.handle_async_request(httpx.Request("GET", url))).stream)
            await asyncio.sleep(0.1)
            assert await anext(chunks) == b"piece"
            with pytest.raises(httpx.ReadError):
                await anext(chunks)

    asyncio.run(read_late())
