"""What a report may show of the data: never a private column."""

from collections.abc import Collection
from functools import cached_property

import polars as pl

from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.tables import KEY, fold_case

from .cells import as_text
from .facets import Facet, facets_of

_MOST_COLUMNS = 100
_MOST_CELLS = 25_000_000  # read at once


class ShownData:
    def __init__(self, dataset: Dataset, spec: Data, results: Collection[str] = ()) -> None:
        """`spec` is the contract's. `results` are columns that tell how one arm did, and not what a row is."""
        self._dataset, self._spec = dataset, spec
        self._left_out = {fold_case(name) for name in (*results, *spec.private)}
        if len(spec.id_columns) == 1:
            self._left_out.add(fold_case(spec.id_columns[0]))

    @cached_property
    def _names(self) -> dict[str, str]:
        """By the frame's name for each."""
        columns = () if self._dataset.unknown_private else self._dataset.table.columns.items()
        shown = [(key, name) for key, name in columns if key != KEY and fold_case(name) not in self._left_out]
        return dict(shown[:_MOST_COLUMNS])

    @cached_property
    def _label(self) -> str | None:
        return self._dataset.table.find(self._spec.label) if self._spec.label else None

    def ids(self, positions: Array) -> pl.Series:
        """Rows are numbered where they have no id, or a private one."""
        index = self._dataset.index
        if index is None or self._dataset.has_private_id or any(map(self._dataset.is_private, self._spec.id_columns)):
            return "row " + (pl.Series(positions, dtype=pl.Int64) + 1).cast(pl.String)
        return as_text(index.ids.gather(positions))

    def truth(self, positions: Array) -> pl.Series | None:
        if self._label not in self._names:
            return None
        return as_text(self._read([str(self._label)], positions)[0])

    def other_columns(self, positions: Array) -> list[pl.Series]:
        keys = [key for key in self._names if key != self._label]
        return [as_text(column) for batch in self._batches(keys) for column in self._read(batch, positions)]

    def facets(self, positions: Array | None, *, has_classes: bool) -> list[Facet]:
        cluster = self._dataset.spec.cluster and self._dataset.table.find(self._dataset.spec.cluster)
        keys = [key for key in self._names if key != cluster]
        columns = (column for batch in self._batches(keys) for column in self._read(batch, positions))
        return facets_of(columns, self._names.get(self._label or "") if has_classes else None)

    @cached_property
    def _whole(self) -> pl.DataFrame | None:
        """All columns, if they can be read at once."""
        batches = self._batches(list(self._names))
        return self._dataset.table.read(batches[0]) if len(batches) == 1 else None

    def _batches(self, keys: list[str]) -> list[list[str]]:
        size = max(1, _MOST_CELLS // self._dataset.size)
        return [keys[start : start + size] for start in range(0, len(keys), size)]

    def _read(self, keys: list[str], positions: Array | None) -> list[pl.Series]:
        frame = (
            self._dataset.table.read(keys) if self._whole is None else self._whole.select(pl.selectors.by_name(keys))
        )
        frame = frame if positions is None else frame[positions]
        return [frame[key].alias(self._names[key]) for key in keys]
