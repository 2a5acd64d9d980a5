"""Answers beside the baseline's, without a truth."""

from typing import Any

import numpy as np

from pytest_evalcontract.metrics.definition import SHARE, built_in
from pytest_evalcontract.metrics.row_scores import MeanScore
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import Rows
from pytest_evalcontract.tasks.task import Task

from .choices import Choices


def _same_answers(ours: Rows, theirs: Rows) -> Array:
    """For each row, whether both give the same answer, as a user's function would receive it."""
    one, other = ours.for_user()[1], theirs.for_user()[1]
    if one.ndim == other.ndim == 1 and object not in (one.dtype, other.dtype):
        return np.asarray(one == other)
    return np.fromiter(map(_are_same, one, other), bool, len(one))


def _are_same(one: Any, other: Any) -> bool:
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        return np.array_equal(one, other)
    if isinstance(one, str) and isinstance(other, str):
        return one.strip() == other.strip()
    return bool(one == other)


@built_in(Choices, "higher", SHARE, against_baseline=_same_answers)
def agreement() -> MeanScore:
    """The share of rows that are answered as the baseline answers them."""
    return MeanScore(are_grades=True)


TASK = Task(None, (agreement,))
