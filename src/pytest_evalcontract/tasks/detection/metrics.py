"""COCO's average precision and recall."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.metrics.definition import SHARE, built_in
from pytest_evalcontract.metrics.metric import Category, Metric, Statistics
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.verdict.stats.bootstrap import Floats

from .curves import ClassValue
from .images import DetectionRows, Images
from .matching import MOST_DETECTIONS, Criteria

_Overlap = Annotated[float, Field(gt=0, le=1)] | None
_Area = Literal["all", "small", "medium", "large"]
_Type = Literal["bbox", "segm"]
_THRESHOLDS = tuple(np.linspace(0.5, 0.95, 10).tolist())
_AREAS = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}


@dataclass(frozen=True)
class ClassCredits(Statistics):
    """The totals are each class's credits, and then each class's objects."""

    classes: Sequence[ClassValue]
    weights: Array

    @property
    def width(self) -> int:
        return 2 * len(self.classes)

    def totals(self, units: Array, count: int) -> Floats:
        parts = [(own.rows, own.credits) for own in self.classes] + [(own.rows, own.objects) for own in self.classes]
        return np.column_stack([np.bincount(units[rows], part * self.weights[rows], count) for rows, part in parts])

    def finish(self, totals: Floats) -> Floats:
        credits, objects = np.split(totals, 2, axis=-1)
        with np.errstate(all="ignore"):
            return np.asarray(np.where(objects > 0, credits / objects, 0).sum(axis=-1) / (objects > 0).sum(axis=-1))

    @cached_property
    def shares(self) -> Array:
        """What each row adds to the value for each unit of its weight."""
        shares = np.zeros(len(self.weights))
        for own in self.classes:
            shares[own.rows] += own.credits / (own.objects @ self.weights[own.rows])
        return shares / len(self.classes)

    def one_row_effect(self, baseline: Self) -> float:
        """An image can lose all that it earns. It can also tip a recall over one of the points at which it is read.

        A class in only n images understates a difference by about 1/n of it, since false boxes cost little beside few
        objects. A bound moves by twice this effect or more, so half of that is added.
        """
        ours, theirs = (arm.shares * self.weights for arm in (self, baseline))
        pairs = list(zip(self.classes, baseline.classes, strict=True))
        tipped = np.mean([one.rounding - other.rounding for one, other in pairs])
        understated = np.mean([(one.value - other.value) / np.count_nonzero(one.objects) for one, other in pairs])
        lost = max(abs(ours).max(), abs(theirs).max(), abs(ours - theirs).max(), abs(tipped))
        return float(lost + abs(understated) / 2)


@dataclass(frozen=True)
class CocoMetric(Metric[DetectionRows]):
    """A mean over the classes that have objects."""

    criteria: Criteria
    is_precision: bool
    chosen: frozenset[str] | None = None  # the names of the classes, unless it is of all

    suits_bootstrap = False

    def settings(self, rows: DetectionRows) -> Mapping[str, Any]:
        from importlib.metadata import version

        return {"matcher": f"hotcoco {version('hotcoco')}", "max_detections": MOST_DETECTIONS}

    def value(self, rows: DetectionRows) -> float:
        return float(np.mean([own.value for own in self.statistics(rows).classes]))

    def statistics(self, rows: DetectionRows) -> ClassCredits:
        curves = rows.curves(self.criteria)
        if not (codes := self._classes(rows)):
            size = "" if self.criteria.areas == _AREAS["all"] else " of that `area`"
            raise EvidenceError(f"these images have no object{size} to find")
        return ClassCredits([curves.of_class(code, is_precision=self.is_precision) for code in codes], curves.weights)

    def categories(self, rows: DetectionRows) -> dict[str, Category]:
        curves = rows.curves(self.criteria)
        return {
            rows.categories.names[code]: Category(curves.rows_with_objects(code), curves.rows_with_detections(code))
            for code in self._classes(rows)
        }

    def within(self, categories: Collection[str]) -> Self:
        return replace(self, chosen=frozenset(categories))

    def row_shares(self, rows: DetectionRows, reference: DetectionRows) -> Array:
        """An image is set against what its objects usually earn, or it would be blamed for having few."""
        statistics, usual = self.statistics(rows), self.value(reference)
        if_perfect = replace(statistics, classes=[own._replace(credits=own.objects) for own in statistics.classes])
        return np.asarray(usual + (statistics.shares - usual * if_perfect.shares) * statistics.weights.sum())

    def _classes(self, rows: DetectionRows) -> list[int]:
        codes = rows.curves(self.criteria).classes
        return codes if self.chosen is None else [code for code in codes if rows.categories.names[code] in self.chosen]


def _criteria(iou: float | None, area: _Area, kind: _Type) -> Criteria:
    # COCO's own 0.9 is a hair less, and a box that overlaps by exactly so much shows it.
    thresholds = _THRESHOLDS if iou is None else tuple(own for own in _THRESHOLDS if abs(own - iou) < 1e-9) or (iou,)
    return Criteria(thresholds, _AREAS[area], kind)


@built_in(Images, "higher", SHARE)
def coco_ap(iou: _Overlap = None, area: _Area = "all", type: _Type = "bbox") -> CocoMetric:
    """COCO's mean average precision: at one `iou`, or by default over 0.5 to 0.95."""
    return CocoMetric(_criteria(iou, area, type), is_precision=True)


@built_in(Images, "higher", SHARE)
def coco_ar(iou: _Overlap = None, area: _Area = "all", type: _Type = "bbox") -> CocoMetric:
    """COCO's mean recall, with 100 detections of a class in an image."""
    return CocoMetric(_criteria(iou, area, type), is_precision=False)
