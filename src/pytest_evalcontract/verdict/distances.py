"""How far apart the elements of two arrays are, without the rounding and overflow of plain subtraction."""

from decimal import Context, Decimal, localcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def holds_numbers(values: Array) -> bool:
    """Numbers that are too long for any of NumPy's types are held as objects: decimals among floats."""
    if values.dtype.kind != "O":
        return values.dtype.kind in "biufc"
    return bool(values.size) and all(isinstance(value, Decimal | float) for value in np.asarray(values).flat)


def rounded(values: Array) -> Array:
    """Such objects as doubles, and any other array as it is."""
    return values.astype(np.float64) if values.dtype.kind == "O" else values


def absolute_distance(actual: Array, reference: Array) -> Array:
    """The modulus of each difference, in doubles or wider."""
    if "O" in (actual.dtype.kind, reference.dtype.kind):
        pairs = zip(actual.tolist(), reference.tolist(), strict=True)
        with localcontext(Context(traps=[])):  # infinity less infinity is NaN, as in doubles
            return np.array([abs(float(Decimal(ours) - Decimal(theirs))) for ours, theirs in pairs])
    if _beyond_doubles(actual) or _beyond_doubles(reference):
        return np.asarray(np.abs(_exact_difference(actual, reference)))
    wide = np.result_type(actual.dtype, reference.dtype, np.float64)
    return np.asarray(np.abs(np.subtract(actual, reference, dtype=wide)))


def _beyond_doubles(values: Array) -> bool:
    return values.dtype.kind in "iu" and values.itemsize == 8 and max(int(values.max()), -int(values.min())) > 2**53


def _exact_difference(actual: Array, reference: Array) -> Array:
    """Subtracts high and low halves apart, because each half fits a double."""

    def halves(values: Array) -> tuple[Array, Array | float]:
        if values.dtype.kind not in "iu" or values.itemsize < 8:
            return values.astype(np.result_type(values.dtype, np.float64)), 0.0
        low = values & 0xFFFFFFFF
        return (values - low).astype(np.float64), low.astype(np.float64)

    actual_high, actual_low = halves(actual)
    reference_high, reference_low = halves(reference)
    return np.asarray((actual_high - reference_high) + (actual_low - reference_low))


def relative_distance(
    distance: Array, actual: Array, reference: Array, *, may_overflow: bool, largest_scale: float | None = None
) -> Array:
    """Each absolute `distance` over the reference's modulus, or over `largest_scale` where that is smaller."""
    scale = np.abs(reference)
    if largest_scale is not None:
        scale = np.minimum(scale, largest_scale)
    ratio: Array = distance / scale
    if may_overflow and (huge := np.isinf(distance) | np.isinf(scale)).any():
        ratio[huge] = np.abs((actual[huge] / 4) / (reference[huge] / 4) - 1)
    return np.fmax(ratio, 0, out=ratio)  # 0/0 is no difference; the caller judges what is not finite


def ulp_distance(actual: Array, reference: Array) -> Array:
    """How many floats apart: in the data's own type where both are narrow floats, and otherwise in doubles."""
    kinds = {actual.dtype.kind, reference.dtype.kind}
    if "c" in kinds:
        return np.asarray(
            np.maximum(ulp_distance(actual.real, reference.real), ulp_distance(actual.imag, reference.imag))
        )
    size = min(max(actual.itemsize, reference.itemsize), 8) if kinds == {"f"} else 8

    def rank(values: Array) -> Array:
        bits = values.astype(f"f{size}", copy=False).view(f"i{size}")
        sign = bits >> (8 * size - 1)
        return np.asarray(((bits & np.iinfo(bits.dtype).max) ^ sign) - sign)

    ours, theirs = rank(actual), rank(reference)
    # The difference may wrap round as a signed integer; unsigned, it is exact.
    return np.asarray((np.maximum(ours, theirs) - np.minimum(ours, theirs)).view(f"u{size}"), dtype=np.uint64)


def same_or_both_nan(actual: Array, reference: Array) -> Array:
    if actual.dtype.kind == "c":
        return np.asarray(same_or_both_nan(actual.real, reference.real) & same_or_both_nan(actual.imag, reference.imag))
    return np.asarray((actual == reference) | (np.isnan(actual) & np.isnan(reference)))
