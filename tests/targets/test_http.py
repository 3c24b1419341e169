import base64
import gzip
import itertools
import socket
import ssl
import sys
import time
from email.utils import formatdate
from urllib.parse import parse_qs, urlsplit

import pytest
import trustme

from evalrun.transport.endpoint import retry_after
from tests.support.project import question, questions, wait_until
from tests.support.server import Reply, completion, free_port

GOOD = {"answer": "Marta"}


def aim(project, server, count=1, **spec):
    project.suite(questions(count))
    project.target(type="http", **{"url": f"{server.url}/ask", "body": {"q": "{{input}}"}} | spec)


def test_values_keep_their_type_are_encoded_for_their_place_and_never_expanded_again(project, serve, monkeypatch):
    monkeypatch.setenv("RAG_TOKEN", "t0ken-{{input}}")
    story, text = 'A {{x}} {# ${HOME} "story"', "a&b=c/d?\r\né {{story}}"
    server = serve(lambda request: {"data": {"text": "Marta"}, "sources": [{"text": "north"}]})
    project.suite(
        [question(text=text, answerMustMention=["Marta"], contextMustMention=["north"])],
        story=story,
        matrix={"params.topK": [3]},
    )
    project.target(
        type="http",
        url=server.url + "/ask/{{caseId}}?q={{input}}",
        headers={"Authorization": "Bearer ${RAG_TOKEN}", "X-Question": "{{input}}"},
        body={
            "q": "{{input}}",
            "doc": "{{ story }}",
            "k": "{{params.topK}}",
            "kb": "{{kbPlugin}}",
            "note": "top {{params.topK}}",
        },
        answer="data.text",
        context="sources[].text",
    )
    assert project.results().statuses == ["passed"]
    (request,) = server.requests
    assert request.json == {"q": text, "doc": story, "k": 3, "kb": None, "note": "top 3"}
    assert urlsplit(request.path).path == "/ask/q1"
    assert parse_qs(urlsplit(request.path).query) == {"q": [text]}
    assert request.headers["authorization"] == "Bearer t0ken-{{input}}"
    assert request.headers["x-question"] == "a&b=c/d?%0D%0A%C3%A9 {{story}}"


def test_a_misspelt_parameter_is_refused(project, serve):
    aim(project, serve(lambda request: GOOD), body={"k": "{{params.topk}}"})
    project.suite(questions(1), matrix={"params.topK": [1, 2]})
    assert project.run("suite").code == 2


def test_a_misspelt_variable_is_an_error_and_an_unset_one_is_null(project, serve):
    aim(project, server := serve(lambda request: GOOD), body={"tenant": "{{vars.tennant}}"})
    misspelt, unset = questions(2)
    project.suite([misspelt | {"vars": {"tenant": "acme"}}, unset | {"vars": {"language": "no"}}])
    assert 'the case sets "tenant"' in project.results().results[0]["reason"]
    assert [request.json for request in server.requests] == [{"tenant": None}]


