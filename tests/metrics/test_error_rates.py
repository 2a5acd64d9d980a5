"""A quick part of benchmarks/real_data.py: false passes, and power beside them."""

import pytest

from support import designs
from support.designs import DESIGNS, Design
from support.simulations import within_error


@pytest.mark.parametrize(
    ("metric", "design"),
    [
        ("accuracy", "20 unequal clusters"),
        ("macro_f1", "3 seeds, fixed baseline"),
        ("roc_auc", "100 clusters, 5 seeds"),
        ("function", "100 equal clusters"),
        ("wer", "20 unequal clusters, 3 seeds"),
        ("accuracy", "weights"),
    ],
)
def test_false_passes_and_power(metric, design):
    assert within_error(designs.pass_rate(metric, DESIGNS[design], 60, at_limit=True), 60)
    assert designs.pass_rate(metric, DESIGNS[design], 20, at_limit=False) >= 0.5


@pytest.mark.parametrize("cluster_rows", [None, 10])
def test_slices_spare_an_equal_model_and_name_a_broken_slice(cluster_rows):
    assert designs.false_alarm_rate(20, 15, cluster_rows) == 0
    assert designs.catch_rate(5, cluster_rows) == 1


def test_an_equal_model_usually_passes_at_the_advised_size():
    assert 0.65 <= designs.pass_rate_at_advised_size(Design(20, rows=500), 0.015, 60) < 1


@pytest.mark.parametrize("reduce", ["worst", "gap"])
def test_groups(reduce):
    assert within_error(designs.group_pass_rate(reduce, 3, 40, at_limit=True), 40)
    assert designs.group_pass_rate(reduce, 3, 10, at_limit=False) >= 0.8
