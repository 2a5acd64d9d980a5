"""The difference from a reference on one 2-D slice, reduced to a picture that a report can hold."""

import sys
from collections.abc import Iterator, Sequence

import numpy as np

from pytest_evalcontract.verdict.closeness import ArrayComparison
from pytest_evalcontract.verdict.distances import Array, absolute_distance
from pytest_evalcontract.verdict.records import DifferenceImage

from .pairs import Pair
from .places import Axis, describe_point, units_of

_MOST_CELLS = 64  # along each side
_SHADES = np.array(list("IHGFEDCBA.abcdefghi"))
_LEVELS = len(_SHADES) // 2


def draw_difference(pair: Pair, comparison: ArrayComparison, axes: Sequence[Axis]) -> DifferenceImage | None:
    """The slice through the largest difference. A cell shows the largest of its elements, so that none is lost."""
    index = comparison.farthest[0] if comparison.farthest else comparison.worst_index
    long_axes = [position for position, axis in enumerate(axes) if axis.size > 1]
    if index is None or len(long_axes) < 2 or len(axes) > len(pair.ours.shape):
        return None
    down, across = sorted(sorted(long_axes, key=lambda position: not axes[position].is_time)[-2:])
    fixed = {position: at for position, at in enumerate(index) if position not in (down, across)}

    shape = [min(axes[position].size, _MOST_CELLS) for position in (down, across)]
    above, below, without_number = np.zeros(shape), np.zeros(shape), np.zeros(shape, bool)
    for indices, differences in _failing_elements(pair, comparison, fixed):
        cells = tuple(indices[p] * size // axes[p].size for p, size in zip((down, across), shape, strict=True))
        np.logical_or.at(without_number, cells, np.isnan(differences))
        np.fmax.at(above, cells, differences)
        np.fmax.at(below, cells, -differences)

    sizes = np.maximum(above, below)
    largest = float(sizes.max())
    levels = np.clip(np.ceil(sizes / (largest or 1) * _LEVELS), sizes > 0, _LEVELS).astype(int)
    characters = np.where(without_number, "?", _SHADES[_LEVELS + np.where(above >= below, levels, -levels)])
    return DifferenceImage(
        variable=comparison.name,
        slice=describe_point((axes[position] for position in fixed), fixed.values()),
        down=axes[down].describe(0, axes[down].size - 1),
        across=axes[across].describe(0, axes[across].size - 1),
        largest=largest,
        units=units_of(pair.ours),
        rows=tuple("".join(row) for row in characters),
    )


def _failing_elements(
    pair: Pair, comparison: ArrayComparison, fixed: dict[int, int]
) -> Iterator[tuple[list[Array], Array]]:
    """For each block of the slice, the indices of the elements that fail, and their differences."""
    again = pair.comparison(comparison.name, comparison.tolerance)
    for field, actual, reference, origin in pair.blocks(fixed):
        if field == comparison.name and (failed := again.add(actual, reference, origin)) is not None:
            indices = [inside + start for inside, start in zip(np.nonzero(failed), origin, strict=True)]
            yield indices, _signed_difference(actual[failed], reference[failed])


def _signed_difference(actual: Array, reference: Array) -> Array:
    """It is NaN where no number says how far apart they are, and the modulus for complex numbers."""
    if actual.dtype.kind not in "biufc":
        return np.full(actual.shape, np.nan)
    ours, theirs = np.asarray(actual), np.asarray(reference)
    with np.errstate(all="ignore"):
        distance = np.minimum(absolute_distance(ours, theirs), sys.float_info.max).astype(np.float64)
        if "c" not in (ours.dtype.kind, theirs.dtype.kind):
            distance[ours < theirs] *= -1
    distance[np.ma.getmaskarray(actual) | np.ma.getmaskarray(reference)] = np.nan
    distance[~(np.isfinite(ours) & np.isfinite(theirs))] = np.nan
    return distance
