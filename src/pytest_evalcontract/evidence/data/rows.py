"""Truth and predictions side by side: what every metric is computed from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .columns import Array, is_integer, tally

_MATRIX_CLASSES = 1000


class Counts(NamedTuple):
    """Rows of each class, along the last axis: exact for a value, and weighted for a bootstrap's draws."""

    actual: Array
    predicted: Array
    hits: Array


@dataclass(frozen=True, eq=False)
class Rows:
    """With `labels`, truth and predictions are positions in it; otherwise they are the values themselves."""

    truth: Array
    predicted: Array
    labels: tuple[str, ...] = ()  # the data's classes, then any other label that was predicted
    classes: int = 0
    probabilities: Array | None = None  # rows x classes
    positive: int | None = None
    groups: Array | None = None

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: Array) -> "Rows":
        return replace(
            self,
            truth=self.truth[rows],
            predicted=self.predicted[rows],
            probabilities=None if self.probabilities is None else self.probabilities[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    @cached_property
    def confusion(self) -> Array | None:
        """Truth by prediction, unless there are too many labels for a matrix."""
        size = len(self.labels)
        if not 0 < size <= _MATRIX_CLASSES:
            return None
        cells = self.truth.astype(np.min_scalar_type(size * size))
        cells *= size
        cells += self.predicted.astype(cells.dtype, copy=False)
        return tally(cells, size * size).reshape(size, size)

    @cached_property
    def counts(self) -> Counts:
        if (matrix := self.confusion) is not None:
            return Counts(matrix.sum(axis=1), matrix.sum(axis=0), matrix.diagonal())
        columns = self.truth, self.predicted, self.truth[self.truth == self.predicted]
        return Counts(*(np.bincount(column, minlength=len(self.labels)) for column in columns))

    @cached_property
    def names(self) -> Array:
        """The labels as the user's code sees them: integers or flags if all of them are, and text otherwise."""
        names = np.array(self.labels)
        if all(map(is_integer, self.labels)):
            return names.astype(np.int64)
        return np.asarray(names == "true") if set(self.labels) <= {"true", "false"} else names

    def for_user(self) -> tuple[Array, Array]:
        """Copies of `y_true` and `y_pred`."""
        if not self.labels:
            return self.truth.copy(), self.predicted.copy()
        return self.names[self.truth], self.names[self.predicted]
