"""One number a row."""

from pytest_evalcontract.tables.columns import read_numbers, unwrap_single_values
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.kind import Kind, Predicted
from pytest_evalcontract.tables.rows import TruthRows


class Numbers(Kind):
    name = "regression"

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        self.truth = read_numbers(dataset.table, dataset.label_column())

    def rows(self, predicted: Predicted) -> TruthRows:
        values = read_numbers(predicted.table, unwrap_single_values(predicted.need_values()))
        return TruthRows(truth=self.truth, predicted=values)
