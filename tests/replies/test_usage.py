import genai_prices
import pytest

from evalrun.models.prices import price
from evalrun.records.cost import Pricing
from evalrun.replies.usage import read_usage
from tests.support.replies import new_log, streamed


@pytest.mark.parametrize(
    ("reported", "counts"),
    [
        ({"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 2120}, (100, 2020, 0, 0)),
        ({"promptTokenCount": 100, "candidatesTokenCount": 20, "thoughtsTokenCount": 5}, (100, 25, 0, 0)),
        (
            {
                "promptTokenCount": 100,
                "candidatesTokenCount": 20,
                "toolUsePromptTokenCount": 50,
                "totalTokenCount": 170,
            },
            (150, 20, 0, 0),
        ),
        (
            {"input_tokens": 10, "output_tokens": 2, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 5},
            (95, 2, 80, 5),
        ),
        ({"inputTokens": 10, "outputTokens": 2, "cacheReadInputTokens": 80, "totalTokens": 92}, (90, 2, 80, 0)),
        ({"prompt_tokens": 90, "completion_tokens": 2, "cache_read_input_tokens": 80}, (90, 2, 80, 0)),
        ({"input_tokens": 90, "output_tokens": 2, "input_token_details": {"cache_read": 80}}, (90, 2, 80, 0)),
    ],
)
def test_every_billed_token_is_counted_once(reported, counts):
    usage = read_usage(reported)
    assert (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens) == counts


ANTHROPIC = {
    "input_tokens": 100,
    "output_tokens": 20,
    "cache_read_input_tokens": 500,
    "cache_creation_input_tokens": 3000,
    "cache_creation": {"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 2000},
    "server_tool_use": {"web_search_requests": 3},
}
GEMINI = {
    "promptTokenCount": 100,
    "cachedContentTokenCount": 40,
    "candidatesTokenCount": 20,
    "thoughtsTokenCount": 30,
    "toolUsePromptTokenCount": 5000,
    "totalTokenCount": 5150,
}
OPENAI = {"prompt_tokens": 100, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 64}}


@pytest.mark.parametrize(
    ("vendor", "flavor", "model", "reported"),
    [
        ("anthropic", "default", "claude-sonnet-4-5", ANTHROPIC),
        ("google", "default", "gemini-2.5-flash", GEMINI),
        ("openai", "chat", "gpt-4o", OPENAI),
    ],
)
def test_a_call_costs_what_the_price_lists_own_reader_finds(vendor, flavor, model, reported):
    body = {"model": model, "modelVersion": model, "usage": reported, "usageMetadata": reported}
    listed = genai_prices.extract_usage(body, provider_id=vendor, api_flavor=flavor).calc_price().total_price
    assert price(read_usage(reported), model, vendor, None) == pytest.approx(float(listed))


@pytest.mark.parametrize(
    ("fields", "cost"),
    [
        ({"cost": 0.5}, 0.5),
        ({"cost": 0}, 0),
        ({"cost": {"total_cost": 0.5}}, 0.5),
        ({"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.4}}, 0.5),
        ({"cost": -1}, None),
        ({"cost": "high"}, None),
    ],
)
def test_a_reported_cost_is_taken_unless_the_user_gives_prices(fields, cost):
    usage = read_usage(OPENAI | fields)
    assert price(usage, "unlisted", None, None) == cost
    assert price(usage, "unlisted", None, Pricing(0, 0)) == 0


@pytest.mark.parametrize(
    ("reports", "total"),
    [
        ([(100, 10), (100, 10), (100, 10)], (300, 30)),
        ([(100, 10), (150, 5), (170, 20)], (420, 35)),
        ([(100, 1), (100, 2), (100, 3)], (100, 3)),
        ([(100, 10), (150, 5), (250, 15)], (250, 15)),
    ],
    ids=["like calls", "calls", "a running count", "calls and their total"],
)
def test_the_usages_in_a_stream_of_a_services_own_add_up(reports, total):
    log = new_log()
    events = [{"usage": {"input_tokens": read, "output_tokens": written}} for read, written in reports]
    streamed([{"answer": "x"}, *events], log, usage="usage")
    assert (log.usage.input_tokens, log.usage.output_tokens) == total


@pytest.mark.parametrize("prompts", [(10, 20, 30), (20, 20, 20)])
@pytest.mark.parametrize("between", [[], [{"choices": [{"delta": {"content": "a"}}]}]])
def test_each_chunk_of_usage_alone_is_a_model_calls(prompts, between):
    events = [{"choices": [{"delta": {"content": "a"}, "finish_reason": "stop"}]}]
    for prompt in prompts:
        events += [*between, {"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": 5}}]
    log = new_log()
    streamed([*events, "[DONE]"], log)
    assert log.usage.input_tokens == 60
    assert log.usage.output_tokens == 15
