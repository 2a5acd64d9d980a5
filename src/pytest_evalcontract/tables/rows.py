"""Truth and predictions side by side: what every metric is computed from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from pytest_evalcontract.contract.doubts import Remark
from pytest_evalcontract.host.errors import EvidenceError, unpublished
from pytest_evalcontract.verdict.changes import NO_CLASS

from .columns import FLAGS, Array, is_integer, name_labels, sort_labels, tally
from .cores import gather
from .sketch import Sketch

_NO_PROBABILITIES = "it needs probabilities, and the predictions have none; add `proba_CLASS` columns"
_MATRIX_CLASSES = 1000
_SHOWN_CLASSES = 30
_ROUNDING = 0.01  # of the truth's standard deviation


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows:
    """One prediction a row, with no truth beside it: answers for a judge, or the scores that something gave them."""

    predicted: Array
    # Each row's place in the data, and so its id and its other columns. None stands for all rows, in their order.
    # With `samples`, each place stands once for each answer.
    positions: Array | None = None
    weights: Array | None = None
    remarks: tuple[Remark, ...] = ()  # about the file that they were read from
    ignored: Mapping[str, int] = field(default_factory=dict)  # how many parts of rows are not scored, by their name

    PREDICTED: ClassVar[tuple[str, ...]] = ("predicted",)  # the fields that come from the candidate, row by row
    GIVEN: ClassVar[tuple[str, ...]] = ("weights",)  # and those that come from the data

    def __len__(self) -> int:
        return len(self.predicted)

    def take(self, rows: Array) -> Self:
        positions = rows if self.positions is None else self.positions[rows]
        return replace(self, positions=positions, **self._picked((*self.PREDICTED, *self.GIVEN), rows))

    def beside(self, chosen: "Rows") -> Self:
        """Those of its rows that the other has. Both are in the data's order."""
        if chosen.positions is None:
            return self
        own = np.arange(len(self)) if self.positions is None else self.positions
        return self.take(np.flatnonzero(np.isin(own, chosen.positions)))

    def with_predictions_from(self, rows: Array) -> Self:
        """The same rows, each with the prediction of another."""
        return replace(self, **self._picked(self.PREDICTED, rows))

    def with_scores(self, scores: Array) -> "Rows":
        """The same rows of the data, each with a score in place of its prediction."""
        return Rows(predicted=scores, positions=self.positions, weights=self.weights)

    def own_part(self, column: Array) -> Array:
        """These rows' values of a column of the data."""
        return column if self.positions is None else column[self.positions]

    def for_user(self) -> tuple[Array, Array]:
        """Copies of `y_true` and `y_pred`, for the user's function. Without a truth, it is given zeros."""
        return np.zeros(len(self), np.uint8), self.predicted.copy()

    def as_shown(self) -> tuple[Array, Array]:
        """The truth and the answers, as they are written under `changes/`."""
        return self.for_user()

    def sketch(self, row: int, baseline: Self, files: Sequence[Path]) -> Sketch | None:
        """How to draw a row's truth and both arms' answers. An arm without a rival is its own `baseline`.

        `files`: that row's `data.files`.
        """
        return None

    def probabilities_for_user(self) -> Array:
        raise EvidenceError(_NO_PROBABILITIES)

    def for_positive_class(self) -> tuple[Array, Array]:
        """1 for each row of the positive class and 0 for the others, and each row's probability of that class."""
        raise EvidenceError(_NO_PROBABILITIES)

    def aligned_with(self, other: Self) -> tuple[Self, Self]:
        """Both, such that a prediction means the same in either."""
        return self, other

    def distance_from(self, other: Self) -> Array:
        """How far apart the two predictions of each row are."""
        if self.predicted.dtype.kind == "f":
            return np.asarray(abs(self.predicted - other.predicted))
        return np.asarray(self.predicted != other.predicted)

    def has_predictions_of(self, other: Self) -> bool:
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in self.PREDICTED)

    def copies_the_truth(self) -> bool:
        return False

    def contradicts_probabilities(self) -> bool:
        return False

    def summary(self) -> dict[str, Any]:
        """What the report shows of all the predictions. It may name true classes."""
        return {}

    def _picked(self, fields: tuple[str, ...], rows: Array) -> dict[str, Any]:
        return {name: gather(column, rows) for name in fields if (column := getattr(self, name)) is not None}


