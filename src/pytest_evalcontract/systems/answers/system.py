"""What answers rows: a command, a function or a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Doubt
from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.systems.candidate_files import CandidateFiles
from pytest_evalcontract.systems.outputs import stacked
from pytest_evalcontract.systems.watching import Seen
from pytest_evalcontract.tables.columns import Array, as_comparable_text
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.kind import Kind
from pytest_evalcontract.tables.public import PublicRows
from pytest_evalcontract.tables.readers import read_table
from pytest_evalcontract.tables.tables import KEY, VALUE


class Questions(Protocol):
    """A task's data, as far as asking a system needs it."""

    @property
    def spec(self) -> Data: ...
    @property
    def kind(self) -> type[Kind]: ...
    def kinds_of_answers(self) -> Mapping[str, type[Kind]]: ...
    def dataset(self) -> Dataset: ...
    def public(self) -> PublicRows: ...
    def input_path(self) -> Path: ...
    def input_sha256(self) -> str: ...
    def is_ready_made(self) -> bool: ...


@dataclass(frozen=True)
class Reply:
    """The answers to some rows."""

    rows: Array  # their places among the public rows
    table: pl.DataFrame | None
    is_by_row: bool  # whether the table has one row for each of these, in their order
    ms: Array | None = None  # the time of each row's call, under `concurrency`
    file: Path | None = None  # as a command wrote it


@dataclass
class Account:
    """How a system's answers came about. It fills this in while it is asked."""

    settings: dict[str, Any] = field(default_factory=dict)
    doubts: Sequence[Doubt] = ()
    calls: int = 0
    retries: int = 0
    seen: Callable[[], Seen] = Seen
    started_ns: int = 0  # when it began to read files
    outputs: Path | None = None  # every score that the calls returned, where an `outputs` rule needs them
    why_no_outputs: str | None = None
    files: dict[str, Path] = field(default_factory=dict)  # answers that are files, by the texts that stand for them


class System(ABC):
    def __init__(self, files: CandidateFiles, prepare: Callable[[], None]) -> None:
        """`prepare` raises if its answers could not be judged, so that none is paid for in vain."""
        self.files, self.entry, self.prepare = files, files.entry, prepare

    @property
    def gives_raw_outputs(self) -> bool:
        """These are too large to keep for later runs, so it is then asked about all rows each time."""
        return False

    @abstractmethod
    def shown(self, data: Questions) -> pl.DataFrame | None:
        """All that it is shown of each row. None if it answers only the input as a whole."""

    @abstractmethod
    def ask(self, data: Questions, rows: Array | None, account: Account) -> Generator[Reply, None, None]:
        """Replies as they arrive. `rows` is None for all."""

    @abstractmethod
    def written(self, replies: Sequence[Reply], data: Questions, account: Account) -> Path:
        """The replies to all rows, as a new file of predictions."""


def in_asked_order(table: pl.DataFrame, asked: PublicRows) -> pl.DataFrame | None:
    """The table with one row for each that was asked about. None if its own ids, or its height, do not allow that."""
    if table.height != len(asked):
        return None
    names = {name.casefold(): name for name in table.columns}
    own = [table[names[ids.name.casefold()]] for ids in asked.id_columns if ids.name.casefold() in names]
    if not own or (len(own) == len(asked.id_columns) and all(map(pl.Series.equals, own, asked.id_columns))):
        return table
    if len(own) < len(asked.id_columns) or any(column.dtype.is_nested() for column in own):
        return None
    answered, wanted = (
        pl.DataFrame({str(place): as_comparable_text(column) for place, column in enumerate(ids)}).to_struct()
        for ids in (own, asked.id_columns)
    )
    return (
        table[answered.arg_sort().gather(wanted.arg_sort().arg_sort())]
        if answered.sort().equals(wanted.sort())
        else None
    )


def in_order_of_rows(replies: Sequence[Reply], joined: pl.DataFrame) -> pl.DataFrame:
    """`joined` holds the replies' tables one after another. One that is not by row has ids, and may stand anywhere."""
    places = np.concatenate(
        [np.resize(reply.rows, len(reply.table if reply.table is not None else ())) for reply in replies]
    )
    return joined if (np.diff(places) >= 0).all() else joined[places.argsort(kind="stable")]


def with_stand_ins(replies: Sequence[Reply], public: PublicRows) -> Reply:
    """A reply to all rows, so that it is read and checked as any is. No row that was not asked about is scored."""
    asked = np.sort(np.concatenate([reply.rows for reply in replies]))
    table = in_order_of_rows(replies, stacked([reply.table for reply in replies if reply.table is not None]))
    every = np.arange(len(public))
    table = table[np.maximum(asked.searchsorted(every, "right") - 1, 0)]
    ids = {column.name.casefold(): column for column in public.id_columns}
    own_ids = [ids[name.casefold()].alias(name) for name in table.columns if name.casefold() in ids]
    return Reply(every, table.with_columns(own_ids), is_by_row=True)


def one_after_another(files: Sequence[Path], ids: Sequence[str], stem: Path) -> Path:
    """The predictions of several samples as one file, in which each id stands once for each."""
    if {file.suffix for file in files} == {".jsonl"}:
        (path := stem.with_suffix(".jsonl")).write_bytes(b"".join(file.read_bytes().rstrip() + b"\n" for file in files))
        return path
    tables = [read_table(file, f"its {file.name}", [VALUE, *ids]) for file in files]
    frames = [
        table.read(list(table.columns)).rename({**table.columns, KEY: next(iter(ids), "id")}, strict=False)
        for table in tables
    ]
    return saved_table(stacked(frames), stem.with_suffix(".csv"), tables[0].separator)


def saved_table(table: pl.DataFrame, path: Path, separator: str | None) -> Path:
    """A delimited file stays one, since its cells are text that is yet to be read."""
    if separator:
        table.write_csv(path, separator=separator)
    else:
        table.write_parquet(path := path.with_suffix(".parquet"))
    return path
