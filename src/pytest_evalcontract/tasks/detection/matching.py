"""Which detections found an object. hotcoco decides that once for each image; all else only reweights the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pytest_evalcontract.tables.columns import Array

from .answers import Detections
from .segments import encoded, hotcoco
from .truth import Image

MOST_DETECTIONS = 100  # of one class in one image, as in COCO
HIT, FALSE, IGNORED = 1, 0, -1
_IMAGES_AT_ONCE = 200  # hotcoco hands its matches over as Python lists, which are large


@dataclass(frozen=True)
class Criteria:
    thresholds: tuple[float, ...]  # of intersection over union
    areas: tuple[float, float]  # the least and the most of an object that counts
    type: str

    def admits(self, areas: Array) -> Array:
        return np.asarray((self.areas[0] <= areas) & (areas <= self.areas[1]))


class Matches(NamedTuple):
    """Those of one image. Its detections are in the order of their classes, and then the surest first."""

    categories: Array
    scores: Array
    outcomes: Array  # detections x thresholds
    objects: Array  # the class of each object that counts


def matches_of(images: Sequence[Image], answers: Sequence[Detections], criteria: Criteria) -> list[Matches]:
    pairs = list(zip(images, answers, strict=True))
    new = [(image, answer) for image, answer in pairs if (image, criteria) not in answer.matches]
    for start in range(0, len(new), _IMAGES_AT_ONCE):
        part = new[start : start + _IMAGES_AT_ONCE]
        for (image, answer), found in zip(part, _match(part, criteria), strict=True):
            answer.matches[image, criteria] = found
    return [answer.matches[image, criteria] for image, answer in pairs]


def _match(pairs: Sequence[tuple[Image, Detections]], criteria: Criteria) -> list[Matches]:
    images, kept = [image for image, _ in pairs], [_surest_of_each_class(answer) for _, answer in pairs]

    def joined(name: str) -> Array:
        return np.concatenate([getattr(answer, name)[own] for (_, answer), own in zip(pairs, kept, strict=True)])

    sizes = list(map(len, kept))
    owners, categories, scores, areas = (
        np.repeat(range(len(pairs)), sizes),
        *map(joined, ("categories", "scores", "areas")),
    )
    outcomes = np.empty((len(owners), len(criteria.thresholds)), np.int8)
    outcomes[:] = np.where(criteria.admits(areas), FALSE, IGNORED)[:, np.newaxis]
    truth_owners = np.repeat(range(len(images)), [len(image.boxes) for image in images])
    true_categories = np.concatenate([image.categories for image in images])
    # Most detections are of a class that their image lacks. Those are decided already.
    open_ones = np.flatnonzero(np.isin(owners << 32 | categories, truth_owners << 32 | true_categories))
    outlines = _outlines(joined("segmentations"), owners, images, "a detection", criteria)
    truth = _truth(images, truth_owners, true_categories, criteria)
    if len(open_ones):
        records = np.column_stack([owners, joined("boxes"), scores, categories])[open_ones]
        found = truth.load_res(records, segmentation=outlines and [outlines[place] for place in open_ones])
        found.update_anns(ids=np.arange(1, len(open_ones) + 1), area=areas[open_ones])
        for cell in _evaluated(truth, found, criteria):
            own = np.where(cell["dtIgnore"], IGNORED, np.where(cell["dtMatched"], HIT, FALSE))
            outcomes[open_ones[np.array(cell["dtIds"]) - 1]] = own.T
    parts = (np.split(column, np.cumsum(sizes)[:-1]) for column in (categories, scores, outcomes))
    objects = (image.categories[~image.are_crowds & criteria.admits(image.areas)] for image in images)
    return list(map(Matches, *parts, objects))


def _surest_of_each_class(answer: Detections) -> Array:
    order = np.lexsort((-answer.scores, answer.categories))
    classes = answer.categories[order]
    return np.asarray(order[np.arange(len(order)) - classes.searchsorted(classes) < MOST_DETECTIONS])


def _outlines(
    written: Array, owners: Array, images: Sequence[Image], whose: str, criteria: Criteria
) -> list[Any] | None:
    if criteria.type != "segm":
        return None
    return [encoded(outline, images[owner], whose) for outline, owner in zip(written, owners, strict=True)]


def _truth(images: Sequence[Image], owners: Array, categories: Array, criteria: Criteria) -> Any:
    """Images are numbered by their place here, and classes by their codes."""
    boxes, areas, are_crowds, written = (
        np.concatenate([getattr(image, name) for image in images])
        for name in ("boxes", "areas", "are_crowds", "segmentations")
    )
    sizes = (map(int, image.size or (0, 0)) for image in images)
    return hotcoco().COCO.from_arrays(
        [{"id": number, "width": width, "height": height} for number, (width, height) in enumerate(sizes)],
        [{"id": code, "name": str(code)} for code in np.unique(categories).tolist()],
        owners,
        categories,
        boxes,
        area=areas,
        iscrowd=are_crowds,
        segmentation=_outlines(written, owners, images, "an annotation", criteria),
    )


def _evaluated(truth: Any, found: Any, criteria: Criteria) -> list[dict[str, Any]]:
    """A cell for each image and class that has detections."""
    evaluation = hotcoco().COCOeval(truth, found, criteria.type)
    params = evaluation.params
    params.iou_thrs, params.max_dets = list(criteria.thresholds), [MOST_DETECTIONS]
    params.area_rng, params.area_rng_lbl = [list(criteria.areas)], ["all"]
    evaluation.params = params
    evaluation.evaluate()
    return [cell for cell in evaluation.eval_imgs if cell and cell["dtIds"]]
