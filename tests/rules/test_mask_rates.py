"""The quick part of `benchmarks/masks.py rates`."""

import pytest

from support.mask_trials import Design, pass_rate
from support.simulations import within_error


@pytest.mark.parametrize("name", ["dice", "mean_iou"])
def test_few_pass_at_the_limit_and_most_if_equal(name):
    design = Design(30, 5, "images")
    assert within_error(pass_rate(name, design, 0.03, 150, at_limit=True, population=30_000), 150)
    assert pass_rate(name, design, 0.06, 30, at_limit=False) >= 0.9
