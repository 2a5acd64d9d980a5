"""NumPy's files: an array is one column of predictions, and an archive has an array for each column."""

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.frames import series_of
from pytest_evalcontract.tables.tables import VALUE, Table
from pytest_evalcontract.tables.unpacking import VALUE_BYTES, refuse_large_archive, refuse_unpacked_size
from pytest_evalcontract.text.wording import join_names

from .reader import Reader, TableFile

_UNNAMED = "arr_0"


def _read_array(file: TableFile) -> Table:
    with file.path.open("rb") as stream:
        return Table.of(file.name, pl.LazyFrame([series_of(VALUE, np.lib.format.read_array(stream))]))


ARRAY_READER = Reader((".npy",), _read_array, recognises=lambda lines: lines[0].startswith(b"\x93NUMPY"))


def _read_archive(file: TableFile) -> Table:
    refuse_large_archive(file.name, file.path)
    with file.path.open("rb") as stream, np.load(stream, allow_pickle=False) as archive:
        # A single value, such as a seed, is a note beside the columns.
        arrays = {name: array for name, array in archive.items() if np.ndim(array)}
    refuse_unpacked_size(file.name, VALUE_BYTES * sum(map(len, arrays.values())), file.path.stat().st_size)
    if not arrays:
        raise EvidenceError(f"{file.name} holds no array")
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = join_names(f"`{name}` has {len(array):,}" for name, array in arrays.items())
        raise EvidenceError(f"{file.name}: each array is a column and needs the same number of rows, but {lengths}")
    if list(arrays) == [_UNNAMED]:
        arrays = {VALUE: arrays[_UNNAMED]}
    return Table.of(file.name, pl.LazyFrame([series_of(name, array) for name, array in arrays.items()]))


def _is_archive(lines: list[bytes]) -> bool:
    return lines[0].startswith(b"PK") and b".npy" in b"".join(lines[:4])[:300]


ARCHIVE_READER = Reader((".npz",), _read_archive, recognises=_is_archive)
