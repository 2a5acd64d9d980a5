"""Bounds on a paired difference over rows.

A bootstrap alone is too sure when few rows differ: it cannot draw what it has not seen. So each bound is taken with one
added pseudo-row that counts against it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pytest_evalcontract.verdict.limits import Interval, Limit

from .noise import Noise

SEED = 0
Floats = NDArray[np.float64]
Indexes = NDArray[np.intp]
_WEIGHTS_AT_ONCE = 400_000
_MEAN_CELLS = 500
_MOST_ROWS = 10**9


@dataclass(frozen=True)
class Draws:
    """The difference in each draw, with the pseudo-row one way round and then the other."""

    one_way: Floats
    other_way: Floats

    def interval(self, estimate: float, confidence: float) -> Interval:
        """A draw in which the metric is undefined counts against each bound."""
        both = np.stack([self.one_way, self.other_way])
        lows = np.quantile(np.where(np.isfinite(both), both, -np.inf), 1 - confidence, axis=1, method="lower")
        highs = np.quantile(np.where(np.isfinite(both), both, np.inf), confidence, axis=1, method="higher")
        return Interval.around(estimate, float(lows.min()), float(highs.max()))

    def noise(self, rows: int) -> Noise:
        is_finite = np.isfinite(self.one_way) & np.isfinite(self.other_way)
        one_way, other_way = self.one_way[is_finite], self.other_way[is_finite]
        if not len(one_way):
            return Noise(math.inf)
        step = abs(float((one_way - other_way).mean())) / 2 * (rows + 1) / rows  # the pseudo-row is one of rows + 1
        return Noise(float((one_way + other_way).var()) / 4, step, units=max(rows, 2))


@dataclass(frozen=True)
class Cells:
    """Rows that are alike, counted in cells. The last two cells hold the worst and the best pseudo-row."""

    counts: Floats
    tally: Callable[[Floats], Floats]  # weights (draws x cells) to weighted totals (draws x totals)
    difference: Callable[[Floats], Floats]  # totals to the difference in each draw

    def draws(self, confidence: float) -> Draws:
        """The Bayesian bootstrap."""
        rng = np.random.default_rng(SEED)
        cells = len(self.counts)
        beyond_the_bound = 100 if confidence <= 0.999 else 20  # only an early look is surer, and it risks little
        draws = max(math.ceil(beyond_the_bound / (1 - confidence)), _WEIGHTS_AT_ONCE // cells // 2)
        # Evenly spaced quantiles, not draws: with few differing rows, this one weight decides the bound.
        pseudo = -np.log1p(-(np.arange(draws) + 0.5) / draws)
        worst, best = self.tally(np.eye(2, cells, cells - 2))
        lows, highs = [], []
        for part in np.array_split(pseudo, math.ceil(draws * cells / (10 * _WEIGHTS_AT_ONCE))):
            totals = self.tally(_gammas(rng, self.counts, len(part)))
            lows.append(self.difference(totals + np.outer(part, worst)))
            highs.append(self.difference(totals + np.outer(part, best)))
        return Draws(np.concatenate(lows), np.concatenate(highs))


def _gammas(rng: "np.random.Generator", counts: Floats, draws: int) -> Floats:
    """A cell's weight is the sum of one exponential for each of its rows; for a few rows, that is the faster way."""
    weights = np.zeros((len(counts), draws))
    for count in np.unique(counts[counts > 0]):
        cells = np.flatnonzero(counts == count)
        if count in (1, 2, 3):
            weights[cells] = sum(rng.standard_exponential((len(cells), draws)) for _ in range(int(count)))
        else:
            weights[cells] = rng.standard_gamma(count, (len(cells), draws))
    return weights.T


def mean_cells(differences: Floats, pseudo: float, offset: float = 0.0) -> Cells:
    """Cells for the mean of per-row differences. The pseudo-rows lie `pseudo` below and above `offset`."""
    values, counts = np.unique(differences, return_counts=True)
    if len(values) > _MEAN_CELLS:
        # Bins of equal width keep the outliers, which carry the variance, apart.
        bins = np.rint((values - values[0]) / (values[-1] - values[0]) * _MEAN_CELLS).astype(np.intp)
        bins = np.cumsum(np.diff(bins + np.arange(len(values)) * _MEAN_CELLS // len(values), prepend=-1) > 0) - 1
        totals = np.bincount(bins, counts)
        values, counts = np.bincount(bins, values * counts) / totals, totals
    values = np.append(values, [offset - pseudo, offset + pseudo])
    matrix = np.column_stack([values, np.ones(len(values))])
    return Cells(np.append(counts, [0.0, 0.0]), lambda weights: weights @ matrix, lambda sums: sums[:, 0] / sums[:, 1])


def resampled(rows: int, differences: Sequence[Callable[[Indexes], float]], confidence: float) -> Draws:
    """For a metric that takes no weights. Each function gives the difference on rows; row `rows` is a pseudo-row."""
    rng = np.random.default_rng(SEED)
    draws = []
    for _ in range(math.ceil(20 / (1 - confidence))):
        picked = rng.integers(rows + 1, size=rows + 1)
        first = differences[0](picked)
        draws.append([first, *(other(picked) if picked.max() == rows else first for other in differences[1:])])
    return Draws(*np.array(draws).T)


def rows_by_width(limit: Limit, interval: Interval, rows: int) -> int | None:
    """Rows at which the interval, shrinking with their square root, would clear the limit."""
    gap = abs(interval.estimate - float(limit.allowance()))
    width = max(interval.high - interval.estimate, interval.estimate - interval.low)
    if not gap or not math.isfinite(width) or width / gap > math.sqrt(_MOST_ROWS / rows):
        return None
    return max(rows + 1, math.ceil(rows * (width / gap) ** 2))
