"""Metrics of predicted numbers."""

import math

import numpy as np

from pytest_evalcontract.evidence.data.columns import Array
from pytest_evalcontract.evidence.data.kinds.numbers import Numbers
from pytest_evalcontract.evidence.data.rows import TruthRows
from pytest_evalcontract.host.errors import EvidenceError

from .definition import NOT_NEGATIVE, built_in
from .metric import Metric
from .sums import FromSums, RowSums, mean


@built_in(Numbers, "lower", NOT_NEGATIVE)
def mae() -> Metric[TruthRows]:
    return mean(_absolute_errors)


@built_in(Numbers, "lower", NOT_NEGATIVE)
def mse() -> Metric[TruthRows]:
    return mean(_squared_errors)


@built_in(Numbers, "lower", NOT_NEGATIVE)
def rmse() -> Metric[TruthRows]:
    return FromSums(_rmse_sums)


@built_in(Numbers, "higher", (-math.inf, 1))
def r2() -> Metric[TruthRows]:
    return FromSums(_r2_sums)


def _absolute_errors(rows: TruthRows) -> Array:
    return np.asarray(np.abs(rows.predicted - rows.truth))


def _squared_errors(rows: TruthRows) -> Array:
    return np.asarray(np.square(rows.predicted - rows.truth))


def _rmse_sums(rows: TruthRows) -> RowSums:
    squares = _squared_errors(rows)

    def influence() -> Array:
        root = math.sqrt(squares.mean())
        return root / 2 + squares / (2 * root) if root else squares

    return RowSums([squares], lambda count, total: np.sqrt(total / count), influence)


def _r2_sums(rows: TruthRows) -> RowSums:
    if rows.truth.min() == rows.truth.max():
        raise EvidenceError("it is undefined: the truth is the same in all rows")
    squares, centred = _squared_errors(rows), rows.truth - rows.truth.mean()
    deviations = np.square(centred)

    def formula(count: Array, errors: Array, offset: Array, spread: Array) -> Array:
        return np.asarray(1 - (errors / count) / (spread / count - np.square(offset / count)))

    def influence() -> Array:
        value = 1 - squares.mean() / deviations.mean()
        return np.asarray(value - (squares - (1 - value) * deviations) / deviations.mean())

    return RowSums([squares, centred, deviations], formula, influence)
