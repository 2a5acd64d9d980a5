"""Cells that hold several labels: as a format's own lists, or as some program printed them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from pytest_evalcontract.tables.columns import Array, canonical_label, object_array, refuse_rows
from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.text.printed import Unquoted, parse_printed

Cell = tuple[str, ...] | str | None  # a list's labels, text without brackets, or nothing


@dataclass(frozen=True)
class ListColumn:
    """A column's distinct cells. Most rows repeat one, so each is read and checked once."""

    table: Table
    series: pl.Series
    cells: Sequence[Cell]
    codes: Array  # each row's position in `cells`

    @classmethod
    def read(cls, table: Table, series: pl.Series) -> "ListColumn":
        if isinstance(series.dtype, pl.Array):
            series = series.arr.to_list()
        inner = series.dtype.inner if isinstance(series.dtype, pl.List) else series.dtype
        if inner.is_nested():
            refuse_rows(table, series, series.is_not_null(), "every row needs one flat list of labels")
        texts = series.cast(pl.List(pl.String) if series.dtype == pl.List else pl.String).to_list()
        places: dict[Cell, int] = {}
        keys = (tuple(text) if isinstance(text, list) else text for text in texts)
        codes = np.array([places.setdefault(key, len(places)) for key in keys])
        column = cls(table, series, [_printed(key) if isinstance(key, str) else key for key in places], codes)
        column.refuse(_is_broken, "it cannot be read as a whole list of labels, such as `['a', 'b']`")
        spelled = cache(canonical_label)
        cells = [tuple(map(spelled, cell)) if isinstance(cell, tuple) else cell for cell in column.cells]
        return cls(table, series, cells, codes)

    def refuse(self, is_wrong: Callable[[Cell], bool], problem: str) -> None:
        """Raises for the first row whose cell is wrong."""
        wrong = np.array([is_wrong(cell) for cell in self.cells])
        refuse_rows(self.table, self.series, wrong[self.codes], problem)

    def by_row(self, values: Sequence[tuple[str, ...]]) -> Array:
        """Takes a value for each distinct cell."""
        return object_array(values)[self.codes]


def may_hold_lists(series: pl.Series) -> bool:
    if series.dtype != pl.String:
        return isinstance(series.dtype, pl.List | pl.Array)
    return series.str.contains(r"^\s*([\[({]|\w+\()").any()


def holds_lists(series: pl.Series) -> bool:
    """Whether it can be nothing else. A class such as `[unknown]`, or an interval such as `[0, 10]`, is no list."""
    if not may_hold_lists(series):
        return False
    if series.dtype != pl.String:
        return True
    cells = [_printed(text) for text in series.drop_nulls().unique()]
    lists = [cell for cell in cells if isinstance(cell, tuple)]
    # R prints a vector of one label as that label alone.
    may_be_bare = series.str.starts_with("c(").any()
    if len(lists) < len(cells) - cells.count(None) and not may_be_bare:
        return False
    return any(len(items) != 1 for items in lists) and not all(map(_is_interval, lists))


def is_printed_list(text: str) -> bool:
    return isinstance(_printed(text), tuple)


def _is_interval(items: tuple[str, ...]) -> bool:
    try:
        low, high = map(float, items)
    except ValueError:
        return False
    return low < high


def _is_broken(cell: Cell) -> bool:
    if isinstance(cell, tuple):
        return not all(item and item.strip() for item in cell)
    return cell is not None and cell.startswith(("[", "{", "('", '("', "c("))


def _printed(text: str) -> Cell:
    """The labels in a flat list without holes. Other text stays text."""
    text = text.strip()
    if not text.endswith(("]", ")", "}")):
        return text or None
    try:
        items = parse_printed(text, Unquoted.PHRASE)
    except ValueError:
        return text
    is_list = isinstance(items, list | tuple) or items == {}  # PostgreSQL's empty list
    if not (is_list and all(isinstance(item, str | bool) for item in items)):
        return text
    return tuple(str(item).lower() if isinstance(item, bool) else item for item in items)
