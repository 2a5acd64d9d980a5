"""What one task consists of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_evalcontract.metrics.definition import BuiltIn
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.kind import Kind
from pytest_evalcontract.tables.rows import Rows
from pytest_evalcontract.tables.tables import Table


@dataclass(frozen=True)
class Recogniser:
    """How `init --data` tells a task from a newcomer's files."""

    template: str
    metric: BuiltIn  # the one that the template gates on
    fits: Callable[[Dataset, Sequence[Table]], bool]  # takes the data, and the tables of predictions
    constant_guess: Callable[[Any], Rows]  # the same rows, with one answer for all of them
    # A file in a format that only this task has. Takes the expected columns, and the label's name if it is the truth.
    read_own: Callable[[Path, Sequence[str], str | None], Table | None] = lambda *_: None


@dataclass(frozen=True)
class Task:
    kind: type[Kind] | None  # None: its metrics suit every task, and `data.task` cannot name it
    metrics: Sequence[BuiltIn] = ()  # in a contract, each implies this task
    borrowed: Sequence[BuiltIn] = ()  # what the ids of other tasks' metrics mean on its truth
    recogniser: Recogniser | None = None

    def metric(self, name: str) -> BuiltIn | None:
        return next((metric for metric in (*self.metrics, *self.borrowed) if metric.id == name), None)
