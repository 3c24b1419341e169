import asyncio

import pytest

from evalrun import BenchmarkCase, Evaluator, Pricing


class Clock:
    def __init__(self):
        self.ms = 0

    def __call__(self):
        return self.ms

    def spend(self, ms, value=None):
        self.ms += ms
        return value


def test_only_execute_is_timed():
    clock, durations = Clock(), iter([100, 200, 300, 1000])
    case = BenchmarkCase(
        "c",
        lambda: clock.spend(next(durations), "out"),
        lambda out: clock.spend(7, 0.5),
        lambda out: clock.spend(9, (1000, 500)),
    )
    summary = Evaluator().run(case, runs=4, pricing=Pricing(2, 10), now=clock)
    assert [run.duration_ms for run in summary.runs] == [100, 200, 300, 1000]
    assert summary.average_duration_ms == 400
    assert summary.latency_p50_ms == 250
    assert summary.latency_p95_ms == pytest.approx(895)
    assert summary.case_name == "c"
    assert summary.success_rate == 1
    assert summary.average_quality_score == 0.5
    assert summary.average_cost == 0.007


def throw(*arguments):
    raise ValueError("boom")


@pytest.mark.parametrize(
    "callables",
    [
        (throw,),
        (int, throw),
        (int, None, throw),
        (int, lambda out: float("nan")),
        (int, None, lambda out: (1, -1)),
        (exit,),
    ],
)
def test_a_throw_fails_the_run_and_never_escapes(callables):
    summary = Evaluator().run(BenchmarkCase("c", *callables), runs=2)
    assert summary.success_rate == 0
    assert summary.average_duration_ms is None
    assert summary.latency_p50_ms is None
    assert all(run.error and run.quality_score is None for run in summary.runs)


def test_averages_are_over_successful_runs_and_unknown_is_none():
    divisors = iter([1, 0, 2])
    summary = Evaluator().run(BenchmarkCase("c", lambda: 1 / next(divisors), float, lambda out: (1, 1)), runs=3)
    assert summary.success_rate == 2 / 3
    assert summary.average_quality_score == 0.75
    assert summary.average_cost is None


def test_async_cases_run_in_order_inside_and_outside_a_loop():
    order = []

    def case(name):
        async def execute():
            order.append(name)
            await asyncio.sleep(0)
            order.append(name.upper())

        return BenchmarkCase(name, execute)

    cases = [case("a"), case("b")]
    for summaries in (Evaluator().compare(cases, 2), asyncio.run(Evaluator().acompare(cases, 2))):
        assert [(summary.case_name, summary.success_rate) for summary in summaries] == [("a", 1), ("b", 1)]
    assert "".join(order) == "aAaAbBbB" * 2


def test_a_plain_case_may_start_its_own_loop():
    assert Evaluator().run(BenchmarkCase("c", lambda: asyncio.run(asyncio.sleep(0)))).success_rate == 1


def test_the_callers_own_mistakes_and_cancellation_do_escape():
    slow = BenchmarkCase("c", lambda: asyncio.sleep(60))

    async def inside():
        with pytest.raises(RuntimeError, match="arun"):
            Evaluator().run(slow)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(Evaluator().arun(slow), 0.01)

    asyncio.run(inside())
    with pytest.raises(ValueError, match="runs"):
        Evaluator().run(slow, runs=0)


@pytest.mark.parametrize(
    ("tokens", "cost"),
    [
        ({"input_tokens": 1000, "output_tokens": 500}, 0.007),
        ({"completion_tokens": 500, "prompt_tokens": 1000, "total_tokens": 1500}, 0.007),
        ({"output": 500, "input": 1000}, 0.007),
        ({"inputTokens": 0, "outputTokens": 0}, 0),
    ],
)
def test_a_case_may_have_its_own_pricing_and_give_its_tokens_by_name(tokens, cost):
    own = BenchmarkCase("own", int, estimate_tokens=lambda out: tokens, pricing=Pricing(2, 10))
    shared = BenchmarkCase("shared", int, estimate_tokens=lambda out: tokens)
    summaries = Evaluator().compare([own, shared], pricing=Pricing(4, 20))
    assert [summary.average_cost for summary in summaries] == [cost, 2 * cost]


def test_a_stream_is_read_to_its_end_and_timed():
    clock = Clock()

    def plain():
        yield clock.spend(50, "a")
        yield clock.spend(150, "b")

    async def asynchronous():
        for piece in plain():
            yield piece

    def breaks_off():
        yield "a"
        throw()

    cases = [BenchmarkCase("c", stream, lambda out: out == ["a", "b"]) for stream in (plain, asynchronous, breaks_off)]
    summaries = Evaluator().compare(cases, now=clock)
    assert [(s.average_duration_ms, s.average_quality_score) for s in summaries] == [(200, 1), (200, 1), (None, None)]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: BenchmarkCase("c", "result"), "pass it without calling it"),
        (lambda: BenchmarkCase(int, "c"), "name is text"),
        (lambda: BenchmarkCase("c", int, pricing=(1, 2)), "write Pricing"),
        (lambda: Evaluator().run(BenchmarkCase("c", int), pricing={"input": 1}), "write Pricing"),
        (lambda: Evaluator().run(int), "write BenchmarkCase"),
        (lambda: Evaluator().compare(BenchmarkCase("c", int)), "pass a list"),
    ],
)
def test_a_wrong_type_is_named(mistake, message):
    with pytest.raises(TypeError, match=message):
        mistake()


@pytest.mark.parametrize("given", ["good", 1.5j, {"tokens": 3}, (1, 2, 3)])
def test_a_wrong_return_value_is_named(given):
    scored, counted = BenchmarkCase("c", int, lambda out: given), BenchmarkCase("c", int, None, lambda out: given)
    errors = [summary.runs[0].error for summary in Evaluator().compare([scored, counted])]
    assert f"score_output gave {given!r}. It must give" in errors[0]
    assert f"estimate_tokens gave {given!r}. It must give" in errors[1]
