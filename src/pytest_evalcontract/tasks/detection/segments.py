"""The outlines of objects, as hotcoco's run-length encoding."""

from typing import Any

import numpy as np

from pytest_evalcontract.host.errors import EvidenceError, require

from .truth import Image

_MOST_PIXELS = 2**28


def hotcoco() -> Any:
    return require("hotcoco", "vision")


def runs_of(mask: Any) -> dict[str, Any]:
    """As in torchvision's own evaluation, a pixel belongs to the object if its value is over a half."""
    pixels = np.asarray(mask)
    pixels = pixels[0] if pixels.ndim == 3 and len(pixels) == 1 else pixels
    if pixels.ndim != 2 or pixels.dtype.kind not in "biuf":
        raise EvidenceError("`masks` must hold an array of the image's height and width for each box")
    return dict(hotcoco().mask.encode(np.asfortranarray(pixels > 0.5)))


def encoded(segmentation: Any, image: Image, whose: str) -> dict[str, Any]:
    """From polygons, or from runs as counts or as text. `whose` is what a message calls the box."""
    where = f"{whose} in {image.name}"
    if not segmentation:
        raise EvidenceError(f"`type: segm` needs a `segmentation`, and {where} has none")
    if image.size is None or image.size[0] * image.size[1] > _MOST_PIXELS:
        raise EvidenceError(f"{where} needs the image's `width` and `height`, of {_MOST_PIXELS:,} pixels at most")
    mask, (width, height) = hotcoco().mask, map(int, image.size)
    try:
        if isinstance(segmentation, dict):
            if list(segmentation["size"]) != [height, width]:
                raise EvidenceError(f"the `segmentation` of {where} must have the image's size, [{height}, {width}]")
            runs = mask.fr_py_objects(segmentation, height, width)
        elif all(np.isfinite(polygon).all() for polygon in segmentation):
            runs = mask.merge([mask.fr_poly(polygon, height, width) for polygon in segmentation])
        else:
            raise ValueError
        mask.area(runs)  # checks the counts
    except (KeyError, TypeError, ValueError, OverflowError):
        raise EvidenceError(f"the `segmentation` of {where} is neither polygons nor COCO's RLE") from None
    return dict(runs)
