"""What the table formats share: each column is a variable along the dimension `rows`."""

import re
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.verdict.distances import Array

from .contents import TEXT_BYTES, Box, Contents, Variable

ROWS = "rows"
ReadColumn = Callable[[str, slice], pl.Series]
LONG_NUMBER = r"^\s*([-+]?[0-9]{16,}(?:\.[0-9]*)?)\s*$"
_PANDAS_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?")


def table_contents(types: Mapping[str, pl.DataType], height: int, read: ReadColumn) -> Contents:
    contents = Contents()
    contents.add_dimension(ROWS, height)
    for name, dtype in types.items():
        itemsize = 8 if dtype.is_numeric() or dtype.is_temporal() else TEXT_BYTES
        variable = Variable(
            (height,),
            itemsize,
            partial(_read_box, read, name),
            axes=(ROWS,),
            is_index=bool(_PANDAS_INDEX.fullmatch(name)),
            read_digits=partial(read_digits, read, name) if _is_wider_than_doubles(dtype) else None,
        )
        contents.add(name, variable)
    return contents


def read_digits(read: ReadColumn, name: str, box: Box) -> list[str | None]:
    """The text of each number that is written out with more digits than a double is sure to hold."""
    return read(name, box[0]).cast(pl.String).str.extract(LONG_NUMBER).to_list()


def _is_wider_than_doubles(dtype: pl.DataType) -> bool:
    return dtype.is_decimal() or dtype in (pl.Int128, pl.UInt128)


def _read_box(read: ReadColumn, name: str, box: Box) -> Array:
    """The values in their own type, with nulls masked. polars would turn integers with a null into floats."""
    column = read(name, box[0])
    dtype, missing = column.dtype, column.is_null().to_numpy()
    if dtype.is_nested() or dtype == pl.Object:
        raise EvidenceError(f"its type, {dtype}, is not that of plain values; leave it out with `ignore`")
    if dtype in (pl.Date, pl.Datetime, pl.Duration):
        return column.to_numpy()  # a null is NaT
    if dtype == pl.Null:
        column = column.cast(pl.Float64)
    elif _is_wider_than_doubles(dtype):
        column = column.cast(pl.String).cast(pl.Float64)
    elif not dtype.is_numeric() and dtype not in (pl.Boolean, pl.Binary):
        column = column.cast(pl.String)
    if not missing.any():
        return column.to_numpy()
    return np.ma.masked_array(column.fill_null(strategy="zero").to_numpy(), missing)
