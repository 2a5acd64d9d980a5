"""Metrics of the curve that precision and recall follow as the threshold on a class's probability falls."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.metrics.definition import SHARE, built_in
from pytest_evalcontract.metrics.metric import Metric, Score
from pytest_evalcontract.metrics.sums import RowSums, mean_of
from pytest_evalcontract.tables.columns import Array, name_labels
from pytest_evalcontract.tables.rows import LabelRows

from .labels import Labels

_ROUNDING = 1e-12  # sums of weights such as 0.1 must still reach a precision that they equal


@built_in(Labels, "higher", SHARE)
def average_precision() -> Metric[LabelRows]:
    """Average precision of `data.positive`; for more than two classes, the mean of each against the rest."""
    return _AveragePrecision()


@built_in(Labels, "higher", SHARE)
def recall_at_precision(precision: Annotated[float, Field(gt=0, le=1)]) -> Metric[LabelRows]:
    """The highest recall of `data.positive` at a threshold that reaches `precision`, or 0 if none does."""
    return _RecallAtPrecision(precision)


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
    def value(self, rows: LabelRows) -> Score:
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
            return [_positive(rows)]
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

    def value(self, rows: LabelRows) -> Score:
        curve = _Curve.of(rows, _positive(rows))
        found = curve.gained.cumsum()
        return float(found[curve.precisions >= self.precision - _ROUNDING].max(initial=0) / found[-1])


def _positive(rows: LabelRows) -> int:
    if rows.positive is None:
        raise EvidenceError(f"this metric is of one class; set `data.positive` to one of {name_labels(rows.labels)}")
    return rows.positive
