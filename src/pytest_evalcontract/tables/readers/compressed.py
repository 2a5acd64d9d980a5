"""Gzip, as a layer around the reader of what it holds."""

import gzip
import tempfile
import weakref
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.tables.unpacking import VALUE_BYTES, refuse_unpacked_size

from .reader import PIECE_BYTES, TableFile

SUFFIX = ".gz"
MAGIC = b"\x1f\x8b"


def without_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == SUFFIX else path


def read_compressed(file: TableFile, read: Callable[[TableFile], Table]) -> Table:
    """It is unpacked to disk and not to memory. The copy lasts as long as the table, which may read from it later."""
    handle, name = tempfile.mkstemp(prefix="evalcontract-", suffix=without_suffix(file.path).suffix)
    unpacked, values = Path(name), 0
    try:
        with open(handle, "wb") as target, gzip.open(file.path) as source:  # noqa: PTH123 (a descriptor)
            while piece := source.read(PIECE_BYTES):
                values += piece.count(b"\n") + piece.count(b",")
                refuse_unpacked_size(file.name, max(source.tell(), VALUE_BYTES * values), file.path.stat().st_size)
                target.write(piece)
        table = read(replace(file, path=unpacked))
    except BaseException:
        unpacked.unlink()
        raise
    weakref.finalize(table, unpacked.unlink, missing_ok=True)
    return table
