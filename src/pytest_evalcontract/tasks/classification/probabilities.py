"""Metrics of predicted probabilities."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.metrics.definition import NOT_NEGATIVE, SHARE, built_in
from pytest_evalcontract.metrics.metric import Metric, MetricValue
from pytest_evalcontract.metrics.sums import RowSums, mean, mean_of
from pytest_evalcontract.tables.columns import Array, sort_labels
from pytest_evalcontract.tables.rows import LabelRows

from .labels import Labels

_ROUNDING = 1e-12  # sums of weights such as 0.1 must still reach a precision that they equal


@built_in(Labels, "lower", NOT_NEGATIVE)
def log_loss() -> Metric[LabelRows]:
    """Mean negative logarithm of the true class's probability."""
    least = np.finfo(float).eps
    return mean(lambda rows: -np.log(np.clip(rows.of_true_class(), least, 1 - least)))


@built_in(Labels, "lower", (0, 2))
def brier() -> Metric[LabelRows]:
    """Mean squared error of the probabilities: at most 1 for two classes, and 2 for more."""

    def squared_errors(rows: LabelRows) -> Array:
        errors = np.square(rows.need_probabilities()).sum(axis=1) - 2 * rows.of_true_class() + 1
        return np.asarray(errors / 2 if rows.classes == 2 else errors)  # scikit-learn's scale

    return mean(squared_errors, span=1)


@built_in(Labels, "higher", SHARE)
def roc_auc() -> Metric[LabelRows]:
    """The area under the ROC curve; for more than two classes, the mean of each against the rest."""
    return _RocAuc()


@built_in(Labels, "lower", SHARE, takes_weights=False)
def ece(bins: Annotated[int, Field(ge=1, le=10_000)] = 15) -> Metric[LabelRows]:
    """Expected calibration error in `bins` bins of equal width."""
    return _CalibrationError(bins)


@built_in(Labels, "higher", SHARE, scores_right_or_wrong=True)
def top_k_accuracy(k: Annotated[int, Field(ge=1)]) -> Metric[LabelRows]:
    """The share of rows whose class is among the `k` most probable."""

    def hits(rows: LabelRows) -> Array:
        scores = rows.ranking_scores()
        if k >= rows.classes:
            raise EvidenceError(f"with `k: {k}` and {rows.classes} classes, every row is right; lower `k`")
        # As in scikit-learn, a tie goes to the class that sorts last, but of two classes to the first.
        names = rows.labels[: rows.classes]
        places = {name: place for place, name in enumerate(sort_labels(set(names)))}
        priority = np.array([places[name] for name in names]) * (-1 if rows.classes == 2 else 1)
        own = scores[np.arange(len(rows)), rows.truth][:, None]
        is_ahead = (scores > own) | ((scores == own) & (priority > priority[rows.truth][:, None]))
        return np.asarray(is_ahead.sum(axis=1) < k, float)

    return mean(hits, span=1)


@built_in(Labels, "higher", SHARE)
def average_precision() -> Metric[LabelRows]:
    """Average precision of `data.positive`; for more than two classes, the mean of each against the rest."""
    return _AveragePrecision()


@built_in(Labels, "higher", SHARE)
def recall_at_precision(precision: Annotated[float, Field(gt=0, le=1)]) -> Metric[LabelRows]:
    """The highest recall of `data.positive` at a threshold that reaches `precision`, or 0 if none does."""
    return _RecallAtPrecision(precision)


@dataclass(frozen=True)
class _CalibrationError(Metric[LabelRows]):
    """Of the positive class's probability for two classes, and of the highest one for more.

    It equals torchmetrics' value, except that torchmetrics gives a confidence of exactly 1 a bin of its own.
    """

    bins: int
    why_no_interval = (
        "`ece` takes no `confidence`: its bias is larger for a better model, so an interval would pass worse ones; "
        "gate `brier` with `confidence`, or remove `confidence`"
    )

    def value(self, rows: LabelRows) -> MetricValue:
        probabilities = rows.need_probabilities()
        positive = 1 if rows.positive is None else rows.positive
        chosen = np.full(len(rows), positive) if rows.classes == 2 else probabilities.argmax(axis=1)
        stated = probabilities[np.arange(len(rows)), chosen]
        bins = (np.arange(1, self.bins) / self.bins).searchsorted(stated, "right")  # 1 is in the last
        return float(abs(np.bincount(bins, (rows.truth == chosen) - stated)).sum() / len(rows))


