"""Lists and records that a column holds as text: printed into a cell, or mixed with other values in JSON."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.text.printed import Unquoted, parse_printed
from pytest_evalcontract.text.strict_json import parse_json

from .tables import Table

_WRAPPED_NUMBER = r"np\.\w+\(([^()]*)\)"  # how NumPy 2 prints a number within a list
_NUMBER = r"(?:[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf)|None|null|\.\.\.)"
# A tuple needs two items, since an accountant writes -3 as (3).
_LIST = rf"^\s*(?:\[\s*{_NUMBER}(?:[\s,]+{_NUMBER})*\s*\]|\({_NUMBER}(?:, {_NUMBER})+\))\s*$"


def python_values(table: Table, column: pl.Series) -> list[Any]:
    """Each cell as a Python value. Only a delimited file is taken to hold Python's spelling, as pandas prints it."""
    values = column.to_list()
    if column.dtype != pl.String:
        return values
    return [read_back(cell, may_be_python=table.separator is not None) if cell else cell for cell in values]


def with_objects(frame: pl.DataFrame, nested: Sequence[str]) -> pl.DataFrame:
    """These columns with Python's lists and records in place of their JSON. A struct would add keys to each."""

    def objects(name: str) -> pl.Series:
        cells = (cell and read_back(cell, may_be_python=False) for cell in frame[name])
        return pl.Series(name, np.fromiter(cells, object, frame.height), dtype=pl.Object)

    return frame.with_columns(map(objects, nested))


def as_text(value: Any) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=for_json)


def for_json(value: Any) -> Any:
    """What stands in JSON for a value that it has no type for."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, bytes) and value.isascii():
        return value.decode()
    return value.tolist() if hasattr(value, "tolist") else str(value)


def read_back(cell: str, *, may_be_python: bool) -> Any:
    """The list or record that the cell spells, or else the cell as it is."""
    text = cell.strip()
    if (text[:1], text[-1:]) not in (("[", "]"), ("{", "}")):
        return cell
    with suppress(ValueError):
        value = parse_printed(text, Unquoted.LITERAL) if may_be_python else parse_json(text)
        if isinstance(value, list | dict):
            return value
    return cell


def parse_number_lists(column: pl.Series) -> pl.Series | None:
    """`[0.1, 0.9]` or `[0.1 0.9]`, as pandas writes a list or an array into CSV. None if the column holds no lists.

    A cell that is no such list is null, and so is an item that is no number, such as the `...` of a shortened array.
    Scores fill millions of cells, so this reads the whole column at once; a test holds it to `parse_printed`.
    """
    if column.dtype != pl.String or not _are_lists(column.head(1)).any():
        return None
    items = column.str.replace_all(_WRAPPED_NUMBER, "$1").str.extract_all(r"[^\s,\[\]()]+")
    lists = items.cast(pl.List(pl.Float64), strict=False)
    return pl.select(pl.when(_are_lists(column)).then(lists)).to_series().alias(column.name)


def _are_lists(column: pl.Series) -> pl.Series:
    return column.str.replace_all(_WRAPPED_NUMBER, "$1").str.contains(_LIST)
