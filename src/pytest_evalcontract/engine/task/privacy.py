"""Which of the cells that errors and remarks quote are of a private column."""

from pytest_evalcontract.host.errors import ANY_COLUMN, ID, LABEL, EvidenceError, masked
from pytest_evalcontract.tables.tables import fold_case

from .data import TaskData


class PrivateValues:
    def __init__(self, data: TaskData) -> None:
        self._data = data

    def masked(self, message: str) -> str:
        return masked(message, self._is_private)

    def _is_private(self, column: str) -> bool:
        if not self._data.spec.private:
            return False
        try:
            dataset = self._data.dataset()
        except EvidenceError:  # a name in `private` could be misspelt, and so mean any column
            return True
        if column == ANY_COLUMN or dataset.is_private(column):
            return True
        if column in (LABEL, ID):
            return dataset.has_private_label if column == LABEL else dataset.has_private_id
        # A candidate's file may hold the ids and the answers under names of its own.
        is_of_the_data = fold_case(column) in map(fold_case, dataset.table.columns.values())
        return not is_of_the_data and (dataset.has_private_label or dataset.has_private_id)
