"""Sums over rows for every value of a column, and for every pair of values of two columns.

Summing each pair by itself would pass over the rows hundreds of times. Columns with few values are therefore bundled.
The rows are summed once for each pair of bundles, and the sums for a pair of columns are margins of such a table.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, combinations

import numpy as np

from pytest_evalcontract.tables.columns import Array

from .facets import Facet

_MOST_PAIRED = 24  # columns, since the work grows with their square
_MOST_BUNDLED = 64  # combinations of values, so that the table of two bundles stays small
_BLOCK = 2**17  # rows; so many stay in the processor's cache while every table is summed

Columns = tuple[int, ...]  # positions among the facets, in rising order


class Crossings:
    """A cell is one value of a column, or one pair of values. The cells of the first column come first."""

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
