"""The data's columns, each cut into a few values by which rows can be sliced."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.dataset import EMPTY
from pytest_evalcontract.verdict.numbers import format_number

from .cells import shorten

LEAST_ROWS = 30
_MOST_VALUES = 100  # of a column; the others are merged
_FEW_NUMBERS = 24  # so many are taken for codes, and not for amounts
_QUANTILES = (0.25, 0.5, 0.75)
_SAMPLE = 50_000


@dataclass(frozen=True)
class Facet:
    codes: Array  # each row's position in `names`
    names: list[str]  # such as `language = tamil`
    is_cut: bool = False  # into ranges


def facets_of(columns: Iterable[pl.Series], label: str | None = None) -> list[Facet]:
    """Those that can tell rows apart, with the ranges last. `label` is a column of classes, which is never cut."""
    facets = (_facet(column, may_cut=column.name != label) for column in columns)
    return sorted((facet for facet in facets if facet and len(facet.names) > 1), key=lambda facet: facet.is_cut)


def _facet(column: pl.Series, *, may_cut: bool) -> Facet | None:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration, pl.Null):
        return None
    sample = column.gather_every(max(1, len(column) // _SAMPLE))
    if may_cut and sample.n_unique() > _FEW_NUMBERS:
        if column.dtype.is_temporal():
            return _ranges_of_moments(column)
        if column.dtype.is_numeric() or _holds_numbers(sample):
            return _ranges_of_numbers(column)
    return _values(column)


def _holds_numbers(column: pl.Series) -> bool:
    """A delimited file's values are all text."""
    if column.dtype != pl.String:
        return False
    return not column.str.strip_chars().replace("", None).drop_nulls().cast(pl.Float64, strict=False).has_nulls()


def _values(column: pl.Series) -> Facet:
    if column.dtype == pl.String:
        column = column.fill_null("")
    counts = column.alias("value").value_counts().filter(pl.col("count") >= LEAST_ROWS)
    common = counts.sort("count", "value", descending=[True, False])["value"].drop_nulls()[:_MOST_VALUES]
    name = shorten(column.name)
    if common.is_empty():
        return Facet(np.zeros(0, np.uint8), [])
    rare, empty = len(common), len(common) + 1
    if column.dtype == pl.String:  # several times faster
        places = column.cast(pl.Enum(common), strict=False).to_physical().fill_null(rare)
    else:
        places = column.replace_strict(common, range(rare), default=rare)
    codes = places.cast(pl.UInt8).to_numpy(writable=True)
    codes[column.is_null().to_numpy()] = empty
    values = [*(shorten(text.strip()) or EMPTY for text in common.cast(pl.String)), "(a rare value)", EMPTY]
    return Facet(codes, [f"{name} = {value}" for value in values[: codes.max() + 1]])


def _ranges_of_numbers(column: pl.Series) -> Facet | None:
    numbers = (column.str.strip_chars() if column.dtype == pl.String else column).cast(pl.Float64, strict=False)
    edges = _edges(numbers.to_numpy())
    rounded = np.array([float(f"{edge:.3g}") for edge in edges])
    if len(edges) > 1 and abs(rounded - edges).max() < np.diff(edges).min() / 10:
        edges = rounded
    return _ranges(column.name, numbers.to_numpy(), edges, [format_number(edge, *edges) for edge in edges.tolist()])


def _ranges_of_moments(column: pl.Series) -> Facet | None:
    numbers = column.to_physical().cast(pl.Float64).to_numpy()
    edges = _edges(numbers)
    return _ranges(column.name, numbers, edges, [str(column[int((numbers == edge).argmax())]) for edge in edges])


def _edges(numbers: Array) -> Array:
    sample = numbers[:: max(1, len(numbers) // _SAMPLE)]
    sample = sample[np.isfinite(sample)]
    return np.unique(np.quantile(sample, _QUANTILES, method="lower")) if len(sample) else sample


def _ranges(column: str, numbers: Array, edges: Array, shown: list[str]) -> Facet | None:
    if not shown:
        return None
    name, codes = shorten(column), np.zeros(len(numbers), np.uint8)
    for edge in edges:
        codes += numbers > edge
    codes[np.isnan(numbers)] = len(edges) + 1
    between = (f"{low} < {name} <= {high}" for low, high in pairwise(shown))
    names = [f"{name} <= {shown[0]}", *between, f"{name} > {shown[-1]}", f"{name} = {EMPTY}"]
    return Facet(codes, names[: codes.max() + 1], is_cut=True)
