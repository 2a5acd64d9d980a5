"""Boxes or classes that fit the truth only when they are read in another way.

Two arms with the same mistake would both score next to nothing, and never differ. So it makes a candidate invalid.
"""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.columns import Array

from .answers import Detections, corners_of, from_corners
from .segments import hotcoco
from .truth import Image

_COCO, _CORNERS = "[left, top, width, height]", "[left, top, right, bottom]"
_LAYOUTS: dict[str, Callable[[Array], Array]] = {
    _COCO: lambda boxes: boxes,
    _CORNERS: from_corners,
    "[centre x, centre y, width, height]": lambda boxes: np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, 2:]]),
    "[top, left, bottom, right]": lambda boxes: from_corners(boxes[:, [1, 0, 3, 2]]),
}
_PIXELS, _FRACTIONS = "in pixels", "as fractions of the image"
_IMAGES = 100  # that are tried
_FIT = 0.6  # intersection over union; at 0.5, large boxes fit in several layouts
_LEAST_BOXES = 5
_LEAST_SHARE = 0.2  # of the boxes that are tried, which the other reading alone must fit
_PLAINLY_MORE = 5  # times as many


def refuse_other_convention(name: str, images: Sequence[Image], answers: Sequence[Detections]) -> None:
    pairs = [pair for pair in zip(images, answers, strict=True) if len(pair[0].boxes) and len(pair[1].boxes)]
    if tried := pairs[:: len(pairs) // _IMAGES + 1]:
        _refuse_other_layout(name, tried)
        _refuse_shifted_classes(name, tried)
    for image, answer in zip(images, answers, strict=True):
        if (answer.boxes[:, 2:] < 0).any():
            raise EvidenceError(f"{name}: a box in {image.name} has a negative width or height; {_expected(answer)}")


def _expected(answer: Detections) -> str:
    return f"`boxes` are {_CORNERS} {_PIXELS}" if answer.were_corners else f"`bbox` is {_COCO} {_PIXELS}"


def _surest(image: Image, answer: Detections) -> Array:
    """As many as the image has objects."""
    return np.asarray((-answer.scores).argsort(kind="stable")[: len(image.boxes)])


def _overlaps(image: Image, boxes: Array) -> Array:
    return np.asarray(hotcoco().mask.bbox_iou(boxes, image.boxes, np.zeros(len(image.boxes), bool)))


def _refuse_other_layout(name: str, pairs: Sequence[tuple[Image, Detections]]) -> None:
    as_read: list[Array] = []
    otherwise: dict[tuple[str, str], list[Array]] = {}
    for image, answer in pairs:
        boxes = answer.boxes[_surest(image, answer)]
        as_read.append(_overlaps(image, boxes).max(axis=1) >= _FIT)
        written = corners_of(boxes) if answer.were_corners else boxes
        for layout, convert in _LAYOUTS.items():
            for unit, scale in (_PIXELS, 1), (_FRACTIONS, np.tile(image.size or (1, 1), 2)):
                fits = _overlaps(image, convert(written) * scale).max(axis=1) >= _FIT
                otherwise.setdefault((layout, unit), []).append(fits)
    ours = np.concatenate(as_read)
    (layout, unit), theirs = max(
        ((key, np.concatenate(each)) for key, each in otherwise.items()), key=lambda e: e[1].sum()
    )
    if (theirs & ~ours).sum() >= max(_LEAST_BOXES, _LEAST_SHARE * len(ours), _PLAINLY_MORE * (ours & ~theirs).sum()):
        raise EvidenceError(
            f"{name}: its boxes look like {layout} {unit}: read so, {theirs.mean():.0%} of the surest fit an object, "
            f"against {ours.mean():.0%}; {_expected(pairs[0][1])}"
        )


def _refuse_shifted_classes(name: str, pairs: Sequence[tuple[Image, Detections]]) -> None:
    shifts: Counter[int] = Counter()
    for image, answer in pairs:
        surest = _surest(image, answer)
        overlaps = _overlaps(image, answer.boxes[surest])
        own = answer.categories[surest] - image.categories[overlaps.argmax(axis=1)]
        shifts.update(own[overlaps.max(axis=1) >= _FIT].tolist())
    for shift, word in (-1, "before"), (1, "after"):
        if shifts[shift] >= max(_LEAST_BOXES, _PLAINLY_MORE * (shifts.total() - shifts[shift])):
            raise EvidenceError(
                f"{name}: {shifts[shift] / shifts.total():.0%} of its boxes that fit an object have the category "
                f"{word} the object's; give the truth's category ids or names, not the model's indexes"
            )
