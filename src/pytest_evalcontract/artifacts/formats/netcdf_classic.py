"""The header of a classic NetCDF file, read to learn how long the file must be."""

import math
from typing import IO

from pytest_evalcontract.host.errors import EvidenceError

_TYPE_BYTES = dict(enumerate((1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8), start=1))


class ClassicHeader:
    """The library reads what is missing from a classic file as zeros, and does not tell where its data should end."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self._size = file, size
        version = self._number(1)
        self._count_bytes, self._offset_bytes = 8 if version == 5 else 4, 4 if version == 1 else 8

    def file_size(self) -> int:
        records = self._count()
        dimensions = []
        for _ in self._list():
            self._skip(self._count())
            dimensions.append(self._count())
        self._skip_attributes()
        ends, per_record = [0], []
        for _ in self._list():
            self._skip(self._count())
            shape = [dimensions[self._count()] for _ in range(self._count())]
            self._skip_attributes()
            size = _TYPE_BYTES[self._number(4)] * math.prod(length or 1 for length in shape)
            self._count()  # the stated size, which overflows for a large variable
            start = self._number(self._offset_bytes)
            if shape[:1] == [0]:
                per_record.append((start, size))
            else:
                ends.append(start + size)
        stride = sum(size + (-size % 4 if len(per_record) > 1 else 0) for _, size in per_record)
        return max(ends + [start + (records - 1) * stride + size for start, size in per_record if records])

    def _number(self, size: int) -> int:
        if len(data := self._file.read(size)) < size:
            raise EvidenceError("it is truncated: its header breaks off")
        return int.from_bytes(data)

    def _count(self) -> int:
        return self._number(self._count_bytes)

    def _list(self) -> range:
        self._number(4)  # the tag
        return range(self._count())

    def _skip(self, size: int) -> None:
        self._file.seek(min(self._file.tell() + size + -size % 4, self._size))

    def _skip_attributes(self) -> None:
        for _ in self._list():
            self._skip(self._count())
            self._skip(_TYPE_BYTES[self._number(4)] * self._count())
