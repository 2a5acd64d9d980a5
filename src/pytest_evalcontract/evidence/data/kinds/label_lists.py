"""Cells that hold several labels: as a format's own lists, or as some program printed them."""

import ast
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from pytest_evalcontract.evidence.data.columns import Array, canonical_label, refuse_rows
from pytest_evalcontract.evidence.data.tables import Table

Cell = tuple[str, ...] | str | None  # a list's labels, text without brackets, or nothing

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NUMPY_SCALAR = re.compile(rf"np\.\w+\(({_QUOTED}|[^()]*)\)|np\.(True|False)_")
_CALL = re.compile(r"(?:array|tensor|frozenset|list)\((.+?)(?:,\s*dtype=[^,]*)?\)", re.DOTALL)
_EMPTY = ("set()", "frozenset()", "character(0)", "integer(0)")
_BRACKETS = {"[": "]", "(": ")", "{": "}", "c(": ")"}
_ITEM = re.compile(rf"""\s*(?:({_QUOTED})(?=[\s,]|$)|([^,'"\[\]{{}}\s][^,\[\]{{}}]*))\s*,?""")
_NUMBERS = re.compile(r"(?:(?:[-+\d.e]+|True|False)(?:\s+|$))+")
_NO_LABELS = {"None", "null", "nan", "NaN", "NA", "NULL", "<NA>", "..."}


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
        refuse_rows(self.table, self.series, pl.Series(wrong[self.codes]), problem)

    def by_row(self, values: Sequence[tuple[str, ...]]) -> Array:
        """Takes a value for each distinct cell."""
        return np.fromiter(values, object, len(values))[self.codes]


def holds_lists(series: pl.Series) -> bool:
    """Whether it can be nothing else. A class such as `[unknown]`, or an interval such as `[0, 10]`, is no list."""
    if series.dtype != pl.String:
        return isinstance(series.dtype, pl.List | pl.Array)
    if not series.str.contains(r"^\s*([\[({]|\w+\()").any():
        return False
    cells = [_printed(text) for text in series.drop_nulls().unique()]
    lists = [cell for cell in cells if isinstance(cell, tuple)]
    # R prints a vector of one label as that label alone.
    may_be_bare = series.str.starts_with("c(").any()
    if len(lists) < len(cells) - cells.count(None) and not may_be_bare:
        return False
    return any(len(items) != 1 for items in lists) and not all(map(_is_interval, lists))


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
    """The labels in a list as JSON, Python, NumPy, R, Spark or PostgreSQL prints it. Other text stays text."""
    text = text.strip()
    if text in _EMPTY:
        return ()
    whole = call[1] if (call := _CALL.fullmatch(text)) else text
    for opening, closing in _BRACKETS.items():
        if whole.startswith(opening) and whole.endswith(closing):
            items = _items(_NUMPY_SCALAR.sub(r"\1\2", whole[len(opening) : -1]).strip())
            return text if items is None else items
    return text or None


def _items(text: str) -> tuple[str, ...] | None:
    if "," not in text and _NUMBERS.fullmatch(text):
        text = ",".join(text.split())
    items, position = [], 0
    while position < len(text):
        if not (found := _ITEM.match(text, position)):
            return None
        quoted, bare = found.groups()
        if bare and (bare.strip() in _NO_LABELS or "..." in bare.split()):
            return None
        items.append(_unquoted(quoted) if quoted else bare.strip())
        position = found.end()
    return tuple(items)


def _unquoted(text: str) -> str:
    if "\\" not in text:
        return text[1:-1]
    # JSON comes first, since only it joins the two halves of an escaped emoji.
    for parse in (json.loads, ast.literal_eval):
        try:
            return str(parse(text))
        except (ValueError, SyntaxError):
            continue
    return text[1:-1]
