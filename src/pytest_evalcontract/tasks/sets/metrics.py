"""Metrics of label sets."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.metrics.definition import SHARE, built_in
from pytest_evalcontract.metrics.metric import Metric, MetricValue, Statistics
from pytest_evalcontract.metrics.sums import FromSums, RowSums, mean, mean_of
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.verdict.stats.bootstrap import Cells, Floats

from .label_sets import LabelSets, SetRows


@built_in(LabelSets, "higher", SHARE)
def micro_f1() -> Metric[SetRows]:
    """F1 over all labels of all rows."""
    return FromSums(lambda rows: f1_sums(map(set, rows.truth), map(set, rows.predicted), "a label"), is_costly=True)


@built_in(LabelSets, "higher", SHARE)
def macro_f1() -> Metric[SetRows]:
    """Mean F1 over the labels that are true or predicted in some row."""
    return _MacroF1()


@built_in(LabelSets, "higher", SHARE)
def jaccard() -> Metric[SetRows]:
    """The mean over rows of the shared labels over all labels; 1 for a row that rightly has none."""

    def overlaps(rows: SetRows) -> Array:
        hits, actual, predicted = _sizes(map(set, rows.truth), map(set, rows.predicted))
        either = actual + predicted - hits
        return np.where(either > 0, hits / either, 1.0)

    return mean(overlaps, span=1, is_costly=True)


@built_in(LabelSets, "higher", SHARE, scores_right_or_wrong=True)
def accuracy() -> Metric[SetRows]:
    """The share of rows whose labels are all right."""
    return mean(lambda rows: np.asarray(rows.truth == rows.predicted, float), span=1)


def _sizes(truth: Iterable[Set[object]], predicted: Iterable[Set[object]]) -> Array:
    """Three columns: how many items of each row are shared, true and predicted."""
    pairs = zip(truth, predicted, strict=True)
    return np.array([(len(actual & given), len(actual), len(given)) for actual, given in pairs], float).T


def f1_sums(truth: Iterable[Set[object]], predicted: Iterable[Set[object]], item: str) -> RowSums:
    hits, actual, given = _sizes(truth, predicted)
    sizes = actual + given
    if not sizes.any():
        raise EvidenceError(f"it is undefined: no row has {item}, true or predicted")
    # A row's worth grows with its items. The adverse row loses as many as the row of an average item has.
    items = max(np.square(actual).sum() / max(actual.sum(), 1), 1)
    return RowSums([2 * hits, sizes], lambda _, shared, total: shared / total, float(2 * items / sizes.mean()))


class _MacroF1(Metric[SetRows]):
    def value(self, rows: SetRows) -> MetricValue:
        return self.statistics(rows).value()

    def statistics(self, rows: SetRows) -> "_LabelCounts":
        labels: dict[str, int] = {}
        entries = [
            (row, labels.setdefault(label, len(labels)), label in actual, label in given)
            for row, (actual, given) in enumerate(zip(rows.truth, rows.predicted, strict=True))
            for label in sorted({*actual, *given})
        ]
        if not entries:
            raise EvidenceError("it is undefined: no row has a label, true or predicted")
        row, label, is_true, is_given = np.array(entries, np.intp).T
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        return _LabelCounts(row, label, 2 * is_true * is_given, is_true + is_given, len(labels), weights)


@dataclass(frozen=True)
class _LabelCounts(Statistics):
    """An entry for each label that a row has, true or predicted. No table of rows by labels is made.

    The totals are each label's numerator of F1, and then each one's denominator.
    """

    row: Array
    label: Array
    numerator: Array
    denominator: Array
    labels: int
    weights: Array  # of the rows

    @property
    def width(self) -> int:
        return 2 * self.labels

    def value(self) -> float:
        return float(self.finish(self._grand_totals()))

    def totals(self, units: Array, count: int) -> Floats:
        cells = units[self.row].astype(np.intp) * self.labels + self.label
        parts = (part * self.weights[self.row] for part in (self.numerator, self.denominator))
        return np.hstack([np.bincount(cells, part, count * self.labels).reshape(count, -1) for part in parts])

    def finish(self, totals: Floats) -> Floats:
        numerators, denominators = np.split(totals, 2, axis=-1)
        is_present = denominators > 0
        with np.errstate(all="ignore"):
            scores = np.where(is_present, numerators / denominators, 0)
            return np.asarray(scores.sum(axis=-1) / is_present.sum(axis=-1))

    def cells_against(self, baseline: Self, factor: float) -> Cells:
        return self._linear().cells_against(baseline._linear(), factor)

    def one_row_effect(self, baseline: Self) -> float:
        return self._linear().one_row_effect(baseline._linear())

    def _grand_totals(self) -> Floats:
        return np.asarray(self.totals(np.zeros(len(self.weights), np.intp), 1)[0])

    def _linear(self) -> RowSums:
        """A score for each row, whose mean is the metric to first order."""
        numerators, denominators = np.split(self._grand_totals(), 2)
        is_present = denominators > 0
        denominators = np.where(is_present, denominators, np.inf)
        worth = (self.weights.sum() / is_present.sum() / denominators)[self.label]
        slopes = worth * (self.numerator - (numerators / denominators)[self.label] * self.denominator)
        influence = self.value() + np.bincount(self.row, slopes, len(self.weights))
        return replace(mean_of(influence, span=float(2 * worth.max())), weights=self.weights)
