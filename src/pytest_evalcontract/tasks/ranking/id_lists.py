"""A column in which each cell lists ids, with or without a number for each."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import LABEL, quoted_cell
from pytest_evalcontract.tables.columns import is_blank, refuse_rows
from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.text.printed import Unquoted, parse_printed

_OPENING = re.compile(r"[\[{(]|(array|tensor|c|set|character)\(")
_SEPARATORS = ("|", ";", ",", " ")  # of ids in plain text; the first that the column holds is the one
_ID_KEY = re.compile(r"key|doc(no|ument)?s?|items?|(.*[-_]|doc|p)?ids?", re.IGNORECASE)
_NUMBER_KEY = re.compile(r"value|(_?score|grade|rel|relevance|rating|label)s?", re.IGNORECASE)
_WHOLE = re.compile(r"\d+\.0")
_MISSING = "every row needs a list of ids; write [] for an empty one"


class IdList(NamedTuple):
    ids: Sequence[str]
    numbers: Sequence[float] | None = None


def is_printed(text: str) -> bool:
    """Whether it starts as a list or a mapping does."""
    return _OPENING.match(text) is not None


def read_id_lists(table: Table, column: pl.Series, *, is_ordered: bool) -> tuple[list[IdList], str | None]:
    """The cells, and the mark that divided plain text. `is_ordered`: they are rankings, which a set cannot be."""
    if column.dtype in (pl.Categorical, pl.Enum):
        column = column.cast(pl.String)
    cells = column.to_list()
    is_plain = column.dtype == pl.String and not any(is_printed(text.strip()) for text in cells if text)
    separator = _separator_of(column) if is_plain else None
    lists = []
    for row, cell in enumerate(cells):
        try:
            if is_plain and (cell is not None or table.separator):
                lists.append(_split(cell or "", separator))
            else:
                lists.append(_id_list(cell, is_ordered=is_ordered))
        except (ValueError, OverflowError) as error:
            refuse_rows(table, column, np.arange(len(cells)) == row, str(error))
    return lists, separator


def _separator_of(column: pl.Series) -> str | None:
    texts = column.str.strip_chars()
    return next((mark for mark in _SEPARATORS if texts.str.contains(mark, literal=True).any()), None)


def _split(text: str, separator: str | None) -> IdList:
    if is_blank(text.strip()):
        raise ValueError(_MISSING)
    parts = [part.strip() for part in (text.split(separator) if separator else [text])]
    if separator == " " and len(words := text.split()) > 1 and not all(re.search(r"[\d_]", word) for word in words):
        raise ValueError('it may be one id with a space, or several ids; write a JSON list such as ["New York"]')
    # pandas writes whole numbers with `.0` once their column has held a missing value.
    return IdList([part.removesuffix(".0") if _WHOLE.fullmatch(part) else part for part in parts if part])


def _id_list(cell: Any, *, is_ordered: bool) -> IdList:
    if isinstance(cell, str):
        text = cell.strip()
        if not is_printed(text) and (not text or is_blank(text) or any(mark in text for mark in _SEPARATORS)):
            raise ValueError(_MISSING)
        cell = parse_printed(text, Unquoted.WORD) if is_printed(text) else text
    if cell is None:
        raise ValueError(_MISSING)
    if isinstance(cell, set) and is_ordered and len(cell) > 1:
        raise ValueError("a set has no order; save a list")
    if isinstance(cell, Mapping):
        return _of_mapping(cell)
    items = list(cell) if isinstance(cell, list | tuple | set) else [cell]
    if items and all(isinstance(item, Mapping) for item in items):
        return _of_columns({key: [item.get(key) for item in items] for key in items[0]})
    if items and all(isinstance(item, list | tuple) and len(item) == 2 for item in items):
        return IdList(_ids([name for name, _ in items]), _numbers(number for _, number in items))
    return IdList(_ids(items))


def _of_mapping(cell: Mapping[Any, Any]) -> IdList:
    if cell and all(isinstance(value, list | tuple) for value in cell.values()):
        return _of_columns(cell)
    # Parquet and Arrow give every row the keys of all rows, with null for those that are not its own.
    own = {name: number for name, number in cell.items() if number is not None}
    return IdList(_ids(list(own)), _numbers(own.values()))


def _of_columns(columns: Mapping[Any, list[Any]]) -> IdList:
    """Records such as `{"id": "a", "score": 0.9}`, turned into one list for each key."""
    ids, numbers = ([key for key in columns if pattern.fullmatch(str(key))] for pattern in (_ID_KEY, _NUMBER_KEY))
    if len(ids) != 1 or len(numbers) != 1 or len(columns[ids[0]]) != len(columns[numbers[0]]):
        raise ValueError("each of its records needs one `id`, and one `score` or `grade`")
    return IdList(_ids(columns[ids[0]]), _numbers(columns[numbers[0]]))


def _ids(items: list[Any]) -> Sequence[str]:
    return items if set(map(type, items)) <= {str} else [_id(item) for item in items]


def _id(item: Any) -> str:
    if isinstance(item, float) and item.is_integer() and abs(item) < 2**53:
        return str(int(item))
    if isinstance(item, float) and math.isfinite(item):
        raise ValueError(f"{quoted_cell(item, LABEL)} is no id; list the ids in order, or map each id to its number")
    if isinstance(item, bool) or not isinstance(item, str | int):
        raise ValueError(f"{quoted_cell(item, LABEL)} is no id; an id is text or a whole number")
    return str(item)


def _numbers(items: Iterable[Any]) -> list[float]:
    try:
        numbers = [float(item) for item in items]
    except (TypeError, ValueError):
        raise ValueError("each id needs a number") from None
    if any(map(math.isnan, numbers)):
        raise ValueError("each id needs a number, and not NaN")
    return numbers
