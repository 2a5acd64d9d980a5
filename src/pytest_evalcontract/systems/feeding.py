"""The public rows, cut into the batches that a candidate's model or function is called with."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.tables.public import PublicRows

from .batches import Batch, Feed
from .features import Features


def batches_of(public: PublicRows, candidate: Candidate, size: int) -> Iterator[Batch]:
    return map(_cutter(public, candidate, size), range(0, len(public), size))


def feed_of(public: PublicRows, candidate: Candidate, size: int) -> Feed:
    """Full batches only, as a smaller one would be faster: the last overlaps the one before it."""
    cut, last = _cutter(public, candidate, size), len(public) - size
    return Feed(len(range(0, len(public), size)), lambda number: cut(min(number * size, last)))


def _cutter(public: PublicRows, candidate: Candidate, size: int) -> Callable[[int], Batch]:
    """A function that gives the batch which starts at a row."""
    if candidate.predict is None:
        return _feature_cutter(public, size)
    arguments = public.row_kwargs(candidate)

    def cut(start: int) -> Batch:
        own = {name: values[start : start + size] for name, values in arguments.items()}
        return Batch(public.given.slice(start, size), own, nested=public.nested)

    return cut


def _feature_cutter(public: PublicRows, size: int) -> Callable[[int], Batch]:
    frame, fault = public.features
    categories = {name: kind.categories.to_list() for name, kind in frame.schema.items() if isinstance(kind, pl.Enum)}

    def cut(start: int) -> Batch:
        columns = {column.name: _as_array(column) for column in frame.slice(start, size)}
        return Batch(features=Features(columns, categories, fault))

    return cut


def _as_array(column: pl.Series) -> Any:
    if isinstance(column.dtype, pl.Datetime):  # NumPy's own type has no time zone
        return np.array(column.to_list(), object)
    return column.to_numpy()
