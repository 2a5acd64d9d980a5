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


@dataclass(frozen=True)
class Format:
    name: str
    declared_as: str
    suffixes: tuple[str, ...]
    magic: tuple[bytes, ...]
    read: Callable[[Path, ExitStack], Contents]


NETCDF = Format(
    "NetCDF", r"netcdf|\bnc[34]?\b", (".nc", ".nc3", ".nc4", ".netcdf"), (b"CDF\1", b"CDF\2", b"CDF\5"), read_netcdf
)
HDF5 = Format("HDF5", r"hdf.?5|\bh5\b", (".h5", ".hdf5", ".he5"), (), read_hdf5)
NPY = Format(".npy", r"\bnpy\b|numpy", (".npy",), (b"\x93NUMPY",), read_npy)
NPZ = Format(".npz", r"\bnpz\b|numpy", (".npz",), (b"PK\3\4", b"PK\5\6"), read_npz)
FORMATS = (NETCDF, HDF5, NPY, NPZ)


def format_of(path: Path, declared: str | None) -> Format | None:
    """The format that the file's bytes show. They must bear out `declared`, or without that, the suffix."""
    by_suffix = [each for each in FORMATS if path.suffix.lower() in each.suffixes]
    claimed = [each for each in FORMATS if re.search(each.declared_as, declared, re.I)] if declared else by_suffix
    if path.is_dir():
        if declared and claimed:
            raise EvidenceError(f"{path.name} is a folder, not one {claimed[0].name} file; list each file on its own")
        return None
    with reading(path.name), path.open("rb") as file:
        head = file.read(8)
        shown = [each for each in FORMATS if head.startswith(each.magic)] or ([HDF5, NETCDF] if is_hdf5(file) else [])
    if borne_out := [each for each in claimed or by_suffix if each in shown]:
        return borne_out[0]
    if claimed:
        found = f"it is {shown[0].name}" if shown else f"it starts with {head!r}, so it is truncated or something else"
        raise EvidenceError(f"{path.name} is not in {claimed[0].name} format: {found}")
    return shown[0] if shown and shown[0] is not NPZ else None  # many files are zips, torch's checkpoints too


@contextmanager
def opened(path: Path, kind: Format) -> Iterator[Contents]:
    """Raises if the file is not whole."""
    with ExitStack() as stack:
        with reading(path.name):
            contents = kind.read(path, stack)
        yield contents
