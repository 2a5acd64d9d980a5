"""Parquet, of which only the columns that are asked for are read."""

import polars as pl

from pytest_evalcontract.evidence.data.tables import Table

from .reader import Reader, TableFile, Writer


def _read(file: TableFile) -> Table:
    return Table.of(file.name, pl.scan_parquet(file.path, glob=False, hive_partitioning=False))


READER = Reader(
    (".parquet", ".pq"),
    _read,
    recognises=lambda lines: lines[0].startswith(b"PAR1"),
    writer=Writer(".parquet", pl.DataFrame.write_parquet),
    tables_only=(".parquet",),
)
