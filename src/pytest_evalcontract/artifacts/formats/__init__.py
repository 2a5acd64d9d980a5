"""Files of arrays, opened behind one interface."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pytest_evalcontract.host.errors import EvidenceError

from .contents import Contents, reading
from .hdf5 import is_hdf5, read_hdf5
from .netcdf import read_netcdf
from .npy import read_npy, read_npz
from .zarr import METADATA_FILES, read_zarr


@dataclass(frozen=True)
class Format:
    name: str
    declared_as: str
    suffixes: tuple[str, ...]
    magic: tuple[bytes, ...]
    read: Callable[[Path, ExitStack], Contents]
    markers: tuple[str, ...] = ()  # a format that is a folder holds one of these files
    is_text: bool = False  # it has no magic bytes, so the contract's word is taken for it
    on_demand: bool = False  # it is parsed only if a key asks about its contents
    optional_extra: str | None = None  # without this extra, an entry that asks nothing of the contents is in doubt


def _read_csv(path: Path, stack: ExitStack) -> Contents:
    from .delimited import read_csv  # polars is slow to import, and only tables need it

    return read_csv(path, stack)


def _read_parquet(path: Path, stack: ExitStack) -> Contents:
    from .parquet import read_parquet

    return read_parquet(path)


NETCDF = Format(
    "NetCDF", r"netcdf|\bnc[34]?\b", (".nc", ".nc3", ".nc4", ".netcdf"), (b"CDF\1", b"CDF\2", b"CDF\5"), read_netcdf
)
HDF5 = Format("HDF5", r"hdf.?5|\bh5\b", (".h5", ".hdf5", ".he5"), (), read_hdf5)
NPY = Format(".npy", r"\bnpy\b|numpy", (".npy",), (b"\x93NUMPY",), read_npy)
NPZ = Format(".npz", r"\bnpz\b|numpy", (".npz",), (b"PK\3\4", b"PK\5\6"), read_npz)
ZARR = Format("Zarr", r"\bzarr", (".zarr",), (), read_zarr, markers=METADATA_FILES, optional_extra="zarr")
CSV = Format("CSV", r"\b[ct]sv\b", (".csv", ".tsv"), (), _read_csv, is_text=True, on_demand=True)
PARQUET = Format("Parquet", r"parquet", (".parquet", ".pq"), (b"PAR1",), _read_parquet, on_demand=True)
FORMATS = (NETCDF, HDF5, NPY, NPZ, ZARR, CSV, PARQUET)


def format_of(path: Path, declared: str | None, *, for_contents: bool = True) -> Format | None:
    """The format that the file's bytes show. They must bear out `declared`, or without that, the suffix."""
    formats = [each for each in FORMATS if for_contents or not each.on_demand]
    by_suffix = [each for each in formats if path.suffix.lower() in each.suffixes]
    claimed = [each for each in formats if re.search(each.declared_as, declared, re.I)] if declared else by_suffix
    if path.is_dir():
        return _folder_format(path, [each for each in claimed if declared or each.markers])
    claimed = [each for each in claimed if not each.markers]  # a store that is packed into one file is not read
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
    shown = next((each for each in FORMATS if any((path / name).is_file() for name in each.markers)), None)
    if not claimed or shown in claimed:
        return shown
    if store := next((each for each in claimed if each.markers), None):
        raise EvidenceError(f"{path.name} is not a {store.name} store: it holds none of {', '.join(store.markers)}")
    raise EvidenceError(f"{path.name} is a folder, not one {claimed[0].name} file; list each file on its own")


@contextmanager
def opened(path: Path, kind: Format) -> Iterator[Contents]:
    """Raises if the file is not whole."""
    with ExitStack() as stack:
        with reading(path.name):
            contents = kind.read(path, stack)
        yield contents
