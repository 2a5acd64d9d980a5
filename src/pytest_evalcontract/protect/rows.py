"""What protection must read in a task's tables: the files that cells name, and which rows `scores` holds.

A table that cannot be read is passed over here, because the run fails on it with a better message.
"""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.model import TaskContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.columns import as_comparable_text
from pytest_evalcontract.tables.dataset import read_data
from pytest_evalcontract.tables.folders import FolderTable
from pytest_evalcontract.tables.readers import read_table
from pytest_evalcontract.tables.sample_files import SampleFiles, places_of
from pytest_evalcontract.tables.tables import KEY, Table, reporting_damage
from pytest_evalcontract.tasks.registry import kind_named

from .file_changes import DIGEST_DIGITS

_TEXT = (pl.String, pl.Categorical, pl.Enum)
_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*["]"""  # a string in a list or record that a cell spells, in JSON or Python


def files_in_cells(contract: TaskContract, root: Path, deleted: Collection[Path]) -> set[Path]:
    """A cell's path may start at its table, at the contract or at the `root` of the run.

    A folder counts only within the root, and only if the cell has a slash: a class may well be called `docs`.
    """
    found: set[Path] = set()
    data = contract.data or Data()
    kind = kind_named(data.task)
    needs_kind = data.files or kind.own_format_of(resolve_path(contract.root, data.path or ""))
    tables = [(data.path, kind.read_truth if needs_kind else read_data), (data.public, read_data)]
    if data.files:  # answers may then be files too
        rivals = (entry for name in contract.yardsticks for entry in contract.entries_of(name) if not entry.git)
        tables += [(entry.predictions, read_data) for entry in rivals]
    for name, read in ((name, read) for name, read in tables if name):
        place = resolve_path(contract.root, name)
        try:
            table = read(place, name, data)
            if isinstance(table, FolderTable):  # which is guarded as a whole
                continue
            found |= _listed_files(table, data, place)
            kinds = table.frame.collect_schema()
            columns = table.read([key for key, kind in kinds.items() if _holds_text(kind)])
        except EvidenceError:
            continue
        homes = {place if place.is_dir() else place.parent, place.parent, contract.root, root}
        cells = _path_like_cells(columns, _first_parts(homes, deleted))
        paths = {resolve_path(home, cell) for cell in cells for home in homes}
        found |= {path for path in paths if path in deleted or os.path.isfile(path)}  # noqa: PTH113 (never raises)
        folders = {resolve_path(home, cell) for cell in cells if "/" in cell for home in homes}
        found |= {path for path in folders if root in path.parents and os.path.isdir(path)}  # noqa: PTH112
    return found


def _listed_files(table: Table, data: Data, place: Path) -> set[Path]:
    """Those of `data.files`, which may be folders."""
    columns = (as_comparable_text(table.column(key)) for key in SampleFiles(table, data, place).listed)
    paths = (path for cells in columns for path in places_of(cells.filter(cells != ""), place))
    return set(map(Path, filter(os.path.exists, paths)))


def _first_parts(homes: Collection[Path], deleted: Collection[Path]) -> list[str]:
    """What a path to a file can start with. Few other cells do, so few are looked up on disk."""
    names = {"", ".", "..", *(path.name for home in homes for path in home.iterdir())}
    names |= {path.relative_to(home).parts[0] for home in homes for path in deleted if home in path.parents}
    return [name for name in names if name.isprintable()]


def _path_like_cells(columns: pl.DataFrame, starts: list[str]) -> set[str]:
    every = (texts for column in columns for texts in _texts(column))
    found = (texts.filter(texts.str.splitn("/", 2).struct[0].is_in(starts)).unique() for texts in every)
    return {cell for cells in found for cell in cells}


def _holds_text(kind: object) -> bool:
    if isinstance(kind, pl.List | pl.Array):
        return _holds_text(kind.inner)
    return any(_holds_text(field.dtype) for field in kind.fields) if isinstance(kind, pl.Struct) else kind in _TEXT


def _texts(column: pl.Series) -> Iterator[pl.Series]:
    """The text in a column, also within lists and records."""
    if isinstance(column.dtype, pl.List | pl.Array):
        yield from _texts(column.explode())
    elif isinstance(column.dtype, pl.Struct):
        for field in column.struct.unnest():
            yield from _texts(field)
    elif column.dtype in _TEXT:
        texts = column.cast(pl.String)
        yield texts
        yield texts.filter(texts.str.contains(r"^\s|\s$")).str.strip_chars()
        quoted = texts.filter(texts.str.contains(r"^[\[{]")).str.extract_all(_QUOTED).explode()
        yield quoted.str.json_path_match("$").fill_null(quoted.str.strip_chars("'"))


def scored_rows(contract: TaskContract, root: Path, names: Collection[str]) -> pl.Series | None:
    """Each row of the longest of these tables, which is the one that says what rows there are.

    A row is the text of its id, its weight and its slices: all that a data file would hold of it.
    """
    ids = (contract.data.id_columns if contract.data else None) or ["id"]
    found = []
    for name in names:
        with suppress(EvidenceError):
            table = read_table(resolve_path(root, name), name, [metric.finished_key for metric in contract.metrics])
            wanted = (KEY, *map(table.find, (*ids, *contract.slicing_columns)))
            if keys := [key for key in wanted if key and key in table.columns]:
                with reporting_damage(name):
                    cells = pl.all().cast(pl.String).fill_null("")
                    found.append(table.read(keys).select(pl.concat_str(cells, separator="\0")).to_series())
            else:
                found.append(pl.int_range(table.height(), eager=True).cast(pl.String))
    return max(found, key=len, default=None)


def row_changes(before: pl.Series | None, after: pl.Series | None) -> list[str]:
    """Its wording holds a digest of the rows, so that a review accepts these and no others."""
    if after is None or (before is not None and before.sort().equals(after.sort())):
        return []
    old, new = Counter(() if before is None else before), Counter(after)
    removed, added = old - new, new - old
    content = digest([sorted(removed.items()), sorted(added.items())])[:DIGEST_DIGITS]
    counts = f"{removed.total():,} removed and {added.total():,} added, by id, weight and slice"
    return [f"the rows of `scores` are changed ({counts}; content {content})"]