@dataclass(frozen=True, eq=False, kw_only=True)
class JudgedScores(Rows):
    """A judge's scores, each with its reason."""

    reasons: Array

    PREDICTED: ClassVar[tuple[str, ...]] = (*Rows.PREDICTED, "reasons")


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
    log_odds: Array | None = None  # of the probabilities, where they were made from logits; or else margins
    why_no_probabilities: str | None = None  # where there are scores that could not be read as such
    positive: int | None = None
    of_data: int | None = None  # how many of the labels are the data's own, where a file has scores for more
    is_free_text: bool = False  # so the labels are cells of the data, which a report may not name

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
        if self.weights is None and (matrix := self.confusion) is not None:
            return Counts(matrix.sum(axis=1), matrix.sum(axis=0), matrix.diagonal())
        size, is_hit = len(self.labels), self.truth == self.predicted
        return Counts(
            np.bincount(self.truth, self.weights, size),
            np.bincount(self.predicted, self.weights, size),
            np.bincount(self.truth[is_hit], None if self.weights is None else self.weights[is_hit], size),
        )

    def summary(self) -> dict[str, Any]:
        if self.is_free_text:
            return {}
        # Answers that are no true class share one column, which does not name them.
        labels = [*self.own_labels, NO_CLASS][: len(self.labels)]
        if self.confusion is None or len(labels) > _SHOWN_CLASSES:
            return {"too_many_labels": len(self.labels)}
        counts = np.add.reduceat(self.confusion[: len(labels)], range(len(labels)), axis=1)
        return {"confusion": {"labels": labels, "counts": counts.tolist()}}

    @property
    def own_labels(self) -> tuple[str, ...]:
        """The data's, which a report may name."""
        return self.labels[: self.of_data or self.classes]

    def need_positive(self) -> int:
        if self.positive is None:
            classes = name_labels(self.labels[: self.classes])
            classes = unpublished(classes) if self.is_free_text else classes
            raise EvidenceError(f"this metric is of one class; set `data.positive` to one of {classes}")
        return self.positive

    def of_true_class(self) -> Array:
        """Each row's probability of it."""
        return np.asarray(self.need_probabilities()[np.arange(len(self)), self.truth])

    def need_probabilities(self) -> Array:
        if self.probabilities is None:
            raise EvidenceError(self.why_no_probabilities or _NO_PROBABILITIES)
        return self.probabilities

    def ranking_scores(self) -> Array:
        """Scores that order each class's rows as its probabilities do, even where those have rounded to 0 or 1."""
        return self.need_probabilities() if self.log_odds is None else self.log_odds

    def probabilities_for_user(self) -> Array:
        """In the sorted order of the classes, which scikit-learn's metrics assume without a word."""
        names = self._names(self.classes)
        return self.need_probabilities()[:, (names.astype(str) if names.dtype == object else names).argsort()]

    def for_user(self) -> tuple[Array, Array]:
        return self._names(len(self.own_labels))[self.truth], self._names(len(self.labels))[self.predicted]

    def for_positive_class(self) -> tuple[Array, Array]:
        if self.classes != 2:
            raise EvidenceError(f"`input: positive_probability` needs two classes, and there are {self.classes}")
        positive = self.need_positive()
        return (self.truth == positive).astype(np.int64), self.need_probabilities()[:, positive].copy()

    def _names(self, count: int) -> Array:
        """The first labels as the user's code sees them. The data's labels alone choose integers, flags or text."""
        names: list[Any] = list(self.labels[:count])
        if all(map(is_integer, self.own_labels)):
            names = [int(label) if is_integer(label) else label for label in names]
        elif set(self.own_labels) <= FLAGS.keys():
            names = [FLAGS.get(label, label) for label in names]
        return np.array(names, object if len(set(map(type, names))) > 1 else None)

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


R = TypeVar("R", bound=Rows)
