"""The one shape that a table of any format is read into."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import suggest_name

KEY = "\0key"  # the column that holds the keys of a JSON object
VALUE = "prediction"
LOGITS = "logits"
PROBABILITY = "proba_"
_INDEX_COLUMN = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")
_READ_ERRORS = (
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    ValueError,
    OverflowError,
    OSError,
    EOFError,
    csv.Error,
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

    @classmethod
    def of(cls, name: str, frame: pl.LazyFrame, lines: pl.Series | None = None) -> "Table":
        """The table of a frame whose columns have their own names."""
        names = frame.collect_schema().names()
        return cls(name, frame, {key: key.strip() for key in names if not is_index_name(key.strip())}, lines)

    @property
    def index(self) -> str | None:
        """The frame's name for a pandas index, which is not among the columns."""
        first = (key for key in self.frame.collect_schema() if key not in self.columns)
        return next(first, None)

    def find(self, name: str) -> str | None:
        exact = [key for key, own in self.columns.items() if own == name]
        found = exact or [key for key, own in self.columns.items() if fold_case(own) == fold_case(name)]
        if len(found) > 1:
            raise EvidenceError(f"{self.name}: {len(found)} columns are called `{name}`; keep one")
        return next(iter(found), None)

    def need(self, name: str) -> str:
        if (key := self.find(name)) is None:
            raise EvidenceError(f"{self.name}: there is no column `{name}`{suggest_name(name, self.columns.values())}")
        return key

    def read(self, keys: Sequence[str]) -> pl.DataFrame:
        with reporting_damage(self.name):
            return self.frame.select(pl.selectors.by_name(*dict.fromkeys(keys))).collect()

    def height(self) -> int:
        with reporting_damage(self.name):
            return int(self.frame.select(pl.len()).collect().item())

    def at(self, row: int) -> str:
        return f"{self.name}, row {row + 1:,}" if self.lines is None else f"{self.name}:{self.lines[int(row)]}"


def is_index_name(name: str) -> bool:
    """Whether it is what pandas calls the index of a frame that it saves."""
    return _INDEX_COLUMN.fullmatch(name) is not None


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _READ_ERRORS as error:
        cause = str(error).strip().partition("\n")[0]
        raise EvidenceError(f"{name} cannot be read: {cause}") from None