@pytest.mark.parametrize(
    ("reply", "status", "reason"),
    [
        ({"answer": 0}, "passed", None),
        ("0", "passed", None),
        ("[1] It is 0.", "passed", None),
        ('\n{"question": "0", "answer": null}', "error", "nothing at the path"),
        (b'{"answer": NaN}', "error", "must hold text"),
        (
            Reply(
                gzip.compress(b'{"answer": 0}'),
                headers={"content-encoding": "gzip", "content-type": "application/json"},
            ),
            "passed",
            None,
        ),
        (b'\xef\xbb\xbf{"answer": "0 \\ud800", "x": NaN}', "passed", None),
        ({"answer": None}, "error", 'nothing at the path "answer"'),
        ({"text": "0"}, "error", 'nothing at the path "answer"'),
        (Reply({"answer": "0"}, 500), "error", "HTTP 500"),
        (Reply("<p>0</p>", headers={"content-type": "text/html"}), "error", "not readable JSON"),
        (Reply(b"", 204), "error", "an empty body"),
        (b'{"answer": "0', "error", "not readable JSON"),
        (b"[" * 100 + b"]" * 100, "error", "nested more than 64"),
        (Reply(b"0" * (17 << 20)), "error", "over the limit of 16 MB"),
        (Reply(iter([b'{"answer"']), headers={"content-length": 99}), "error", "broke off"),
        (Reply(b"", 307, {"location": "/ask"}), "error", "redirects more than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_replies(project, serve, reply, status, reason):
    aim(project, serve(lambda request: reply))
    project.suite([question(answerMustMention=["0"])])
    (result,) = project.results("--retries", "0").results
    assert result["status"] == status
    assert result["reason"] is None if reason is None else reason in result["reason"]


@pytest.mark.parametrize("path", ["sources[].text", "@.sources[*].text", "sources[?content].text"])
def test_a_context_path_that_misses_every_item_is_not_an_empty_report(project, serve, path):
    aim(
        project,
        serve(lambda request: GOOD | {"sources": [{"content": "ferry"}] * request.number}),
        context=path,
    )
    project.suite(questions(2, contextMustNotMention=["ferry"]))
    outcome = project.results("--concurrency", "1")
    assert outcome.statuses == ["passed", "error"]
    assert path in outcome.results[1]["reason"]


def test_half_a_chat_reply_is_no_answer(project, serve):
    aim(project, serve(lambda request: completion("Marta", finish="length")), answer="choices[0].message.content")
    assert "cut off" in project.results().results[0]["reason"]


def test_nothing_is_cached_unasked(project, serve):
    aim(project, serve(lambda request: {"answer": "no" if request.number else "Marta"}))
    assert [project.run("suite", "--cache").code for _ in range(2)] == [0, 1]


def test_a_retry_waits_as_asked_and_the_wait_is_not_latency(project, serve):
    arrivals = []

    def handler(request):
        arrivals.append(time.monotonic())
        return GOOD if request.number else Reply("slow down", 429, {"Retry-After": 1})

    aim(project, serve(handler))
    started = time.monotonic()
    (result,) = project.results().results
    assert result["status"] == "passed"
    assert result["durationMs"] + 990 <= (time.monotonic() - started) * 1000
    assert arrivals[1] - arrivals[0] >= 0.99


def test_retry_after_forms():
    assert retry_after({"retry-after-ms": "250", "retry-after": "9"}) == 0.25
    assert retry_after({"retry-after": formatdate(time.time() + 600, usegmt=True)}) == pytest.approx(600, abs=30)
    assert [retry_after({"retry-after": value}) for value in ("soon", "nan", "-1", "")] == [None] * 4


@pytest.mark.parametrize(
    ("reply", "flags", "requests"),
    [
        (Reply("", 429, {"Retry-After": 86400}), [], 3),
        (Reply("", 503), ["--retries", "0"], 3),
        (Reply("", 503, {"retry-after-ms": 1}), [], 9),
        (Reply("", 400), [], 3),
    ],
)
def test_what_is_retried(project, serve, reply, flags, requests):
    aim(project, server := serve(lambda request: reply), 3)
    assert project.results(*flags).statuses == ["error"] * 3
    assert len(server.requests) == requests


@pytest.mark.parametrize("reply", [Reply("bad key", 401), Reply({"error": {"code": "insufficient_quota"}}, 429)])
def test_a_fault_that_will_not_mend_ends_the_rest_and_the_run_can_be_resumed(project, serve, reply):
    replies = [reply]
    aim(project, server := serve(lambda request: replies[-1]), 100)
    outcome = project.results()
    assert outcome.code == 3
    assert len(server.requests) < 15
    assert all(f"HTTP {reply.status}" in result["reason"] for result in outcome.results)
    replies.append(GOOD)
    assert project.run("suite", "--resume", "latest").code == 0


def test_a_closed_port(project):
    project.suite(questions(1000))
    project.target(type="http", url=f"http://127.0.0.1:{free_port()}/")
    outcome = project.results("--retries", "0")
    assert outcome.code == 3
    assert all("connection refused" in result["reason"] for result in outcome.results)
    assert sum("not sent" in result["reason"] for result in outcome.results) > 980


def test_a_reply_that_drips_for_ever_times_out_alone(project, serve):
    drip = (time.sleep(0.02) or b" " for _ in itertools.count())
    aim(project, serve(lambda request: Reply(drip) if "1" in request.json["q"] else GOOD), 3)
    assert project.results("--timeout", "1s").statuses == ["passed", "timeout", "passed"]


def test_requests_per_minute_spaces_requests_without_using_up_the_time_limit(project, serve):
    arrivals = []
    aim(project, serve(lambda request: arrivals.append(time.monotonic()) or GOOD), 8, requestsPerMinute=300)
    started = time.monotonic()
    assert project.results("--timeout", "1s").statuses == ["passed"] * 8
    assert max(arrivals) - started >= 1.39


def test_an_echoed_secret_reaches_no_file_and_no_stream(project, serve, monkeypatch):
    secret = "s3cr/et+v@lue-0123456789"
    monkeypatch.setenv("RAG", secret)

    def echo(request):
        said = f"{'x' * 270} {request.headers['authorization']} {request.path}"
        return Reply({"error": said}, 401) if request.number % 2 else {"answer": said}

    server = serve(echo)
    aim(
        project,
        server,
        4,
        url=server.url + "/?key=${RAG}",
        headers={"Authorization": "Bearer ${RAG}"},
        body={"key": "${RAG}"},
    )
    formats = [word for name in ("json", "junit", "markdown", "csv") for word in (f"--{name}", f"out.{name}")]
    outcome = project.run("suite", "--verbose", *formats)
    assert server.requests[0].headers["authorization"] == f"Bearer {secret}"
    written = b"".join(path.read_bytes() for path in project.root.rglob("*") if path.is_file())
    assert b"${RAG}" in (project.root / "out.json").read_bytes()
    assert b"s3cr" not in written + outcome.text.encode()


def test_a_redirect_carries_no_credentials_to_another_host(project, serve):
    other = serve(lambda request: GOOD)
    first = serve(lambda request: Reply("", 307, {"location": other.url if request.number else "/moved"}))
    aim(project, first, headers={"X-Api-Key": "hunter22"})
    assert project.results().statuses == ["passed"]
    assert first.requests[1].headers["x-api-key"] == "hunter22"
    assert "x-api-key" not in other.requests[0].headers
    assert other.requests[0].json == {"q": "Question 0?"}


def test_credentials_in_the_address(project, serve):
    server = serve(lambda request: {"answer": request.headers["authorization"]})
    aim(project, server, url=server.url.replace("//", "//ann:open-sesame@"))
    outcome = project.results()
    assert base64.b64decode(server.requests[0].headers["authorization"].split()[1]) == b"ann:open-sesame"
    assert outcome.results[0]["output"]["answer"] == "Basic [secret]"


def test_proxies(project, serve, monkeypatch):
    proxy, origin = serve(lambda request: GOOD), serve(lambda request: GOOD)
    aim(project, origin)
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    assert project.run("suite").code == 0
    assert [request.path for request in proxy.requests] == [f"{origin.url}/ask"]
    assert origin.requests == []
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert project.run("suite").code == 0
    assert len(proxy.requests) == 1
    assert len(origin.requests) == 1


def test_a_private_ca(project, serve, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    aim(project, serve(lambda request: GOOD, tls=context))
    assert "SSL_CERT_FILE" in project.results().results[0]["reason"]
    monkeypatch.setenv("SSL_CERT_FILE", str(project.write("ca.pem", authority.cert_pem.bytes())))
    assert project.results().statuses == ["passed"]


def test_a_private_ca_and_a_proxy_may_be_named_in_dotenv(project, serve, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    aim(project, serve(lambda request: GOOD, tls=context))
    project.write(".env", "SSL_CERT_FILE=ca.pem")
    assert "SSL_CERT_FILE: cannot read" in project.results().results[0]["reason"]
    project.write("ca.pem", authority.cert_pem.bytes())
    assert project.results().statuses == ["passed"]

    proxy = serve(lambda request: GOOD)
    aim(project, serve(lambda request: Reply("", 404)))
    project.write(".env", f"HTTP_PROXY={proxy.url}")
    assert project.results().statuses == ["passed"]


def test_a_server_that_was_given_up_on_gets_a_new_chance_with_the_next_set_up(project, serve):
    server = serve(lambda request: GOOD if request.json["params"]["index"] else Reply("no index", 401))
    aim(project, server, body={"params": "{{params}}"}, setup=["echo", "{{params.index}}"])
    project.suite(questions(6), matrix={"params.index": [0, 1]})
    assert project.results("--concurrency", "1").statuses == ["error"] * 6 + ["passed"] * 6


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_server_is_started_for_the_suite_and_always_stopped(project):
    port = free_port()
    project.write("site/ask.json", GOOD)
    project.suite(questions(2))
    start = [sys.executable, "-m", "http.server", port, "--bind", "127.0.0.1", "--directory", "site"]
    home = f"http://127.0.0.1:{port}/"
    project.target(type="http", method="GET", url=f"{home}ask.json", start=start, readyUrl=home)
    assert project.results().statuses == ["passed", "passed"]
    assert not is_listening(port)

    process = project.start("suite", "--delay", "10m")
    wait_until(lambda: is_listening(port))
    process.kill()
    wait_until(lambda: not is_listening(port))


def test_a_server_that_dies_at_the_start_says_why(project):
    project.suite(questions(1))
    project.target(
        type="http", url=f"http://127.0.0.1:{free_port()}/", start=[sys.executable, "-c", "exit('no index')"]
    )
    outcome = project.results()
    assert outcome.code == 3
    assert "exited with code 1 before it was ready: no index" in outcome.results[0]["reason"]


def test_a_server_left_over_on_the_port_is_not_measured(project, serve):
    aim(project, server := serve(lambda request: GOOD), start=[sys.executable, "-c", "pass"], readyUrl=server.url)
    assert "something already answers" in project.results().results[0]["reason"]


def test_what_stands_under_a_credentials_key_is_a_secret(project, serve, monkeypatch):
    monkeypatch.setenv("PW", "hunter2")
    body = {"api_key": "sk-live-literal", "logins": [{"password": "${PW}"}], "keyword": "lighthouse"}
    aim(project, serve(lambda request: GOOD), body=body)
    sent = project.results().results[0]["trace"][0]["request"]
    assert sent == {"api_key": "[secret]", "logins": [{"password": "${PW}"}], "keyword": "lighthouse"}
