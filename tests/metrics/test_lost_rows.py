"""A quick part of benchmarks/lost_rows.py: the jackknife on rows, for a candidate that only loses rows."""

import numpy as np
import pytest
from scipy.stats import binom

from support.simulations import chance_to_pass, jackknife_passes


@pytest.mark.parametrize("weights", [None, (1,), (1, 2)], ids=["each", "equal weights", "two weights"])
@pytest.mark.parametrize("rows", [270, 730])
def test_a_loss_at_the_limit_seldom_passes(rows, weights):
    assert chance_to_pass(rows, 0.01, 0.01, weights) <= 0.05


@pytest.mark.parametrize("rows", [500, 1000, 5000])
def test_as_many_lost_rows_pass_as_the_exact_binomial_test_allows(rows):
    most = int(binom.ppf(0.05, rows, 0.01)) - 1
    verdicts = [jackknife_passes(np.arange(rows) >= lost, np.ones(rows, bool), 0.01) for lost in (most, most + 1)]
    assert verdicts == [True, False]
