"""The data's rows, read once for all candidates: their ids, and the columns by which they are sliced."""

from pathlib import Path

import numpy as np
import polars as pl

from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import join_names

from .columns import Array, canonical_label, factorize, find_twins, loose_spelling, recode, sort_labels
from .ids import find_id_columns, read_row_ids
from .join import Index
from .readers import read_table
from .tables import KEY, Table


def read_data(path: Path, name: str, data: Data) -> Table:
    return read_table(
        path, name, [column for column in (*data.id_columns, data.label, *(data.features or ())) if column]
    )


class Dataset:
    def __init__(self, path: Path, name: str, spec: Data) -> None:
        self.path, self.spec = path, spec
        self.table = table = read_data(path, name, spec)
        keys = find_id_columns(table, spec.id_columns or ([KEY] if KEY in table.columns else []))
        if spec.label:
            table.need(spec.label)
        ids = read_row_ids(table, table.read(keys).get_columns()) if keys else None
        self.size = table.height() if ids is None else len(ids)
        if not self.size:
            raise EvidenceError(f"{table.name} has a header and no rows")
        self.index = None if ids is None else Index(table, ids)

    def label_column(self) -> pl.Series:
        if self.spec.label is None:
            raise EvidenceError("`data` names no `label` to compare the predictions with")
        return self.column(self.spec.label)

    def column(self, name: str) -> pl.Series:
        key = self.table.need(name)
        return self.table.read([key])[key]

    def groups(self, name: str) -> tuple[Array, list[str]]:
        """Each row's position among the column's values, and those values."""
        codes, names = factorize(self.table, self.column(name))
        labels = sort_labels(set(names.values()))
        self._refuse_twins(name, labels)
        return recode(codes, names, labels), labels

    def rows_where(self, conditions: dict[str, str]) -> Array:
        chosen = np.ones(self.size, bool)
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
        if twins := find_twins(values):
            raise EvidenceError(
                f"{self.table.name} spells {column} both `{twins[0]}` and `{twins[1]}`; keep one spelling"
            )
