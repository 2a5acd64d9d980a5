"""Metrics that are made from a few numbers for each row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pytest_evalcontract.evidence.data.columns import Array
from pytest_evalcontract.evidence.data.rows import Rows
from pytest_evalcontract.verdict.stats.bootstrap import Cells, Floats, mean_cells

from .metric import Disagreement, Metric, R, Score, Statistics


@dataclass(frozen=True)
class RowSums(Statistics):
    """The totals are the number of rows, and then the sum of each column."""

    columns: Sequence[Array]
    formula: Callable[..., Array]  # takes the totals, each as one argument
    # A score for each row, whose mean is the metric to first order.
    influence: Callable[[], Array]
    span: float = 0.0  # the most that one row can move its score, where that is known

    def totals(self) -> Floats:
        return np.array([len(self.columns[0]), *(column.sum() for column in self.columns)], float)

    def finish(self, totals: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self.formula(*np.moveaxis(totals, -1, 0)))

    def cells_against(self, baseline: Self, factor: float) -> Cells:
        theirs = baseline.influence()
        differences = self.influence() - factor * theirs
        offset = (1 - factor) * float(theirs.mean())
        return mean_cells(differences, max(float(abs(differences - offset).max()), self.span), offset)


def mean_of(scores: Array, span: float = 0.0) -> RowSums:
    return RowSums([scores], lambda rows, total: total / rows, lambda: scores, span)


@dataclass(frozen=True)
class FromSums(Metric[R]):
    sums: Callable[[R], RowSums]

    def statistics(self, rows: R) -> RowSums:
        with np.errstate(all="ignore"):
            return self.sums(rows)

    def value(self, rows: R) -> Score:
        statistics = self.statistics(rows)
        with np.errstate(all="ignore"):
            return float(statistics.finish(statistics.totals()))


def mean(scores: Callable[[R], Array], span: float = 0.0) -> Metric[R]:
    """The metric that is the mean of a score for each row."""
    return FromSums(lambda rows: mean_of(scores(rows), span))


class MeanScore(FromSums[Rows]):
    """The mean of the scores that a judge or another tool gave to each row."""

    def __init__(self) -> None:
        super().__init__(lambda rows: mean_of(rows.predicted, _span(rows)))

    def disagreement(self, ours: Rows, theirs: Rows, among: Array) -> Disagreement:
        lowest = ours.predicted.min()
        return Disagreement(super().disagreement(ours, theirs, among).row, (lowest, lowest + _span(ours)))


def _span(rows: Rows) -> float:
    return max(1.0, float(np.ptp(rows.predicted)))
