"""Seeded checks of the intervals' error rates. benchmarks/false_passes.py runs the full simulation."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_evalcontract.verdict.stats.sequential import median_interval

from support.simulations import METHODS, false_pass_rate, within_error


@given(st.integers(1, 200), st.sampled_from([0.05, 0.0125, 0.001]))
def test_order_statistics_are_the_tightest_that_keep_the_error(count, error):
    interval = median_interval(range(count), error)
    outside = 0 if math.isinf(interval.low) else interval.low + 1

    def miss(k):
        return sum(math.comb(count, below) for below in range(k)) / 2**count

    assert miss(outside) <= error < miss(outside + 1)
    assert interval.high == (count - outside if outside else math.inf)


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "macro_f1"])
def test_false_passes_at_the_limit(metric):
    assert within_error(false_pass_rate(metric, rows=1000, gain=0.01, trials=100), 100)
    assert false_pass_rate(metric, rows=10_000, gain=0.01, trials=5, allowance=0.03) == 1


@pytest.mark.parametrize("method", METHODS)
def test_false_passes_and_power_of_means_and_resampling(method):
    assert within_error(METHODS[method](300, 80, 0.05, 0.05), 80)
    assert METHODS[method](1000, 10, 0, 0.05) >= 0.9
