"""Python's and NumPy's values as columns and frames."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from .printed_values import as_text
from .tables import VALUE


def series_of(name: str, values: Any) -> pl.Series:
    """An array or a list as a column. Mixed values, and mappings, become their text."""
    if isinstance(values, np.ndarray) and values.dtype.kind not in "OS":
        values = values[:, 0] if values.shape[1:] == (1,) else values
        if values.ndim not in (1, 2) or values.dtype.kind not in "biufU":
            raise ValueError(
                f"an array of shape {values.shape} and type {values.dtype} is not one value or row a sample"
            )
        return pl.Series(name, values.astype(values.dtype.newbyteorder("="), copy=False))
    values = [_plain(value) for value in values]
    kinds = {type(value) for value in values} - {type(None)}
    if kinds <= {int, float}:
        if float in kinds:
            return pl.Series(name, values, dtype=pl.Float64)
        if _fit(values, bits=128):
            return pl.Series(name, values, dtype=None if _fit(values, bits=64) else pl.Int128)
    elif kinds <= {list, tuple}:
        items = [item for value in values for item in value or ()]
        inner = set(map(type, items)) - {type(None)}
        if inner <= {int, float} and float in inner:
            return pl.Series(name, values, dtype=pl.List(pl.Float64), strict=False)
        if inner <= {int, str} and _fit(items, bits=64):
            return pl.Series(name, values, strict=False)
    return pl.Series(name, values if kinds == {bool} else [_as_text(value) for value in values])


def frame_of(records: Sequence[Any]) -> pl.DataFrame:
    if not records or not all(isinstance(record, Mapping) for record in records):
        return series_of(VALUE, records).to_frame()
    keys = dict.fromkeys(key for record in records for key in record)
    if not share_keys(len(keys), max(map(len, records))):
        raise ValueError("its records do not share their keys")
    # By name: given a list, polars would make up a name for a column whose own is empty.
    return pl.DataFrame({str(key): series_of(str(key), [record.get(key) for record in records]) for key in keys})


def share_keys(in_all: int, in_longest: int) -> bool:
    """Whether records with so many distinct keys are rows of one table."""
    return in_all <= 2 * in_longest + 100


def _plain(value: Any) -> Any:
    """NumPy's values as Python's, also within a list. A set is sorted, so that every run saves the same file."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=str)
    if isinstance(value, list | tuple) and value and isinstance(value[0], np.generic):
        return [_plain(item) for item in value]
    return value


def _fit(values: Sequence[Any], bits: int) -> bool:
    """Whether a signed type holds the integers among them. A 64-bit hash often needs more than 64 bits."""
    integers: list[int] = [value for value in values if type(value) is int]
    bound = 1 << (bits - 1)
    return -bound <= min(integers, default=0) and max(integers, default=0) < bound


def _as_text(value: Any) -> str | None:
    if isinstance(value, bytes):
        return value.decode()
    is_missing = value is None or (isinstance(value, float) and math.isnan(value))  # how pandas writes a missing text
    return None if is_missing else as_text(value)
