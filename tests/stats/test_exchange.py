import itertools
import math
import random
from collections import Counter

import pytest
from scipy import stats as reference

from evalrun.stats import exchange


def stratum(before, after):
    return exchange.Stratum(tuple(before), tuple(after))


def one_sided_p(strata, sign):
    return exchange.one_sided_p(Counter(strata), sign)


def by_every_exchange(strata, sign):
    sums = [
        [sum(chosen) for chosen in itertools.combinations([*before, *after], len(after))] for before, after in strata
    ]
    observed = sum(sum(after) for _, after in strata)
    totals = [sum(parts) for parts in itertools.product(*sums)]
    return sum(sign * (total - observed) >= 0 for total in totals) / len(totals)


@pytest.mark.parametrize("sign", [-1, 1])
def test_it_agrees_with_trying_every_exchange(sign):
    draw = random.Random(0)

    def trials():
        return [draw.choice([0, 0.25, 0.5, 1]) for _ in range(draw.randint(1, 3))]

    for _ in range(30):
        strata = [stratum([0], [1]), *(stratum(trials(), trials()) for _ in range(3))]
        assert one_sided_p(strata, sign) == pytest.approx(by_every_exchange(strata, sign))


def test_for_one_case_it_is_fishers_exact_test():
    expected = reference.fisher_exact([[9, 1], [2, 5]], alternative="greater").pvalue
    assert one_sided_p([stratum([1] * 9 + [0], [1] * 2 + [0] * 5)], -1) == pytest.approx(expected)


@pytest.mark.parametrize("unlucky", [115, 130])
def test_many_cases_with_unequal_repeats_get_nearly_the_exact_tail(unlucky):
    """Each case failed once in ten trials, and the later run had one of those trials."""
    strata = [stratum([1] * 9, [0])] * unlucky + [stratum([1] * 8 + [0], [1])] * (1000 - unlucky)
    assert one_sided_p(strata, -1) == pytest.approx(reference.binom.sf(unlucky - 1, 1000, 0.1), rel=0.08)


def test_one_wild_case_does_not_hide_the_others():
    strata = [stratum([0], [1e6]), *[stratum([2], [1])] * 200]
    assert one_sided_p(strata, -1) < 1e-6


def test_what_a_file_rounded_off_is_no_change():
    assert one_sided_p([stratum([0.6666666667], [2 / 3])] * 50, -1) == 1


def test_the_cases_of_a_group_count_as_one():
    group = exchange.of_group([stratum([1, 1], [0, 0])] * 10)
    assert one_sided_p(group, -1) == pytest.approx(1 / math.comb(4, 2))
