"""What one kind of truth and prediction consists of."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.host.errors import EvidenceError

from .columns import Array
from .dataset import Dataset, read_data
from .printed_values import as_text
from .readers import read_table
from .rows import Rows
from .tables import VALUE, Table


@dataclass(frozen=True)
class Predicted:
    """The columns of a file that hold its predictions, in the file's own order."""

    table: Table
    values: pl.Series | None
    probabilities: Sequence[tuple[str, pl.Series]]  # each column, after the class that its name gives
    order: Array | None  # for each row of the data, its row in the file; None if they are in one order
    path: Path

    def need_values(self) -> pl.Series:
        if self.values is None:
            raise EvidenceError(f"{self.table.name} has only probabilities, but the task is not classification")
        return self.values


class Kind(ABC):
    """Reads and checks a data set's truth once, and then each candidate's predictions.

    A subclass needs only `name` and `rows`. The other members say how it differs from one value in each cell.
    """

    name: ClassVar[str]  # as `data.task` spells it
    needs_label: ClassVar[bool] = True
    takes_classes: ClassVar[bool] = False  # whether `data.classes` and `data.positive` mean something to it
    takes_positive: ClassVar[bool] = True  # false where `data.positive` is refused
    answers_are_files: ClassVar[bool] = False  # whether a prediction is a file's path, or an array for `answer_as_file`
    is_continuous: ClassVar[bool] = False  # whether a whole number that a system gives is an amount, and no label
    keeps_outputs_whole: ClassVar[bool] = False  # whether a list or record that a system gives is one prediction
    is_ordered: ClassVar[bool] = False  # whether the order within such a prediction counts
    answers_have_ids: ClassVar[bool] = False  # whether a record's `id` may be its own, as in an SDK's reply
    has_references: ClassVar[bool] = True  # whether its truth is a good answer, to show to a judge

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    @abstractmethod
    def rows(self, predicted: Predicted) -> Rows:
        """The truth in the data's order, beside the predictions in theirs."""

    @classmethod
    def with_defaults(cls, spec: Data) -> Data:
        """With the keys that go without saying for its formats. This reads no file."""
        return spec

    @classmethod
    def own_format_of(cls, path: Path) -> str | None:
        """What the data is called, if it has a format that no other task can read."""
        return None

    @classmethod
    def read_truth(cls, path: Path, name: str, spec: Data) -> Table:
        return read_data(path, name, spec)

    @classmethod
    def answer_as_file(cls, answer: object, name: str, stem: Path, spec: Data) -> Path:
        """Writes the array that a system gave for one row, where `answers_are_files`. `name` is for messages."""
        raise NotImplementedError

    @classmethod
    def answers_to_keep(cls, returned: Any) -> Any:
        """What one call of a function returned, in the form in which it is saved."""
        return returned

    @classmethod
    def one_answer_a_row(cls, written: pl.DataFrame, ids: Sequence[pl.Series]) -> pl.DataFrame:
        """What a command wrote for the rows with these ids, so that each row's answer can be kept by itself."""
        return written

    def read_predictions(self, path: Path, name: str) -> tuple[Table, tuple[Note, ...]]:
        """A table with one row for each of the data's, and any notes on making it so."""
        return read_table(path, name, self.expected_columns), ()

    @property
    def expected_columns(self) -> list[str]:
        """The names by which the header of a file of predictions is told."""
        return [column for column in (VALUE, *self.dataset.spec.id_columns, self.dataset.spec.label) if column]

    @classmethod
    def is_plainly_in(cls, dataset: Dataset) -> bool:
        """Whether the truth looks so much like this kind that only `data.task` may have it read as another."""
        return False

    def known_answers(self, column: pl.Series) -> list[bool] | None:
        """For each distinct value, whether it is a possible answer. None where the answers cannot be listed."""
        return None

    def references(self, positions: Array) -> list[str]:
        """These rows' truths, as a judge is shown them."""
        return self.as_references(self.dataset.table, self.dataset.label_column().gather(positions))

    @staticmethod
    def as_references(table: Table, column: pl.Series) -> list[str]:
        return [as_text(cell) if isinstance(cell, list | dict) else str(cell) for cell in column.to_list()]

    def responses(self, rows: Rows) -> list[str]:
        """The answers, as a judge is shown them."""
        answers = rows.for_user()[1]
        return list(map(as_text if answers.dtype == object else str, answers))

    def unanswered(self, rows: Rows) -> set[int]:
        """The rows that score nothing without a judge being asked."""
        return set()
