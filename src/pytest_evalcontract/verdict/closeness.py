"""CLIO Coder's two-sided tolerance rule, for one number or for an array that arrives in blocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pytest_evalcontract.contract.validation.schema import Closeness

from .numbers import format_block, format_number

Array = NDArray[Any]

_STRIDE = 1 << 14  # elements judged at once: few enough that the temporaries stay in the processor's cache
_NUMERIC = "biufc"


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


@dataclass(frozen=True)
class _Worst:
    excess: float
    index: tuple[int, ...]
    actual: Any
    reference: Any
    reason: str
    gaps: dict[str, Any]


class ArrayComparison:
    """Judges one array against its reference, block by block, keeping only counts and the worst element.

    A masked element is missing, and is judged as NaN is. Text, dates and booleans must be equal.
    `spare_bits` are the low bits that a narrower float type leaves unused: 16 for bfloat16 held in float32.
    """

    def __init__(self, name: str, tolerance: Closeness, *, spare_bits: int = 0) -> None:
        self.name, self.tolerance, self._spare_bits = name, tolerance, spare_bits
        self.count = 0
        self.differing = 0
        self.blank = 0  # the same missing or non-finite value on both sides
        self._bounds = tolerance.bounds()
        self._within_one = 0  # differing, but within at least one bound
        self._worst: _Worst | None = None
        self._unjudgeable: str | None = None

    def add(self, actual: Array, reference: Array, origin: Sequence[int] = ()) -> None:
        """Take two blocks of one shape. `origin` is the index of their first element in the whole array."""
        if actual.shape != reference.shape:
            raise ValueError(f"blocks of shapes {actual.shape} and {reference.shape} cannot be compared")
        kinds = _kind(actual), _kind(reference)
        if kinds[0] is None or kinds[0] != kinds[1]:
            self._unjudgeable = f"cannot compare values of type {actual.dtype} with {reference.dtype}"
            return
        order: Literal["C", "F"] = "F" if actual.flags.f_contiguous and reference.flags.f_contiguous else "C"
        ours, theirs = (np.asarray(side).ravel(order) for side in (actual, reference))
        masks = None
        if np.ma.is_masked(actual) or np.ma.is_masked(reference):
            masks = np.stack([np.ma.getmaskarray(side).ravel(order) for side in (actual, reference)])
        exact = kinds[0] != "number" or actual.dtype.kind == reference.dtype.kind == "b"
        self.count += ours.size
        with np.errstate(all="ignore"):
            for start in range(0, ours.size, _STRIDE):
                part = slice(start, start + _STRIDE)
                missing = None if masks is None else masks[:, part]
                found = (self._equal if exact else self._close)(ours[part], theirs[part], missing)
                if found and (self._worst is None or found[0] > self._worst.excess):
                    excess, at, reason, gaps = found
                    at += start
                    inside = np.unravel_index(at, actual.shape, order) if actual.ndim else ()
                    index = tuple(int(i) + (origin[axis] if origin else 0) for axis, i in enumerate(inside))
                    a, r = (
                        None if masks is not None and masks[row, at] else side[at]
                        for row, side in enumerate((ours, theirs))
                    )
                    self._worst = _Worst(excess, index, a, r, reason, gaps)

    def fault(self) -> str | None:
        if self._unjudgeable:
            return f"{self.name}: unjudgeable: {self._unjudgeable}"
        if (worst := self._worst) is None:
            return None
        headline = f"{self.name}: {worst.reason}: differs from the reference"
        if worst.index:
            counts = f"{self.differing:,} of {self.count:,} elements"
            headline += f" in {counts}, worst at {list(worst.index)}"
        rows = [("actual", _written(worst.actual)), ("reference", _written(worst.reference))]
        if worst.gaps:
            gaps = (f"{name} {self._gap_text(name, gap)}" for name, gap in worst.gaps.items())
            rows += [("difference", ", ".join(gaps)), ("allowed", str(self.tolerance))]
        if self._within_one:
            some = "" if self._within_one == self.differing else f" {self._within_one:,} of them"
            rows.append(("note", f"`combine: any` would have passed{some}"))
        if self.blank and self.tolerance.non_finite == "fail":
            remark = f"{self.blank:,} missing or non-finite alike on both sides; `nonFinite: match` accepts those"
            rows.append(("note", remark))
        return format_block(headline, *rows)

    def _gap_text(self, name: str, gap: Any) -> str:
        return f"{int(gap):,}" if name == "ulp" else format_number(float(gap), self._bounds.get(name, 0.0))

    def _equal(self, a: Array, r: Array, missing: Array | None) -> tuple[float, int, str, dict[str, Any]] | None:
        held = a == r
        if missing is not None:
            blank = missing[0] & missing[1]
            self.blank += int(np.count_nonzero(blank))
            held = (held & ~missing.any(axis=0)) | (blank & (self.tolerance.non_finite == "match"))
        if held.all():
            return None
        self.differing += held.size - int(np.count_nonzero(held))
        return math.inf, int(held.argmin()), "unequal", {}

    def _close(self, a: Array, r: Array, missing: Array | None) -> tuple[float, int, str, dict[str, Any]] | None:
        wide = np.result_type(a.dtype, r.dtype, np.float64)
        x, y = a.astype(wide, copy=False), r.astype(wide, copy=False)
        distance = np.abs(_exact_difference(a, r) if _beyond_doubles(a) or _beyond_doubles(r) else x - y)
        if missing is not None:
            x, y = np.where(missing[0], np.nan, x), np.where(missing[1], np.nan, y)
            distance[missing[0] | missing[1]] = np.nan
        largest = distance.max()  # finite only if every value is, so that most blocks need no further test of it
        if largest == 0:
            return None
        finite = None if np.isfinite(largest) else np.isfinite(x) & np.isfinite(y)

        gaps = {"absolute": distance}
        if "relative" in self._bounds:
            gaps["relative"] = _relative(distance, x, y, may_overflow=finite is not None or wide.kind == "c")
        if "ulp" in self._bounds:
            # Values that only a wider type tells apart are still one step apart.
            gaps["ulp"] = np.maximum(_steps(a, r) >> self._spare_bits, distance > 0)
        within = {name: gaps[name] <= bound for name, bound in self._bounds.items()}
        every = self.tolerance.combine == "all"
        held = reduce(np.logical_and if every else np.logical_or, within.values())
        blank = None
        if finite is not None:
            blank = ~finite & _same(x, y)
            self.blank += int(np.count_nonzero(blank))
            held = (held & finite) | (blank & (self.tolerance.non_finite == "match"))
        if held.all():
            return None

        failed = ~held
        self.differing += int(np.count_nonzero(failed))
        measured = failed if finite is None else failed & finite
        self._within_one += int(np.count_nonzero(measured & reduce(np.logical_or, within.values())))
        # The worst overshoots by the largest factor. A bound of zero counts as a tiny one, to keep the order.
        factors = (gaps[name] / (bound or 1e-150) for name, bound in self._bounds.items())
        excess = np.where(measured, reduce(np.maximum if every else np.minimum, factors), -2.0)
        if finite is not None and blank is not None:
            excess[failed & ~finite] = np.inf
            excess[failed & blank] = -1.0  # least telling, so that a real difference is shown first
        at = int(excess.argmax())
        if not measured[at]:
            return float(excess[at]), at, "not-finite", {}
        reason = ", ".join(name for name in self._bounds if not within[name][at])
        return float(excess[at]), at, reason, {name: gap[at] for name, gap in gaps.items()}


def _kind(values: Array) -> str | None:
    """What it can be compared with; None for nothing."""
    kind = values.dtype.kind
    if kind == "O":
        types = {type(value) for value in np.asarray(values).flat}
        return "text" if types <= {str} else "bytes" if types == {bytes} else None
    return (
        "number" if kind in _NUMERIC else {"U": "text", "T": "text", "S": "bytes", "M": "date", "m": "span"}.get(kind)
    )


def _beyond_doubles(values: Array) -> bool:
    return values.dtype.kind in "iu" and values.itemsize == 8 and max(int(values.max()), -int(values.min())) > 2**53


def _exact_difference(a: Array, r: Array) -> Array:
    """Subtracts high and low halves apart, because each half fits a double."""

    def halves(values: Array) -> tuple[Array, Array | float]:
        if values.dtype.kind not in "iu" or values.itemsize < 8:
            return values.astype(np.result_type(values.dtype, np.float64)), 0.0
        low = values & 0xFFFFFFFF
        return (values - low).astype(np.float64), low.astype(np.float64)

    (a_high, a_low), (r_high, r_low) = halves(a), halves(r)
    return np.asarray((a_high - r_high) + (a_low - r_low))


def _relative(distance: Array, x: Array, y: Array, *, may_overflow: bool) -> Array:
    scale = np.abs(y)
    ratio: Array = distance / scale
    if may_overflow and (huge := np.isinf(distance) | np.isinf(scale)).any():
        ratio[huge] = np.abs((x[huge] / 4) / (y[huge] / 4) - 1)
    return np.fmax(ratio, 0, out=ratio)  # 0/0 is no difference; the caller judges what is not finite


def _steps(a: Array, r: Array) -> Array:
    """How many floats apart: in the data's own type where both are narrow floats, and otherwise in doubles."""
    if "c" in (a.dtype.kind, r.dtype.kind):
        return np.asarray(np.maximum(_steps(a.real, r.real), _steps(a.imag, r.imag)))
    size = min(max(a.itemsize, r.itemsize), 8) if a.dtype.kind == r.dtype.kind == "f" else 8

    def rank(values: Array) -> Array:
        bits = values.astype(f"f{size}", copy=False).view(f"i{size}")
        sign = bits >> (8 * size - 1)
        return np.asarray(((bits & np.iinfo(bits.dtype).max) ^ sign) - sign)

    ours, theirs = rank(a), rank(r)
    # The difference may wrap round as a signed integer; unsigned, it is exact.
    return np.asarray((np.maximum(ours, theirs) - np.minimum(ours, theirs)).view(f"u{size}"), dtype=np.uint64)


def _same(x: Array, y: Array) -> Array:
    if x.dtype.kind == "c":
        return np.asarray(_same(x.real, y.real) & _same(x.imag, y.imag))
    return np.asarray((x == y) | (np.isnan(x) & np.isnan(y)))


def _written(value: Any) -> str:
    """numpy prints the shortest digits that tell a value from every other of its type."""
    if value is None:
        return "missing (masked, or a fill value)"
    if isinstance(value, str | bytes):
        return repr(str(value[:200]) if isinstance(value, str) else value[:200].decode(errors="replace"))
    if isinstance(value, np.float16 | np.float32 | np.complex64):
        return f"{value!s} ({value.dtype})"
    return str(value)
