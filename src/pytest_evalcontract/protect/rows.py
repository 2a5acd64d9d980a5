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
from pytest_evalcontract.tables.dataset import read_data
from pytest_evalcontract.tables.readers import read_table
from pytest_evalcontract.tables.tables import KEY, Table, reporting_damage

from .file_changes import DIGEST_DIGITS

_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*["]"""  # a string in a list or record that a cell spells, in JSON or Python


def files_in_cells(contract: TaskContract, root: Path, deleted: Collection[Path]) -> list[Path]:
    """A cell's path may start at its table, at the contract or at the `root` of the run."""
    found: list[Path] = []
    data = contract.data or Data()
    for name in filter(None, (data.path, data.public)):
        table = resolve_path(contract.root, name)
        homes = {table if table.is_dir() else table.parent, table.parent, contract.root, root}
        with suppress(EvidenceError, OSError):
            cells = _path_like_cells(read_data(table, name, data), _first_parts(homes, deleted))
            paths = {resolve_path(home, cell) for cell in cells for home in homes}
            found += [path for path in paths if path in deleted or os.path.isfile(path)]  # noqa: PTH113 (never raises)
    return sorted(found)


def _first_parts(homes: Collection[Path], deleted: Collection[Path]) -> list[str]:
    """What a path to a file can start with. Few other cells do, so few are looked up on disk."""
    names = {"", ".", "..", *(path.name for home in homes for path in home.iterdir())}
    names |= {path.relative_to(home).parts[0] for home in homes for path in deleted if home in path.parents}
    return [name for name in names if name.isprintable()]


def _path_like_cells(table: Table, starts: list[str]) -> set[str]:
    with reporting_damage(table.name):
        frames = [
            texts.filter(pl.first().str.splitn("/", 2).struct[0].is_in(starts)).unique()
            for key, kind in table.frame.collect_schema().items()
            for texts in _texts(table.frame.select(pl.selectors.by_name(key).alias("cell")), kind)
        ]
        return {cell for frame in pl.collect_all(frames) for cell in frame.to_series()}


def _texts(column: pl.LazyFrame, kind: object) -> Iterator[pl.LazyFrame]:
    """The text in a frame of one column, also within lists and records."""
    if isinstance(kind, pl.List | pl.Array):
        yield from _texts(column.select(pl.first().explode()), kind.inner)
    elif isinstance(kind, pl.Struct):
        for number, field in enumerate(kind.fields):
            yield from _texts(column.select(pl.first().struct[number]), field.dtype)
    elif kind in (pl.String, pl.Categorical, pl.Enum):
        texts = column.select(pl.first().cast(pl.String))
        yield texts
        quoted = texts.filter(pl.first().str.contains(r"^[\[{]")).select(pl.first().str.extract_all(_QUOTED).explode())
        yield quoted.select(pl.coalesce(pl.first().str.json_path_match("$"), pl.first().str.strip_chars("'")))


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
