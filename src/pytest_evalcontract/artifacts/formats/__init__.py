"""Files of arrays, opened behind one interface."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import list_files
from pytest_evalcontract.tables import unpacking
from pytest_evalcontract.verdict.distances import Array

from .contents import Box, Contents, format_attribute, reading
from .hdf5 import is_hdf5, read_hdf5
from .netcdf import read_netcdf
from .npy import read_npy, read_npz
from .zarr import METADATA_FILES, chunk_files, is_node, read_zarr

VARIABLE_BYTES = 2**36  # allowed of any file; it is read in pieces, so this only bounds the time
_NOT_A_TIME = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Format:
    name: str
    declared_as: str
    suffixes: tuple[str, ...]
    magic: tuple[bytes, ...]
    read: Callable[[Path, ExitStack], Contents]
    is_text: bool = False  # it has no magic bytes, so the contract's word is taken for it
    on_demand: bool = False  # it is parsed only if a key asks about its contents


def _read_csv(path: Path, stack: ExitStack) -> Contents:
    from .tables import read_csv  # polars is slow to import, and only tables need it

    return read_csv(path)


def _read_parquet(path: Path, stack: ExitStack) -> Contents:
    from .tables import read_parquet

    return read_parquet(path)


NETCDF = Format(
    "NetCDF", r"netcdf|\bnc[34]?\b", (".nc", ".nc3", ".nc4", ".netcdf"), (b"CDF\1", b"CDF\2", b"CDF\5"), read_netcdf
)
HDF5 = Format("HDF5", r"hdf.?5|\bh5\b", (".h5", ".hdf5", ".he5"), (), read_hdf5)
NPY = Format(".npy", r"\bnpy\b|numpy", (".npy",), (b"\x93NUMPY",), read_npy)
NPZ = Format(".npz", r"\bnpz\b|numpy", (".npz",), (b"PK\3\4", b"PK\5\6"), read_npz)
ZARR = Format("Zarr", r"\bzarr", (".zarr",), (), read_zarr)
CSV = Format("CSV", r"\b[ct]sv\b", (".csv", ".tsv"), (), _read_csv, is_text=True, on_demand=True)
PARQUET = Format("Parquet", r"parquet", (".parquet", ".pq"), (b"PAR1",), _read_parquet, on_demand=True)
FORMATS = (NETCDF, HDF5, NPY, NPZ, ZARR, CSV, PARQUET)


def format_of(path: Path, declared: str | None, *, for_contents: bool = True) -> Format | None:
    """The format that the file's bytes show. They must bear out `declared`, or without that, the suffix."""
    formats = [each for each in FORMATS if for_contents or not each.on_demand]
    by_suffix = [each for each in formats if path.suffix.lower() in each.suffixes]
    claimed = [each for each in formats if re.search(each.declared_as, declared, re.I)] if declared else by_suffix
    if path.is_dir():
        return _folder_format(path, [each for each in claimed if declared or each is ZARR])
    claimed = [each for each in claimed if each is not ZARR]  # a store that is packed into one file is not read
    with reading(path.name), path.open("rb") as file:
        head = file.read(8)
        shown = [each for each in formats if head.startswith(each.magic)] or ([HDF5, NETCDF] if is_hdf5(file) else [])
    possible = shown or [each for each in formats if each.is_text]
    if borne_out := [each for each in claimed or by_suffix if each in possible]:
        return borne_out[0]
    if claimed:
        found = f"it is {shown[0].name}" if shown else f"it starts with {head!r}, so it is truncated or something else"
        raise EvidenceError(f"{path.name} is not in {claimed[0].name} format: {found}")
    return shown[0] if shown and shown[0] is not NPZ else None  # many files are zips, torch's checkpoints too


def _folder_format(path: Path, claimed: list[Format]) -> Format | None:
    """Zarr is the one format that is a folder."""
    if is_node(path) and (ZARR in claimed or not claimed):
        return ZARR
    if ZARR in claimed:
        raise EvidenceError(f"{path.name} is not a Zarr store: it holds none of {', '.join(METADATA_FILES)}")
    if claimed:
        raise EvidenceError(f"{path.name} is a folder, not one {claimed[0].name} file; list each file on its own")
    return None


def parts_of(path: Path) -> list[Path]:
    """What a run must write anew. A store would keep the chunks of an array that is no longer written."""
    if is_node(path):
        return [path, *sorted(chunk_files(path))]
    return [path] if path.exists() else []


@contextmanager
def opened(path: Path, kind: Format) -> Iterator[Contents]:
    """Raises if the file is not whole."""
    with ExitStack() as stack:
        with reading(path.name):
            contents = kind.read(path, stack)
            _mark_times(contents)
            _mark_oversized(contents, path)
        yield contents


def _mark_times(contents: Contents) -> None:
    """The bounds of a time axis take their units from it, so nothing of their own says that they hold times."""
    variables = contents.variables
    for name in [name for name, variable in variables.items() if variable.holds_times]:
        for read in filter(None, (contents.attributes.get(f"{name}:{key}") for key in ("bounds", "climatology"))):
            if (bounds := name[: name.rfind("/") + 1] + format_attribute(read())) in variables:
                variables[bounds] = replace(variables[bounds], holds_times=True)
    for name, variable in variables.items():
        if variable.holds_times or "units" in variable.meaning:  # a span of time has plain units, such as `days`
            variables[name] = replace(variable, read=partial(_mask_not_a_time, variable.read))


def _mask_not_a_time(read: Callable[[Box], Array], box: Box) -> Array:
    """xarray writes NaT as the lowest 64-bit integer, and declares no fill value for it."""
    block = read(box)
    return np.ma.masked_where(block == _NOT_A_TIME, block) if block.dtype.kind == "i" and block.itemsize == 8 else block


def _mark_oversized(contents: Contents, path: Path) -> None:
    """A chunk is unpacked whole, and one that holds only the fill value takes no room in the file."""
    for name, variable in contents.variables.items():
        width = max(variable.itemsize, unpacking.VALUE_BYTES)
        for what, shape, allowed, remedy in (
            (f"a chunk of `{name}`", variable.grain or (), unpacking.UNPACKED_BYTES, "write it in smaller chunks"),
            (f"`{name}`", variable.shape, VARIABLE_BYTES, "check it with a verifier instead"),
        ):
            if (size := width * math.prod(shape)) > allowed:
                stored = sum(file.stat().st_size for file in list_files(path))
                if size > (limit := max(allowed, unpacking.MOST_RATIO * stored)):
                    refusal = f"{path.name}: {what} unpacks to {size:,} bytes, over the limit of {limit:,}; {remedy}"
                    contents.variables[name] = replace(variable, refusal=refusal)
