"""What frames, series, xarray objects and quantities say about their numbers, without which equal numbers differ.

The libraries are recognised by their attributes, so none is imported. Only what both sides declare is compared: a
labelled array may be checked against a plain one.
"""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pytest_evalcontract.text.wording import join_names

from .distances import Array

TIME_ATTRIBUTES = ("units", "standard_name", "axis")
# UDUNITS has four words for an origin, and CDO writes dates as numbers with the units "day as %Y%m%d.%f".
_UNITS_WITH_ORIGIN = re.compile(r"\s*\w+\s+(since\s|(after|from|ref)\s+\d|as\s+%Y)", re.IGNORECASE)


def label_fault(name: str, actual: Any, expected: Any) -> str | None:
    """Why the elements of two arrays of one shape do not stand for the same things, or None if they do."""
    ours, theirs = _dimensions(actual), _dimensions(expected)
    if ours and theirs and ours != theirs:
        return f"{name}: shape-mismatch: its dimensions are ({join_names(ours)}), but expected ({join_names(theirs)})"
    if fault := _axis_fault(name, actual, expected) or _coordinate_fault(name, actual, expected):
        return fault
    our_units, their_units = _units(actual), _units(expected)
    if our_units is not None and their_units is not None and our_units != their_units:
        return f"{name}: units: {str(our_units)!r}, but expected {str(their_units)!r}"
    return None


def attributes_of(value: Any) -> Mapping[str, Any]:
    attributes = getattr(value, "attrs", None)
    return attributes if isinstance(attributes, Mapping) else {}


def _is_xarray(value: Any) -> bool:
    # Asked of the type, because a frame or series offers its labels as attributes too.
    return hasattr(type(value), "dims") and hasattr(type(value), "attrs")


def _dimensions(value: Any) -> tuple[Any, ...]:
    return tuple(value.dims) if _is_xarray(value) else ()


def _units(value: Any) -> Any:
    if _is_xarray(value):
        return value.attrs.get("units", getattr(value.data, "units", None))
    if hasattr(type(value), "unit"):  # astropy
        return value.unit
    return value.units if hasattr(type(value), "units") else None  # pint


def _axis_labels(value: Any) -> dict[int, tuple[str, Any]]:
    """For each axis that has labels, what to call them and the labels themselves."""
    if _is_xarray(value):
        indexes = getattr(value, "indexes", {})
        return {axis: (f"coordinate `{dim}`", indexes[dim]) for axis, dim in enumerate(value.dims) if dim in indexes}
    found = {axis: (noun, getattr(value, noun, None)) for axis, noun in enumerate(("index", "columns"))}
    return {axis: (noun, labels) for axis, (noun, labels) in found.items() if isinstance(labels, Iterable)}


def _axis_fault(name: str, actual: Any, expected: Any) -> str | None:
    theirs = _axis_labels(expected)
    for axis, (noun, labels) in _axis_labels(actual).items():
        if axis in theirs and (difference := _first_difference(labels, theirs[axis][1])):
            return f"{name}: shape-mismatch: the labels of its {noun} differ, or are in another order: {difference}"
    return None


def _coordinate_fault(name: str, actual: Any, expected: Any) -> str | None:
    """Compares the coordinates that index no axis, such as a curved grid's. A scalar one pairs no elements."""
    if not all(_is_xarray(side) and hasattr(side, "coords") for side in (actual, expected)):
        return None
    for key, ours in actual.coords.items():
        if key in actual.dims or key not in expected.coords or not ours.ndim:
            continue
        theirs = expected.coords[key]
        if set(ours.dims) != set(theirs.dims):
            return f"{name}: shape-mismatch: its coordinate `{key}` lies along other dimensions than expected"
        if difference := _first_difference(np.ravel(ours.values), np.ravel(theirs.transpose(*ours.dims).values)):
            return f"{name}: shape-mismatch: its coordinate `{key}` differs, or is in another order: {difference}"
    return None


def _first_difference(ours: Iterable[Any], theirs: Iterable[Any]) -> str | None:
    for position, (found, wanted) in enumerate(zip(ours, theirs, strict=True)):
        if not _same_label(found, wanted):
            spell = repr if str(found) == str(wanted) else str  # 1 and "1", or one date in two calendars
            return f"{spell(found)} at position {position:,}, but expected {spell(wanted)}"
    return None


def _same_label(found: Any, wanted: Any) -> bool:
    """Missing labels (NaN and NaT, which equal nothing) are the same as each other."""
    if found is wanted:
        return True
    try:
        return bool(found == wanted or (found != found and wanted != wanted))
    except TypeError:  # pandas' NA has no truth value, and dates of two calendars cannot be compared
        return False


def is_time(attributes: Mapping[str, Any]) -> bool:
    """Whether a variable's attributes, by the CF conventions, say that it holds points in time.

    Their origin is arbitrary, so their size is no scale for a tolerance.
    """
    units, standard_name, axis = (_text(attributes.get(key)) for key in TIME_ATTRIBUTES)
    return bool(_UNITS_WITH_ORIGIN.match(units)) or standard_name == "time" or axis == "T"


def _text(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str) else ""


def mean_step(blocks: Iterable[Array]) -> float:
    """The mean distance between neighbouring times, in whatever order they come. A single time has a step of 0."""
    count, earliest, latest = 0, math.inf, -math.inf
    for block in blocks:
        if block.dtype.kind not in "iuf":
            continue
        times = np.ma.masked_array(block).compressed()
        times = times[np.isfinite(times)]
        if times.size:
            count += times.size
            earliest = min(earliest, times.min().item())
            latest = max(latest, times.max().item())
    return float((latest - earliest) / (count - 1)) if count > 1 else 0.0
