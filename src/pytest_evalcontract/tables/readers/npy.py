"""A NumPy array, as one column of predictions."""

import numpy as np
import polars as pl

from pytest_evalcontract.tables.frames import series_of
from pytest_evalcontract.tables.tables import VALUE, Table

from .reader import Reader, TableFile


def _read(file: TableFile) -> Table:
    with file.path.open("rb") as stream:
        return Table.of(file.name, pl.LazyFrame([series_of(VALUE, np.lib.format.read_array(stream))]))


READER = Reader((".npy",), _read, recognises=lambda lines: lines[0].startswith(b"\x93NUMPY"))
