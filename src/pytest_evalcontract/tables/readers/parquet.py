"""Parquet, of which only the columns that are asked for are read."""

import polars as pl

from pytest_evalcontract.tables.tables import Table

from .pandas_index import table_with_index
from .reader import Reader, TableFile, Writer


def _read(file: TableFile) -> Table:
    frame = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
    with file.path.open("rb") as stream:
        metadata = pl.read_parquet_metadata(stream)
    return table_with_index(file.name, frame, metadata.get("pandas"))


READER = Reader(
    (".parquet", ".pq"),
    _read,
    recognises=lambda lines: lines[0].startswith(b"PAR1"),
    writer=Writer(".parquet", pl.DataFrame.write_parquet),
    tables_only=(".parquet",),
)
