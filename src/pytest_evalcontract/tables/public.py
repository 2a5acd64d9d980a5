"""What a system under test may see of the data."""

import hashlib
import json
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.strict_json import parse_json
from pytest_evalcontract.text.wording import join_names

from .columns import Array, infer_type, read_ids, read_numbers, refuse_rows
from .join import find_id_columns, read_row_ids
from .printed_values import parse_number_lists, with_objects
from .readers.reader import Writer
from .sample_files import SampleFiles
from .tables import KEY, Table

_MISSING = ["", "NA", "N/A", "NULL", "null"]
_FLAGS = {"true": True, "false": False}


def hidden_columns(data: Data) -> set[str]:
    return {name.casefold() for name in (*data.labels, data.runtime_kwargs, *data.private)}


class PublicRows:
    """The data without its label, its private columns and its per-sample arguments."""

    def __init__(self, table: Table, data: Data, files: SampleFiles | None = None) -> None:
        self._table, self._data = table, data
        self.files = files or SampleFiles(table, data, None)
        hidden = hidden_columns(data)
        self._ids = find_id_columns(table, data.id_columns)
        spelled = {name.casefold(): name for name in (*data.id_columns, *(data.features or ())) if name}
        self._all_names = {
            key: next(iter(data.id_columns), "id") if key == KEY else spelled.get(name.casefold(), name)
            for key, name in table.columns.items()
        }
        self._names = {
            key: name for key, name in self._all_names.items() if table.columns[key].casefold() not in hidden
        }
        if not self._names:
            raise EvidenceError(f"{table.name} has no public column to give to a system")
        for name in self._names.values():
            table.find(name)  # refuses a repeated name
        self._raw = table.read([*self._names, *self._ids])
        if not self._raw.height:
            raise EvidenceError(f"{table.name} has a header and no rows")

    def __len__(self) -> int:
        return self._raw.height

    @cached_property
    def ids(self) -> pl.Series | None:
        """What the rows are joined by."""
        return read_row_ids(self._table, [self._raw[key] for key in self._ids]) if self._ids else None

    @cached_property
    def id_columns(self) -> list[pl.Series]:
        """The ids as a system is given them, unless they are private, and as its answers are saved with them."""
        return [self._id_column(key).alias(self._all_names[key]) for key in self._ids]

    @property
    def hides_ids(self) -> bool:
        return any(key not in self._names for key in self._ids)

    def _id_column(self, key: str) -> pl.Series:
        """One of several is often a feature as well, so it is typed like one, unless that would respell it."""
        ids = read_ids(self._table, self._raw[key])
        if len(self._ids) == 1:
            return ids
        typed = infer_type(self._table, self._raw[key])
        return typed if read_ids(self._table, typed).cast(pl.String).equals(ids.cast(pl.String)) else ids

    @cached_property
    def frame(self) -> pl.DataFrame:
        return pl.DataFrame(
            [
                self.id_columns[self._ids.index(key)]
                if key in self._ids
                else infer_type(self._table, self._raw[key]).alias(name)
                for key, name in self._names.items()
            ]
        )

    @cached_property
    def nested(self) -> list[str]:
        """The columns of `frame` that hold the file's lists and records as text."""
        return [name for key, name in self._names.items() if key in self._table.nested and key not in self._ids]

    @property
    def file_columns(self) -> list[str]:
        """The frame's names for those columns of files that are not hidden."""
        return [key for key in self.files.columns if key in self._names]

    @cached_property
    def given(self) -> pl.DataFrame:
        """As a system gets them, with absolute paths."""
        return self._with_paths(self.frame)

    def _with_paths(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(self.files.paths(key).alias(self._names[key]) for key in self._files_in(frame))

    def with_contents_of_files(self, frame: pl.DataFrame) -> pl.DataFrame:
        """All rows, with what their files hold in place of where they lie."""
        return frame.with_columns(self.files.contents(key).alias(self._names[key]) for key in self._files_in(frame))

    def _files_in(self, frame: pl.DataFrame) -> list[str]:
        return [key for key in self.file_columns if self._names[key] in frame]

    def with_ids_as_written(self, answers: pl.DataFrame) -> pl.DataFrame:
        """A system that was given absolute paths as ids may answer with those."""
        for key in set(self._files_in(answers)).intersection(self._ids):
            paths, name = self.files.paths(key), self._names[key]
            answers = answers.with_columns(
                answers[name].cast(pl.String).replace(paths, self.frame[name].cast(pl.String))
            )
        return answers

    @cached_property
    def sha256(self) -> str:
        """Of the cells as written, their files and the per-sample arguments. Another version of polars may differ."""
        files = self.files.digest(self.file_columns) if self.file_columns else None
        described = repr([list(self._names.values()), self._raw.dtypes, self._table.separator, self.arguments, files])
        return hashlib.sha256(described.encode() + self._raw.hash_rows().to_numpy().tobytes()).hexdigest()

    def shows_as_much_as(self, earlier: "PublicRows") -> bool:
        """Whether it has the earlier rows with all that they held. A column may have been added."""
        if len(self) != len(earlier) or not set(earlier.frame.columns) <= set(self.frame.columns):
            return False
        now, then = (np.arange(len(rows)) if rows.ids is None else rows.ids.arg_sort() for rows in (self, earlier))
        if earlier.arguments and [self.arguments[row : row + 1] for row in now] != [
            earlier.arguments[row : row + 1] for row in then
        ]:
            return False
        return all(self.frame[column.name].gather(now).equals(column.gather(then)) for column in earlier.frame)

    @cached_property
    def arguments(self) -> list[dict[str, Any]]:
        """Each row's per-sample arguments; no entry at all if the data has no such column."""
        table, name = self._table, self._data.runtime_kwargs
        key = table.need(name) if "runtime_kwargs" in self._data.model_fields_set else table.find(name)
        parsed = []
        for row, value in enumerate(table.read([key])[key].to_list() if key else ()):
            try:
                value = parse_json(value.strip() or "{}") if isinstance(value, str) else value or {}
            except json.JSONDecodeError:
                value = None
            if not isinstance(value, dict):
                raise EvidenceError(f'{table.at(row)}: `{name}` must be a JSON object such as {{"strength": 2}}')
            parsed.append({key: item for key, item in value.items() if item is not None})
        return parsed

    @cached_property
    def argument_names(self) -> set[str]:
        return {name for row in self.arguments for name in row}

    def row_kwargs(self, candidate: Candidate) -> dict[str, list[Any]]:
        if candidate.row_kwargs and self._data.runtime_kwargs.casefold() in map(str.casefold, self._data.private):
            raise EvidenceError(f"`row_kwargs` would pass on `{self._data.runtime_kwargs}`, which is `private`")
        if twice := sorted(self.argument_names & candidate.kwargs.keys()):
            raise EvidenceError(f"`{twice[0]}` is given both per row and in `kwargs`; keep one")
        if unknown := [name for name in candidate.row_kwargs if name not in self.argument_names]:
            known = join_names(sorted(self.argument_names)) or "nothing"
            raise EvidenceError(f"`row_kwargs` lists `{unknown[0]}`, but `{self._data.runtime_kwargs}` holds {known}")
        return {name: [row.get(name) for row in self.arguments] for name in candidate.row_kwargs}

    def as_json(self, frame: pl.DataFrame) -> list[dict[str, Any]]:
        """The rows without their ids, so that equal content has one entry in a cache."""
        names = [column.name for column in self.id_columns if column.name in frame]
        content = frame.drop(pl.selectors.by_name(*names)) if 0 < len(names) < frame.width else frame
        return list(json.loads(content.write_json()))

    def as_given(self, candidate: Candidate, writer: Writer | None = None) -> pl.DataFrame:
        """The rows with the per-sample arguments that it takes: for a `command`, as that writer is to write them."""
        frame = self._as_written() if writer and not writer.holds_objects else self.given
        frame = with_objects(frame, self.nested) if writer and writer.holds_objects else frame
        if not (taken := self.row_kwargs(candidate)):
            return frame
        name, arguments = self._data.runtime_kwargs, [{k: row[k] for k in taken if k in row} for row in self.arguments]
        if writer and writer.holds_objects:
            return frame.with_columns(pl.Series(name, arguments, dtype=pl.Object))
        return frame.with_columns(pl.Series(name, [json.dumps(row) for row in arguments]))

    def take(self, rows: Array | None) -> "PublicRows":
        """Some of the rows, each column with the type that it has in all of them. None stands for all."""
        is_all = rows is None or (len(rows) == len(self) and bool((np.diff(rows) > 0).all()))
        return self if rows is None or is_all else _SomeRows(self, rows)

    def _as_written(self) -> pl.DataFrame:
        """The rows with a delimited file's numbers spelled as they are there: `1.10` may be a version."""
        if self._table.separator is None:
            return self.given
        texts = (
            self._raw[key].str.strip_chars().replace("", None).alias(name)
            for key, name in self._names.items()
            if self.given[name].dtype.is_numeric()
        )
        # A decimal comma still becomes a point, which every program reads.
        return self.given.with_columns(text for text in texts if not text.str.contains(",", literal=True).any())

    @cached_property
    def features(self) -> tuple[pl.DataFrame, str | None]:
        """The columns that a model is run on, and what to say to a model that takes only finite numbers."""
        listed_keys = [self._table.need(name) for name in self._data.features or ()]
        keys = listed_keys or [key for key in self._names if key not in self._ids]
        if not keys or not set(keys) <= self._names.keys():
            raise EvidenceError(f"{self._table.name} has no public feature columns to run the model on")
        columns = [_as_feature(self._table, self._raw[key]) for key in keys]
        frame = self._with_paths(pl.DataFrame([column.alias(self._names[column.name]) for column in columns]))
        try:
            for column in sorted(columns, key=lambda column: column.dtype.is_numeric()):  # text is the graver fault
                _require_numbers(self._table, column)
        except EvidenceError as error:
            return frame, f"{error}. List the model's columns in `data.features`, or use `predict`"
        return frame, None


class _SomeRows(PublicRows):
    def __init__(self, every: PublicRows, rows: Array) -> None:
        self._every, self._rows = every, rows
        self._table, self._data, self._ids, self._names = every._table, every._data, every._ids, every._names

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def ids(self) -> pl.Series | None:
        return None if self._every.ids is None else self._every.ids.gather(self._rows)

    @cached_property
    def id_columns(self) -> list[pl.Series]:
        return [column.gather(self._rows) for column in self._every.id_columns]

    @cached_property
    def frame(self) -> pl.DataFrame:
        return self._every.frame[self._rows]

    @cached_property
    def given(self) -> pl.DataFrame:
        return self._every.given[self._rows]

    @cached_property
    def arguments(self) -> list[dict[str, Any]]:
        return [self._every.arguments[row] for row in self._rows] if self._every.arguments else []

    @cached_property
    def argument_names(self) -> set[str]:
        return self._every.argument_names

    @cached_property
    def features(self) -> tuple[pl.DataFrame, str | None]:
        frame, fault = self._every.features
        return frame[self._rows], fault

    def _as_written(self) -> pl.DataFrame:
        return self._every._as_written()[self._rows]


def _as_feature(table: Table, column: pl.Series) -> pl.Series:
    if table.separator is not None:
        column = _as_delimited_feature(table, column)
    if column.dtype == pl.Categorical:  # sorted, as pandas numbers them, and the same in every batch
        return column.cast(pl.String).cast(pl.Enum(column.unique().drop_nulls().cast(pl.String).sort()))
    if column.dtype == pl.List and (lengths := column.list.len().unique()).len() == 1 and lengths[0]:
        return column.list.to_array(lengths[0])
    return column


def _as_delimited_feature(table: Table, column: pl.Series) -> pl.Series:
    """Numbers or flags, if all cells are those or missing. Among texts, `NA` is a text."""
    text = column.str.strip_chars()
    cells = text.replace(_MISSING, [None] * len(_MISSING))
    if (numbers := infer_type(table, cells)).dtype != pl.String:
        return numbers
    if (flags := cells.str.to_lowercase()).drop_nulls().is_in(list(_FLAGS)).all():
        return flags.replace_strict(_FLAGS, return_dtype=pl.Boolean)
    lists = parse_number_lists(column)
    if lists is None or lists.explode().has_nulls():
        return column.replace("", None)
    return lists if text.str.contains(r"[.eEnN]").any() else lists.cast(pl.List(pl.Int64))


def _require_numbers(table: Table, column: pl.Series) -> None:
    if column.dtype == pl.List:
        lengths = column.list.len().fill_null(0)
        refuse_rows(table, column, (lengths != lengths[0]) | (lengths == 0), "every row needs a list of one length")
    if not column.dtype.is_nested():
        read_numbers(table, column)
