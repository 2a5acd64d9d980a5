"""What one kind of truth and prediction consists of."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError

from .columns import Array
from .dataset import Dataset
from .rows import Rows
from .tables import Table


@dataclass(frozen=True)
class Predicted:
    """The columns of a file that hold its predictions, in the file's own order."""

    table: Table
    values: pl.Series | None
    probabilities: Sequence[tuple[str, pl.Series]]  # each column, after the class that its name gives
    order: Array | None = None  # for each row of the data, its row in the file; None if they are in one order

    def need_values(self) -> pl.Series:
        if self.values is None:
            raise EvidenceError(f"{self.table.name} has only probabilities, but the task is not classification")
        return self.values


class Kind(ABC):
    """Reads and checks a data set's truth once, and then each candidate's predictions."""

    name: ClassVar[str]  # as `data.task` spells it

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    @abstractmethod
    def rows(self, predicted: Predicted) -> Rows:
        """The truth in the data's order, beside the predictions in theirs."""

    def known_answers(self, column: pl.Series) -> list[bool] | None:
        """For each distinct value, whether it is a possible answer. None where the answers cannot be listed."""
        return None