class _RocAuc(Metric[LabelRows]):
    def value(self, rows: LabelRows) -> MetricValue:
        areas = [_area_under_roc(own, scores, rows.weights) for own, scores in _against_the_rest(rows)]
        return sum(areas, Fraction(0)) / len(areas)

    def statistics(self, rows: LabelRows) -> RowSums | None:
        """An area has none of its own. DeLong's stand in: how much of the other side each row outranks."""
        if rows.weights is not None:
            return None
        total, areas = np.zeros(len(rows)), 0
        for own, scores in _against_the_rest(rows):
            for side, signed in ((own, scores), (~own, -scores)):
                shares = _wins(signed[side], signed[~side]) / (2 * (~side).sum())
                total[side] += shares.mean() + (shares - shares.mean()) * len(rows) / len(shares)
            areas += 1
        sizes = rows.counts.actual[rows.counts.actual > 0]
        return mean_of(total / areas, float(len(rows) / sizes.min() / (1 if len(sizes) == 2 else len(sizes))))


def _area_under_roc(own: Array, scores: Array, weights: Array | None) -> MetricValue:
    if weights is None:
        return Fraction(int(_wins(np.sort(scores[own]), scores[~own]).sum()), 2 * int(own.sum()) * int((~own).sum()))
    ranks = np.unique(scores, return_inverse=True)[1]
    positive, negative = (np.bincount(ranks, weights * side) for side in (own, ~own))
    return float(positive @ (negative.cumsum() - negative / 2) / (positive.sum() * negative.sum()))


def _against_the_rest(rows: LabelRows) -> Iterator[tuple[Array, Array]]:
    """For each class that an area is taken of: which rows are of it, and all rows' probabilities of it."""
    probabilities = rows.ranking_scores()
    present = np.flatnonzero(rows.counts.actual).tolist()
    if len(present) < 2:
        raise EvidenceError("it is undefined: all rows are of one class")
    if probabilities.shape[1] == 2:
        present = [1 if rows.positive is None else rows.positive]
    return ((rows.truth == label, probabilities[:, label]) for label in present)


def _wins(scores: Array, others: Array) -> Array:
    """Two points for each of the others that a score beats, and one for a tie."""
    others = np.sort(others)
    return np.asarray(others.searchsorted(scores, "left") + others.searchsorted(scores, "right"))


@dataclass(frozen=True)
class _Curve:
    """One class against the rest, with a step for each distinct score from the highest down."""

    is_own: Array  # of each row
    steps: Array  # each row's
    gained: Array  # the weight of the class's rows at each step
    selected: Array  # the weight of all rows down to each step

    @classmethod
    def of(cls, rows: LabelRows, label: int) -> Self:
        steps = np.unique(-rows.ranking_scores()[:, label], return_inverse=True)[1]
        is_own = rows.truth == label
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        gained = np.bincount(steps, weights * is_own)
        if not gained.any():
            raise EvidenceError("it is undefined: no row is of the positive class")
        return cls(is_own, steps, gained, np.bincount(steps, weights).cumsum())

    @property
    def precisions(self) -> Array:
        return np.asarray(self.gained.cumsum() / np.where(self.selected > 0, self.selected, 1))

    @property
    def area(self) -> float:
        return float((self.gained * self.precisions).sum() / self.gained.sum())

    def influence(self) -> Array:
        """The area, plus its slope in each row's weight. A row also moves the precision at every later step."""
        precisions, shares = self.precisions, self.gained / self.selected
        later, later_precisions = (terms[::-1].cumsum()[::-1][self.steps] for terms in (shares, shares * precisions))
        slopes = self.is_own * (precisions[self.steps] - self.area + later) - later_precisions
        return np.asarray(self.area + slopes * len(slopes) / self.gained.sum())


class _AveragePrecision(Metric[LabelRows]):
    def value(self, rows: LabelRows) -> MetricValue:
        return float(np.mean([_Curve.of(rows, label).area for label in self._classes(rows)]))

    def statistics(self, rows: LabelRows) -> RowSums | None:
        """An area has none of its own, so each row's influence on it stands in for them."""
        if rows.weights is not None:
            return None
        classes = self._classes(rows)
        influence = sum(_Curve.of(rows, label).influence() for label in classes)
        span = len(rows) / rows.counts.actual[classes].min() / len(classes)
        return mean_of(np.asarray(influence) / len(classes), float(span))

    def _classes(self, rows: LabelRows) -> list[int]:
        if rows.ranking_scores().shape[1] == 2:
            return [rows.need_positive()]
        if not rows.counts.actual.any():
            raise EvidenceError("it is undefined: the rows' weights are all 0")
        return np.flatnonzero(rows.counts.actual).tolist()


@dataclass(frozen=True)
class _RecallAtPrecision(Metric[LabelRows]):
    precision: float
    why_no_interval = (
        "`recall_at_precision` takes no `confidence`: it jumps where precision stays near the target, so an interval "
        "would pass worse models; gate `average_precision`, or `precision` and `recall` at your own threshold, with "
        "`confidence`, or remove `confidence`"
    )

    def value(self, rows: LabelRows) -> MetricValue:
        curve = _Curve.of(rows, rows.need_positive())
        found = curve.gained.cumsum()
        return float(found[curve.precisions >= self.precision - _ROUNDING].max(initial=0) / found[-1])
