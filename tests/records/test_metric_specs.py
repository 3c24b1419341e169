import pytest

import evalrun
from evalrun.records.metrics import show_value


@pytest.mark.parametrize(
    ("value", "unit", "shown"),
    [
        (0.9, "count", "0.9"),
        (12, "count", "12"),
        (1234.5, "count", "1,234"),
        (0.000045, "number", "4.5e-05"),
        (0, "number", "0.000"),
        (0.99999, "rate", "99.9%"),
        (-5, "usd", "-$5.00"),
        (-2500, "ms", "-2.5s"),
    ],
)
def test_a_value_keeps_the_digits_that_tell(value, unit, shown):
    assert show_value(value, unit) == shown


@pytest.mark.parametrize(("arguments", "options"), [(["words"], {}), ([], {"range": 10})])
def test_a_misused_metric_decorator_says_how_to_write_it(arguments, options):
    with pytest.raises(evalrun.UsageError, match="@metric: "):
        evalrun.metric(*arguments, **options)
