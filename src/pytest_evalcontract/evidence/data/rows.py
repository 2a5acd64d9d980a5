"""Truth and predictions side by side: what every metric is computed from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from pytest_evalcontract.host.errors import EvidenceError

from .columns import Array, is_integer, sort_labels, tally

_NO_PROBABILITIES = "it needs probabilities, and the predictions have none; add `proba_CLASS` columns"
_MATRIX_CLASSES = 1000
_ROUNDING = 0.01  # of the truth's standard deviation


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows:
    """One prediction a row, with no truth beside it: answers for a judge, or the scores that something gave them."""

    predicted: Array
    # Each row's place in the data, and so its id and its other columns. None stands for all rows, in their order.
    positions: Array | None = None

    PREDICTED: ClassVar[tuple[str, ...]] = ("predicted",)  # the fields that come from the candidate, row by row
    GIVEN: ClassVar[tuple[str, ...]] = ()  # and those that come from the data

    def __len__(self) -> int:
        return len(self.predicted)

    def take(self, rows: Array) -> Self:
        positions = rows if self.positions is None else self.positions[rows]
        return replace(self, positions=positions, **self._picked((*self.PREDICTED, *self.GIVEN), rows))

    def with_predictions_from(self, rows: Array) -> Self:
        """The same rows, each with the prediction of another."""
        return replace(self, **self._picked(self.PREDICTED, rows))

    def own_part(self, column: Array) -> Array:
        """These rows' values of a column of the data."""
        return column if self.positions is None else column[self.positions]

    def for_user(self) -> tuple[Array, Array]:
        """Copies of `y_true` and `y_pred`, for the user's function. Without a truth, it is given zeros."""
        return np.zeros(len(self), np.uint8), self.predicted.copy()

    def probabilities_for_user(self) -> Array:
        raise EvidenceError(_NO_PROBABILITIES)

    def aligned_with(self, other: Self) -> tuple[Self, Self]:
        """Both, such that a prediction means the same in either."""
        return self, other

    def distance_from(self, other: Self) -> Array:
        """How far apart the two predictions of each row are."""
        return np.asarray(abs(self.predicted - other.predicted))

    def copies_the_truth(self) -> bool:
        return False

    def contradicts_probabilities(self) -> bool:
        return False

    def _picked(self, fields: tuple[str, ...], rows: Array) -> dict[str, Any]:
        return {name: column[rows] for name in fields if (column := getattr(self, name)) is not None}


@dataclass(frozen=True, eq=False, kw_only=True)
class TruthRows(Rows):
    """Predictions, each beside its true value."""

    truth: Array

    GIVEN: ClassVar[tuple[str, ...]] = (*Rows.GIVEN, "truth")

    def for_user(self) -> tuple[Array, Array]:
        return self.truth.copy(), self.predicted.copy()

    def copies_the_truth(self) -> bool:
        if self.predicted.dtype.kind == "f":  # a copy of numbers may have been rounded
            return bool(np.abs(self.predicted - self.truth).max() <= _ROUNDING * self.truth.std())
        return np.array_equal(self.predicted, self.truth)


class Counts(NamedTuple):
    """Rows of each class, along the last axis: exact for a value, and weighted for a bootstrap's draws."""

    actual: Array
    predicted: Array
    hits: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelRows(TruthRows):
    """Truth and predictions are positions in `labels`."""

    labels: tuple[str, ...]  # the data's classes, then any other label that was predicted
    classes: int
    probabilities: Array | None = None  # rows x classes
    log_odds: Array | None = None  # of the probabilities, where they were made from logits
    why_no_probabilities: str | None = None  # where there are scores that could not be read as such
    positive: int | None = None

    PREDICTED: ClassVar[tuple[str, ...]] = ("predicted", "probabilities", "log_odds")

    @cached_property
    def confusion(self) -> Array | None:
        """Truth by prediction, unless there are too many labels for a matrix."""
        size = len(self.labels)
        if size > _MATRIX_CLASSES:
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

    def need_probabilities(self) -> Array:
        if self.probabilities is None:
            raise EvidenceError(self.why_no_probabilities or _NO_PROBABILITIES)
        return self.probabilities

    def ranking_scores(self) -> Array:
        """Scores that order each class's rows as its probabilities do, even where those have rounded to 0 or 1."""
        return self.need_probabilities() if self.log_odds is None else self.log_odds

    def probabilities_for_user(self) -> Array:
        """In the sorted order of the classes, which scikit-learn's metrics assume without a word."""
        return self.need_probabilities()[:, self.names[: self.classes].argsort()]

    def for_user(self) -> tuple[Array, Array]:
        return self.names[self.truth], self.names[self.predicted]

    def aligned_with(self, other: Self) -> tuple[Self, Self]:
        """Each candidate may have predicted labels of its own. The data's classes come first in both."""
        if self.labels == other.labels:
            return self, other
        labels = (*self.labels, *sort_labels(set(other.labels) - set(self.labels)))
        positions = {label: position for position, label in enumerate(labels)}
        predicted = np.array([positions[label] for label in other.labels])[other.predicted]
        return replace(self, labels=labels), replace(other, labels=labels, predicted=predicted)

    def distance_from(self, other: Self) -> Array:
        if self.probabilities is None or other.probabilities is None:
            return np.asarray(self.predicted != other.predicted)
        return np.asarray(abs(self.probabilities - other.probabilities).max(axis=1))

    def contradicts_probabilities(self) -> bool:
        """Whether some row's predicted label is not its most probable one."""
        if self.probabilities is None:
            return False
        if self.predicted.max() >= self.classes:
            return True
        chosen = self.probabilities[np.arange(len(self)), self.predicted]
        return bool((chosen < self.probabilities.max(axis=1)).any())
