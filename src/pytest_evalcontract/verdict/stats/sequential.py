"""Bounds on a median that is looked at more than once."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from pytest_evalcontract.verdict.limits import Interval


def median_interval(values: Sequence[float], error: float) -> Interval:
    """Order-statistic bounds, each wrong with a probability of `error` at most, whatever the distribution."""
    ordered, count = sorted(values), len(values)
    allowed = round(error * 2**53) << count >> 53
    outside, ways, tail = 0, 1, 1
    while tail <= allowed:
        outside += 1
        ways = ways * (count - outside + 1) // outside
        tail += ways
    low, high = (ordered[outside - 1], ordered[-outside]) if outside else (-math.inf, math.inf)
    return Interval(statistics.median(ordered), low, high)


def looks(first: int, last: int) -> list[int]:
    """Sample sizes that double from `first` up to `last`."""
    sizes = [first]
    while sizes[-1] < last:
        sizes.append(min(2 * sizes[-1], last))
    return sizes


def spread(values: Sequence[float]) -> float:
    """The interquartile range."""
    low, high = np.quantile(values, [0.25, 0.75])
    return float(high - low)
