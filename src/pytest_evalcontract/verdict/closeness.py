"""CLIO Coder's two-sided tolerance rule, for one number or for an array that arrives in blocks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from pytest_evalcontract.contract.common import Closeness

from .distances import (
    Array,
    absolute_distance,
    holds_numbers,
    relative_distance,
    rounded,
    same_or_both_nan,
    ulp_distance,
)
from .numbers import format_block, format_number

_STRIDE = 1 << 14  # elements judged at once: few enough that the temporaries stay in the processor's cache
_OTHER_KINDS = {"U": "text", "T": "text", "S": "bytes", "M": "date", "m": "span"}
_TINY_BOUND = 1e-150  # stands for a bound of zero, so that the elements beyond it can still be ranked


@dataclass(frozen=True)
class Advice:
    """What a failure suggests, in words that work in the place where the tolerance was written."""

    combine_any: str
    on_blanks: str


CONTRACT_ADVICE = Advice(combine_any="`combine: any`", on_blanks="`nonFinite: match` accepts those")


def mismatch(name: str, actual: ArrayLike, reference: ArrayLike, tolerance: Closeness) -> str | None:
    """Why two numbers or arrays are not close, or None if they are."""
    ours, theirs = np.asanyarray(actual), np.asanyarray(reference)
    if fault := shape_fault(name, ours.shape, theirs.shape):
        return fault
    comparison = ArrayComparison(name, tolerance)
    comparison.add(ours, theirs)
    return comparison.fault()


def shape_fault(name: str, actual: Sequence[int], reference: Sequence[int]) -> str | None:
    """Nothing is broadcast: `[1]` is not `1`."""
    if tuple(actual) == tuple(reference):
        return None
    reason = "length-mismatch" if len(actual) == len(reference) == 1 else "shape-mismatch"
    return f"{name}: {reason}: {shape_text(actual)}, but the reference is {shape_text(reference)}"


def shape_text(shape: Sequence[int]) -> str:
    return f"an array of shape {list(shape)}" if len(shape) else "a scalar"


class Region:
    """The smallest box that holds every flagged element: its first and last index on each axis."""

    def __init__(self) -> None:
        self.spans: list[tuple[int, int]] = []

    def add(self, flags: Array, origin: Sequence[int]) -> None:
        """Takes a block in which at least one flag is set. `origin` is the index of its first element."""
        spans = []
        for axis, start in enumerate(origin):
            others = tuple(other for other in range(flags.ndim) if other != axis)
            along = np.flatnonzero(flags.any(axis=others))
            spans.append((start + int(along[0]), start + int(along[-1])))
        self.spans = [
            (min(first, old_first), max(last, old_last))
            for (first, last), (old_first, old_last) in zip(spans, self.spans or spans, strict=True)
        ]


@dataclass(frozen=True)
class _Stretch:
    """Consecutive elements of two flattened blocks, and where they lie in the whole array."""

    actual: Array
    reference: Array
    missing: Array | None  # one row of flags for each side
    failed: Array  # its part of the block's flags, which the judge sets
    start: int
    block_shape: tuple[int, ...]
    order: Literal["C", "F"]
    origin: Sequence[int]

    def element(self, at: int) -> "_Element":
        inside = np.unravel_index(self.start + at, self.block_shape, self.order) if self.block_shape else ()
        index = tuple(int(offset) + first for offset, first in zip(inside, self.origin, strict=True))
        actual_missing, reference_missing = (False, False) if self.missing is None else self.missing[:, at]
        return _Element(
            index, None if actual_missing else self.actual[at], None if reference_missing else self.reference[at]
        )


@dataclass(frozen=True)
class _Element:
    """One place in the arrays and its two values. A missing value is None."""

    index: tuple[int, ...]
    actual: Any
    reference: Any


@dataclass(frozen=True)
class _Worst:
    element: _Element
    excess: float
    reason: str
    gaps: dict[str, Any] = field(default_factory=dict)


class ArrayComparison:
    """Judges one array against its reference, block by block, keeping only counts and the most telling elements.

    A masked element is missing, and is judged as NaN is. Text, dates and booleans must be equal.
    `spare_bits` are the low bits that a narrower float type leaves unused: 16 for bfloat16 held in float32.
    `time_step` is given for points in time, whose `relative` bound is a share of that step at most.
    """

    def __init__(
        self,
        name: str,
        tolerance: Closeness,
        *,
        spare_bits: int = 0,
        time_step: float | None = None,
        advice: Advice = CONTRACT_ADVICE,
    ) -> None:
        self.name, self.tolerance = name, tolerance
        self.count = 0
        self.differing = 0
        self.blank = 0  # the same missing or non-finite value on both sides
        self.region = Region()  # of the differing elements
        self._spare_bits, self._time_step, self._advice = spare_bits, time_step, advice
        self._bounds = tolerance.bounds()
        self._within_one = 0  # differing, but within at least one bound
        self._worst: _Worst | None = None
        # Beside a zero, rounding noise overshoots a relative bound most, and would hide a real fault.
        self._farthest: _Element | None = None
        self._farthest_distance = 0.0
        self.unjudgeable: str | None = None  # why the arrays cannot be compared at all

    def add(self, actual: Array, reference: Array, origin: Sequence[int] = ()) -> Array | None:
        """Takes two blocks of one shape, and flags the elements that differ, if there are any.

        `origin` is the index of the blocks' first element in the whole array.
        """
        if actual.shape != reference.shape:
            raise ValueError(f"blocks of shapes {actual.shape} and {reference.shape} cannot be compared")
        kind = _kind(actual)
        if kind is None or kind != _kind(reference):
            self.unjudgeable = f"cannot compare values of type {actual.dtype} with {reference.dtype}"
            return None
        if kind in ("date", "span"):
            actual, reference = _mask_not_a_time(actual), _mask_not_a_time(reference)
        must_be_equal = kind != "number" or actual.dtype.kind == reference.dtype.kind == "b"
        judge = self._judge_equality if must_be_equal else self._judge_closeness
        self.count += actual.size
        origin, earlier = origin or [0] * actual.ndim, self.differing
        order: Literal["C", "F"] = "F" if actual.flags.f_contiguous and reference.flags.f_contiguous else "C"
        failed = np.zeros(actual.size, bool)
        with np.errstate(all="ignore"):
            for stretch in _stretches(actual, reference, failed, order, origin):
                judge(stretch)
        if self.differing == earlier:
            return None
        flags = failed.reshape(actual.shape, order=order)
        self.region.add(flags, origin)
        return flags

    @property
    def worst_index(self) -> tuple[int, ...] | None:
        return self._worst.element.index if self._worst else None

    @property
    def farthest(self) -> tuple[tuple[int, ...], float] | None:
        """The index and size of the largest absolute difference among the finite elements that fail."""
        return (self._farthest.index, float(self._farthest_distance)) if self._farthest else None

    def fault(self, place: Sequence[tuple[str, str]] = ()) -> str | None:
        """Why the arrays are not close, or None if they are. `place` has lines that say where, to be shown too."""
        if self.unjudgeable:
            return f"{self.name}: unjudgeable: {self.unjudgeable}"
        if (worst := self._worst) is None:
            return None
        headline = f"{self.name}: {worst.reason}: differs from the reference"
        if worst.element.index:
            headline += f" in {self.differing:,} of {self.count:,} elements, worst at {list(worst.element.index)}"
        rows = [("actual", _format_value(worst.element.actual)), ("reference", _format_value(worst.element.reference))]
        if worst.gaps:
            gaps = (f"{name} {self._format_gap(name, gap)}" for name, gap in worst.gaps.items())
            rows += [("difference", ", ".join(gaps)), ("allowed", str(self.tolerance))]
        if (farthest := self._farthest) and self._farthest_distance > worst.gaps.get("absolute", 0):
            distance = self._format_gap("absolute", self._farthest_distance)
            values = f"{_format_value(farthest.actual)} against {_format_value(farthest.reference)}"
            rows.append(("largest", f"absolute {distance} among those that fail, at {list(farthest.index)}: {values}"))
        return format_block(headline, *rows, *place, *(("note", note) for note in self._notes()))

    def _notes(self) -> Iterator[str]:
        if self._time_step is not None and "relative" in self._bounds:
            if self._time_step:
                scale = f"of the reference's mean step, {format_number(self._time_step)}"
            else:
                scale = "of the step between times, and the reference has only one"
            yield f"a time's origin is arbitrary, so `relative` is a share {scale}"
        if self._within_one:
            some = "" if self._within_one == self.differing else f" {self._within_one:,} of them"
            yield f"{self._advice.combine_any} would have passed{some}"
        if self.blank and self.tolerance.non_finite == "fail":
            yield f"{self.blank:,} missing or non-finite alike on both sides; {self._advice.on_blanks}"

    def _format_gap(self, name: str, gap: Any) -> str:
        return f"{int(gap):,}" if name == "ulp" else format_number(float(gap), self._bounds.get(name, 0.0))

    def _keep_if_worst(self, found: _Worst) -> None:
        if self._worst is None or found.excess > self._worst.excess:
            self._worst = found

    def _allow_blanks(self, held: Array, blank: Array) -> Array:
        """Counts the elements that are blank alike on both sides, which hold only under `nonFinite: match`."""
        self.blank += int(np.count_nonzero(blank))
        return held | blank if self.tolerance.non_finite == "match" else held

    def _judge_equality(self, stretch: _Stretch) -> None:
        held = stretch.actual == stretch.reference
        if stretch.missing is not None:
            actual_missing, reference_missing = stretch.missing
            held = self._allow_blanks(held & ~actual_missing & ~reference_missing, actual_missing & reference_missing)
        if not held.all():
            stretch.failed[:] = ~held
            self.differing += held.size - int(np.count_nonzero(held))
            self._keep_if_worst(_Worst(stretch.element(int(held.argmin())), math.inf, "unequal"))

    def _judge_closeness(self, stretch: _Stretch) -> None:
        distance = absolute_distance(stretch.actual, stretch.reference)
        if stretch.missing is not None:
            distance[stretch.missing.any(axis=0)] = np.nan
        largest = distance.max()  # finite only if every value is, so that most stretches need no further test of it
        if largest == 0:
            return
        all_finite = bool(np.isfinite(largest))
        actual, reference = _widen(stretch)

        gaps = {"absolute": distance}
        if "relative" in self._bounds:
            may_overflow = not all_finite or actual.dtype.kind == "c"
            gaps["relative"] = relative_distance(
                distance, actual, reference, may_overflow=may_overflow, largest_scale=self._time_step
            )
        if "ulp" in self._bounds:
            # Values that only a wider type tells apart are still one step apart.
            gaps["ulp"] = np.maximum(ulp_distance(stretch.actual, stretch.reference) >> self._spare_bits, distance > 0)
        within = {name: gaps[name] <= bound for name, bound in self._bounds.items()}
        held = reduce(np.logical_and if self.tolerance.combine == "all" else np.logical_or, within.values())
        if all_finite and held.all():
            return

        finite = np.isfinite(actual) & np.isfinite(reference)
        blank = ~finite & same_or_both_nan(actual, reference)
        failed = ~self._allow_blanks(held & finite, blank)
        if not failed.any():
            return
        stretch.failed[:] = failed
        self.differing += int(np.count_nonzero(failed))
        # A blank on one side only is the most telling fault, and one on both sides the least.
        for flags, excess in (~finite & ~blank, math.inf), (failed & blank, -1.0):
            if flags.any():
                self._keep_if_worst(_Worst(stretch.element(int(flags.argmax())), excess, "not-finite"))
        if (too_far := failed & finite).any():
            self._note_too_far(stretch, too_far, gaps, within)

    def _note_too_far(
        self, stretch: _Stretch, too_far: Array, gaps: dict[str, Array], within: dict[str, Array]
    ) -> None:
        """Among the finite elements that fail, keeps the one that overshoots by the largest factor and the farthest."""
        self._within_one += int(np.count_nonzero(too_far & reduce(np.logical_or, within.values())))

        factors = (gaps[name] / (bound or _TINY_BOUND) for name, bound in self._bounds.items())
        excess = reduce(np.maximum if self.tolerance.combine == "all" else np.minimum, factors)
        at = int(np.where(too_far, excess, -1.0).argmax())
        reason = ", ".join(name for name in self._bounds if not within[name][at])
        gaps_there = {name: gap[at] for name, gap in gaps.items()}
        self._keep_if_worst(_Worst(stretch.element(at), float(excess[at]), reason, gaps_there))

        at = int(np.where(too_far, gaps["absolute"], -1.0).argmax())
        if (distance := gaps["absolute"][at]) > self._farthest_distance:
            self._farthest, self._farthest_distance = stretch.element(at), distance


def _stretches(
    actual: Array, reference: Array, failed: Array, order: Literal["C", "F"], origin: Sequence[int]
) -> Iterator[_Stretch]:
    ours, theirs = (np.asarray(side).ravel(order) for side in (actual, reference))
    masks = None
    if np.ma.is_masked(actual) or np.ma.is_masked(reference):
        masks = np.stack([np.ma.getmaskarray(side).ravel(order) for side in (actual, reference)])
    for start in range(0, ours.size, _STRIDE):
        part = slice(start, start + _STRIDE)
        missing = None if masks is None else masks[:, part]
        yield _Stretch(ours[part], theirs[part], missing, failed[part], start, actual.shape, order, origin)


def _widen(stretch: _Stretch) -> tuple[Array, Array]:
    """Both sides in one type of at least double precision, with NaN for what is missing."""
    actual, reference = rounded(stretch.actual), rounded(stretch.reference)
    wide = np.result_type(actual.dtype, reference.dtype, np.float64)
    actual, reference = actual.astype(wide, copy=False), reference.astype(wide, copy=False)
    if stretch.missing is None:
        return actual, reference
    return np.where(stretch.missing[0], np.nan, actual), np.where(stretch.missing[1], np.nan, reference)


def _mask_not_a_time(times: Array) -> Array:
    return np.ma.masked_where(np.isnat(times), times)


def _kind(values: Array) -> str | None:
    """Arrays of one kind can be compared with each other. None is the kind that cannot be compared at all."""
    kind = values.dtype.kind
    if holds_numbers(values):
        return "number"
    if kind != "O":
        return _OTHER_KINDS.get(kind)
    types = {type(value) for value in np.asarray(values).flat}
    if types <= {str}:
        return "text"
    return "bytes" if types == {bytes} else None


def _format_value(value: Any) -> str:
    """numpy prints the shortest digits that tell a value from every other of its type."""
    if value is None:
        return "missing (masked, or a fill value)"
    if isinstance(value, str | bytes):
        return repr(str(value[:200]) if isinstance(value, str) else value[:200].decode(errors="replace"))
    if isinstance(value, np.float16 | np.float32 | np.complex64):
        return f"{value!s} ({value.dtype})"
    return str(value)
