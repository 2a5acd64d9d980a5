"""Metrics of predicted labels."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pytest_evalcontract.host.errors import LABEL, EvidenceError, quoted_cell
from pytest_evalcontract.metrics.class_counts import FromCounts
from pytest_evalcontract.metrics.definition import SHARE, built_in
from pytest_evalcontract.metrics.metric import MetricValue
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import Counts, LabelRows

from .labels import Labels

_SEVERAL = re.compile(r"[|;,]|^[\[({]")  # a cell that may hold a set of labels


@built_in(Labels, "higher", SHARE, scores_right_or_wrong=True)
def accuracy() -> FromCounts:
    """The share of rows whose predicted class is the true one."""
    return FromCounts(_share_right, weighs_classes=False)


@built_in(Labels, "higher", SHARE)
def balanced_accuracy() -> FromCounts:
    """Mean recall over the true classes."""
    return FromCounts(lambda counts, _: _mean_ratio(counts.hits, counts.actual))


@built_in(Labels, "lower", SHARE)
def worst_class_error() -> FromCounts:
    """1 minus the lowest recall of any class, which messages name."""

    def errors(counts: Counts) -> Array:
        return _ratios(counts.actual - counts.hits, counts.actual)

    return FromCounts(
        lambda counts, _: errors(counts).max(axis=-1),
        decided_by=lambda counts: int(np.where(counts.actual > 0, errors(counts), -1).argmax()),
    )


@built_in(Labels, "higher", SHARE)
def macro_f1() -> FromCounts:
    """Mean F1 over the labels that are true or predicted in some row."""
    return FromCounts(lambda each, _: _mean_ratio(2 * each.hits, each.actual + each.predicted), uses_predicted=True)


@built_in(Labels, "higher", (-1, 1))
def mcc() -> FromCounts:
    """Matthews correlation; 0 for a constant prediction or truth."""
    return FromCounts(_mcc, uses_predicted=True)


@built_in(Labels, "higher", SHARE)
def precision() -> FromCounts:
    """The share of the rows predicted as `data.positive` that are of that class."""
    return _of_positive_class(lambda one, _: one.hits / one.predicted)


@built_in(Labels, "higher", SHARE)
def recall() -> FromCounts:
    """The share of the rows of `data.positive` that are predicted as it."""
    return replace(_of_positive_class(lambda one, _: one.hits / one.actual), uses_predicted=False)


@built_in(Labels, "higher", SHARE)
def f1() -> FromCounts:
    """The harmonic mean of `precision` and `recall`."""
    return _of_positive_class(lambda one, _: 2 * one.hits / (one.actual + one.predicted))


@built_in(Labels, "higher", SHARE, suits_either_direction=True)
def selection_rate() -> FromCounts:
    """The share of rows predicted as `data.positive`; `direction` may say either way."""
    return _of_positive_class(lambda one, rows: one.predicted / rows)


@built_in(Labels, "lower", SHARE)
def false_positive_rate() -> FromCounts:
    """The share of the other classes' rows that are predicted as `data.positive`."""
    metric = _of_positive_class(lambda one, rows: (one.predicted - one.hits) / (rows - one.actual))
    return replace(metric, undefined_when="every row is of the positive class")


@dataclass(frozen=True)
class _OfSingleLabels(FromCounts):
    """Where each row has one label, `micro_f1` and `jaccard` are the accuracy."""

    def value(self, rows: LabelRows) -> MetricValue:
        if several := next((label for label in rows.labels[: rows.classes] if _SEVERAL.search(label)), None):
            raise EvidenceError(
                f"it would take `{quoted_cell(several, LABEL)}` for one class; set `data.task: sets`, or use `accuracy`"
            )
        return super().value(rows)


OF_POSITIVE_CLASS = (precision, recall, f1, selection_rate, false_positive_rate)
OF_SETS = tuple(
    replace(accuracy, id=name, factory=lambda: _OfSingleLabels(_share_right)) for name in ("micro_f1", "jaccard")
)


def _share_right(counts: Counts, _: int | None) -> Any:
    return counts.hits.sum(axis=-1) / counts.actual.sum(axis=-1)


def _of_positive_class(ratio: Callable[[Counts, Any], Any]) -> FromCounts:
    """`ratio` takes the counts of that class, and the number of all rows."""

    def formula(counts: Counts, positive: int | None) -> Any:
        own = Counts(*(column.take(positive or 0, axis=-1) for column in counts))
        return ratio(own, counts.actual.sum(axis=-1))

    return FromCounts(formula, uses_predicted=True, binary=True)


def _ratios(numerator: Array, denominator: Array) -> Array:
    """Zero for a class that has no rows, which the averages leave out."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, 1))


def _mean_ratio(numerator: Array, denominator: Array) -> Any:
    present = (denominator > 0).astype(denominator.dtype).sum(axis=-1)
    return _ratios(numerator, denominator).sum(axis=-1) / present


def _mcc(counts: Counts, _: int | None) -> Any:
    total = counts.actual.sum(axis=-1)
    covariance = counts.hits.sum(axis=-1) * total - (counts.actual * counts.predicted).sum(axis=-1)
    variances = (total**2 - (counts.predicted**2).sum(axis=-1)) * (total**2 - (counts.actual**2).sum(axis=-1))
    # A constant has no correlation with anything.
    root = np.sqrt(np.maximum(np.asarray(variances, dtype=float), 0))
    return _ratios(np.asarray(covariance, dtype=float), root)
