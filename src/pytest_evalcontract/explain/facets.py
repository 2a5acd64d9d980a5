"""The data's columns, each cut into a few values by which rows can be sliced, and sums over rows by those values."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, pairwise

import numpy as np
import polars as pl

from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.dataset import EMPTY
from pytest_evalcontract.verdict.numbers import format_number

from .cells import shorten

LEAST_ROWS = 30
_MOST_VALUES = 100  # of a column; the others are merged
_FEW_NUMBERS = 24  # so many are taken for codes, and not for amounts
_NAME_LENGTH, _NAME_WORDS = 40, 4
_QUANTILES = (0.25, 0.5, 0.75)
_SAMPLE = 50_000
_MOST_PAIRED = 24  # columns, since the work grows with their square
_MOST_BUNDLED = 64  # combinations of values, so that the table of two bundles stays small
_BLOCK = 2**17  # rows; so many stay in the processor's cache while every table is summed

Columns = tuple[int, ...]  # positions among the facets, in rising order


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
    if column.dtype == pl.String and column.str.starts_with("[{").any():
        return None  # records, such as expectations or messages, are no names and must not be published as such
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration, pl.Null):
        return None
    sample = column.gather_every(max(1, len(column) // _SAMPLE))
    if may_cut and sample.n_unique() > _FEW_NUMBERS:
        if column.dtype.is_temporal():
            return _ranges_of_moments(column)
        if column.dtype.is_numeric() or _holds_numbers(sample):
            return _ranges_of_numbers(column)
    return _values(column, are_classes=not may_cut)


def _holds_numbers(column: pl.Series) -> bool:
    """A delimited file's values are all text."""
    if column.dtype != pl.String:
        return False
    return not column.str.strip_chars().replace("", None).drop_nulls().cast(pl.Float64, strict=False).has_nulls()


def _values(column: pl.Series, *, are_classes: bool) -> Facet:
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
    texts = enumerate(common.cast(pl.String).str.strip_chars(), start=1)
    shown = (
        shorten(text) or EMPTY if are_classes or _is_a_name(text) else f"(text {number})" for number, text in texts
    )
    values = [*shown, "(a rare value)", EMPTY]
    return Facet(codes, [f"{name} = {value}" for value in values[: codes.max() + 1]])


def _is_a_name(text: str) -> bool:
    """Slices are published, and a sentence or an address that many rows share must not be."""
    return len(text) <= _NAME_LENGTH and len(text.split()) <= _NAME_WORDS and "@" not in text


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


class Crossings:
    """A cell is one value of a column, or one pair of values. The cells of the first column come first.

    Summing each pair by itself would pass over the rows hundreds of times, so columns with few values are bundled. The
    rows are summed once for each pair of bundles, and the sums for a pair of columns are margins of such a table.
    """

    def __init__(self, facets: Sequence[Facet]) -> None:
        self._facets = facets
        paired = range(min(len(facets), _MOST_PAIRED))
        self._crossings: list[Columns] = [*((number,) for number in range(len(facets))), *combinations(paired, 2)]
        self._starts = np.cumsum([0, *map(self._size, self._crossings)])
        bundles = self._bundled(paired)
        self._tables: list[tuple[Columns, ...]] = [*combinations(bundles, 2)] or [(bundles[0],)]
        self._tables += [((number,),) for number in range(len(paired), len(facets))]

    def values(self, cell: int) -> list[tuple[Facet, int]]:
        place = int(self._starts.searchsorted(cell, "right")) - 1
        crossing = self._crossings[place]
        codes = np.unravel_index(cell - self._starts[place], self._shape(crossing))
        return [(self._facets[number], int(code)) for number, code in zip(crossing, codes, strict=True)]

    def members(self, cell: int) -> Array:
        return np.flatnonzero(np.all([facet.codes == code for facet, code in self.values(cell)], axis=0))

    def totals(self, sums: Array) -> Array:
        """Over all rows, from the sums by cells."""
        return np.asarray(sums[:, : self._starts[1]].sum(axis=1, keepdims=True))

    def sums(self, rows: Array, amounts: Sequence[Array | None]) -> Array:
        """By amount and cell. An amount has a value for each of `rows`, and None counts them."""
        columns_of_tables = [tuple(chain.from_iterable(bundles)) for bundles in self._tables]
        tables = {columns: np.zeros((len(amounts), self._size(columns))) for columns in columns_of_tables}
        for start in range(0, len(rows), _BLOCK):
            block = slice(start, start + _BLOCK)
            for table, cells in zip(tables.values(), self._cells_by_table(rows[block]), strict=True):
                for sums, amount in zip(table, amounts, strict=True):
                    sums += np.bincount(cells, None if amount is None else amount[block], len(sums))
        return np.hstack([self._margin(tables, crossing) for crossing in self._crossings])

    def _cells_by_table(self, rows: Array) -> Iterator[Array]:
        codes = {bundle: self._codes(bundle, rows) for bundle in set(chain.from_iterable(self._tables))}
        for first, *others in self._tables:
            cells = codes[first]
            for other in others:
                cells = cells * np.uint16(self._size(other)) + codes[other]
            yield cells.astype(np.intp)

    def _codes(self, bundle: Columns, rows: Array) -> Array:
        codes = np.zeros(len(rows), np.uint16)
        for number, size in zip(bundle, self._shape(bundle), strict=True):
            codes = codes * np.uint16(size) + self._facets[number].codes[rows]
        return codes

    def _margin(self, tables: dict[Columns, Array], crossing: Columns) -> Array:
        columns = next(columns for columns in tables if set(crossing) <= set(columns))
        table = tables[columns].reshape(-1, *self._shape(columns))
        others = tuple(axis for axis, number in enumerate(columns, start=1) if number not in crossing)
        return np.asarray(table.sum(axis=others).reshape(len(table), -1))

    def _bundled(self, numbers: range) -> list[Columns]:
        bundles: list[Columns] = []
        for number in numbers:
            if bundles and self._size((*bundles[-1], number)) <= _MOST_BUNDLED:
                bundles[-1] += (number,)
            else:
                bundles.append((number,))
        return bundles

    def _shape(self, columns: Columns) -> list[int]:
        return [len(self._facets[number].names) for number in columns]

    def _size(self, columns: Columns) -> int:
        return math.prod(self._shape(columns))
