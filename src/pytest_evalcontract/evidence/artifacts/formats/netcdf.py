"""NetCDF, classic and 4, through netCDF4: fill values are masked and packed values unpacked."""

import math
import warnings
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from pytest_evalcontract.host.errors import EvidenceError, require
from pytest_evalcontract.verdict.closeness import Array

from .contents import FILL_ATTRIBUTES, TEXT_BYTES, Box, Contents, Variable, masked
from .hdf5 import open_hdf5

_TYPE_BYTES = dict(enumerate((1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8), start=1))
_MARKS_MISSING = {*FILL_ATTRIBUTES, "valid_range", "valid_min", "valid_max"}


def read_netcdf(path: Path, stack: ExitStack) -> Contents:
    with path.open("rb") as file:
        size = path.stat().st_size
        if file.read(3) != b"CDF":
            open_hdf5(path).close()  # it names the cause; netCDF4 says only "HDF error"
        elif size < (needed := _ClassicHeader(file, size).file_size()):
            raise EvidenceError(f"it is truncated: its header describes {needed:,} bytes, and there are {size:,}")
    netcdf = require("netCDF4", "netcdf")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        root = stack.enter_context(netcdf.Dataset(path.resolve()))
    contents = Contents(unreadable=[str(each.message) for each in caught if "skipping" in str(each.message)])
    _walk(contents, "", root)
    return contents


def _walk(contents: Contents, path: str, group: Any) -> None:
    prefix = f"{path}/" if path else ""
    _add_attributes(contents, path, group)
    for name, dimension in group.dimensions.items():
        contents.add_dimension(prefix + name, len(dimension))
    for name, variable in group.variables.items():
        _add_attributes(contents, prefix + name, variable)
        contents.add(prefix + name, _variable(variable))
    for name, child in group.groups.items():
        _walk(contents, prefix + name, child)


def _add_attributes(contents: Contents, name: str, node: Any) -> None:
    for key in node.ncattrs():
        contents.attributes[f"{name}:{key}" if name else key] = partial(node.getncattr, key)


def _variable(variable: Any) -> Variable:
    keys = set(variable.ncattrs())
    itemsize = TEXT_BYTES if variable.dtype is str else variable.dtype.itemsize
    variable.set_always_mask(False)
    variable.set_auto_chartostring(False)
    # Bytes have no default fill value, and a character's is only padding.
    if variable.dtype is str or variable.dtype.kind == "S" or (itemsize == 1 and not keys & _MARKS_MISSING):
        variable.set_auto_mask(False)
    chunks = tuple(chunking) if isinstance(chunking := variable.chunking(), list) else None
    if chunks:
        variable.set_var_chunk_cache(size=1)  # each variable would keep a cache of its own; boxes are whole chunks
    meaning = {key: variable.getncattr(key) for key in ("units", "calendar") if key in keys}
    if labels := getattr(variable.datatype, "enum_dict", None):
        meaning["labels"] = sorted(f"{label}={code}" for label, code in labels.items())
    if len(variable.dimensions) > 1:  # on a square grid, the shape does not show a transposed field
        meaning["dimensions"] = variable.dimensions
    # The library passes over a marker that its variable's type cannot hold exactly, such as a double 1e20 on floats.
    plain = variable.dtype is not str and variable.dtype.kind == "f" and not keys & {"scale_factor", "add_offset"}
    markers = [variable.getncattr(key) for key in FILL_ATTRIBUTES if plain and key in keys]
    overlooked = [marker for marker in markers if np.asarray(marker).dtype != variable.dtype]
    return Variable(variable.shape, itemsize, partial(_read, variable, overlooked), chunks, meaning=meaning)


def _read(variable: Any, markers: list[Any], box: Box) -> Array:
    with warnings.catch_warnings():
        if markers:
            warnings.filterwarnings("ignore", "WARNING: (missing_value|_FillValue) not used")
        return masked(np.asanyarray(variable[box or ...]), markers)


class _ClassicHeader:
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
