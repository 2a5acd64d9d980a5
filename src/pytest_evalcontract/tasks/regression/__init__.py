"""One number a row."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.metrics.definition import NOT_NEGATIVE, built_in
from pytest_evalcontract.metrics.metric import Metric
from pytest_evalcontract.metrics.sums import FromSums, RowSums, mean
from pytest_evalcontract.tables.columns import Array, infer_type, is_integer, read_numbers, unwrap_single_values
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.kind import Kind, Predicted
from pytest_evalcontract.tables.rows import TruthRows
from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.tasks.classification.labels import MANY_CLASSES, Labels
from pytest_evalcontract.tasks.task import Recogniser, Task


class Numbers(Kind):
    name = "regression"
    is_continuous = True

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        self.truth = read_numbers(dataset.table, dataset.label_column())

    def rows(self, predicted: Predicted) -> TruthRows:
        values = read_numbers(predicted.table, unwrap_single_values(predicted.need_values()))
        return TruthRows(truth=self.truth, predicted=values)


def has_fractions(dataset: Dataset) -> bool:
    column = infer_type(dataset.table, dataset.label_column())
    return column.dtype.is_float() and not (column == column.round()).all()


def holds_amounts(dataset: Dataset, _: Sequence[Table]) -> bool:
    """Prices and counts are whole numbers too, but few of them repeat."""
    if has_fractions(dataset):
        return True
    labels = Labels(dataset).labels
    return len(labels) > max(MANY_CLASSES, dataset.size // 5) and all(map(is_integer, labels))


def median_guess(rows: TruthRows) -> TruthRows:
    return replace(rows, predicted=np.full(len(rows), np.median(rows.truth)))


@built_in(Numbers, "lower", NOT_NEGATIVE)
def mae() -> Metric[TruthRows]:
    """Mean absolute error."""
    return mean(lambda rows: abs(rows.predicted - rows.truth))


@built_in(Numbers, "lower", NOT_NEGATIVE)
def mse() -> Metric[TruthRows]:
    """Mean squared error."""
    return mean(_squared_errors)


@built_in(Numbers, "lower", NOT_NEGATIVE)
def rmse() -> Metric[TruthRows]:
    """The root of the mean squared error."""

    def influence(squares: Array) -> Array:
        root = math.sqrt(squares.mean())
        return root / 2 + squares / (2 * root) if root else squares

    def formula(weight: Array, total: Array) -> Array:
        return np.asarray(np.sqrt(total / weight))

    return FromSums(lambda rows: RowSums([_squared_errors(rows)], formula, exact_influence=influence))


@built_in(Numbers, "higher", (-math.inf, 1))
def r2() -> Metric[TruthRows]:
    """1 minus the squared errors over the truth's squared deviations from its mean."""

    def formula(weight: Array, errors: Array, offset: Array, spread: Array) -> Array:
        return np.asarray(1 - (errors / weight) / (spread / weight - np.square(offset / weight)))

    def influence(squares: Array, _: Array, deviations: Array) -> Array:
        value = 1 - squares.mean() / deviations.mean()
        return np.asarray(value - (squares - (1 - value) * deviations) / deviations.mean())

    def sums(rows: TruthRows) -> RowSums:
        counted = rows.truth if rows.weights is None else rows.truth[_counts(rows)]
        if not len(counted) or counted.min() == counted.max():
            raise EvidenceError("it is undefined: the truth is the same in all rows")
        centred = rows.truth - rows.truth.mean()
        return RowSums([_squared_errors(rows), centred, np.square(centred)], formula, exact_influence=influence)

    return FromSums(sums)


@built_in(Numbers, "lower", NOT_NEGATIVE, is_quoted_in_percent=True)
def mape() -> Metric[TruthRows]:
    """The mean of each absolute error over its absolute truth, so 0.1 is 10%; undefined if a truth is 0."""

    def relative_errors(rows: TruthRows) -> Array:
        # scikit-learn divides by the machine's epsilon there, and that one row then decides the value.
        if len(zeros := np.flatnonzero((rows.truth == 0) & _counts(rows))):
            row = zeros[0] if rows.positions is None else rows.positions[zeros[0]]
            raise EvidenceError(f"it is undefined: the truth is 0 in row {row + 1:,} of the data; use `wape`")
        return np.asarray(abs(rows.predicted - rows.truth) / np.where(rows.truth == 0, 1, abs(rows.truth)))

    return mean(relative_errors)


@built_in(Numbers, "lower", NOT_NEGATIVE)
def wape() -> Metric[TruthRows]:
    """The sum of the absolute errors over the sum of the absolute truth."""

    def sums(rows: TruthRows) -> RowSums:
        if not rows.truth[_counts(rows)].any():
            raise EvidenceError("it is undefined: the truth is 0 in all rows")
        return RowSums([abs(rows.predicted - rows.truth), abs(rows.truth)], lambda _, errors, total: errors / total)

    return FromSums(sums)


@built_in(Numbers, "lower", NOT_NEGATIVE)
def pinball(quantile: Annotated[float, Field(gt=0, lt=1)]) -> Metric[TruthRows]:
    """The loss of a forecast of the `quantile`, such as 0.9."""

    def losses(rows: TruthRows) -> Array:
        shortfall = rows.truth - rows.predicted
        return np.asarray(np.maximum(quantile * shortfall, (quantile - 1) * shortfall))

    return mean(losses)


def _squared_errors(rows: TruthRows) -> Array:
    return np.asarray(np.square(rows.predicted - rows.truth))


def _counts(rows: TruthRows) -> Array:
    """For each row, whether it has any weight."""
    return np.ones(len(rows), bool) if rows.weights is None else rows.weights > 0


_METRICS = (mae, mse, rmse, r2, mape, wape, pinball)
TASK = Task(Numbers, _METRICS, recogniser=Recogniser("regression", mae, holds_amounts, median_guess))
