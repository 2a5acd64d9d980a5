"""A true mask and two answers as a sketch. Of a volume, one slice is drawn."""

from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

import numpy as np

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.sketch import Marks, Sketch

from .files import NIFTI, Mask, lie_alike, open_volume, voxel_sides

_LONGEST_SIDE = 1024  # pixels; more are thinned out before they are taken apart by class
_MOST_CLASSES = 30
Index = tuple[slice | int, ...]


def sketch_of(
    truth: Mask,
    baseline: Mask,
    answer: Mask,
    image: Path | None,
    name_of: Callable[[int], str],
    ignored: Collection[int],
) -> Sketch:
    """NIfTI's first axis runs across and its second upwards, so its slices are turned."""
    is_turned, sides = truth.affine is not None, np.array(truth.pixels.shape, float)
    if truth.affine is not None:
        sides *= np.where(voxel_sides(truth.affine) > 0, voxel_sides(truth.affine), 1)[: len(sides)]
    index, caption = _place_of_loss(truth, baseline, answer, ignored)
    height, width = [side for side, part in zip(sides, index, strict=True) if isinstance(part, slice)][
        :: -1 if is_turned else 1
    ]

    def upright(plane: Array) -> Array:
        return np.rot90(plane) if is_turned else plane

    def marks(mask: Mask) -> Marks:
        plane = upright(mask.pixels[index])
        numbers, sizes = np.unique(plane[(plane > 0) & ~np.isin(plane, list(ignored))], return_counts=True)
        largest = np.sort(numbers[(-sizes).argsort(kind="stable")[:_MOST_CLASSES]])
        return Marks(regions={name_of(int(number)): plane == number for number in largest})

    ground: Path | Array | None = image if truth.pixels.ndim == 2 else None
    if image and (plane := _plane_of_array(image, truth, index)) is not None:
        ground = upright(plane)
    return Sketch(float(width), float(height), marks(truth), marks(baseline), marks(answer), ground, caption)


def _place_of_loss(truth: Mask, baseline: Mask, answer: Mask, ignored: Collection[int]) -> tuple[Index, str]:
    """Of a volume, the slice in which most voxels turned wrong or, if none did, are wrong."""
    shape = truth.pixels.shape
    index: list[slice | int] = [slice(None, None, -(-side // _LONGEST_SIDE)) for side in shape]
    if len(shape) == 2:
        return tuple(index), ""
    axis = int(np.argmin(shape)) if truth.affine is None else 2
    planes = zip(*(np.moveaxis(mask.pixels, axis, 0) for mask in (truth, baseline, answer)), strict=True)
    counts = []
    for true, theirs, ours in planes:
        is_wrong = (ours != true) & ~np.isin(true, list(ignored))
        counts.append((np.count_nonzero(is_wrong & (ours != theirs)), np.count_nonzero(is_wrong)))
    turned, wrong = np.array(counts).T
    index[axis] = int((turned if turned.any() else wrong).argmax())
    verb = "turned" if turned.any() else "are"
    return tuple(index), f"slice {index[axis]} along axis {axis}, in which most voxels {verb} wrong"


def _plane_of_array(image: Path, truth: Mask, index: Index) -> Array | None:
    """None unless it is a `.npy` or NIfTI file on the mask's grid. Of channels that are no colours, the first."""
    with suppress(EvidenceError, OSError, ValueError, EOFError):
        if image.name.lower().endswith(NIFTI):
            volume = open_volume(image, image.name)
            if truth.affine is not None and not lie_alike(truth, volume.affine):
                return None
            values = volume.dataobj
        else:
            values = np.lib.format.open_memmap(image, "r")
        shape = truth.pixels.shape
        if values.shape[: len(shape)] == shape and len(values.shape) <= len(shape) + 1:
            plane = np.asarray(values[index])
            return plane if plane.shape[2:] in ((), (3,)) else plane[..., 0]
    return None
