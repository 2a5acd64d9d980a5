"""A metric applied to the rows of one run. Values, slices and intervals are all taken from this."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import Rows
from pytest_evalcontract.verdict.stats.bootstrap import SEED, Floats

from .metric import Category, Disagreement, Metric, MetricValue, Statistics
from .sums import FromSums, RowSums

FOLDS = 50  # for a metric that must be computed anew without each
_MOST_UNITS = 20_000
_MOST_TOTALS = 4_000_000
_CORRUPTIONS = 20


@dataclass(frozen=True)
class Units:
    """The sets of rows that a jackknife leaves out in turn: clusters, single rows, or folds of either."""

    codes: Array  # each row's unit
    count: int

    @classmethod
    def of_rows(cls, rows: int) -> "Units":
        return cls(np.arange(rows), rows)

    @classmethod
    def of_clusters(cls, clusters: Array) -> "Units":
        present, codes = np.unique(clusters, return_inverse=True)
        return cls(codes, len(present))

    def folded(self, most: int) -> "Units":
        """Whole units, dealt at random into this many at most."""
        if self.count <= most:
            return self
        return Units((np.random.default_rng(SEED).permutation(self.count) % most)[self.codes], most)

    def worth(self, weights: Array | None) -> float:
        """How many units of equal size would tell as much about the variance, to which each adds its squared size.

        This is the effective number of clusters of Carter, Schnepel and Steigerwald.
        """
        sizes = np.bincount(self.codes, weights).astype(float)
        shares = np.square(sizes / sizes.max()) if sizes.any() else sizes
        return float(shares.sum() ** 2 / np.square(shares).sum()) if sizes.any() else 0.0


class Scored:
    samples = 1  # the answers behind each of its rows

    def __init__(self, metric: Metric[Any], rows: Rows, sums: RowSums | None = None) -> None:
        self.metric, self.rows = metric, rows
        is_costly = isinstance(metric, FromSums) and metric.is_costly
        self._kept_sums = metric.statistics(rows) if is_costly and sums is None else sums

    @cached_property
    def value(self) -> MetricValue:
        return self._kept_sums.value() if isinstance(self._kept_sums, RowSums) else self.metric.value(self.rows)

    @cached_property
    def statistics(self) -> Statistics | None:
        return self._kept_sums or self.metric.statistics(self.rows)

    @property
    def suits_bootstrap(self) -> bool:
        """Whether independent rows get the bootstrap, and not the jackknife."""
        return self.metric.suits_bootstrap

    @property
    def can_stop_early(self) -> bool:
        return self.statistics is not None and self.metric.has_bounded_rows(self.statistics)

    @property
    def speaks_for_all_rows(self) -> bool:
        """Whether an interval on these rows, a random part of all, holds for all."""
        return self.can_stop_early and self.metric.is_estimated_by(self.rows)

    @property
    def ungrouped(self) -> "Scored":
        """The metric on all of these rows at once."""
        return self

    @property
    def is_costly(self) -> bool:
        return self._kept_sums is not None

    @property
    def most_units(self) -> int:
        """How many units it can afford to leave out in turn."""
        if self.statistics is None:
            return FOLDS
        return min(max(_MOST_TOTALS // self.statistics.width, FOLDS), _MOST_UNITS)

    def take(self, rows: Array) -> "Scored":
        sums = self._kept_sums.take(rows) if isinstance(self._kept_sums, RowSums) else None
        return Scored(self.metric, self.rows.take(rows), sums)

    def categories(self) -> Mapping[str, Category] | None:
        return self.metric.categories(self.rows)

    def within(self, categories: Collection[str]) -> "Scored":
        return Scored(self.metric.within(categories), self.rows)

    def with_rows(self, rows: Rows) -> "Scored":
        return self if rows is self.rows else Scored(self.metric, rows)

    def disagreement(self, baseline: "Scored", among: Array) -> Disagreement:
        return self.metric.disagreement(self.rows, baseline.rows, among)

    def deviations(self, units: Units) -> Floats:
        """How the value moves without each unit, scaled so that the squares add up to its jackknife variance."""
        if not self.metric.can_leave_rows_out:
            raise EvidenceError(
                "a median or a percentile takes `confidence` only on independent rows, with no clusters, seeds, "
                "samples, `each` or many groups; remove `confidence`, or gate the mean"
            )
        if statistics := self.statistics:
            totals = statistics.totals(units.codes, units.count)
            values = statistics.finish(totals.sum(axis=0) - totals)
        else:
            kept = (np.flatnonzero(units.codes != unit) for unit in range(units.count))
            values = np.array([or_nan(lambda rows=rows: self.take(rows).value) for rows in kept])
        with np.errstate(all="ignore"):
            return np.asarray((values - values.mean()) * math.sqrt((units.count - 1) / units.count))

    def one_row_effect(self, baseline: "Scored") -> float:
        """The most by which one row can move the value. Without statistics, rows are given each other's predictions."""
        if self.statistics and baseline.statistics:
            return self.statistics.one_row_effect(baseline.statistics)
        rng, every = np.random.default_rng(SEED), np.arange(len(self.rows))
        effects = []
        for row, donor in rng.integers(len(every), size=(_CORRUPTIONS, 2)):
            rows = self.rows.with_predictions_from(np.where(every == row, donor, every))
            effects.append(abs(or_nan(lambda rows=rows: self.with_rows(rows).value) - float(self.value)))
        return max(filter(math.isfinite, effects), default=0.0)


def or_nan(value: Callable[..., MetricValue]) -> float:
    """A part of the rows can lack a class, and leave the metric undefined."""
    try:
        return float(value())
    except Exception:  # noqa: BLE001 (the user's function may raise anything)
        return math.nan
