"""Statistics of the numbers that a judge, a function or another tool gave to each row."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pytest_evalcontract.contract.task.schema import QUANTILES
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import Rows

from .metric import Disagreement, Metric, MetricValue, Statistics
from .sums import RowSums, mean_of


def statistic_of_scores(name: Literal["mean", "sum", "median", "p95", "p99"], *, are_grades: bool) -> Metric[Rows]:
    """`are_grades`: a judge or a scorer gave them, so any row could have had a whole point more or less."""
    if name in QUANTILES:
        return Quantile(name)
    return MeanScore(are_grades) if name == "mean" else SumOfScores(are_grades)


@dataclass(frozen=True)
class MeanScore(Metric[Rows]):
    are_grades: bool = True

    def statistics(self, rows: Rows) -> RowSums:
        return replace(mean_of(rows.predicted, self._span(rows)), weights=rows.weights)

    def value(self, rows: Rows) -> MetricValue:
        return self.statistics(rows).value()

    def has_bounded_rows(self, statistics: Statistics) -> bool:
        """Scores that are all 0 so far could be any count or cost."""
        return isinstance(statistics, RowSums) and statistics.span > 0 and (self.are_grades or statistics.value() > 0)

    def disagreement(self, ours: Rows, theirs: Rows, among: Array) -> Disagreement:
        lowest = ours.predicted.min()
        return Disagreement(super().disagreement(ours, theirs, among).row, (lowest, lowest + self._span(ours)))

    def _span(self, rows: Rows) -> float:
        """Other numbers have no known scale, so only the differences that were seen bound a row's effect."""
        if self.are_grades or np.isin(rows.predicted, (0, 1)).all():
            return max(1.0, float(np.ptp(rows.predicted)))
        return 0.0


class SumOfScores(MeanScore):
    def has_bounded_rows(self, statistics: Statistics) -> bool:
        return False

    def statistics(self, rows: Rows) -> RowSums:
        weight = len(rows) if rows.weights is None else float(rows.weights.sum())
        span = weight * self._span(rows)
        return RowSums([rows.predicted], lambda _, total: total, span, lambda scores: weight * scores, rows.weights)


@dataclass(frozen=True)
class Quantile(Metric[Rows]):
    name: str
    can_leave_rows_out = False

    def value(self, rows: Rows) -> MetricValue:
        if rows.weights is not None:
            raise EvidenceError(f"`statistic: {self.name}` cannot use `data.weight`")
        return float(np.quantile(rows.predicted, QUANTILES[self.name]))

    def bounds(self, rows: Rows, confidence: float) -> tuple[float, float]:
        """Order statistics, each wrong with a probability of 1 - `confidence` at most, whatever the distribution."""
        from scipy.special import bdtr  # slow to import

        ordered = np.concatenate([[-np.inf], np.sort(rows.predicted), [np.inf]])
        at_most = bdtr(np.arange(len(rows) + 1), len(rows), QUANTILES[self.name])  # rows below the true quantile
        low, high = np.searchsorted(at_most, 1 - confidence, "right"), np.searchsorted(at_most, confidence) + 1
        return float(ordered[low]), float(ordered[high])
