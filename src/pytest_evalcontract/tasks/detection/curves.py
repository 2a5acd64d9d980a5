"""Each class's precision and recall on weighted images, and what each image contributes to them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pytest_evalcontract.tables.columns import Array

from .matching import FALSE, HIT, Matches

_RECALLS = np.linspace(0, 1, 101)  # at which COCO reads the precision


class ClassValue(NamedTuple):
    """One class's value is the weighted sum of `credits`, over the weighted sum of `objects`."""

    value: float
    rows: Array  # those that have an object or a detection of it
    objects: Array
    credits: Array  # in objects: one that is found with no false box before it earns 1, and a false box costs
    rounding: float = 0.0  # what reading the curve at 101 points has added to the area under it


class Curves:
    """The matches of some rows in one place. A class is worked out when it is first asked for."""

    def __init__(self, matches: Sequence[Matches], ranks: Array, weights: Array | None) -> None:
        self.weights = np.ones(len(matches)) if weights is None else weights / (weights.max() or 1)
        self._ranks, every = ranks, np.arange(len(matches))
        self._categories, self._scores, self._outcomes, self._objects = map(np.concatenate, zip(*matches, strict=True))
        self._rows = np.repeat(every, [len(each.scores) for each in matches])
        self._rows_of_objects = np.repeat(every, [len(each.objects) for each in matches])
        self._known: dict[tuple[int, bool], ClassValue] = {}

    @cached_property
    def classes(self) -> list[int]:
        """Those that have an object that counts."""
        return list(np.unique(self._objects[self.weights[self._rows_of_objects] > 0]).tolist())

    def rows_with_objects(self, category: int) -> Array:
        return np.unique(self._rows_of_objects[self._objects == category])

    def rows_with_detections(self, category: int) -> Array:
        return np.unique(self._rows[self._categories == category])

    def of_class(self, category: int, *, is_precision: bool) -> ClassValue:
        """Its average precision, or else its recall, as a mean over the thresholds."""
        if (category, is_precision) not in self._known:
            self._known[category, is_precision] = self._of_class(category, is_precision)
        return self._known[category, is_precision]

    def _of_class(self, category: int, is_precision: bool) -> ClassValue:
        own = np.flatnonzero(self._categories == category)
        own = own[np.lexsort((self._ranks[self._rows[own]], -self._scores[own]))]
        is_hit = (self._outcomes[own] == HIT).any(axis=1)
        own = own[: np.flatnonzero(is_hit).max(initial=-1) + 1]  # false boxes after the last hit cost nothing
        rows, outcomes, size = self._rows[own], np.ascontiguousarray(self._outcomes[own].T), len(self.weights)
        objects = np.bincount(self._rows_of_objects[self._objects == category], minlength=size)
        weights, total = self.weights[rows], float(objects @ self.weights)
        if is_precision and len(own):
            value, credits = _average_precision(outcomes, weights, total)
            area = float(credits @ weights) / total
            credits *= value / area if area > 0 else 1
        else:
            credits = (outcomes == HIT).mean(axis=0)
            value = area = float(credits @ weights) / total
        credits = np.bincount(rows, credits, size)
        concerned = np.flatnonzero((objects > 0) | (credits != 0))
        return ClassValue(value, concerned, objects[concerned], credits[concerned], value - area)


def _average_precision(outcomes: Array, weights: Array, objects: float) -> tuple[float, Array]:
    """COCO's value, and by how many objects the area under the curve grows with each detection's weight.

    `outcomes` is thresholds x detections, with the surest first. The slopes are those of the area and not of the 101
    points, which move in jumps: leaving an image out would change them by nothing, or by far too much.
    """
    is_hit, is_false = outcomes == HIT, outcomes == FALSE
    hits = np.cumsum(is_hit * weights, axis=1)
    counted = hits + np.cumsum(is_false * weights, axis=1)
    counted[counted == 0] = np.inf
    precision = hits / counted
    envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    # Sums of weights that should meet a point exactly can miss it in the last digit.
    points_reached = _RECALLS.searchsorted((hits / objects).round(12), "right")
    points = (_rises(points_reached) * envelope).sum()

    # A peak of the curve lends its precision to all hits since the peak before it. Every box before it moves it.
    lent = _rises(np.maximum.accumulate(hits * (precision == envelope), axis=1)) / counted
    raised, lowered = (np.cumsum((lent * part)[:, ::-1], axis=1)[:, ::-1] for part in (1 - precision, precision))
    credits = is_hit * (envelope + raised) - is_false * lowered
    return float(points) / len(_RECALLS) / len(outcomes), credits.mean(axis=0)


def _rises(totals: Array) -> Array:
    """What each detection adds to running totals."""
    rises = totals.copy()
    rises[:, 1:] -= totals[:, :-1]
    return rises
