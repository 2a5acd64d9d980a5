"""A folder of shards, as a layer around the reader of their format."""

import json
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import list_files
from pytest_evalcontract.tables.printed_values import as_text
from pytest_evalcontract.tables.tables import ROW_NAMES, Table, fold_case, reporting_damage
from pytest_evalcontract.text.wording import join_names

_NO_SHARD = re.compile(r"[._].*|~\$.*|(README|LICENSE)(\.\w+)?|.*\.md")
_NUMBERED = re.compile(r"(.*)-\d+-of-(\d+)\b.*")  # train-00000-of-00004.parquet
_EMPTY_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class _Shard:
    table: Table
    keys: dict[str, str]  # the whole table's name for each column, to this shard's
    partitions: dict[str, str | None]  # the columns that the names of its folders give
    height: int

    def read(self, keys: Sequence[str]) -> pl.DataFrame:
        stored = [key for key in keys if key in self.keys]
        frame = self.table.read([self.keys[key] for key in stored]) if stored else pl.DataFrame()
        return pl.DataFrame(
            frame[self.keys[key]].alias(key)
            if key in self.keys
            else pl.repeat(self.partitions.get(key), self.height, eager=True).alias(key)
            for key in keys
        )


@dataclass(frozen=True)
class _ShardedTable(Table):
    """Each shard is read by its own table, so that a message names the shard. `frame` has only the names."""

    shards: Sequence[_Shard] = ()
    kept: pl.Series | None = None  # the rows that count, if some are padding

    on_repeats = " (shards of results may repeat each other's rows, but only exactly)"

    def read(self, keys: Sequence[str]) -> pl.DataFrame:
        frames = [shard.read(list(dict.fromkeys(keys))) for shard in self.shards]
        with reporting_damage(self.name):
            whole = pl.DataFrame(_joined([frame[key] for frame in frames]) for key in frames[0].columns)
        return whole if self.kept is None else whole[self.kept]

    def height(self) -> int:
        return self._starts[-1] if self.kept is None else len(self.kept)

    def without_padding(self, ids: Sequence[str]) -> Table:
        """A distributed sampler makes the shards equally long with rows that another has. An exact copy counts once."""
        if not ids or (names := self.read(ids)).n_unique() == len(names):
            return self
        repeats = names.is_duplicated().arg_true()
        stored = [key for key in self.columns if any(key in shard.keys for shard in self.shards)]
        rows = self.read([*ids, *stored])[repeats].to_struct("row")
        shards = pl.Series("shard", self._starts).search_sorted(repeats, side="right")
        is_padding = ~rows.is_first_distinct() & pl.DataFrame([rows, shards]).to_struct().is_first_distinct()
        is_kept = pl.repeat(True, len(names), eager=True).scatter(repeats, ~is_padding)
        return replace(self, kept=is_kept.arg_true())

    def at(self, row: int) -> str:
        row = row if self.kept is None else self.kept[int(row)]
        place = bisect_right(self._starts, row) - 1
        return self.shards[place].table.at(row - self._starts[place])

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(shard.height for shard in self.shards)]


def list_shards(folder: Path, name: str) -> list[Path]:
    """In the order of their names, in which 10 follows 9."""
    if (saved := _saved_by_datasets(folder)) is not None:
        return saved
    files = [file for file in list_files(folder) if not any(map(_NO_SHARD.fullmatch, file.relative_to(folder).parts))]
    if not files:
        raise EvidenceError(f"{name} is a folder with no table in it")
    for file in files:
        if plain := [part for part in file.relative_to(folder).parent.parts if "=" not in part]:
            raise EvidenceError(f"{name} holds the folder `{plain[0]}`; name the one folder that holds the shards")
    _refuse_incomplete_set(files, name)
    return sorted(files, key=_natural_order)


def join_shards(name: str, tables: dict[Path, Table], *, may_omit_columns: bool) -> Table:
    """`tables`: by their paths within the folder."""
    spelled: dict[str, str] = {}  # each column's name in the first shard that has it
    shards = [_shard_of(path, table, spelled) for path, table in tables.items()]
    shards = [shard for shard in shards if shard.height] or shards[:1]
    first = shards[0]
    for shard in shards[1:]:
        differing = ({*shard.keys, *shard.partitions} ^ {*first.keys, *first.partitions}) - {ROW_NAMES}
        if differing and not may_omit_columns:
            raise EvidenceError(
                f"{shard.table.name} and {first.table.name} differ in the columns {join_names(sorted(differing))}; "
                "every shard needs the same ones"
            )
        if shard.table.separator != first.table.separator:
            raise EvidenceError(f"{shard.table.name} has another separator than {first.table.name}")
    keys = list(dict.fromkeys(key for shard in shards for key in (*shard.keys, *shard.partitions)))
    columns = {key: key for key in keys if key != ROW_NAMES}
    frame = pl.LazyFrame(schema=dict.fromkeys(keys, pl.Null))
    inherited = {field: getattr(first.table, field) for field in ("separator", "doubt", "omits_empty_rows")}
    nested = frozenset(key for shard in shards for key, own in shard.keys.items() if own in shard.table.nested)
    return _ShardedTable(name, frame, columns, nested=nested, shards=shards, **inherited)


def _shard_of(path: Path, table: Table, spelled: dict[str, str]) -> _Shard:
    alike = Counter(map(fold_case, table.columns.values()))
    keys = {
        spelled.setdefault(fold_case(own), own) if alike[fold_case(own)] == 1 else own: table.need(own)
        for own in table.columns.values()
    }
    if table.index and table.index not in table.columns:
        keys[ROW_NAMES] = table.index
    pairs = (unquote(part).partition("=") for part in path.parent.parts)
    partitions = {column: None if value == _EMPTY_PARTITION else value for column, _, value in pairs}
    return _Shard(table, keys, partitions, table.height())


def _joined(parts: list[pl.Series]) -> pl.Series:
    """Shards may type a column differently, as when only one has fractions. A truth value never becomes a number."""
    nothing = pl.Series(parts[0].name, dtype=pl.Null)
    parts = [nothing.clear(len(part)) if part.null_count() == len(part) else part for part in parts]
    types = {part.dtype for part in parts} - {pl.Null()}
    if len(types) > 1 and (pl.Boolean() in types or pl.String() in types):
        parts = [_as_text(part) for part in parts]
    return pl.concat([part.to_frame() for part in parts], how="vertical_relaxed").to_series()


def _as_text(part: pl.Series) -> pl.Series:
    if not part.dtype.is_nested():
        return part.cast(pl.String)
    return pl.Series(part.name, [None if cell is None else as_text(cell) for cell in part.to_list()], pl.String)


def _saved_by_datasets(folder: Path) -> list[Path] | None:
    """Hugging Face's `save_to_disk` lists its shards, and keeps other Arrow files beside them as a cache."""
    try:
        listed = json.loads((folder / "state.json").read_bytes())["_data_files"]
        return [folder / Path(entry["filename"]).name for entry in listed] or None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _refuse_incomplete_set(files: list[Path], name: str) -> None:
    sets = Counter((found[1], int(found[2])) for file in files if (found := _NUMBERED.fullmatch(file.name)))
    if len(sets) > 1:
        found_sets = join_names(f"{prefix}-*-of-{total}" for prefix, total in sets)
        raise EvidenceError(f"{name} holds several sets of shards ({found_sets}); give each its own folder")
    for (_, total), count in sets.items():
        if count != total:
            raise EvidenceError(f"{name} holds {count} of the {total} shards that their names announce")


def _natural_order(file: Path) -> list[tuple[int, str]]:
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"([0-9]+)", file.as_posix())]
