"""Parquet tables, of which a stretch of one column is read at a time."""

from pathlib import Path

import polars as pl

from pytest_evalcontract.tables.readers import parquet
from pytest_evalcontract.tables.readers.reader import TableFile

from .columns import table_contents
from .contents import Contents


def read_parquet(path: Path) -> Contents:
    table = parquet.READER.read(TableFile(path, path.name))

    def read(name: str, rows: slice) -> pl.Series:
        column = table.frame.select(pl.nth(list(types).index(name)))
        return column.slice(rows.start, rows.stop - rows.start).collect().to_series()

    types = table.frame.collect_schema()
    return table_contents(types, table.height(), read)
