"""HDF5, through h5py."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.host.errors import EvidenceError, require
from pytest_evalcontract.verdict.distances import Array

from .contents import FILL_ATTRIBUTES, TEXT_BYTES, Box, Contents, Variable, mask_markers

_MAGIC = b"\x89HDF\r\n\x1a\n"
_PACKING = ("scale_factor", "add_offset")  # HDF5 gives them no effect: values stay as stored


def is_hdf5(file: IO[bytes]) -> bool:
    """The signature may follow a user block of 512 bytes, or twice that, and so on."""
    offset = 0
    while file.seek(offset) == offset and (found := file.read(8)):
        if found == _MAGIC:
            return True
        offset = max(512, 2 * offset)
    return False


def open_hdf5(path: Path) -> Any:
    try:
        return require("h5py", "netcdf").File(path, "r")
    except OSError as error:
        raise EvidenceError(f"it is truncated, damaged or still being written: {error}") from None


def read_hdf5(path: Path, stack: ExitStack) -> Contents:
    contents = Contents()
    _walk(contents, "", stack.enter_context(open_hdf5(path)), ())
    return contents


def _walk(contents: Contents, name: str, node: Any, parents: tuple[Any, ...]) -> None:
    """h5py's own `visit` passes over soft and external links without a word."""
    h5py = require("h5py", "netcdf")
    root = parents[0] if parents else node

    def reopen() -> Any:
        """An open dataset keeps its chunk cache, so none is held between reads."""
        return root[name or "/"]

    contents.add_attributes(name, node.attrs, lambda key: reopen().attrs[key])
    if isinstance(node, h5py.Group) and node not in parents:
        for key in node:
            child = f"{name}/{key}" if name else key
            if (found := node.get(key)) is None:
                raise EvidenceError(f"`{child}` is a link to something that is missing")
            _walk(contents, child, found, (*parents, node))
    elif isinstance(node, h5py.Dataset):
        _add_dataset(contents, name, node, lambda box: _read(reopen(), box))


def _add_dataset(contents: Contents, name: str, dataset: Any, read: Callable[[Box], Array]) -> None:
    shape = (0,) if dataset.shape is None else dataset.shape
    if dataset.is_virtual:
        _check_sources(name, dataset)
    if _is_partly_written(dataset):
        cause = f"parts of `{name}` were never written, and read as zeros"
        remedy = "check that the run finished, or give the dataset a `fillvalue`"
        contents.remarks.append(Doubt(Assumption.VALUES_MAY_BE_MISSING, f"{cause}; {remedy}"))
    axes = tuple(axis.label for axis in dataset.dims) if dataset.shape else ()
    variable = Variable(
        shape,
        TEXT_BYTES if dataset.dtype.hasobject else dataset.dtype.itemsize,
        read,
        dataset.chunks,
        meaning={key: dataset.attrs[key] for key in _PACKING if key in dataset.attrs},
        axes=axes if all(axes) else (),
        scales=tuple(map(_scale_name, dataset.dims)) if dataset.shape else (),
    )
    labels = require("h5py", "netcdf").check_enum_dtype(dataset.dtype)
    contents.add(name, variable.described_by(dataset.attrs, dataset.attrs.get, labels))
    for label, size in zip(axes, shape, strict=False):
        if label:
            contents.add_dimension(label, size)
    if len(shape) == 1:
        contents.add_dimension(name, shape[0])


def _is_partly_written(dataset: Any) -> bool:
    """A sparse dataset, whose gaps are meant, has a fill value of its own."""
    h5d = require("h5py", "netcdf").h5d
    if not dataset.chunks or dataset.id.get_create_plist().fill_value_defined() == h5d.FILL_VALUE_USER_DEFINED:
        return False
    whole = math.prod(math.ceil(size / chunk) for size, chunk in zip(dataset.shape, dataset.chunks, strict=True))
    return bool(0 < dataset.id.get_num_chunks() < whole)


def _scale_name(axis: Any) -> str:
    """The path of an axis's dimension scale. It only names places, so one that is broken counts as none."""
    try:
        return str(axis[0].name or "").removeprefix("/") if len(axis) else ""
    except (RuntimeError, OSError, KeyError):
        return ""


def _check_sources(name: str, dataset: Any) -> None:
    """A virtual dataset reads as zeros where its source is gone."""
    folder = Path(dataset.file.filename).parent
    for source in {source.file_name for source in dataset.virtual_sources()} - {"."}:
        if "%b" not in source and not any((folder / each).is_file() for each in (source, Path(source).name)):
            raise EvidenceError(f"`{name}` takes its values from {source}, which is missing")


def _read(dataset: Any, box: Box) -> Array:
    block = np.asarray(dataset[box])
    if block.dtype.kind not in "iuf":
        return block
    if not dataset.is_virtual and not dataset.external and not dataset.id.get_storage_size():
        return np.ma.masked_array(block, True)  # created, and never written
    return mask_markers(block, [dataset.attrs[key] for key in FILL_ATTRIBUTES if key in dataset.attrs])
