"""Feather, which is Arrow's file format, and Arrow's stream format, in which Hugging Face's datasets are saved."""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.tables.unpacking import VALUE_BYTES, refuse_unpacked_size

from .pandas_layouts import table_with_index
from .reader import Reader, TableFile, Writer

_MESSAGE_MARKER = b"\xff\xff\xff\xff"  # the message's length follows it
_FILE_MAGIC = b"ARROW1"
_SCHEMA_BYTES = 2**26
# The positions of fields in the flatbuffers of the format's File.fbs and Message.fbs.
_DICTIONARY_BLOCKS, _BATCH_BLOCKS = 2, 3
_HEADER_TYPE, _HEADER, _BODY_BYTES = 1, 2, 3
_NODES, _BUFFERS, _COMPRESSION, _DICTIONARY_DATA = 1, 2, 3, 1
_DICTIONARY, _BATCH = 2, 3


def _read(file: TableFile) -> Table:
    with file.path.open("rb") as stream:
        refuse_unpacked_size(file.name, _unpacked_bytes(stream), file.path.stat().st_size)
        stream.seek(0)
        if (head := stream.read(16)).startswith(b"FEA1"):
            raise EvidenceError(f"{file.name}: this is Feather version 1; save it as version 2, or as Parquet")
        # Polars does not give the metadata. That of pandas stands as plain JSON in the schema, which comes first.
        schema = _message_at(stream, max(head.find(_MESSAGE_MARKER), 0))[0]
    _, start, rest = schema.partition(b'{"index_columns"')
    if head.startswith(_MESSAGE_MARKER):
        with file.path.open("rb") as stream:
            frame = pl.read_ipc_stream(stream).lazy()
    else:
        frame = pl.scan_ipc(file.path, glob=False, hive_partitioning=False)
    return table_with_index(file.name, frame, (start + rest).decode(errors="replace"))


class _Flatbuffer:
    """One table of a flatbuffer; by default its root."""

    def __init__(self, data: bytes, pointer: int = 0) -> None:
        self._data = data
        self._start = self._follow(pointer)

    def has(self, field: int) -> bool:
        return self._place(field) > self._start

    def number(self, field: int, layout: str) -> int:
        return self._at(self._place(field), layout) if self.has(field) else 0

    def table(self, field: int) -> "_Flatbuffer":
        return _Flatbuffer(self._data, self._place(field))

    def structs(self, field: int, layout: str) -> list[tuple[int, ...]]:
        if not self.has(field):
            return []
        vector = self._follow(self._place(field))
        size = self._at(vector, "<I") * struct.calcsize(layout)
        return list(struct.iter_unpack(layout, self._data[vector + 4 : vector + 4 + size]))

    def _place(self, field: int) -> int:
        offsets, entry = self._start - self._at(self._start, "<i"), 4 + 2 * field
        return self._start + (self._at(offsets + entry, "<H") if entry < self._at(offsets, "<H") else 0)

    def _follow(self, pointer: int) -> int:
        return pointer + self._at(pointer, "<I")

    def _at(self, place: int, layout: str) -> int:
        return int(struct.unpack_from(layout, self._data, place)[0])


def _unpacked_bytes(stream: IO[bytes]) -> int:
    """Polars does not give this size. Each compressed buffer starts with its own."""
    values = size = 0
    with suppress(struct.error, OSError, ValueError):  # polars names the damage
        for message, body in _messages(stream):
            if (kind := message.number(_HEADER_TYPE, "B")) not in (_DICTIONARY, _BATCH):
                continue
            batch = message.table(_HEADER) if kind == _BATCH else message.table(_HEADER).table(_DICTIONARY_DATA)
            values += sum(length for length, _ in batch.structs(_NODES, "<qq"))
            for offset, length in batch.structs(_BUFFERS, "<qq") if batch.has(_COMPRESSION) else ():
                stream.seek(body + offset)
                size += max(length, struct.unpack("<q", stream.read(8))[0]) if length else 0
    return max(size, VALUE_BYTES * values)


def _messages(stream: IO[bytes]) -> Iterator[tuple[_Flatbuffer, int]]:
    """Each message, and the offset of its body. A file lists them in its footer, and a stream has them in a row."""
    stream.seek(0)
    if stream.read(len(_FILE_MAGIC)) != _FILE_MAGIC:
        message, body = _message_at(stream, 0)
        while message:
            yield _Flatbuffer(message), body
            message, body = _message_at(stream, body + _Flatbuffer(message).number(_BODY_BYTES, "<Q"))
        return
    end = stream.seek(-4 - len(_FILE_MAGIC), io.SEEK_END)
    stream.seek(end - (length := int.from_bytes(stream.read(4), "little")))
    footer = _Flatbuffer(stream.read(length))
    blocks = footer.structs(_DICTIONARY_BLOCKS, "<q16x") + footer.structs(_BATCH_BLOCKS, "<q16x")
    messages = (_message_at(stream, start) for (start,) in blocks)
    yield from ((_Flatbuffer(message), body) for message, body in messages if message)


def _message_at(stream: IO[bytes], start: int) -> tuple[bytes, int]:
    """It is empty where no message starts."""
    stream.seek(start)
    length = int.from_bytes(stream.read(4), "little") if stream.read(4) == _MESSAGE_MARKER else 0
    return stream.read(min(length, _SCHEMA_BYTES)), stream.tell()


READER = Reader(
    (".feather", ".arrow"),
    _read,
    recognises=lambda lines: lines[0].startswith((_FILE_MAGIC, _MESSAGE_MARKER)),
    writer=Writer(".feather", pl.DataFrame.write_ipc),
)
