"""Lists, records and any other values, which only the user's own code or a judge can score."""

import copy
from dataclasses import dataclass

import polars as pl

from pytest_evalcontract.tables.columns import Array, object_array, read_texts, unwrap_single_values
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.kind import Kind, Predicted
from pytest_evalcontract.tables.printed_values import as_text, python_values
from pytest_evalcontract.tables.rows import Rows, TruthRows
from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.tasks.task import Task


@dataclass(frozen=True, eq=False, kw_only=True)
class WrittenRows(TruthRows):
    """Truth and predictions are Python's own values."""

    def for_user(self) -> tuple[Array, Array]:
        """The lists and records are copied too, since a function may sort or empty them."""
        return _deep_copy(self.truth), _deep_copy(self.predicted)


def _deep_copy(values: Array) -> Array:
    return values.copy() if set(map(type, values)) <= {str} else copy.deepcopy(values)


class Raw(Kind):
    name = "raw"
    needs_label = False
    keeps_outputs_whole = True

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        self.truth = object_array(python_values(dataset.table, dataset.label_column())) if dataset.spec.label else None

    def rows(self, predicted: Predicted) -> Rows:
        values = object_array(python_values(predicted.table, predicted.need_values()))
        return Rows(predicted=values) if self.truth is None else WrittenRows(truth=self.truth, predicted=values)

    @staticmethod
    def as_references(table: Table, column: pl.Series) -> list[str]:
        return list(map(as_text, python_values(table, column)))


class Answers(Kind):
    """Answers that are only judged, or have no label to be compared with."""

    name = "answers"
    needs_label = False

    def rows(self, predicted: Predicted) -> Rows:
        return Rows(predicted=read_texts(predicted.table, unwrap_single_values(predicted.need_values())).to_numpy())


TASK = Task(Raw)
