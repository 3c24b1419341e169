import gzip
import json
import socket
import sys
import threading
from contextlib import suppress

import httpx
import pytest

from evalrun.base.limits import MAX_REPLY_BYTES
from tests.support.project import question
from tests.support.server import Reply
from tests.support.spans import agent, chat, export, flattened, span, tool

JSON = {"content-type": "application/json"}
GZIP = {"content-encoding": "gzip"}
REFUNDS = question(text="refund", tools=["refund"])

INSTRUMENTED = """
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.trace import set_tracer_provider

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    set_tracer_provider(provider)

    def use(name):
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
        provider.get_tracer("app").start_span("tool", attributes=attributes).end()

    async def later(name):
        use(name)
        return "Done."

    def answer(request):
        use("look")
        return later(request.input)
"""


@pytest.fixture
def port(monkeypatch):
    for name in ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        monkeypatch.delenv(name, raising=False)
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture
def post(port):
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, verify=False) as client:

        def send(spans=(), content=None, headers=JSON, path="/v1/traces"):
            return client.post(path, content=content or json.dumps(export(spans)), headers=headers).status_code

        yield send


@pytest.fixture
def run(project, serve, port):
    def run(handler, questions=(REFUNDS,), *flags, wait="10s"):
        project.suite(list(questions))
        body = {"q": "{{input}}", "session": "{{sessionId}}"}
        project.target(type="http", url=serve(handler).url, body=body, traces={"port": port, "wait": wait})
        return project.results(*flags)

    return run


def spans_for(request, *roots):
    _, trace, parent, _ = request.headers["traceparent"].split("-")
    roots = roots or [span("POST", {}, agent("billing", tool(request.json["q"]), chat("Done.")))]
    return flattened(*roots, trace=trace, parent=parent)


def tools(output):
    return [step["name"] for step in output["steps"] if step["kind"] == "tool"]


def test_each_trial_and_turn_gets_its_own_spans_and_their_cost(run, post):
    def service(request):
        post(content=gzip.compress(json.dumps(export(spans_for(request))).encode()), headers=JSON | GZIP)
        return {"answer": "Done."}

    turns = [{"input": name, "expected": {"tools": [name], "agent": "billing"}} for name in ("look", "pay")]
    outcome = run(service, [REFUNDS, {"id": "session", "turns": turns}])
    assert outcome.statuses == ["passed", "passed"]
    single, session = outcome.results
    assert tools(single["output"]) == ["refund"]
    assert [tools(turn) for turn in session["output"]["turns"]] == [["look"], ["pay"]]
    assert [step["turn"] for step in session["output"]["steps"]] == [1, 1, 2, 2]
    assert session["usage"] == {"inputTokens": 200, "outputTokens": 20}
    assert session["costUsd"] == pytest.approx(2 * single["costUsd"])


def test_the_wait_is_outside_the_slot_the_time_limit_and_the_latency(run, post):
    batch = []

    def service(request):
        batch.extend(spans_for(request))
        if request.number == 2:
            threading.Timer(1.1, post, [batch]).start()
        return {"answer": "Done."}

    outcome = run(service, [REFUNDS], "--repeats", 3, "--concurrency", 1, "--timeout", "1s")
    assert outcome.statuses == ["passed"] * 3
    assert max(result["durationMs"] for result in outcome.results) < 1000


def test_a_whole_tree_without_the_answer_waits_for_the_rest(run, post):
    def service(request):
        spans = spans_for(request, agent("router", chat("billing")), agent("billing", tool("refund"), chat("Done.")))
        post(spans[:2])
        threading.Timer(0.1, post, [spans[2:]]).start()
        return {"answer": "Done."}

    assert run(service).statuses == ["passed"]


@pytest.mark.parametrize(
    ("sent", "remedy"),
    [
        (lambda request: [], "exporter at http://127.0.0.1:"),
        (lambda request: flattened(chat("Done.")), 'the trace that "traceparent" names'),
        (lambda request: spans_for(request)[:-1], "only a part of the trace"),
        (lambda request: spans_for(request, span("POST")), "Instrument the framework"),
    ],
)
def test_missing_spans_are_an_error_with_the_remedy(run, post, sent, remedy):
    def service(request):
        post(sent(request))
        return {"answer": "Done."}

    outcome = run(service, [question(forbiddenTools=["delete"])], wait="20ms")
    assert outcome.code == 3
    (result,) = outcome.results
    assert result["failedStage"] == "call"
    assert remedy in result["reason"]
    assert result["output"]["answer"] == "Done."


