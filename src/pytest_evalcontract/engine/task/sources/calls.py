"""A candidate's `predict` under `concurrency`: its outputs in the rows' order, and the time of each row's call."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from pytest_evalcontract.contract.task.schema import CALL_MS
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.systems.batches import Batch
from pytest_evalcontract.systems.model_host import ModelHost
from pytest_evalcontract.systems.results import Output
from pytest_evalcontract.tables.public import PublicRows
from pytest_evalcontract.text.wording import join_names


def call_concurrently(
    host: ModelHost, batches: Sequence[Batch], public: PublicRows, advance: Callable[[int], None]
) -> tuple[list[Output], list[float]]:
    """Each batch's output and milliseconds. Raises at the first call that fails."""
    ended: dict[int, tuple[Output, float]] = {}
    host.start_calls(batches)
    while len(ended) < len(batches):
        for call in host.ended_calls():
            size = len(batches[call.batch].rows)
            if call.output is None:
                rows = _name_rows(public, call.batch * len(batches[0].rows), size)
                raise EvidenceError(f"the call for {rows} failed: {call.failure}")
            ended[call.batch] = call.output, call.ms
            advance(size)
    in_order = [ended[number] for number in range(len(batches))]
    return [output for output, _ in in_order], [ms for _, ms in in_order]


def write_call_times(times: Sequence[float], sizes: Sequence[int], public: PublicRows, folder: Path) -> Path:
    """The times stand apart from the predictions, whose columns and digest must not depend on `concurrency`."""
    path = folder / "calls.parquet"
    pl.DataFrame([*public.id_columns, pl.Series(CALL_MS, np.repeat(times, sizes))]).write_parquet(path)
    return path


def _name_rows(public: PublicRows, start: int, size: int) -> str:
    rows = f"row {start + 1:,}" if size == 1 else f"rows {start + 1:,} to {start + size:,}"
    return (
        rows
        if public.ids is None or public.hides_ids
        else f"{rows} (id {join_names(public.ids.slice(start, size), 3)})"
    )
