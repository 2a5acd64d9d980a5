"""The built-in metrics.

A count metric is written once, over the last axis: on fractions it gives the exact value, and on floats a bootstrap's
draws. Any other metric is bounded through a score for each row, whose mean is its value to first order.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from pytest_evalcontract.contract.yaml.fields import Direction
from pytest_evalcontract.evidence.data.columns import Array
from pytest_evalcontract.evidence.data.rows import Counts, Rows
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import join_names

Score = float | Fraction


@dataclass(frozen=True)
class CountMetric:
    direction: Direction
    formula: Callable[[Counts, int | None], Any]
    uses_predicted: bool = False  # whether it matters which wrong class was predicted
    binary: bool = False

    def __call__(self, rows: Rows) -> Score:
        if self.binary and rows.positive is None:
            raise EvidenceError(f"this metric is of one class; set `data.positive` to one of {join_names(rows.labels)}")
        exact = Counts(*(np.array([Fraction(int(n)) for n in column], dtype=object) for column in rows.counts))
        try:
            value = self.formula(exact, rows.positive)
        except ZeroDivisionError:
            raise EvidenceError(
                "it is undefined: no row is of the positive class, or none is predicted as it"
            ) from None
        return value if isinstance(value, Fraction) else float(value)


@dataclass(frozen=True)
class RowMetric:
    direction: Direction
    scores: Callable[[Rows], Array]
    classifies: bool = False
    # The most that one row can move its score, where that is known.
    span: Callable[[Rows], float] = lambda rows: 0.0
    # Where the mean of the scores would carry needless rounding errors.
    value: Callable[[Rows], Score] | None = None

    def __call__(self, rows: Rows) -> Score:
        with np.errstate(all="ignore"):
            return self.value(rows) if self.value else float(self.scores(rows).mean())


def _ratios(numerator: Array, denominator: Array) -> Array:
    """Zero for a class that has no rows, which the averages leave out."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, 1))


def _mean_ratio(numerator: Array, denominator: Array) -> Any:
    present = (denominator > 0).astype(denominator.dtype).sum(axis=-1)
    return _ratios(numerator, denominator).sum(axis=-1) / present


def _of(column: Array, positive: int | None) -> Any:
    return column.T[positive]


def _mcc(counts: Counts, _: int | None) -> Any:
    total = counts.actual.sum(axis=-1)
    covariance = counts.hits.sum(axis=-1) * total - (counts.actual * counts.predicted).sum(axis=-1)
    variances = (total**2 - (counts.predicted**2).sum(axis=-1)) * (total**2 - (counts.actual**2).sum(axis=-1))
    # A constant has no correlation with anything.
    root = np.sqrt(np.maximum(np.asarray(variances, dtype=float), 0))
    return _ratios(np.asarray(covariance, dtype=float), root)


def _probabilities(rows: Rows) -> Array:
    if rows.probabilities is None:
        raise EvidenceError("it needs probabilities, and the predictions have none; add `proba_CLASS` columns")
    return rows.probabilities


def _log_losses(rows: Rows) -> Array:
    least = np.finfo(float).eps
    return np.asarray(-np.log(np.clip(_probabilities(rows)[np.arange(len(rows)), rows.truth], least, 1 - least)))


def _against_the_rest(rows: Rows) -> Iterator[tuple[Array, Array]]:
    """For each class that an area is taken of: which rows are of it, and all rows' probabilities of it."""
    probabilities = _probabilities(rows)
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


def _area(rows: Rows) -> Fraction:
    areas = [
        Fraction(int(_wins(np.sort(scores[own]), scores[~own]).sum()), 2 * int(own.sum()) * int((~own).sum()))
        for own, scores in _against_the_rest(rows)
    ]
    return sum(areas, Fraction(0)) / len(areas)


def _placements(rows: Rows) -> Array:
    """DeLong's: how much of the other side each row outranks, scaled so that the mean is the area."""
    total, classes = np.zeros(len(rows)), 0
    for own, scores in _against_the_rest(rows):
        for side, signed in ((own, scores), (~own, -scores)):
            shares = _wins(signed[side], signed[~side]) / (2 * (~side).sum())
            total[side] += shares.mean() + (shares - shares.mean()) * len(rows) / len(shares)
        classes += 1
    return total / classes


def _rarest_weight(rows: Rows) -> float:
    sizes = rows.counts.actual[rows.counts.actual > 0]
    return float(len(rows) / sizes.min() / (1 if len(sizes) == 2 else len(sizes)))


def _squares(rows: Rows) -> Array:
    return np.asarray(np.square(rows.predicted - rows.truth))


def _root_scores(rows: Rows) -> Array:
    squares = _squares(rows)
    root = math.sqrt(squares.mean())
    return root / 2 + squares / (2 * root) if root else squares


def _r2(rows: Rows) -> float:
    if rows.truth.min() == rows.truth.max():
        raise EvidenceError("it is undefined: the truth is the same in all rows")
    return float(1 - _squares(rows).mean() / rows.truth.var())


def _r2_scores(rows: Rows) -> Array:
    r2, deviations = _r2(rows), np.square(rows.truth - rows.truth.mean())
    return np.asarray(r2 - (_squares(rows) - (1 - r2) * deviations) / deviations.mean())


BUILT_IN: dict[str, CountMetric | RowMetric] = {
    "accuracy": CountMetric("higher", lambda c, _: c.hits.sum(axis=-1) / c.actual.sum(axis=-1)),
    "balanced_accuracy": CountMetric("higher", lambda c, _: _mean_ratio(c.hits, c.actual)),
    "worst_class_error": CountMetric("lower", lambda c, _: _ratios(c.actual - c.hits, c.actual).max(axis=-1)),
    "macro_f1": CountMetric("higher", lambda c, _: _mean_ratio(2 * c.hits, c.actual + c.predicted), True),
    "mcc": CountMetric("higher", _mcc, True),
    "precision": CountMetric("higher", lambda c, p: _of(c.hits, p) / _of(c.predicted, p), True, True),
    "recall": CountMetric("higher", lambda c, p: _of(c.hits, p) / _of(c.actual, p), False, True),
    "f1": CountMetric("higher", lambda c, p: 2 * _of(c.hits, p) / _of(c.actual + c.predicted, p), True, True),
    "roc_auc": RowMetric("higher", _placements, True, _rarest_weight, _area),
    "log_loss": RowMetric("lower", _log_losses, True),
    "mae": RowMetric("lower", lambda rows: np.abs(rows.predicted - rows.truth)),
    "mse": RowMetric("lower", _squares),
    "rmse": RowMetric("lower", _root_scores, value=lambda rows: math.sqrt(_squares(rows).mean())),
    "r2": RowMetric("higher", _r2_scores, value=_r2),
}
# Of scores that a judge or another tool gave to each row.
MEAN = RowMetric("higher", lambda rows: rows.predicted, span=lambda rows: max(1.0, float(np.ptp(rows.predicted))))
