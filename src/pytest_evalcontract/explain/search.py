"""The search for slices that lost more than the other rows, and more than chance explains."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from pytest_evalcontract.metrics.intervals.arms import LEAST_CLUSTERS
from pytest_evalcontract.tables.columns import Array

from .facets import LEAST_ROWS, Crossings, Facet

ERROR = 0.05
_MOST_FOUND = 5
_MOST_RETESTED = 30  # slices in a round whose errors are taken again from their clusters


class Found(NamedTuple):
    name: str
    members: Array


class Moments(NamedTuple):
    """Sums over units, which are rows or clusters. A unit has a weight, and a gain that is weighted already."""

    units: Array
    weight: Array
    weight_squared: Array
    gain: Array
    gain_by_weight: Array
    gain_squared: Array

    def with_best_row(self, weight: Array) -> "Moments":
        """With a made-up row that gained as much as any row changed, which the search scales to 1."""
        added = 1, weight, weight**2, weight, weight**2, weight**2
        return Moments(*(own + more for own, more in zip(self, added, strict=True)))

    @property
    def mean(self) -> Array:
        return np.asarray(self.gain / self.weight)

    @property
    def freedom(self) -> Array:
        return np.asarray(self.weight**2 / self.weight_squared - 1)

    @property
    def variance(self) -> Array:
        """Of the mean."""
        squares = self.gain_squared - 2 * self.mean * self.gain_by_weight + self.mean**2 * self.weight_squared
        return np.asarray(np.maximum(squares, 0) / self.weight**2 * (1 + 1 / self.freedom))


def find_slices(
    gains: Array, facets: Sequence[Facet], weights: Array | None, clusters: Array | None
) -> tuple[list[Found], int]:
    """The slices, the most certain first, and how many were tried. `gains`: how much better each row got."""
    if not facets or not (gains < 0).any():
        return [], 0
    search = _Search(gains, facets, weights, clusters)
    found: list[Found] = []
    with np.errstate(all="ignore"):
        while len(found) < _MOST_FOUND and (best := search.best(is_first=not found)):
            found.append(best)
            search.remove(best.members)
    return found, search.tried


class _Search:
    """Each cell's sums are taken once, and kept up to date."""

    def __init__(self, gains: Array, facets: Sequence[Facet], weights: Array | None, clusters: Array | None) -> None:
        self._cells, self._clusters = Crossings(facets), clusters
        self._gains = gains / abs(gains).max()  # so the largest is 1, and no square overflows
        self._weights = None if weights is None else weights / weights.max()
        self._is_left = np.ones(len(self._gains), bool) if self._weights is None else self._weights > 0
        self._sums = self._sums_of(np.flatnonzero(self._is_left))
        self.tried = int(self._is_large_enough().sum())

    def remove(self, members: Array) -> None:
        rows = members[self._is_left[members]]
        self._is_left[rows] = False
        self._sums -= self._sums_of(rows)

    def best(self, *, is_first: bool) -> Found | None:
        """The first must stand under Benjamini and Hochberg's correction, and any other under Bonferroni's."""
        cells = np.flatnonzero(self._is_large_enough())
        inside = Moments(*self._sums[:, cells])
        outside = Moments(*(self._cells.totals(self._sums) - self._sums[:, cells]))
        scores, chances = _test(inside.with_best_row(inside.weight_squared / inside.weight), outside)
        # A p-value can be too small for a float. Of equal slices, the one named by a single column stays first.
        order = np.lexsort((scores.round(9), chances.astype(np.float32)))
        if self._clusters is not None:
            order = order[chances[order] < ERROR][:_MOST_RETESTED]
            for place in order:
                score, chance = self._test_on_clusters(self._cells.members(cells[place]))
                scores[place], chances[place] = max(score, scores[place]), max(chance, chances[place])
            order = order[chances[order].argsort(kind="stable")]
        limits = ERROR / max(self.tried, 1) * (np.arange(1, len(order) + 1) if is_first else 1)
        if not (chances[order] < limits).any():
            return None
        cell = cells[order[0]]
        name = " and ".join(facet.names[code] for facet, code in self._cells.values(cell))
        return Found(name, self._cells.members(cell))

    def _is_large_enough(self) -> Array:
        rows = self._sums[0]
        return np.asarray((rows >= LEAST_ROWS) & (self._cells.totals(self._sums)[0] - rows >= LEAST_ROWS))

    def _sums_of(self, rows: Array) -> Array:
        """The `Moments` of these rows, by cells."""
        changed = rows[self._gains[rows] != 0]  # only they add to the gains
        if self._weights is None:
            (count,) = self._cells.sums(rows, [None])
            gain, gain_squared = self._cells.sums(changed, [self._gains[changed], self._gains[changed] ** 2])
            return np.array([count, count, count, gain, gain, gain_squared])
        weights, gains = self._weights[rows], self._gains[changed] * self._weights[changed]
        of_weights = self._cells.sums(rows, [None, weights, weights**2])
        return np.vstack([of_weights, self._cells.sums(changed, [gains, gains * self._weights[changed], gains**2])])

    def _test_on_clusters(self, members: Array) -> tuple[float, float]:
        assert self._clusters is not None
        weights = self._is_left * (1.0 if self._weights is None else self._weights)
        inside = self._by_cluster(members, weights)
        if inside.units < LEAST_CLUSTERS:
            return 0.0, 1.0
        weights[members] = 0
        outside = self._by_cluster(slice(None), weights)
        score, chance = _test(inside.with_best_row(inside.weight / np.count_nonzero(self._is_left[members])), outside)
        return float(score), float(chance)

    def _by_cluster(self, rows: Array | slice, weights: Array) -> Moments:
        assert self._clusters is not None
        clusters, own = self._clusters[rows], weights[rows]
        weight, gain = np.bincount(clusters, own), np.bincount(clusters, own * self._gains[rows])
        sums = np.count_nonzero(weight), weight.sum(), weight @ weight, gain.sum(), gain @ weight, gain @ gain
        return Moments(*np.array(sums, float))


def _test(inside: Moments, outside: Moments) -> tuple[Array, Array]:
    """Student's t of the slice against the other rows, or against no change if those gained; and its p-value."""
    scores = (inside.mean - np.minimum(outside.mean, 0)) / np.sqrt(inside.variance + outside.variance)
    scores = np.where(np.isfinite(scores), scores, 0)
    return scores, np.nan_to_num(stdtr(np.minimum(inside.freedom, outside.freedom), scores), nan=1)
