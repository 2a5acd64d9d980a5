"""The files that the cells of `data.files` name."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.host.errors import ID, EvidenceError, quoted
from pytest_evalcontract.host.files import require_file, sha256
from pytest_evalcontract.host.once import cached_outcome

from .columns import read_texts, refuse_rows
from .tables import Table

_HASHED_AT_ONCE = 1024  # a task for each of a million files would fill the memory


def places_of(cells: pl.Series, beside: Path) -> pl.Series:
    """The paths start at the folder that holds `beside`."""
    start = Path(os.path.normpath(beside.absolute())).parent
    return pl.Series(cells.name, [os.path.normpath(start / cell) for cell in cells], pl.String)


def absolute_paths(table: Table, cells: pl.Series, beside: Path) -> pl.Series:
    """Each must exist."""
    paths = places_of(read_texts(table, cells), beside)
    is_missing = pl.Series([not os.path.exists(path) for path in paths])  # noqa: PTH110 (never raises)
    refuse_rows(table, cells, is_missing, f"there is no such file (paths start at the folder that holds {table.name})")
    return paths


def name_of_files(table: str) -> str:
    """What the report calls all the files that a table names."""
    return f"the files of {table}"


class FileSet:
    """Files, and folders that stand for all that they hold."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self._paths = set(paths)

    def __bool__(self) -> bool:
        return bool(self._paths)

    def __contains__(self, path: Path) -> bool:
        text = str(path) if self._paths else ""
        while text and text not in self._paths:
            text = text.rpartition("/")[0]
        return bool(text)


class SampleFiles:
    """Those of one table. Its columns are known by the frame's names for them."""

    def __init__(
        self, table: Table, spec: Data, path: Path | None, read: Callable[[], pl.Series] | None = None
    ) -> None:
        """`path`: the table's. `read` gives the label's column, without the cells of unlabelled rows."""
        self._table, self._path, self._read = table, path, read
        self._label = table.find(spec.label) if spec.label else None
        found = filter(None, map(table.find, spec.files)) if path else ()
        self.listed = [key for key in found if key not in table.file_columns]  # a folder is hashed as a whole
        self.columns = [*self.listed, *(table.file_columns if path else ())]

    def cells(self, key: str) -> pl.Series:
        return self._read() if self._read and key == self._label else self._table.column(key)

    @cached_outcome
    def paths(self, key: str) -> pl.Series:
        assert self._path is not None
        return absolute_paths(self._table, self.cells(key), self._path)

    @cached_outcome
    def contents(self, key: str) -> pl.Series:
        """Each row's cell with its file's digest, which is the same wherever the project lies."""
        cells, paths = self.cells(key), self.paths(key)
        rows = paths.arg_unique().to_list()

        def hashed(row: int) -> str:
            shown = f"{self._table.at(row)}: {quoted(cells[row], self._table.columns[key], ID)}"
            try:
                return sha256(require_file(Path(paths[row]), shown))
            except OSError as error:
                raise EvidenceError(f"{shown} cannot be read: {error.strerror}") from None

        with ThreadPoolExecutor(thread_name_prefix="evalcontract-hash") as pool:
            parts = (rows[start : start + _HASHED_AT_ONCE] for start in range(0, len(rows), _HASHED_AT_ONCE))
            digests = [own for part in parts for own in pool.map(hashed, part)]
        return (cells.cast(pl.String) + " " + paths.replace_strict(paths.gather(rows), digests)).alias(key)

    def digest(self, keys: list[str]) -> str:
        return digest([self.contents(key).to_list() for key in keys])
