"""Zarr stores, versions 2 and 3, with the conventions by which xarray keeps dimensions, masks and packed values."""

import base64
import json
import re
import struct
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.host.errors import EvidenceError, require
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.distances import Array

from .contents import TEXT_BYTES, Box, Contents, Variable, mask_markers, reading, refuse_pickle

METADATA_FILES = ("zarr.json", ".zgroup", ".zarray")
_CHUNK_NAME = re.compile(r"(c|\d+)(\.\d+)*")
_DIMENSIONS = "_ARRAY_DIMENSIONS"  # version 2 has no field for their names


def read_zarr(path: Path, stack: ExitStack) -> Contents:
    contents = Contents()
    with warnings.catch_warnings(action="ignore"):  # of types and codecs that other programs may not read
        nodes = set(_walk(contents, path, "", ()))
    if lost := sorted(_consolidated_names(path) - nodes):
        raise EvidenceError(f"its metadata lists {join_names(f'`{name}`' for name in lost)}, which it does not hold")
    if not contents.variables:
        raise EvidenceError("it holds no array")
    return contents


def is_node(folder: Path) -> bool:
    """Whether it is a store, or a group or array within one."""
    return any((folder / file).is_file() for file in METADATA_FILES)


def _walk(contents: Contents, folder: Path, name: str, above: tuple[Path, ...]) -> Iterator[str]:
    """Yields the name of each group and array. The folders are the truth: consolidated metadata may be stale."""
    zarr = require("zarr", "zarr")
    with reading(f"`{name}`" if name else "its metadata"):
        metadata = json.loads(next(folder / file for file in METADATA_FILES if (folder / file).is_file()).read_bytes())
        if _is_pickled(metadata):
            contents.add(name, Variable(tuple(metadata["shape"]), TEXT_BYTES, refuse_pickle))
            yield name
            return
        store = zarr.storage.LocalStore(folder, read_only=True)
        if "shape" in metadata:
            node = zarr.open_array(store, mode="r")
            _require_whole_chunks(metadata, folder)
            _add_array(contents, name, node, folder)
        else:
            node = zarr.open_group(store, mode="r", use_consolidated=False)
    contents.add_attributes(name, node.attrs, node.attrs.get)
    yield name
    if "shape" in metadata or folder.resolve() in above:
        return
    for child in sorted(folder.iterdir()):
        child_name = f"{name}/{child.name}" if name else child.name
        if is_node(child):
            yield from _walk(contents, child, child_name, (*above, folder.resolve()))
        elif child.is_dir() and not child.name.startswith(".") and any(child.iterdir()):
            contents.unreadable.append(f"its folder `{child_name}` has no Zarr metadata")


def _consolidated_names(root: Path) -> set[str]:
    """The groups and arrays that the store had when its writer last listed them."""
    if (file := root / "zarr.json").is_file():
        return set((json.loads(file.read_bytes()).get("consolidated_metadata") or {}).get("metadata", ()))
    if (file := root / ".zmetadata").is_file():
        return {key.rpartition("/")[0] for key in json.loads(file.read_bytes())["metadata"]}
    return set()


def _is_pickled(metadata: Mapping[str, Any]) -> bool:
    return "pickle" in json.dumps([metadata.get(key) for key in ("filters", "compressor", "codecs")]).lower()


def _add_array(contents: Contents, name: str, array: Any, folder: Path) -> None:
    attributes = dict(array.attrs)
    names = getattr(array.metadata, "dimension_names", None) or attributes.get(_DIMENSIONS) or ()
    axes = tuple(map(str, names)) if all(names) and len(names) == array.ndim else ()
    markers = _missing_markers(array, attributes)
    itemsize = TEXT_BYTES if array.dtype.kind in "OT" else max(array.dtype.itemsize, 8 * _is_packed(attributes))
    read = partial(_read, array, attributes, markers)
    variable = Variable(array.shape, itemsize, read, array.chunks, axes=axes).described_by(attributes, attributes.get)
    contents.add(name, variable)
    group = name[: name.rfind("/") + 1]
    for axis, size in zip(axes, array.shape, strict=False):
        contents.add_dimension(group + axis, size)
    if name and array.ndim == 1 and not axes:
        contents.add_dimension(name, array.shape[0])
    # Zarr leaves out a chunk that holds only the fill value, so an array of zeros rightly has none.
    fill = array.fill_value
    fill_is_missing = array.dtype.kind in "iuf" and fill is not None and (fill != fill or fill in markers)
    if fill_is_missing and array.size and not variable.is_placeholder and not any(chunk_files(folder)):
        message = f"`{name or folder.name}` has no chunk, so all of its values are missing; check that the run finished"
        contents.remarks.append(Doubt(Assumption.VALUES_MAY_BE_MISSING, message))


def chunk_files(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob("*") if _CHUNK_NAME.fullmatch(path.name) and path.is_file())


def _require_whole_chunks(metadata: Mapping[str, Any], folder: Path) -> None:
    """Blosc trusts the length in a chunk's header, and would decode a truncated chunk without a word."""
    outermost = metadata.get("compressor") or (metadata.get("codecs") or [{}])[-1]
    if not isinstance(outermost, dict) or not str(outermost.get("id", outermost.get("name"))).endswith("blosc"):
        return
    for path in chunk_files(folder):
        with path.open("rb") as file:
            header = file.read(16)
        if len(header) < 16 or path.stat().st_size < int.from_bytes(header[12:], "little"):
            raise EvidenceError(f"its chunk {path.relative_to(folder)} is truncated")


def _is_packed(attributes: Mapping[str, Any]) -> bool:
    return "scale_factor" in attributes or "add_offset" in attributes


def _missing_markers(array: Any, attributes: Mapping[str, Any]) -> list[Any]:
    """The stored numbers that stand for a missing value.

    To Zarr, `fill_value` is only what an absent chunk holds. In version 2, xarray keeps `_FillValue` there.
    """
    if array.dtype.kind not in "iuf":
        return []
    markers = [attributes.get("missing_value"), attributes.get("_FillValue")]
    if array.metadata.zarr_format == 2 and _DIMENSIONS in attributes:
        markers.append(array.fill_value)
    return [number for marker in markers if marker is not None for number in np.ravel(_decoded(marker))]


def _decoded(marker: Any) -> Any:
    """JSON has no NaN, so a float may be spelt out. In version 3, xarray writes a double's bytes in base64."""
    if not isinstance(marker, str):
        return marker
    try:
        return float(marker)
    except ValueError:
        return struct.unpack("<d", base64.standard_b64decode(marker))[0]


def _read(array: Any, attributes: Mapping[str, Any], markers: list[Any], box: Box) -> Array:
    block = np.asarray(array[box])
    if block.dtype.kind == "T":
        return block.astype(object)
    if block.dtype.kind not in "iuf":
        return block
    block = mask_markers(block, [marker for marker in markers if marker == marker])  # NaN needs no mask
    if block.dtype.kind == "i" and str(attributes.get("_Unsigned")).lower() == "true":
        block = block.astype(f"u{block.itemsize}")
    if not _is_packed(attributes):
        return block
    scale, offset = np.ravel(attributes.get("scale_factor", 1))[0], np.ravel(attributes.get("add_offset", 0))[0]
    return np.ma.masked_array(np.asarray(block, np.float64) * scale + offset, np.ma.getmask(block))
