"""A stand-in for your model."""

import polars as pl


def predict(rows: pl.DataFrame) -> list[str]:
    """`rows` is the data without its label. Return one prediction a row."""
    return ["above" if y > x else "below" for x, y in rows.select("x", "y").iter_rows()]
