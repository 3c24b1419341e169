import pytest

from evalrun.models.pinning import same_model
from tests.support.project import question, questions
from tests.support.server import Reply, completion

SOLVER = {"label": "c", "seedDetectorPlugin": "sd-symbolic", "kbPlugin": "kb-fast", "goalSolverPlugin": "gs-llm-fast"}
A_CENT_A_CALL = {"inputPricePerMillion": 1000, "outputPricePerMillion": 0}


def configure(project, cell=None, count=1, **models):
    project.suite(
        [question(f"q{number}", f"Who keeps the north light {number}?") for number in range(count)],
        cells=[SOLVER | (cell or {})],
    )
    project.write("evalrun.yaml", {"models": models})


def entry(server, **keys):
    return {"baseUrl": server.url, "model": "m"} | keys


def test_flags_make_a_model_and_the_vendors_key_stays_home(project, serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-only")
    server = serve(lambda request: completion("Marta", model="gpt-4o-mini-2024-07-18", usage=(1000, 10)))
    configure(project, {"temperature": 0, "seed": 7})
    (result,) = project.results("--base-url", f"{server.url}/v1/", "--model", "gpt-4o-mini").results
    (request,) = server.requests
    assert request.path == "/v1/chat/completions"
    assert request.json["temperature"] == 0
    assert request.json["seed"] == 7
    assert "authorization" not in request.headers
    assert result["ran"]["model"] == "gpt-4o-mini-2024-07-18"
    assert result["usage"] == {"inputTokens": 1000, "outputTokens": 10}
    assert result["costUsd"] == pytest.approx(0.000156)
    (call,) = (step for step in result["trace"] if step["stage"] == "model")
    assert call["request"] == request.json
    assert call["id"] == "call-1"


def test_a_key_goes_only_to_the_host_it_was_configured_for(project, serve, monkeypatch):
    own, other = (serve(lambda request: completion("Marta")) for _ in range(2))
    configure(project, default=entry(own, apiKeyEnv="MY_KEY"))
    missing = project.run("suite")
    assert missing.code == 2
    assert "MY_KEY is not set" in missing.text
    assert own.requests == []
    monkeypatch.setenv("MY_KEY", "key-1234")
    assert project.results().metric("costUsd") is None
    project.run("suite", "--base-url", other.url)
    assert own.requests[0].headers["authorization"] == "Bearer key-1234"
    assert "authorization" not in other.requests[0].headers


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ({"choices": []}, "no choices"),
        (completion(None, finish="length"), "cut off"),
        (completion("It is", finish="length"), "cut off"),
        (completion(None, refusal="I will not"), "refused"),
        (completion("", finish="content_filter"), "content filter"),
        (completion("<think>hm</think>"), "empty"),
        (Reply({"error": {"code": 400, "type": "exceed_context_size_error"}}, 400), "exceed_context_size_error"),
    ],
)
def test_no_forbidden_term_check_passes_on_a_broken_reply(project, serve, reply, reason):
    configure(project, default=entry(serve(lambda request: reply)))
    project.suite([question(answerMustNotContain=["maybe"])], cells=[SOLVER])
    (result,) = project.results().results
    assert result["status"] == "error"
    assert reason in result["reason"]


