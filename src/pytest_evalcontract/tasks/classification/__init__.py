"""One class a row."""

from dataclasses import replace

import numpy as np

from pytest_evalcontract.metrics.definition import declared_in
from pytest_evalcontract.tables.rows import TruthRows
from pytest_evalcontract.tasks.task import Recogniser, Task

from . import of_labels, probabilities
from .labels import Labels

__all__ = ["TASK", "Labels"]


def _first_class(rows: TruthRows) -> TruthRows:
    return replace(rows, predicted=np.full(len(rows), rows.truth[0]))


TASK = Task(
    Labels,
    declared_in(of_labels, probabilities),
    of_labels.OF_SETS,
    Recogniser("classification", of_labels.balanced_accuracy, lambda *_: True, _first_class),
)
