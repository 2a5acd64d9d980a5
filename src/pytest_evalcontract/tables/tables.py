"""The one shape that a table of any format is read into."""

import csv
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import polars as pl

from pytest_evalcontract.host.errors import ANY_COLUMN, EvidenceError, quoted, unpublished
from pytest_evalcontract.text.wording import suggest_name

KEY = "\0key"  # the column that holds the keys of a JSON object
ROW_NAMES = "__index_level_0__"  # what pandas calls an index that has no name
VALUE = "prediction"
LOGITS = "logits"
PROBABILITY = "proba_"
MARGIN = "decision_function_"
_INDEX_COLUMN = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")
_READ_ERRORS = (
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    ValueError,
    OverflowError,
    OSError,
    EOFError,
    MemoryError,
    csv.Error,
    zipfile.BadZipFile,
    zlib.error,
)


def fold_case(name: str) -> str:
    """Without the differences of letter case, width and accent encoding."""
    return unicodedata.normalize("NFKC", name).casefold()


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.LazyFrame
    columns: Mapping[str, str]  # the frame's name for each column, to its name in the file
    lines: pl.Series | None = None
    separator: str | None = None  # of a delimited file, in which every value is text
    named_index: str | None = None  # the column that the file declares to be its row names
    doubt: str = ""  # the end of a message about its columns or rows, if its header may be none
    omits_empty_rows: bool = False  # whether its format has no way to write a row with an empty answer
    nested: frozenset[str] = frozenset()  # the frame's columns of text that hold the file's lists and records, as JSON
    file_columns: Sequence[str] = ()  # the frame's names for those that hold paths, whatever `data.files` says

    on_repeats: ClassVar[str] = ""  # the end of a message about a repeated id

    @classmethod
    def of(cls, name: str, frame: pl.LazyFrame, lines: pl.Series | None = None) -> "Table":
        """The table of a frame whose columns have their own names."""
        names = frame.collect_schema().names()
        return cls(name, frame, {key: key.strip() for key in names if not is_index_name(key.strip())}, lines)

    @property
    def index(self) -> str | None:
        """The frame's name for the row names that pandas or R saved. Unless they have a name, they are no column."""
        return self.named_index or next(iter(self.unnamed), None)

    @cached_property
    def unnamed(self) -> list[str]:
        """The frame's names for what is no column: an index, also one that was read back and saved again."""
        return [key for key in self.frame.collect_schema() if key not in self.columns]

    @cached_property
    def _keys_by_folded_name(self) -> dict[str, list[str]]:
        keys: dict[str, list[str]] = {}
        for key, own in self.columns.items():
            keys.setdefault(fold_case(own), []).append(key)
        return keys

    def find(self, name: str) -> str | None:
        alike = self._keys_by_folded_name.get(fold_case(name), [])
        found = [key for key in alike if self.columns[key] == name] or alike
        if len(found) > 1:
            raise EvidenceError(f"{self.name}: {len(found)} columns are called `{name}`; keep one")
        return next(iter(found), None)

    def need(self, name: str) -> str:
        if (key := self.find(name)) is None:
            choice = suggest_name(name, self.columns.values())
            if self.doubt and choice:  # the names may be a row of the data
                choice = "; " + unpublished(choice.removeprefix("; "))
            if self.unnamed and self.frame.collect_schema()[self.unnamed[0]] == pl.String:
                choice += " (its index has no name; if that is the column, save it with `reset_index(names=...)`)"
            raise EvidenceError(f"{self.name}: there is no column `{name}`{choice}{self.doubt}")
        return key

    def read(self, keys: Sequence[str]) -> pl.DataFrame:
        with reporting_damage(self.name):
            return self.frame.select(pl.selectors.by_name(*dict.fromkeys(keys))).collect()

    def column(self, key: str) -> pl.Series:
        return self.read([key])[key]

    def height(self) -> int:
        with reporting_damage(self.name):
            return int(self.frame.select(pl.len()).collect().item())

    def without_padding(self, ids: Sequence[str]) -> "Table":
        """Without the rows that only fill up a shard. `ids`: the frame's names for the columns that identify a row."""
        return self

    def at(self, row: int) -> str:
        return f"{self.name}, row {row + 1:,}" if self.lines is None else f"{self.name}:{self.lines[int(row)]}"

    def at_item(self, row: int, key: str, item: int) -> str:
        """Where one item of the list in a cell is."""
        return self.at(row)


def is_index_name(name: str) -> bool:
    """Whether it is what pandas calls the index of a frame that it saves."""
    return _INDEX_COLUMN.fullmatch(name) is not None


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _READ_ERRORS as error:
        cause = str(error).strip().partition("\n")[0]
        raise EvidenceError(f"{name} cannot be read: {quoted(cause, ANY_COLUMN)}") from None
