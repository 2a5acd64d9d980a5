"""Which of the cells that errors and remarks quote are of a private column. `host.errors.masked` hides those."""

from pytest_evalcontract.host.errors import ANY_COLUMN, ID, LABEL, EvidenceError
from pytest_evalcontract.tables.tables import fold_case

from .data import TaskData


def is_private(data: TaskData, column: str) -> bool:
    if not data.spec.private:
        return False
    try:
        dataset = data.dataset()
    except EvidenceError:  # a name in `private` could be misspelt, and so mean any column
        return True
    if column == ANY_COLUMN or dataset.is_private(column):
        return True
    if column in (LABEL, ID):
        return dataset.has_private_label if column == LABEL else dataset.has_private_id
    # A candidate's file may hold the ids and the answers under names of its own.
    is_of_the_data = fold_case(column) in map(fold_case, dataset.table.columns.values())
    return not is_of_the_data and (dataset.has_private_label or dataset.has_private_id)
