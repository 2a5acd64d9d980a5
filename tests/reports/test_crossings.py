"""The sums behind the search for slices."""

import math

import numpy as np
import pytest

from pytest_evalcontract.explain.facets import Crossings, Facet


@pytest.mark.parametrize(
    ("sizes", "rows"), [([2], 50), ([2, 3], 140_000), ([102, 102], 200), ([4, 4, 4, 5, 70, 2], 200), ([2] * 26, 100)]
)
def test_each_cell_holds_the_sums_of_its_own_rows(sizes, rows):
    rng = np.random.default_rng(0)
    facets = [Facet(rng.integers(size, size=rows).astype(np.uint8), [""] * size) for size in sizes]
    amounts, crossings = rng.normal(size=rows), Crossings(facets)
    is_summed = rng.random(rows) < 0.97
    sums = crossings.sums(np.flatnonzero(is_summed), [None, amounts[is_summed]])

    pairs = sum(ours * theirs for place, ours in enumerate(sizes[:24]) for theirs in sizes[:place])
    assert sums.shape == (2, sum(sizes) + pairs)
    assert crossings.totals(sums).ravel() == pytest.approx([is_summed.sum(), amounts[is_summed].sum()])
    for cell, (count, total) in enumerate(sums.T):
        members = crossings.members(cell)
        members = members[is_summed[members]]
        assert count == len(members)
        assert math.isclose(total, amounts[members].sum(), abs_tol=1e-8)
