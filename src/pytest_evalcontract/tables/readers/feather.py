"""Feather, which is Arrow's file format, and Arrow's stream format, in which Hugging Face's datasets are saved."""

import io

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.tables import Table

from .pandas_index import table_with_index
from .reader import Reader, TableFile, Writer

_MESSAGE_MARKER = b"\xff\xff\xff\xff"  # the message's length follows it
_SCHEMA_BYTES = 2**26


def _read(file: TableFile) -> Table:
    with file.path.open("rb") as stream:
        magic = stream.read(len(_MESSAGE_MARKER))
    if magic == b"FEA1":
        raise EvidenceError(f"{file.name}: this is Feather version 1; save it as version 2, or as Parquet")
    if magic == _MESSAGE_MARKER:
        with file.path.open("rb") as stream:
            frame = pl.read_ipc_stream(stream).lazy()
    else:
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
    recognises=lambda lines: lines[0].startswith((b"ARROW1", _MESSAGE_MARKER)),
    writer=Writer(".feather", pl.DataFrame.write_ipc),
)
