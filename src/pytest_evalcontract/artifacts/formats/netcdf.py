"""NetCDF, classic and 4, through netCDF4: fill values are masked and packed values unpacked."""

import warnings
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from pytest_evalcontract.host.errors import EvidenceError, require
from pytest_evalcontract.verdict.times import TIME_ATTRIBUTES, is_time

from .contents import PLACEHOLDER_ATTRIBUTES, TEXT_BYTES, Contents, Variable
from .hdf5 import open_hdf5
from .netcdf_classic import ClassicHeader
from .netcdf_values import value_reader


def read_netcdf(path: Path, stack: ExitStack) -> Contents:
    with path.open("rb") as file:
        size = path.stat().st_size
        if file.read(3) != b"CDF":
            open_hdf5(path).close()  # it names the cause; netCDF4 says only "HDF error"
        elif size < (needed := ClassicHeader(file, size).file_size()):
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
    times = _time_names(group)
    for name, variable in group.variables.items():
        _add_attributes(contents, prefix + name, variable)
        contents.add(prefix + name, _describe(variable, holds_times=name in times))
    for name, child in group.groups.items():
        _walk(contents, prefix + name, child)


def _add_attributes(contents: Contents, name: str, node: Any) -> None:
    for key in node.ncattrs():
        contents.attributes[f"{name}:{key}" if name else key] = partial(node.getncattr, key)


def _time_names(group: Any) -> set[str]:
    """The variables that hold points in time. The bounds of a time axis take their units from it."""
    names = set()
    for name, variable in group.variables.items():
        keys = variable.ncattrs()
        if is_time({key: variable.getncattr(key) for key in TIME_ATTRIBUTES if key in keys}):
            names.add(name)
            names.update(str(variable.getncattr(key)) for key in ("bounds", "climatology") if key in keys)
    return names


def _describe(variable: Any, *, holds_times: bool) -> Variable:
    keys = set(variable.ncattrs())
    chunking = variable.chunking()
    chunks = tuple(chunking) if isinstance(chunking, list) else None
    if chunks:
        variable.set_var_chunk_cache(size=1)  # each variable would keep a cache of its own; boxes are whole chunks
    meaning = {key: variable.getncattr(key) for key in ("units", "calendar") if key in keys}
    if labels := getattr(variable.datatype, "enum_dict", None):
        meaning["labels"] = sorted(f"{label}={code}" for label, code in labels.items())
    return Variable(
        variable.shape,
        TEXT_BYTES if variable.dtype is str else variable.dtype.itemsize,
        value_reader(variable),
        chunks,
        meaning=meaning,
        axes=variable.dimensions,
        holds_times=holds_times,
        is_placeholder=not variable.shape and bool(keys & PLACEHOLDER_ATTRIBUTES),
    )
