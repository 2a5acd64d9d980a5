"""One class a row."""

from dataclasses import replace

import numpy as np

from pytest_evalcontract.tables.rows import Rows, TruthRows
from pytest_evalcontract.tasks.task import Recogniser, Task

from . import of_labels, probabilities
from .labels import Labels

__all__ = ["OF_POSITIVE_CLASS", "TASK", "Labels"]


def _first_class(rows: Rows) -> Rows:
    assert isinstance(rows, TruthRows)
    return replace(rows, predicted=np.full(len(rows), rows.truth[0]))


OF_POSITIVE_CLASS = (
    of_labels.precision,
    of_labels.recall,
    of_labels.f1,
    of_labels.selection_rate,
    of_labels.false_positive_rate,
)
TASK = Task(
    Labels,
    (
        of_labels.accuracy,
        of_labels.balanced_accuracy,
        of_labels.worst_class_error,
        of_labels.macro_f1,
        of_labels.mcc,
        *OF_POSITIVE_CLASS,
        probabilities.roc_auc,
        probabilities.log_loss,
        probabilities.brier,
        probabilities.ece,
        probabilities.top_k_accuracy,
        probabilities.average_precision,
        probabilities.recall_at_precision,
    ),
    of_labels.OF_SETS,
    Recogniser("classification", of_labels.balanced_accuracy, lambda *_: True, _first_class),
)
