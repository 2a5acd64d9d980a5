"""Lists of numbers that were printed into the cells of a text file."""

import polars as pl

_WRAPPED_NUMBER = r"np\.\w+\(([^()]*)\)"  # how NumPy 2 prints a number within a list
_NUMBER = r"(?:[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf)|None|null|\.\.\.)"
# A tuple needs two items, since an accountant writes -3 as (3).
_LIST = rf"^\s*(?:\[\s*{_NUMBER}(?:[\s,]+{_NUMBER})*\s*\]|\({_NUMBER}(?:, {_NUMBER})+\))\s*$"


def parse_number_lists(column: pl.Series) -> pl.Series | None:
    """`[0.1, 0.9]` or `[0.1 0.9]`, as pandas writes a list or an array into CSV. None if the column holds no lists.

    A cell that is no such list is null, and so is an item that is no number, such as the `...` of a shortened array.
    """
    if column.dtype != pl.String or not _are_lists(column.head(1)).any():
        return None
    items = column.str.replace_all(_WRAPPED_NUMBER, "$1").str.extract_all(r"[^\s,\[\]()]+")
    lists = items.cast(pl.List(pl.Float64), strict=False)
    return pl.select(pl.when(_are_lists(column)).then(lists)).to_series().alias(column.name)


def _are_lists(column: pl.Series) -> pl.Series:
    return column.str.replace_all(_WRAPPED_NUMBER, "$1").str.contains(_LIST)