def test_the_output_limit_is_renamed_once_when_the_server_asks(project, serve):
    refusal = Reply({"error": {"message": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'."}}, 400)
    server = serve(lambda request: refusal if "max_tokens" in request.json else completion("Marta"))
    configure(project, count=3, default=entry(server))
    outcome = project.results("--concurrency", "1", "--cache")
    assert outcome.code == 0
    assert len(server.requests) == 4
    assert '"adapted":["max_completion_tokens"]' in outcome.out
    assert project.run("suite", "--cache-only").code == 0


@pytest.mark.parametrize(
    ("answered", "same"),
    [
        ("gpt-4o", True),
        ("gpt-4o-2024-08-06", True),
        ("gpt-4o-20240806", True),
        ("gpt-4o-mini", False),
        ("gpt-4o-mini-2024-07-18", False),
        ("big", True),
    ],
)
def test_same_model(answered, same):
    assert same_model("gpt-4o", answered, ["big"]) == same


@pytest.mark.parametrize(
    ("cell", "status", "model", "failed_over"),
    [
        ({}, "passed", "spare", True),
        ({"failover": False}, "error", None, False),
        ({"modelId": "m"}, "error", None, False),
        ({"modelId": "default", "failover": True}, "passed", "spare", True),
        ({"vendorId": "acme"}, "passed", "spare", False),
        ({"modelId": "elsewhere"}, "skipped", None, False),
    ],
)
def test_pinning_and_failover(project, serve, cell, status, model, failed_over):
    down, spare = serve(lambda request: Reply("down", 503)), serve(lambda request: completion("Marta", model="spare"))
    configure(project, cell, default=entry(down, fallbacks=["b"]), b=entry(spare, model="spare", vendor="acme"))
    outcome = project.results("--retries", "0")
    (result,) = outcome.results
    assert result["status"] == status
    assert result["ran"]["model"] == model
    assert result["ran"]["failedOver"] == failed_over
    assert outcome.code == (0 if status == "passed" else 3)


@pytest.mark.parametrize(("aliases", "status"), [([], "error"), (["their-name"], "passed")])
def test_a_server_that_answers_with_another_model(project, serve, aliases, status):
    configure(
        project,
        {"modelId": "m"},
        default=entry(serve(lambda request: completion("Marta", model="their-name")), aliases=aliases),
    )
    (result,) = project.results().results
    assert result["status"] == status
    assert result["ran"]["failedOver"] == (status == "error")


@pytest.mark.parametrize(
    ("pin", "statuses"),
    [
        ("big", ["passed", "passed", "error"]),
        ("m", ["passed", "passed", "error"]),
        ("other", ["error", "error", "passed"]),
    ],
)
def test_a_target_that_names_its_model_is_held_to_the_pin(project, serve, pin, statuses):
    names = ["m-2025-01-31", "their-name", "other"]
    server = serve(lambda request: completion("Marta", model=names[request.number]))
    project.suite(questions(3), cells=[{"modelId": pin}])
    models = {"big": entry(server, aliases=["their-name"])}
    project.target({"models": models}, type="http", url=server.url, body={"q": "{{input}}"}, model="model")
    assert project.results("--concurrency", "1").statuses == statuses


def test_a_planner_does_not_hide_a_dead_model(project, serve):
    configure(project, default=entry(serve(lambda request: Reply("down", 500))))
    project.suite([question()])
    assert project.results("--planner-plugin", "planner-depth", "--retries", "0").statuses == ["error"]


def test_the_cache_keeps_repeats_apart_and_its_trials_measure_no_latency(project, serve):
    server = serve(lambda request: completion("no" if request.number % 2 else "Marta"))
    configure(project, default=entry(server, pricing=A_CENT_A_CALL))
    assert "not in the cache" in project.results("--cache-only").results[0]["reason"]
    first, second = (project.results("--cache", "--repeats", "4") for _ in range(2))
    assert len(server.requests) == 4
    assert first.metric("passRate") == 0.5
    assert first.cell()["flaky"] == ["q0"]
    assert second.statuses == first.statuses
    assert all(result["cached"] for result in second.results)
    assert first.metric("costUsd") == pytest.approx(0.04)
    assert second.metric("costUsd") == 0
    assert second.metric("latencyP50Ms") is None
    assert project.run("suite", "--cache", "--no-gate", "--max", "latencyP95Ms=9000").code == 3
    project.run("suite")
    assert len(server.requests) == 5


def test_errors_are_not_cached(project, serve):
    configure(project, default=entry(serve(lambda request: completion("Marta" if request.number else None))))
    assert project.run("suite", "--cache").code == 3
    assert project.run("suite", "--cache").code == 0


def test_an_unreadable_reply_is_cached_only_if_its_trial_got_past_it(project, serve):
    configure(project, default=entry(server := serve(lambda request: completion("No JSON", finish="length"))))
    project.suite([question()])
    for cell, second_run_calls in (("llm-deep-thinkingdb", 1), ("planner-depth (auto)", 0)):
        project.run("suite", "--cache", "--combo", cell)
        server.requests.clear()
        project.run("suite", "--cache", "--combo", cell)
        assert len(server.requests) == second_run_calls


def test_max_cost_stops_the_run_and_keeps_what_finished(project, serve):
    server = serve(lambda request: completion("Marta"))
    configure(project, count=20, default=entry(server, pricing=A_CENT_A_CALL))
    outcome = project.results("--max-cost", "0.05")
    assert outcome.code == 3
    assert len(server.requests) == 5
    assert outcome.cell()["counts"]["passed"] == 5
    assert {result["skipReason"] for result in outcome.results} == {None, "notRun"}
    assert project.run("suite", "--resume", "latest", "--max-cost", "0.15").code == 0
    assert len(server.requests) == 20


def test_max_cost_does_not_take_unknown_for_free(project, serve):
    server = serve(lambda request: completion("Marta", usage=None))
    configure(project, count=5, default=entry(server))
    assert project.run("suite", "--max-cost", "1").code == 2
    assert server.requests == []
    configure(project, count=5, default=entry(server, pricing=A_CENT_A_CALL))
    assert project.run("suite", "--max-cost", "1").code == 3
    assert len(server.requests) == 1


def test_embeddings_from_an_endpoint(project, serve):
    def embed(request):
        near = [[1.0, 0.0] if "boat" in text or "ferry" in text else [0.0, 1.0] for text in request.json["input"]]
        return {"data": [{"index": index, "embedding": row} for index, row in enumerate(near)][::-1]}

    project.suite(questions(1), cells=[{"kbPlugin": "kb-dense"}])
    assert "needs embeddings" in project.run("suite").text
    project.suite(
        [question(text="Which boat?", contextMustMention=["ferry"])],
        cells=[{"kbPlugin": "kb-dense", "params": {"topK": 1}}],
    )
    project.write("evalrun.yaml", {"embeddings": {"provider": "openai", "baseUrl": serve(embed).url, "model": "e"}})
    assert project.results().statuses == ["passed"]
    project.write(
        "evalrun.yaml",
        {"embeddings": {"provider": "openai", "baseUrl": serve(lambda request: {"data": []}).url, "model": "e"}},
    )
    assert "does not hold 2 embeddings" in project.results().results[0]["reason"]


def test_a_failed_call_does_not_make_a_cell_look_free(project, serve):
    server = serve(lambda request: completion("Marta") if request.number else Reply("", 400))
    configure(project, count=40, default=entry(server, pricing=A_CENT_A_CALL))
    assert project.run("suite", "--max-cost", "0.02", "--concurrency", "32").code == 3
    assert len(server.requests) == 3


def test_passing_the_limit_with_the_last_trial_is_not_green(project, serve):
    configure(project, default=entry(serve(lambda request: completion("Marta")), pricing=A_CENT_A_CALL))
    assert project.run("suite", "--max-cost", "0.005").code == 3
    assert project.run("suite", "--max-cost", "0.01").code == 0


def test_headers_are_part_of_the_cache_key(project, serve):
    server = serve(lambda request: completion(request.headers["x-variant"]))
    configure(project, **{name: entry(server, headers={"X-Variant": name}) for name in ("Marta", "Jonas")})
    project.suite([question()], cells=[SOLVER | {"label": name, "modelId": name} for name in ("Marta", "Jonas")])
    assert project.results("--cache", "--concurrency", "1").statuses == ["passed", "failed"]
