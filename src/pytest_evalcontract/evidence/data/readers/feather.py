"""Feather, which is Arrow's file format."""

import polars as pl

from pytest_evalcontract.evidence.data.tables import Table

from .reader import Reader, TableFile, Writer


def _read(file: TableFile) -> Table:
    return Table.of(file.name, pl.scan_ipc(file.path, glob=False, hive_partitioning=False))


READER = Reader(
    (".feather", ".arrow"),
    _read,
    recognises=lambda lines: lines[0].startswith(b"ARROW1"),
    writer=Writer(".feather", pl.DataFrame.write_ipc),
)
