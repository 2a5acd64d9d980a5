"""Metrics that are made from a few numbers for each row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import R
from pytest_evalcontract.verdict.stats.bootstrap import Cells, Floats, mean_cells

from .metric import Metric, MetricValue, Statistics

_STEP = 1e-6  # of a total, for the slope of a formula


@dataclass(frozen=True)
class RowSums(Statistics):
    """The totals are the weight of all rows, and then the weighted sum of each column."""

    columns: Sequence[Array]
    formula: Callable[..., Array]  # takes the totals, each as an array of its own
    # The most that one row can move the metric, times the number of rows. Zero where there is no such bound.
    span: float = 0.0
    # Takes the columns, and gives `influence`. Without it, that comes from the formula's slopes.
    exact_influence: Callable[..., Array] | None = None
    weights: Array | None = None

    @property
    def width(self) -> int:
        return 1 + len(self.columns)

    def take(self, rows: Array) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, columns=[column[rows] for column in self.columns], weights=weights)

    def value(self) -> float:
        return float(self.finish(self._grand_totals()))

    def totals(self, units: Array, count: int) -> Floats:
        sums = [np.bincount(units, column, count) for column in self._weighted()]
        return np.column_stack([np.bincount(units, self.weights, count), *sums]).astype(float)

    def finish(self, totals: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self.formula(*np.moveaxis(totals, -1, 0)))

    def influence(self) -> Array:
        """A score for each row, whose mean is the metric to first order."""
        if self.exact_influence:
            return self.exact_influence(*self.columns)
        totals = self._grand_totals()
        steps = np.diag(_STEP * np.where(totals, abs(totals), 1))
        slopes = (self.finish(totals + steps) - self.finish(totals - steps)) / (2 * steps.diagonal())
        slopes[~np.isfinite(slopes)] = 0
        parts = np.sum([slope * column for slope, column in zip(slopes[1:], self.columns, strict=True)], axis=0)
        return np.asarray(self.value() + totals[0] * (parts - parts.mean()))

    def cells_against(self, baseline: Self, factor: float) -> Cells:
        theirs = baseline.influence()
        differences = self.influence() - factor * theirs
        offset = (1 - factor) * float(theirs.mean())
        return mean_cells(differences, max(float(abs(differences - offset).max()), self.span), offset)

    def one_row_effect(self, baseline: Self) -> float:
        share = 1 / len(self.columns[0]) if self.weights is None else float(self.weights.max() / self.weights.sum())
        return share * max(float(abs(self.influence() - baseline.influence()).max()), self.span)

    def _weighted(self) -> Sequence[Array]:
        return self.columns if self.weights is None else [column * self.weights for column in self.columns]

    def _grand_totals(self) -> Floats:
        with np.errstate(all="ignore"):
            weight = len(self.columns[0]) if self.weights is None else self.weights.sum()
            return np.array([weight, *(column.sum() for column in self._weighted())], float)


def mean_of(scores: Array, span: float = 0.0) -> RowSums:
    return RowSums([scores], lambda weight, total: total / weight, span, exact_influence=lambda scores: scores)


@dataclass(frozen=True)
class FromSums(Metric[R]):
    sums: Callable[[R], RowSums]  # it need not heed the rows' weights, which are applied here
    # The sums of text and rankings take long. They are then computed once, and slices take their part of them.
    is_costly: bool = False

    def statistics(self, rows: R) -> RowSums:
        with np.errstate(all="ignore"):
            return replace(self.sums(rows), weights=rows.weights)

    def has_bounded_rows(self, statistics: Statistics) -> bool:
        return isinstance(statistics, RowSums) and statistics.span > 0

    def value(self, rows: R) -> MetricValue:
        return self.statistics(rows).value()


def mean(scores: Callable[[R], Array], span: float = 0.0, *, is_costly: bool = False) -> FromSums[R]:
    """The metric that is the mean of a score for each row."""
    return FromSums(lambda rows: mean_of(scores(rows), span), is_costly)
