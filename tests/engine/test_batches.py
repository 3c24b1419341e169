import asyncio

from evalrun.engine.workers.cluster import Batches


def run_twice(seconds_a_trial, orders):
    """The first wave shows what a trial takes. Returns the second's results, and the sizes of its batches."""
    sizes = []

    async def send(batch):
        sizes.append(len(batch))
        if b"fatal" in batch:
            raise ConnectionError
        return [order.upper() for order in batch], seconds_a_trial

    async def waves():
        batches = Batches(send, lambda: 4)
        await batches.run(b"first")
        sizes.clear()
        return await asyncio.gather(*map(batches.run, orders), return_exceptions=True)

    return asyncio.run(waves()), sizes


def test_only_quick_trials_travel_together():
    assert run_twice(0.001, [b"a", b"b"] * 4) == ([b"A", b"B"] * 4, [4, 4])
    assert run_twice(5.0, [b"a", b"b"]) == ([b"A", b"B"], [1, 1])


def test_a_trial_that_ends_its_batch_takes_no_other_with_it():
    (first, fatal, last), _ = run_twice(0.001, [b"a", b"fatal", b"b"])
    assert first == b"A"
    assert type(fatal) is ConnectionError
    assert last == b"B"
