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
    assert (summary.average_duration_ms, summary.latency_p50_ms, summary.latency_p95_ms) == pytest.approx(
        (400, 250, 895)
    )
    assert (summary.case_name, summary.success_rate, summary.average_quality_score, summary.average_cost) == (
        "c",
        1,
        0.5,
        0.007,
    )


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
    assert (summary.success_rate, summary.average_duration_ms, summary.latency_p50_ms) == (0, None, None)
    assert all(run.error and run.quality_score is None for run in summary.runs)


def test_averages_are_over_successful_runs_and_unknown_is_none():
    divisors = iter([1, 0, 2])
    summary = Evaluator().run(BenchmarkCase("c", lambda: 1 / next(divisors), float, lambda out: (1, 1)), runs=3)
    assert (summary.success_rate, summary.average_quality_score, summary.average_cost) == (2 / 3, 0.75, None)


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
