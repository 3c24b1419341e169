import random
import re

import pytest

from evalrun.records.limits import Limit, check_limit
from evalrun.records.metrics import MetricSpec


@pytest.mark.parametrize(
    ("value", "limit", "unit", "said"),
    [
        (13 / 24, Limit(min=0.6), "rate", "54.2%, under the minimum of 60%"),
        (0.19996, Limit(min=0.2), "number", "0.19996, under the minimum of 0.2"),
        (0.89999, Limit(min=0.9), "rate", "89.999%, under the minimum of 90%"),
        (999.7, Limit(min=1000), "ms", "999.7ms, under the minimum of 1,000ms"),
        (2000.4, Limit(max=2000), "ms", "2,000.4ms, over the maximum of 2,000ms"),
    ],
)
def test_a_miss_has_the_tables_figures_or_as_many_digits_as_it_takes(value, limit, unit, said):
    assert check_limit(value, limit, MetricSpec(name="m", unit=unit)) == ("failed", f"m is {said}")


@pytest.mark.parametrize("unit", ["rate", "number", "usd", "count"])
def test_a_value_under_the_minimum_never_reads_as_at_it_or_over_it(unit):
    draw = random.Random(0)
    for _ in range(300):
        bound = round(draw.uniform(0.1, 1), draw.randint(1, 6))
        _, message = check_limit(bound - 10 ** draw.uniform(-8, -2), Limit(min=bound), MetricSpec(name="m", unit=unit))
        value, shown_bound = map(float, re.findall(r"\d[\d.]*", message))
        assert value < shown_bound


@pytest.mark.parametrize("limit", [Limit(min=0.3), Limit(max=0.3)])
@pytest.mark.parametrize("value", [0.3, 0.1 + 0.2, 0.7 - 0.4])
def test_rounding_alone_misses_no_limit(value, limit):
    assert check_limit(value, limit, MetricSpec(name="m")).outcome == "passed"
