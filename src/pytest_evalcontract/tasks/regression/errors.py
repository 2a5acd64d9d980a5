"""Metrics of predicted numbers."""

import math

import numpy as np

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.metrics.definition import NOT_NEGATIVE, built_in
from pytest_evalcontract.metrics.metric import Metric
from pytest_evalcontract.metrics.sums import FromSums, RowSums, mean
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import TruthRows

from .numbers import Numbers


@built_in(Numbers, "lower", NOT_NEGATIVE)
def mae() -> Metric[TruthRows]:
    """Mean absolute error."""
    return mean(_absolute_errors)


@built_in(Numbers, "lower", NOT_NEGATIVE)
def mse() -> Metric[TruthRows]:
    """Mean squared error."""
    return mean(_squared_errors)


@built_in(Numbers, "lower", NOT_NEGATIVE)
def rmse() -> Metric[TruthRows]:
    """The root of the mean squared error."""
    return FromSums(_rmse_sums)


@built_in(Numbers, "higher", (-math.inf, 1))
def r2() -> Metric[TruthRows]:
    """1 minus the squared errors over the truth's squared deviations from its mean."""
    return FromSums(_r2_sums)


def _absolute_errors(rows: TruthRows) -> Array:
    return np.asarray(np.abs(rows.predicted - rows.truth))


def _squared_errors(rows: TruthRows) -> Array:
    return np.asarray(np.square(rows.predicted - rows.truth))


def _rmse_sums(rows: TruthRows) -> RowSums:
    def influence(squares: Array) -> Array:
        root = math.sqrt(squares.mean())
        return root / 2 + squares / (2 * root) if root else squares

    return RowSums([_squared_errors(rows)], lambda weight, total: np.sqrt(total / weight), exact_influence=influence)


def _r2_sums(rows: TruthRows) -> RowSums:
    counted = rows.truth if rows.weights is None else rows.truth[rows.weights > 0]
    if not len(counted) or counted.min() == counted.max():
        raise EvidenceError("it is undefined: the truth is the same in all rows")
    centred = rows.truth - rows.truth.mean()

    def formula(weight: Array, errors: Array, offset: Array, spread: Array) -> Array:
        return np.asarray(1 - (errors / weight) / (spread / weight - np.square(offset / weight)))

    def influence(squares: Array, _: Array, deviations: Array) -> Array:
        value = 1 - squares.mean() / deviations.mean()
        return np.asarray(value - (squares - (1 - value) * deviations) / deviations.mean())

    return RowSums([_squared_errors(rows), centred, np.square(centred)], formula, exact_influence=influence)
