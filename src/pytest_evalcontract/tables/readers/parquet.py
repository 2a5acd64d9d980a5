"""Parquet, of which only the columns that are asked for are read."""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import IO, Any

import polars as pl

from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.tables.unpacking import VALUE_BYTES, refuse_unpacked_size

from .pandas_layouts import table_with_index
from .reader import Reader, TableFile, Writer

# The numbers of the footer's fields, in the format's parquet.thrift.
_ROW_GROUPS, _CHUNKS, _CHUNK_METADATA = 4, 1, 3
_PATH, _VALUES, _UNCOMPRESSED_BYTES, _SIZE_STATISTICS, _TEXT_BYTES = 3, 5, 6, 16, 1
# The types of Thrift's compact protocol.
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)


@dataclass(frozen=True, kw_only=True)
class ParquetTable(Table):
    stored_bytes: int
    unpacked_bytes: Mapping[str, int]  # of each column

    def refuse_large(self, keys: Sequence[str]) -> None:
        # An index that only the metadata describes has a value for each row too.
        sizes = (self.unpacked_bytes.get(key) or VALUE_BYTES * self.height() for key in set(keys))
        refuse_unpacked_size(self.name, sum(sizes), self.stored_bytes)

    def read(self, keys: Sequence[str]) -> pl.DataFrame:
        self.refuse_large(keys)
        return super().read(keys)


def read_parquet(file: TableFile) -> ParquetTable:
    frame = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
    with file.path.open("rb") as stream:
        table = table_with_index(file.name, frame, pl.read_parquet_metadata(stream).get("pandas"))
        return ParquetTable(
            **{field.name: getattr(table, field.name) for field in fields(table)},
            stored_bytes=file.path.stat().st_size,
            unpacked_bytes=_unpacked_bytes(stream),
        )


def _unpacked_bytes(stream: IO[bytes]) -> Counter[str]:
    """Polars does not give these sizes, and the rows alone would not tell of long lists or texts."""
    stream.seek(-8, io.SEEK_END)
    length = int.from_bytes(stream.read(4), "little")
    stream.seek(-8 - length, io.SEEK_END)
    sizes: Counter[str] = Counter()
    for group in _thrift(io.BytesIO(stream.read(length)), _STRUCT).get(_ROW_GROUPS, ()):
        for column in (chunk[_CHUNK_METADATA] for chunk in group[_CHUNKS]):
            text_bytes = column.get(_SIZE_STATISTICS, {}).get(_TEXT_BYTES, 0)
            size = max(VALUE_BYTES * column[_VALUES], column[_UNCOMPRESSED_BYTES], text_bytes)
            sizes[column[_PATH][0].decode()] += size
    return sizes


def _thrift(footer: IO[bytes], kind: int) -> Any:
    """The next value. A struct is given as its fields by number."""
    if kind in (_I16, _I32, _I64):
        zigzag = _varint(footer)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind in (_LIST, _SET):
        count, inner = divmod(_byte(footer), 16)
        return [_thrift(footer, inner) for _ in range(_varint(footer) if count == 15 else count)]
    if kind == _STRUCT:
        found, number = {}, 0
        while head := _byte(footer):
            step, inner = divmod(head, 16)
            number = number + step if step else _thrift(footer, _I16)
            found[number] = inner == _TRUE if inner in (_TRUE, _FALSE) else _thrift(footer, inner)
        return found
    if kind in (_BINARY, _DOUBLE):
        return footer.read(_varint(footer) if kind == _BINARY else 8)
    return _byte(footer)


def _varint(footer: IO[bytes]) -> int:
    number = shift = 0
    while (byte := _byte(footer)) & 0x80:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
    return number | byte << shift


def _byte(footer: IO[bytes]) -> int:
    if not (byte := footer.read(1)):
        raise EOFError("its footer breaks off")
    return byte[0]


READER = Reader(
    (".parquet", ".pq"),
    read_parquet,
    recognises=lambda lines: lines[0].startswith(b"PAR1"),
    writer=Writer(".parquet", pl.DataFrame.write_parquet),
    tables_only=(".parquet",),
)
