"""The data's ids and labels, read once for all candidates."""

from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import join_names

from .columns import (
    Array,
    canonical_label,
    factorize,
    infer_type,
    is_blank,
    is_integer,
    loose_spelling,
    read_ids,
    read_numbers,
    recode,
    refuse_rows,
    sort_labels,
)
from .join import Index
from .tables import KEY, Table, read_table


def read_data(path: Path, name: str, data: Data) -> Table:
    return read_table(path, name, [column for column in (data.id, data.label, *(data.features or ())) if column])


def id_column(table: Table, name: str) -> str:
    return table.find(name) or (KEY if KEY in table.columns else table.need(name))


class Truth:
    """`task` is "text" where predictions are only judged, or there is no label to compare them with."""

    def __init__(self, path: Path, name: str, data: Data, *, judged: bool) -> None:
        self.path = path
        self.table = table = read_data(path, name, data)
        self.data = data
        ids = id_column(table, data.id) if data.id else table.find(KEY)
        label = data.label and table.need(data.label)
        frame = table.read([key for key in (ids, label) if key])
        self.rows = frame.height if ids or label else table.height()
        if not self.rows:
            raise EvidenceError(f"{table.name} has a header and no rows")
        self.index = Index(table, read_ids(table, frame[ids])) if ids else None
        self.task: str = "text"
        self.labels: list[str] = []
        self.values: Array = np.zeros(self.rows, np.uint8)
        if label and (data.task or not judged):
            self.task = data.task or (
                "regression" if _has_fractions(infer_type(table, frame[label])) else "classification"
            )
            self.values = (
                read_numbers(table, frame[label]) if self.task == "regression" else self._classes(frame[label])
            )

    def column(self, name: str) -> pl.Series:
        key = self.table.need(name)
        return self.table.read([key])[key]

    def groups(self, name: str) -> tuple[Array, list[str]]:
        codes, names = factorize(self.table, self.column(name))
        labels = sort_labels(set(names.values()))
        self._refuse_twins(name, labels)
        return recode(codes, names, labels), labels

    def rows_where(self, conditions: dict[str, str]) -> Array:
        chosen = np.ones(self.rows, bool)
        for name, wanted in conditions.items():
            column = self.column(name).cast(pl.String)
            values = {text: canonical_label(text) for text in column.drop_nulls().unique()}
            spellings = [text for text, value in values.items() if value == canonical_label(wanted)]
            if not spellings:
                found = join_names(column.drop_nulls().unique().sort())
                raise EvidenceError(f"no row of {self.table.name} has {name} = {wanted}; the column holds {found}")
            self._refuse_twins(
                name,
                sorted({v for v in values.values() if loose_spelling(v) == loose_spelling(canonical_label(wanted))}),
            )
            chosen &= column.is_in(spellings).fill_null(value=False).to_numpy()
        if not chosen.any():
            raise EvidenceError(f"no row of {self.table.name} meets all of `where`")
        return np.flatnonzero(chosen)

    def _refuse_twins(self, column: str, values: list[str]) -> None:
        if twins := _twins(values):
            raise EvidenceError(
                f"{self.table.name} spells {column} both `{twins[0]}` and `{twins[1]}`; keep one spelling"
            )

    @cached_property
    def positive(self) -> int | None:
        """The position of the positive class, if it is declared or goes without saying."""
        if self.data.positive is not None:
            if (label := canonical_label(self.data.positive)) not in self.labels:
                raise EvidenceError(f"`data.positive` is {label}, but the classes are {join_names(self.labels)}")
            return self.labels.index(label)
        usual = next((yes for no, yes in (("0", "1"), ("false", "true")) if set(self.labels) <= {no, yes}), None)
        return self.labels.index(usual) if usual and usual in self.labels else None

    def _classes(self, series: pl.Series) -> Array:
        codes, names = factorize(self.table, series)
        self.labels = [canonical_label(name) for name in self.data.classes or ()] or sort_labels(set(names.values()))
        if len(known := set(self.labels)) < len(self.labels):
            raise EvidenceError(f"`classes` names one class twice: {join_names(self.labels)}")
        if strays := [code for code, name in names.items() if name not in known]:
            refuse_rows(
                self.table, series, pl.Series(np.isin(codes, strays)), f"the classes are {join_names(self.labels)}"
            )
        if not self.data.classes and (doubt := _doubtful(self.labels)):
            suspects = [code for code, name in names.items() if name == doubt[0]]
            problem = f"{doubt[1]}; correct it or, if it is a class of its own, list `data.classes`"
            refuse_rows(self.table, series, pl.Series(np.isin(codes, suspects)), problem)
        return recode(codes, names, self.labels)


def _doubtful(labels: list[str]) -> tuple[str, str] | None:
    """A label that would quietly count as a class of its own, and why it does not look like one."""
    words = [label for label in labels if not is_integer(label) and label not in ("true", "false")]
    if 0 < len(words) < len(labels) and all(map(is_blank, words)):
        return words[0], "that looks like a missing value"
    return (twins[0], f"other rows spell it `{twins[1]}`") if (twins := _twins(labels)) else None


def _twins(labels: list[str]) -> tuple[str, str] | None:
    """Two spellings of one name."""
    seen: dict[str, str] = {}
    for label in reversed(labels):
        # Single letters are classes in both their cases in character recognition.
        if (other := seen.setdefault(loose_spelling(label), label)) != label and not (
            len(label) == 1 and label.isalpha()
        ):
            return label, other
    return None


def _has_fractions(series: pl.Series) -> bool:
    return series.dtype.is_float() and not (series == series.round()).all()
