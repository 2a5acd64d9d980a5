"""The rows that changed, with all that may be shown of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import JudgedScores, Rows, TruthRows
from pytest_evalcontract.verdict.changes import Example, Examples

from .cells import as_csv, as_text, format_value

_EXAMPLES = 20
_TEXT_LENGTH = 2000
_CELL_LENGTH = 300
_COLUMNS_SHOWN = 30


@dataclass(frozen=True)
class Listing:
    """Columns of text, with the worst row first."""

    own: Mapping[str, pl.Series]  # by the fields of `Example`
    columns: Sequence[pl.Series]  # the data's

    def edited(self, edit: Callable[[pl.Series], pl.Series]) -> "Listing":
        return Listing({name: edit(column) for name, column in self.own.items()}, list(map(edit, self.columns)))

    def csv(self) -> str:
        """A column of the data that has the name of one of ours is told apart by a prefix."""
        theirs = [each.alias(f"data.{each.name}") if each.name in self.own else each for each in self.columns]
        return as_csv([*(column.alias(name) for name, column in self.own.items()), *theirs])

    def examples(self, worse: int) -> Examples:
        """`worse`: how many rows got worse."""
        return Examples(rows=tuple(self._example(row) for row in range(min(worse, _EXAMPLES))))

    def _example(self, row: int) -> Example:
        own = {name: _cut(column[row], _TEXT_LENGTH) for name, column in self.own.items()}
        columns = [(each.name, _cut(each[row], _CELL_LENGTH)) for each in self.columns[:_COLUMNS_SHOWN]]
        return Example.model_validate(own | {"columns": columns})


def answers_at(runs: Sequence[Rows], positions: Array) -> pl.Series:
    """The answers to these rows of the data. Where seeds disagree, each different answer is given."""
    return _joined([_at(rows, positions).for_user()[1] for rows in runs])


def truth_at(rows: TruthRows, positions: Array) -> pl.Series:
    return _joined([_at(rows, positions).for_user()[0]])


def reasons_at(runs: Sequence[Rows], positions: Array) -> pl.Series | None:
    """None unless a judge scored them."""
    reasons = [own.reasons for rows in runs if isinstance(own := _at(rows, positions), JudgedScores)]
    return _joined(reasons) if reasons else None


def _at(rows: Rows, positions: Array) -> Rows:
    if rows.positions is None:
        return rows.take(positions)
    order = rows.positions.argsort(kind="stable")
    return rows.take(order[np.searchsorted(rows.positions, positions, sorter=order)])


def _joined(runs: Sequence[Array]) -> pl.Series:
    if len(runs) == 1 and runs[0].ndim == 1 and runs[0].dtype != object:
        return as_text(pl.Series(runs[0]))
    texts = (dict.fromkeys(map(format_value, values)) for values in zip(*runs, strict=True))
    return pl.Series([" | ".join(own) for own in texts], dtype=pl.String)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length] + " [...]"
