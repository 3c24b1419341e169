import pytest

import evalrun
from evalrun.records.metrics import show_value


def test_a_value_keeps_the_digits_that_tell():
    assert [show_value(value, "count") for value in (0.9, 12, 1234.5)] == ["0.9", "12", "1,234"]
    assert [show_value(value, "number") for value in (0.000045, 0.5, 0)] == ["4.5e-05", "0.500", "0.000"]


@pytest.mark.parametrize(("arguments", "options"), [(["words"], {}), ([], {"range": 10})])
def test_a_misused_metric_decorator_says_how_to_write_it(arguments, options):
    with pytest.raises(evalrun.UsageError, match="@metric: "):
        evalrun.metric(*arguments, **options)
