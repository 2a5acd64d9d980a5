"""Dice and the mean IoU, from each row's pixels by class."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.metrics.definition import SHARE, built_in
from pytest_evalcontract.metrics.metric import Category, Metric, MetricValue, Statistics
from pytest_evalcontract.metrics.sums import RowSums, mean_of
from pytest_evalcontract.tables.columns import Array

from .kind import Masks
from .rows import MaskRows


@dataclass(frozen=True)
class _OfClasses(Metric[MaskRows]):
    has_background: bool
    only: Collection[str] | None = None

    @abstractmethod
    def sums(self, rows: MaskRows, places: Array) -> RowSums:
        """`places`: of the classes that count."""

    def statistics(self, rows: MaskRows) -> RowSums:
        return replace(self.sums(rows, self._places(rows)), weights=rows.weights)

    def value(self, rows: MaskRows) -> MetricValue:
        return self.statistics(rows).value()

    def categories(self, rows: MaskRows) -> Mapping[str, Category]:
        return {
            rows.name_of(rows.classes[place]): Category(in_truth, np.flatnonzero(rows.marked[:, place]))
            for place in self._places(rows)
            if len(in_truth := np.flatnonzero(rows.actual[:, place]))
        }

    def within(self, categories: Collection[str]) -> Self:
        return replace(self, only=frozenset(categories))

    def _places(self, rows: MaskRows) -> Array:
        def counts(number: int) -> bool:
            return (self.has_background or number > 0) and (self.only is None or rows.name_of(number) in self.only)

        return np.flatnonzero(list(map(counts, rows.classes)))


class _Dice(_OfClasses):
    def has_bounded_rows(self, statistics: Statistics) -> bool:
        return True

    def sums(self, rows: MaskRows, places: Array) -> RowSums:
        sizes = rows.actual[:, places].astype(float) + rows.marked[:, places]
        present = np.count_nonzero(sizes, axis=1)
        scores = (2.0 * rows.hits[:, places] / np.maximum(sizes, 1)).sum(axis=1)
        scores = np.where(present, scores / np.maximum(present, 1), 1.0)
        is_scored = rows.actual.any(axis=1)  # not if `data.ignore` covers the whole mask
        if is_scored.all():
            return mean_of(scores, span=1)
        span = len(rows) / max(int(is_scored.sum()), 1)
        return RowSums([scores * is_scored, is_scored.astype(float)], lambda _, total, scored: total / scored, span)


class _MeanIou(_OfClasses):
    def sums(self, rows: MaskRows, places: Array) -> RowSums:
        """The columns are the true classes' hits, and then all classes' unions, so those that arms share come first."""
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        actual, marked, hits = (
            pixels[:, places] * (weights[:, None] > 0).astype(float) for pixels in (rows.actual, rows.marked, rows.hits)
        )
        true = int(np.count_nonzero(places < rows.of_data))
        columns = [*hits.T[:true], *(actual + marked - hits).T]
        return RowSums(columns, partial(_mean_iou, true), _usual_share(actual * weights[:, None]))

    def remarks(self, rows: MaskRows) -> Iterator[Note]:
        if strays := np.count_nonzero(rows.marked[:, rows.of_data :].any(axis=0)):
            yield Note(f"of the classes that it predicts, {strays:,} are in no true mask; each counts with an IoU of 0")


def _mean_iou(true: int, _: Array, *totals: Array) -> Array:
    hits, unions = np.array(totals[:true]), np.array(totals[true:])
    shares = hits / np.where(unions[:true] > 0, unions[:true], 1)
    return np.asarray(shares.sum(axis=0) / np.count_nonzero(unions > 0, axis=0))


def _usual_share(actual: Array) -> float:
    """How many mean rows' worth of the metric lies in the row that a random part of the metric lies in.

    A row with a large or rare object decides far more than others do, and the rows that were seen may all have held.
    """
    totals = actual.sum(axis=0)
    shares = (actual[:, totals > 0] / totals[totals > 0]).sum(axis=1)
    return float(len(shares) * np.square(shares).sum() / shares.sum() ** 2) if shares.any() else 1.0


@built_in(Masks, "higher", SHARE)
def dice() -> Metric[MaskRows]:
    """Each row's mean Dice over the classes other than 0 in its truth or prediction, or 1 if it has none."""
    return _Dice(has_background=False)


@built_in(Masks, "higher", SHARE)
def mean_iou() -> Metric[MaskRows]:
    """Intersection over union of all rows' pixels, averaged over the classes that occur, with 0."""
    return _MeanIou(has_background=True)
