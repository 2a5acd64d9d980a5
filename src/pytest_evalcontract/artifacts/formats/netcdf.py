"""NetCDF, classic and 4, through netCDF4: fill values are masked and packed values unpacked."""

import math
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from pytest_evalcontract.host.errors import EvidenceError, require
from pytest_evalcontract.verdict.distances import Array

from .contents import FILL_ATTRIBUTES, TEXT_BYTES, Box, Contents, Variable, in_type_of, mask_markers
from .hdf5 import open_hdf5

_MARKS_MISSING = (*FILL_ATTRIBUTES, "valid_range", "valid_min", "valid_max")
_PACKING = ("scale_factor", "add_offset")
_TYPE_BYTES = dict(enumerate((1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8), start=1))  # by their codes in a classic file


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
    contents.add_attributes(path, group.ncattrs(), group.getncattr)
    for name, dimension in group.dimensions.items():
        contents.add_dimension(prefix + name, len(dimension))
    for name, variable in group.variables.items():
        contents.add_attributes(prefix + name, variable.ncattrs(), variable.getncattr)
        contents.add(prefix + name, _describe(variable))
    for name, child in group.groups.items():
        _walk(contents, prefix + name, child)


def _describe(variable: Any) -> Variable:
    chunking = variable.chunking()
    chunks = tuple(chunking) if isinstance(chunking, list) else None
    if chunks:
        variable.set_var_chunk_cache(size=1)  # each variable would keep a cache of its own; boxes are whole chunks
    itemsize = TEXT_BYTES if variable.dtype is str else variable.dtype.itemsize
    plain = Variable(variable.shape, itemsize, _value_reader(variable), chunks, axes=variable.dimensions)
    return plain.described_by(variable.ncattrs(), variable.getncattr, getattr(variable.datatype, "enum_dict", None))


def _value_reader(variable: Any) -> Callable[[Box], Array]:
    """The function that reads a box of this variable."""
    variable.set_always_mask(False)
    variable.set_auto_chartostring(False)
    keys = variable.ncattrs()
    marks = {key: np.ravel(variable.getncattr(key)) for key in _MARKS_MISSING if key in keys}
    # Bytes have no default fill value, and a character's is only padding.
    if variable.dtype is str or variable.dtype.kind == "S" or (variable.dtype.itemsize == 1 and not marks):
        variable.set_auto_mask(False)
    elif variable.dtype.kind in "iuf" and any(mark.dtype != variable.dtype for mark in marks.values()):
        # The library passes over a mark that the variable's type cannot hold exactly, such as a double 0.1 on floats.
        variable.set_auto_mask(False)
        numeric = {key: mark for key, mark in marks.items() if mark.dtype.kind in "iuf"}
        return partial(_read_and_mask, variable, numeric)
    return partial(_read, variable)


def _read(variable: Any, box: Box) -> Array:
    block: Array = np.asanyarray(variable[box or ...])
    return block


def _read_and_mask(variable: Any, marks: dict[str, Array], box: Box) -> Array:
    keys = variable.ncattrs()
    values = stored = _read(variable, box)
    is_packed = any(key in keys for key in _PACKING)
    if is_packed or "_Unsigned" in keys:
        variable.set_auto_scale(False)
        stored = _read(variable, box)
        variable.set_auto_scale(True)

    fills = [marks[key] for key in FILL_ATTRIBUTES if key in marks]
    if "_FillValue" not in marks and stored.itemsize > 1:
        fills.append(require("netCDF4", "netcdf").default_fillvals[stored.dtype.str[1:]])
    missing = np.ma.getmaskarray(mask_markers(stored, fills))

    is_unsigned = stored.dtype.kind == "i" and str(getattr(variable, "_Unsigned", "")).lower() == "true"
    for is_beyond, limit in _limits(marks):
        limited = stored
        if is_packed and limit.dtype.kind == "f" and stored.dtype.kind != "f":
            limited = values  # a limit in floats on packed integers is in the unpacked units
        elif is_unsigned:
            limited = stored.astype(f"u{stored.itemsize}")
            if limit.dtype.kind == "i" and limit.itemsize == stored.itemsize:
                limit = limit.astype(limited.dtype)
        missing = missing | is_beyond(limited, in_type_of(limited, limit))
    return np.ma.masked_array(values, missing)


def _limits(marks: dict[str, Array]) -> list[tuple[np.ufunc, Any]]:
    """Each limit of the valid values, with the comparison that a value beyond it meets."""
    if (valid_range := marks.get("valid_range")) is not None and valid_range.size == 2:
        return [(np.less, valid_range[0]), (np.greater, valid_range[1])]
    comparisons: dict[str, np.ufunc] = {"valid_min": np.less, "valid_max": np.greater}
    return [(is_beyond, limit) for key, is_beyond in comparisons.items() for limit in marks.get(key, ())]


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
