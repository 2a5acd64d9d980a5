"""Metrics of forecasts: errors relative to the truth, and the loss of a predicted quantile."""

from typing import Annotated

import numpy as np
from pydantic import Field

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.metrics.definition import NOT_NEGATIVE, built_in
from pytest_evalcontract.metrics.metric import Metric
from pytest_evalcontract.metrics.sums import FromSums, RowSums, mean
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import TruthRows

from .numbers import Numbers


@built_in(Numbers, "lower", NOT_NEGATIVE)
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


def _counts(rows: TruthRows) -> Array:
    """For each row, whether it has any weight."""
    return np.ones(len(rows), bool) if rows.weights is None else rows.weights > 0
