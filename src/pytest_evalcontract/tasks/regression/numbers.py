"""One number a row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pytest_evalcontract.tables.columns import infer_type, is_integer, read_numbers, unwrap_single_values
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.kind import Kind, Predicted
from pytest_evalcontract.tables.rows import Rows, TruthRows
from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.tasks.classification.labels import MANY_CLASSES, Labels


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


def median_guess(rows: Rows) -> Rows:
    assert isinstance(rows, TruthRows)
    return replace(rows, predicted=np.full(len(rows), np.median(rows.truth)))
