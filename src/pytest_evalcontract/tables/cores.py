"""Work on millions of rows, spread over the machine's cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

PIECE = 2**18  # rows: a temporary array of millions costs more to get from the system than to fill


def on_all_cores(series: pl.Series, expression: pl.Expr) -> pl.Series:
    """An expression's values, in which `pl.first()` is the series. The series' own methods use a single core."""
    return series.to_frame().lazy().select(expression).collect(engine="streaming").to_series()


def for_each_piece(work: Callable[[slice], None], length: int) -> None:
    """Threads suffice, because numpy lets other threads run while it indexes an array."""
    if length <= PIECE:
        work(slice(0, length))
        return
    pieces = [slice(start, min(start + PIECE, length)) for start in range(0, length, PIECE)]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        list(pool.map(work, pieces))  # raises what any piece raised


def gather(values: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
    """`values[rows]`, where `rows` are row numbers."""
    if len(rows) <= PIECE or values.dtype == object:  # threads cannot copy Python objects side by side
        return np.asarray(values[rows])
    gathered = np.empty((len(rows), *values.shape[1:]), values.dtype)

    def fill(piece: slice) -> None:
        gathered[piece] = values[rows[piece]]

    for_each_piece(fill, len(rows))
    return gathered
