"""One mask's file: a PNG, a `.npy` or a NIfTI volume, in which each pixel holds the number of its class."""

import hashlib
import math
import warnings
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from pytest_evalcontract.host.errors import LABEL, EvidenceError, quoted, require
from pytest_evalcontract.host.files import require_file
from pytest_evalcontract.tables.columns import Array

NIFTI = (".nii", ".nii.gz")
SUFFIXES = (".png", ".npy", *NIFTI)
MOST_PIXELS = 2**28
HIGHEST_CLASS = 2**16 - 1
_ROUNDING = 1e-4  # a NIfTI file may store whole numbers as others, with a scale
_SHIFT = 0.25  # of a voxel; the rounding in a header moves a volume's corners by less
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, OverflowError, zlib.error)


@dataclass(frozen=True)
class Mask:
    name: str  # what messages call it
    pixels: Array
    affine: Array | None = None  # of a NIfTI file: from a voxel's indexes to its place
    is_grey: bool = False  # a PNG without a palette, whose values could be shades

    @cached_property
    def flat(self) -> Array:
        """Volumes in NIfTI's order, which spares them a copy."""
        return self.pixels.ravel("F" if self.pixels.ndim == 3 else "C")

    @property
    def digest(self) -> str:
        return hashlib.sha1(self.flat.data, usedforsecurity=False).hexdigest()[:16]


def is_mask(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def read_mask(path: Path, name: str, ignored: Collection[int] = ()) -> Mask:
    """Its size is checked before its pixels are read. Of negative values, only the `ignored` are allowed."""
    if not is_mask(path.name) or path.is_dir():
        raise EvidenceError(f"{name} is no PNG, .npy or NIfTI file; save masks in one of those, since JPEG alters them")
    read = _read_png if path.suffix.lower() == ".png" else _read_npy if path.suffix.lower() == ".npy" else _read_nifti
    with _reporting_damage(name):
        mask = read(require_file(path, name), name)
        return Mask(name, as_classes(mask.pixels, name, ignored), mask.affine, mask.is_grey)


def as_classes(values: Array, name: str, ignored: Collection[int] = ()) -> Array:
    """In the smallest type that holds them, so that equal masks have equal bytes."""
    while values.ndim > 2 and 1 in (values.shape[0], values.shape[-1]):  # an axis for one channel, or a batch of one
        values = values[..., 0] if values.shape[-1] == 1 else values[0]
    if values.ndim not in (2, 3) or not values.size or values.dtype.kind not in "biuf":
        raise EvidenceError(
            f"{name} holds {values.dtype} in the shape {format_shape(values.shape)}; a mask has two or three axes, "
            "and the number of a class in each pixel (of scores for each class, take the argmax)"
        )
    if values.dtype.kind == "f":
        values = _whole_numbers(values, name)
    lowest, highest = int(values.min()), int(values.max())
    strays = [int(value) for value in np.unique(values[values < 0]) if value not in ignored] if lowest < 0 else []
    if strays or highest > HIGHEST_CLASS:
        raise EvidenceError(
            f"{name} holds {quoted(next(iter(strays), highest), LABEL)}, but classes go from 0 to {HIGHEST_CLASS:,}"
            + ("; list it in `data.ignore` if it marks pixels that are not scored" if strays else "")
        )
    return values.astype(np.int64 if lowest < 0 else np.min_scalar_type(highest), copy=False)


def require_same_grid(truth: Mask, answer: Mask) -> None:
    if answer.pixels.shape != truth.pixels.shape:
        has_channels = answer.pixels.ndim > truth.pixels.ndim
        remedy = "give one class for each pixel, such as the argmax" if has_channels else "resample it to that shape"
        if answer.pixels.shape == truth.pixels.shape[::-1]:
            remedy = "its axes may be in the reverse order"
        raise EvidenceError(
            f"{answer.name} has the shape {format_shape(answer.pixels.shape)}, "
            f"but {truth.name} has {format_shape(truth.pixels.shape)}; {remedy}"
        )
    if not (truth.affine is None or answer.affine is None or lie_alike(truth, answer.affine)):
        raise EvidenceError(
            f"{answer.name} has another origin, spacing or orientation than {truth.name}, so their voxels are not the "
            "same places; resample it onto the truth, or save it with its image's affine"
        )


def lie_alike(mask: Mask, affine: Array) -> bool:
    assert mask.affine is not None
    sides = (*mask.pixels.shape, 1)[:3]
    corners = np.array([(*corner, 1) for corner in product(*((0, side) for side in sides))])
    distances = np.linalg.norm(corners @ (affine - mask.affine).T, axis=1)
    return bool(distances.max() <= _SHIFT * voxel_sides(mask.affine).min())


def voxel_sides(affine: Array) -> Array:
    return np.asarray(np.linalg.norm(affine[:3, :3], axis=0))


def open_volume(path: Path, name: str) -> Any:
    """A NIfTI file, of which only the header has been read."""
    nibabel = require("nibabel", "vision")
    try:
        volume = nibabel.load(path)
    except (nibabel.filebasedimages.ImageFileError, nibabel.spatialimages.HeaderDataError):
        raise EvidenceError(f"{name} cannot be read: it is no NIfTI file, or is damaged") from None
    _require_small(volume.shape, name)
    return volume


def write_mask(pixels: Array, stem: Path) -> Path:
    """`pixels` are classes already."""
    if pixels.ndim == 2 and pixels.dtype == np.uint8:
        image = require("PIL.Image", "vision").fromarray(np.ascontiguousarray(pixels))
        image.save(path := stem.with_suffix(".png"), compress_level=1)
    else:
        np.save(path := stem.with_suffix(".npy"), pixels)
    return path


def format_shape(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape)) or "of one number"


def _read_png(path: Path, name: str) -> Mask:
    # Not through `Image.open`, which tries other formats and has a limit on size of its own.
    with require("PIL.PngImagePlugin", "vision").PngImageFile(path) as image:
        _require_small((image.height, image.width), name)
        if len(image.getbands()) > 1:
            raise EvidenceError(
                f"{name} holds colours ({image.mode}), not classes; save the number of each pixel's class, "
                "as a grey or a palette PNG"
            )
        if image.n_frames > 1:
            raise EvidenceError(f"{name} has {image.n_frames:,} frames; save a volume as .npy or NIfTI")
        return Mask(name, np.asarray(image), is_grey=image.mode != "P")


def _read_npy(path: Path, name: str) -> Mask:
    mapped = np.lib.format.open_memmap(path, "r")  # which unpickles nothing
    _require_small(mapped.shape, name)
    return Mask(name, np.array(mapped))


def _read_nifti(path: Path, name: str) -> Mask:
    volume = open_volume(path, name)
    return Mask(name, np.asarray(volume.dataobj), volume.affine)


def _require_small(shape: tuple[int, ...], name: str) -> None:
    if math.prod(shape) > MOST_PIXELS:
        raise EvidenceError(
            f"{name} has the shape {format_shape(shape)}, over the limit of {MOST_PIXELS:,} pixels; cut it into tiles"
        )


def _whole_numbers(values: Array, name: str) -> Array:
    with np.errstate(all="ignore"):
        whole = np.rint(values)
        is_whole = abs(values - whole) <= _ROUNDING
    if not is_whole.all():
        raise EvidenceError(
            f"{name} holds values that are not whole numbers; give classes, not probabilities "
            "(apply a threshold or the argmax, and resize only by the nearest pixel)"
        )
    return np.asarray(whole)


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        raise EvidenceError(f"{name} cannot be read: {quoted(cause, LABEL)}") from None
