"""How often the positive class is predicted: the rates that fairness rules compare between groups."""

from typing import Any

from pytest_evalcontract.metrics.class_counts import FromCounts
from pytest_evalcontract.metrics.definition import SHARE, built_in
from pytest_evalcontract.tables.rows import Counts

from .labels import Labels


@built_in(Labels, "higher", SHARE, suits_either_direction=True)
def selection_rate() -> FromCounts:
    """The share of rows predicted as `data.positive`; `direction` may say either way."""

    def formula(counts: Counts, positive: int | None) -> Any:
        return counts.predicted.take(positive or 0, axis=-1) / counts.actual.sum(axis=-1)

    return FromCounts(formula, uses_predicted=True, binary=True)


@built_in(Labels, "lower", SHARE)
def false_positive_rate() -> FromCounts:
    """The share of the other classes' rows that are predicted as `data.positive`."""

    def formula(counts: Counts, positive: int | None) -> Any:
        actual, predicted, hits = (column.take(positive or 0, axis=-1) for column in counts)
        return (predicted - hits) / (counts.actual.sum(axis=-1) - actual)

    return FromCounts(formula, uses_predicted=True, binary=True, undefined_when="every row is of the positive class")
