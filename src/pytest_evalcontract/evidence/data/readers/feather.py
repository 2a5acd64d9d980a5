"""Feather, which is Arrow's file format."""

import io

import polars as pl

from pytest_evalcontract.evidence.data.tables import Table

from .pandas_index import table_with_index
from .reader import Reader, TableFile, Writer

_MESSAGE_MARKER = b"\xff\xff\xff\xff"  # the message's length follows it
_SCHEMA_BYTES = 2**26


def _read(file: TableFile) -> Table:
    frame = pl.scan_ipc(file.path, glob=False, hive_partitioning=False)
    return table_with_index(file.name, frame, _pandas_metadata(file))


def _pandas_metadata(file: TableFile) -> str | None:
    """Polars does not give an Arrow file's metadata. It stands as plain JSON in the schema, which comes first."""
    with file.path.open("rb") as stream:
        _, marker, length = stream.read(16).partition(_MESSAGE_MARKER)
        stream.seek(min(4 - len(length), 0), io.SEEK_CUR)
        schema = stream.read(min(int.from_bytes(length[:4], "little"), _SCHEMA_BYTES)) if marker else b""
    start = schema.find(b'{"index_columns"')
    return schema[start:].decode(errors="replace") if start >= 0 else None


READER = Reader(
    (".feather", ".arrow"),
    _read,
    recognises=lambda lines: lines[0].startswith(b"ARROW1"),
    writer=Writer(".feather", pl.DataFrame.write_ipc),
)
