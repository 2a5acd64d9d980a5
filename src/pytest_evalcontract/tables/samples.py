"""A table that holds several answers to each row, as one table for each sample."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Doubt, Note, Remark
from pytest_evalcontract.host.errors import EvidenceError

from .columns import Array, refuse_rows
from .join import read_row_ids
from .rows import Rows
from .tables import Table


@dataclass(frozen=True, kw_only=True)
class _Sample(Table):
    whole: Table
    rows: Array
    columns_read: dict[str, pl.Series]  # of the whole, which all its samples share

    def read(self, keys: Sequence[str]) -> pl.DataFrame:
        if lacking := [key for key in keys if key not in self.columns_read]:
            self.columns_read.update(self.whole.read(lacking).to_dict())
        return pl.DataFrame({key: self.columns_read[key].gather(self.rows) for key in keys})

    def height(self) -> int:
        return len(self.rows)

    def at(self, row: int) -> str:
        return self.whole.at(int(self.rows[row]))


def split_samples(table: Table, ids: Sequence[str], samples: int) -> list[Table]:
    """The first holds each id's first answer, and so on. Without ids, the samples follow each other whole.

    `ids`: the frame's names for their columns. A repeat that only pads a shard cannot be told from an equal answer, so
    it is left out only where there is one sample.
    """
    if samples == 1:
        return [table.without_padding(ids)]
    if not (height := table.height()):
        return [table]
    if ids:
        turns = _turns(table, read_row_ids(table, table.read(ids).get_columns()), samples)
    elif height % samples:
        raise EvidenceError(f"{table.name} has {height:,} rows, which are not {samples:,} samples of each")
    else:
        turns = np.arange(height) // (height // samples)
    own = {field.name: getattr(table, field.name) for field in fields(Table)}
    columns_read: dict[str, pl.Series] = {}
    return [
        _Sample(**own, whole=table, rows=rows, columns_read=columns_read)
        for rows in np.split(turns.argsort(kind="stable"), samples)
    ]


def _turns(table: Table, ids: pl.Series, samples: int) -> Array:
    counted = pl.DataFrame({"id": ids}).select(count=pl.len().over("id"), turn=pl.int_range(pl.len()).over("id"))
    if (is_odd := counted["count"] != samples).any():
        count = counted["count"].filter(is_odd)[0]
        named = replace(table, columns={ids.name: ids.name, **table.columns})  # an id of several columns is none
        problem = f"with `samples: {samples}` each id must stand {samples:,} times, and that one stands {count:,}"
        refuse_rows(named, ids, is_odd & (counted["turn"] == 0), problem, is_id=True)
    return counted["turn"].to_numpy()


def pooled(samples: Sequence[Rows]) -> Rows:
    """The same rows from each sample, as one. A row's answers stand together, each with that row's position."""
    if len(samples) == 1:
        return samples[0]
    first = reduce(lambda widest, other: widest.aligned_with(other)[0], samples)
    aligned = [first.aligned_with(other)[1] for other in samples]
    columns = {name: [getattr(rows, name) for rows in aligned] for name in (*first.PREDICTED, *first.GIVEN)}
    positions = np.arange(len(first)) if first.positions is None else first.positions
    joined: dict[str, Any] = {name: _interleaved(parts) for name, parts in columns.items()}
    return replace(first, positions=positions.repeat(len(samples)), remarks=_pooled_remarks(samples), **joined)


def _interleaved(parts: Sequence[Array | None]) -> Array | None:
    present = [part for part in parts if part is not None]
    return np.stack(present, axis=1).reshape(-1, *present[0].shape[1:]) if len(present) == len(parts) else None


def _pooled_remarks(samples: Sequence[Rows]) -> tuple[Remark, ...]:
    """Each sample would say much the same, so the notes are those of the one with the most broken answers."""
    notes = [[remark for remark in rows.remarks if isinstance(remark, Note)] for rows in samples]
    shares = [max((note.broken_share for note in own), default=0.0) for own in notes]
    worst = max(range(len(samples)), key=lambda place: (shares[place], len(notes[place])))
    scale = sum(shares) / len(shares) / shares[worst] if shares[worst] else 0.0
    doubts = {remark.assumption: remark for rows in samples for remark in rows.remarks if isinstance(remark, Doubt)}
    return (
        *doubts.values(),
        *(Note(f"in sample {worst + 1}, {note.message}", note.broken_share * scale) for note in notes[worst]),
    )
