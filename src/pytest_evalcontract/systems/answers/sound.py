"""Which stored answers are worth using again. A failure that was kept would keep a gate red for ever."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from pytest_evalcontract.tables.tables import VALUE, fold_case

from .journal import MS, Journal


def usual_tables(journals: Sequence[Journal]) -> list[list[pl.DataFrame]]:
    """Each journal's tables, less those with other columns than most answers have, such as an error's."""
    stored = [list(journal.tables()) for journal in journals]
    heights: Counter[frozenset[str]] = Counter()
    for table in (table for tables in stored for table in tables):
        heights[_columns(table)] += table.height
    usual = max(heights, key=heights.__getitem__, default=None)
    return [[table for table in tables if _columns(table) == usual] for tables in stored]


def _columns(table: pl.DataFrame) -> frozenset[str]:
    return frozenset(table.columns) - {MS}


def without_failures(answers: pl.DataFrame) -> pl.DataFrame:
    """A wrapper that swallows a server's error mostly returns `None` or NaN."""
    column = next((column for column in answers if fold_case(column.name) == VALUE), None)
    if column is None:
        return answers
    return answers.filter((column.fill_nan(None) if column.dtype.is_float() else column).is_not_null())
