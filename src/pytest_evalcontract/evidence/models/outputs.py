"""What a system returned or wrote, as a file of predictions."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from pytest_evalcontract.evidence.data.frames import frame_of, series_of
from pytest_evalcontract.evidence.data.tables import LOGITS, PROBABILITY, VALUE
from pytest_evalcontract.host.errors import EvidenceError

from .batches import Output


def write_outputs(
    outputs: Sequence[Output], sizes: Sequence[int], ids: pl.Series | None, stem: Path, *, free: bool
) -> Path:
    """`free`: an outside evaluator reads the file, so one mapping may be any document."""
    first = outputs[0].values
    if isinstance(first, Mapping) and not _is_columns(first):
        document = {str(key): value for output in outputs for key, value in output.values.items()}
        if len(document) < sum(len(output.values) for output in outputs):
            raise EvidenceError("two batches gave the same key" + ("; remove `batch_size`" if free else ""))
        (path := stem.with_suffix(".json")).write_text(json.dumps(document, default=lambda value: value.tolist()))
        return path
    frames = [_frame(output) for output in outputs]
    frame = pl.concat(frames, how="vertical_relaxed")
    if ids is None or not any(name.casefold() == ids.name.casefold() for name in frame.columns):
        for part, size in zip(frames, sizes, strict=True):
            if part.height != size:
                raise EvidenceError(f"it gave {part.height:,} predictions for {size:,} rows")
        frame = frame if ids is None else frame.insert_column(0, ids)
    if free:
        frame.write_ndjson(path := stem.with_suffix(".jsonl"))
    else:
        frame.write_parquet(path := stem.with_suffix(".parquet"))
    return path


def _is_columns(mapping: Mapping[object, object]) -> bool:
    return any(key == VALUE or str(key).startswith(PROBABILITY) for key in mapping)


def _frame(output: Output) -> pl.DataFrame:
    values = output.values
    if isinstance(values, pl.LazyFrame | pl.DataFrame):
        return values.lazy().collect()
    if isinstance(values, pl.Series):
        return values.alias(VALUE).to_frame()
    if isinstance(values, Mapping):
        return pl.DataFrame([series_of(str(name), column) for name, column in values.items()])
    if isinstance(values, np.ndarray) and values.ndim:
        return series_of(LOGITS if output.logits and values.shape[1:] > (1,) else VALUE, values).to_frame()
    if isinstance(values, list | tuple):
        return frame_of(values)
    raise EvidenceError(f"it gave {repr(values)[:80]}; return one prediction a row, as a list, an array or a frame")