def test_a_failed_call_keeps_the_steps_that_had_come(run, post):
    def service(request):
        post(spans_for(request))
        return Reply("broken", 500)

    (result,) = run(service, wait="50ms").results
    assert "500" in result["reason"]
    assert tools(result["output"]) == ["refund"]


def test_bad_exports_are_refused_with_a_warning_and_the_rest_still_count(run, post):
    statuses = []

    def service(request):
        statuses.append(post(content=gzip.compress(b" " * (MAX_REPLY_BYTES + 1), 1), headers=JSON | GZIP))
        statuses.append(post(content=b"{"))
        statuses.append(post(content=b"\xff\xff", headers={"content-type": "application/x-protobuf"}))
        statuses.append(post(content=b"not packed", headers=JSON | GZIP))
        statuses.append(post(headers={"content-type": "text/plain"}))
        statuses.append(post(path="/"))
        statuses.append(post(path="/v1/metrics"))
        post(spans_for(request))
        return {"answer": "Done."}

    outcome = run(service)
    assert statuses == [413, 400, 400, 400, 415, 404, 200]
    assert outcome.statuses == ["passed"]
    assert "an export of spans was refused" in outcome.text


@pytest.mark.parametrize("spoilt", [lambda text: text[:-1], lambda text: text + " " * MAX_REPLY_BYTES])
def test_a_trace_that_lost_spans_in_a_refused_export_is_an_error(run, post, spoilt):
    def service(request):
        deletion, *rest = spans_for(request)
        with suppress(httpx.TransportError):
            post(content=spoilt(json.dumps(export([deletion]))))
        post(rest)
        return {"answer": "Done."}

    (result,) = run(service, [question(text="delete", forbiddenTools=["delete"])]).results
    assert result["status"] == "error"
    assert "some of its spans may be lost" in result["reason"]


def test_a_python_target_needs_only_opentelemetrys_own_exporter(project, port):
    project.write("app.py", INSTRUMENTED)
    project.target(type="python", call="app:answer", traces={"port": port})
    project.suite([question(name, name, tools=[name]) for name in ("pay", "refund")])
    assert [tools(result["output"]) for result in project.results().results] == [["look", "pay"], ["look", "refund"]]


def test_a_command_finds_its_trace_and_the_receiver_in_its_environment(project, port):
    project.write("spans.json", export(flattened(span("main", {}, tool("refund")), trace="TRACE", parent="PARENT")))
    project.write(
        "agent.py",
        """
        import os, urllib.request
        _, trace, parent, _ = os.environ["TRACEPARENT"].split("-")
        spans = open("spans.json").read().replace("TRACE", trace).replace("PARENT", parent).encode()
        url = os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]
        urllib.request.urlopen(urllib.request.Request(url, spans, {"content-type": "application/json"}))
        print("Done.")
        """,
    )
    project.target(type="command", run=[sys.executable, "-S", "agent.py"], traces={"port": port})
    project.suite([REFUNDS])
    assert project.results().statuses == ["passed"]


def never_called(request):
    raise AssertionError("no call was to be made")


def test_a_port_in_use_is_refused_before_any_call(run, port):
    with socket.create_server(("127.0.0.1", port)):
        outcome = run(never_called)
    assert outcome.code == 2
    assert f"traces.port: cannot listen on port {port}" in outcome.text


def test_a_missing_extra_is_refused_before_any_call(run, monkeypatch):
    monkeypatch.setattr("evalrun.targets.live_traces.find_spec", lambda name: None)
    outcome = run(never_called)
    assert outcome.code == 2
    assert "needs the otel extra" in outcome.text


def test_a_scheduler_is_refused_before_any_call(run):
    outcome = run(never_called, [REFUNDS], "--scheduler", "local")
    assert outcome.code == 2
    assert "Run without --scheduler" in outcome.text


def test_a_target_without_traces_is_sent_no_traceparent(project, serve):
    server = serve(lambda request: {"answer": "Marta"})
    project.suite([question()])
    project.target(type="http", url=server.url)
    assert project.results().code == 0
    assert "traceparent" not in server.requests[0].headers
