"""The contracts' tolerance rule as an assertion for ordinary tests."""

import numbers
import sys
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
from pydantic import ValidationError

from .contract.common import Closeness
from .verdict.closeness import Advice, ArrayComparison, shape_fault
from .verdict.distances import Array
from .verdict.labels import attributes_of, is_time, label_fault, mean_step

_ADVICE = Advice(
    combine_any='`combine="any"`', on_blanks="assert_close never accepts those, so leave them out of both sides"
)


def assert_close(
    actual: object,
    expected: object,
    *,
    absolute: float | None = None,
    relative: float | None = None,
    ulp: int | None = None,
    combine: Literal["all", "any"] = "all",
) -> None:
    """Assert that numbers, lists, arrays, torch tensors or nested mappings of them are close.

    With actual `a` and expected `e`, each element must meet all of the bounds given (or, with `combine="any"`, one):

        absolute   abs(a - e) <= absolute
        relative   abs(a - e) / abs(e) <= relative
        ulp        at most this many floats apart: in their own type if both are narrower than doubles

    There is no default bound, and bounds are never added. Shapes and keys must be the same, and so must the
    labels, dimensions, coordinates and units that both sides have. NaN, infinity and masked elements always fail, and
    so does comparing nothing at all.
    """
    __tracebackhide__ = True
    tolerance = _read_tolerance({"absolute": absolute, "relative": relative, "ulp": ulp}, combine)
    results = list(_compare("actual", actual, expected, tolerance))
    if faults := [fault for _, fault in results if fault]:
        raise AssertionError("\n".join(faults))
    if not any(count for count, _ in results):
        raise AssertionError("both sides are empty, so nothing was compared")


def _read_tolerance(bounds: dict[str, Any], combine: str) -> Closeness:
    __tracebackhide__ = True
    given = {name: bound for name, bound in bounds.items() if bound is not None}
    if not given:
        raise ValueError("assert_close needs one of `absolute`, `relative` and `ulp`; absolute=0 asks for equality")
    for name, bound in given.items():
        if isinstance(bound, bool) or not isinstance(bound, numbers.Real):
            raise TypeError(f"`{name}` must be a number, not {type(bound).__name__}")
    try:
        return Closeness.model_validate({name: float(bound) for name, bound in given.items()} | {"combine": combine})
    except ValidationError as error:
        detail = error.errors()[0]
        reason = detail["msg"].removeprefix("Value error, ").replace("Input should", "must").partition(", not ")[0]
        raise ValueError(f"`{detail['loc'][0]}` {reason}, not {detail['input']!r}") from None


def _compare(name: str, actual: Any, expected: Any, tolerance: Closeness) -> Iterator[tuple[int, str | None]]:
    """For each leaf, how many elements were compared and what was wrong."""
    __tracebackhide__ = True
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        for key in expected:
            if key in actual:
                yield from _compare(f"{name}[{key!r}]", actual[key], expected[key], tolerance)
            else:
                yield 0, f"{name}[{key!r}]: missing-actual: only `expected` has this key"
        for key in actual:
            if key not in expected:
                yield 0, f"{name}[{key!r}]: missing-reference: only `actual` has this key"
    elif isinstance(actual, Mapping) or isinstance(expected, Mapping):
        yield 0, f"{name}: shape-mismatch: a {type(actual).__name__}, but expected a {type(expected).__name__}"
    elif _is_container(actual) or _is_container(expected):
        # Item by item, because stacking them would round large integers and widen narrow floats.
        lengths = (
            [len(side)] if isinstance(side, list | tuple) or _as_array(name, side).ndim else []
            for side in (actual, expected)
        )
        if fault := shape_fault(name, *lengths):
            yield 0, fault
            return
        for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
            yield from _compare(f"{name}[{index}]", ours, theirs, tolerance)
    else:
        yield _compare_arrays(name, actual, expected, tolerance)


def _compare_arrays(name: str, actual: Any, expected: Any, tolerance: Closeness) -> tuple[int, str | None]:
    __tracebackhide__ = True
    ours, theirs = _as_array(name, actual), _as_array(name, expected)
    if fault := shape_fault(name, ours.shape, theirs.shape):
        return 0, fault
    if fault := label_fault(name, actual, expected):
        return 0, fault
    bfloat16 = all(str(getattr(side, "dtype", "")) == "torch.bfloat16" for side in (actual, expected))
    holds_times = is_time(attributes_of(actual)) or is_time(attributes_of(expected))
    comparison = ArrayComparison(
        name,
        tolerance,
        spare_bits=16 if bfloat16 else 0,
        time_step=mean_step([theirs]) if holds_times else None,
        advice=_ADVICE,
    )
    comparison.add(ours, theirs)
    return comparison.count, comparison.fault()


def _is_container(value: Any) -> bool:
    """Whether it is a list or tuple that holds anything but numbers which one array can hold exactly."""
    return isinstance(value, list | tuple) and not all(_fits_a_double(item) for item in value)


def _fits_a_double(item: Any) -> bool:
    if isinstance(item, int | np.integer):
        return abs(int(item)) <= 2**53
    return isinstance(item, float | complex | np.inexact)


def _as_array(name: str, value: Any) -> Array:
    __tracebackhide__ = True
    torch = sys.modules.get("torch")  # whoever holds a tensor has imported it
    if torch is not None and isinstance(value, torch.Tensor):
        if value.is_meta:
            raise TypeError(f"{name}: a tensor on the meta device holds no values")
        tensor = value.detach().cpu()
        tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
        if tensor.is_floating_point() and tensor.dtype not in (torch.float16, torch.float64):
            tensor = tensor.float()  # numpy has no bfloat16 or float8; float32 holds them exactly
        value = tensor.numpy(force=True)
    array: Array = np.asanyarray(value)
    if array.dtype.kind not in "biufc":
        what = f"an array of {array.dtype}" if array.ndim else type(value).__name__
        raise TypeError(f"{name}: assert_close compares floats, complex numbers and integers of 64 bits, not {what}")
    return array
