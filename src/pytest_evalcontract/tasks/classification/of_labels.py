"""Metrics of predicted labels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pytest_evalcontract.metrics.class_counts import FromCounts
from pytest_evalcontract.metrics.definition import SHARE, built_in
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import Counts

from .labels import Labels


@built_in(Labels, "higher", SHARE)
def accuracy() -> FromCounts:
    """The share of rows whose predicted class is the true one."""
    return FromCounts(lambda counts, _: counts.hits.sum(axis=-1) / counts.actual.sum(axis=-1))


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
    return FromCounts(
        lambda counts, _: _mean_ratio(2 * counts.hits, counts.actual + counts.predicted), uses_predicted=True
    )


@built_in(Labels, "higher", (-1, 1))
def mcc() -> FromCounts:
    """Matthews correlation; 0 for a constant prediction or truth."""
    return FromCounts(_mcc, uses_predicted=True)


@built_in(Labels, "higher", SHARE)
def precision() -> FromCounts:
    """The share of the rows predicted as `data.positive` that are of that class."""
    return FromCounts(_of_positive_class(lambda one: one.hits / one.predicted), uses_predicted=True, binary=True)


@built_in(Labels, "higher", SHARE)
def recall() -> FromCounts:
    """The share of the rows of `data.positive` that are predicted as it."""
    return FromCounts(_of_positive_class(lambda one: one.hits / one.actual), binary=True)


@built_in(Labels, "higher", SHARE)
def f1() -> FromCounts:
    """The harmonic mean of `precision` and `recall`."""
    formula = _of_positive_class(lambda one: 2 * one.hits / (one.actual + one.predicted))
    return FromCounts(formula, uses_predicted=True, binary=True)


def _of_positive_class(formula: Callable[[Counts], Any]) -> Callable[[Counts, int | None], Any]:
    return lambda counts, positive: formula(Counts(*(np.moveaxis(column, -1, 0)[positive] for column in counts)))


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
