"""All that one call returned, as plain values by name. This runs beside the model, perhaps in a worker."""

import dataclasses
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.host import gpu
from pytest_evalcontract.systems.results import plain_value

ONLY_OUTPUT = "outputs"


def named_outputs(result: Any, rows: int, *, is_list_of_rows: bool = False) -> dict[str, Any]:
    """Each value is an array, or a list with an entry for each row.

    `is_list_of_rows`: a list as long as the batch holds the rows, as from `predict`, and not several outputs.
    """
    if is_list_of_rows and isinstance(result, list) and len(result) == rows:
        return dict(_of_rows("", [_copied(row) for row in result]))
    return dict(_leaves("", result, rows))


def _leaves(name: str, value: Any, rows: int) -> Iterator[tuple[str, Any]]:
    if value is None:
        return
    if (parts := _parts(value, rows)) is not None:
        for key, part in parts.items():
            yield from _leaves(_joined(name, key), part, rows)
        return
    plain = _copied(value)
    if isinstance(plain, pl.DataFrame):
        yield from _leaves(name, plain.to_dict(), rows)
    elif isinstance(plain, list | pl.Series):
        yield from _of_rows(name, plain if isinstance(plain, list) else plain.to_list())
    else:
        yield name or ONLY_OUTPUT, np.asarray(plain)


def _parts(value: Any, rows: int) -> Mapping[Any, Any] | None:
    """Those of a value that holds several outputs, each for the whole batch."""
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if isinstance(value, list | tuple):
        are_outputs = any(_is_for_batch(part, rows) for part in value)
        return {f"output_{place}": part for place, part in enumerate(value)} if are_outputs else None
    if hasattr(value, "logits") and not hasattr(value, "shape"):
        return {"logits": value.logits}
    return None


def _is_for_batch(value: Any, rows: int) -> bool:
    if hasattr(value, "shape"):
        return tuple(value.shape[:1]) == (rows,)
    return isinstance(value, list | tuple) and _parts(value, rows) is not None


def _of_rows(name: str, rows: list[Any]) -> Iterator[tuple[str, Any]]:
    """Records give one output for each key."""
    if rows and all(isinstance(row, Mapping) for row in rows):
        for key in dict.fromkeys(key for row in rows for key in row):
            yield from _of_rows(_joined(name, key), [row.get(key) for row in rows])
    else:
        yield name or ONLY_OUTPUT, rows


def _joined(name: str, key: object) -> str:
    return f"{name}.{key}" if name else str(key)


def _copied(value: Any) -> Any:
    """A tensor keeps its precision, since `ulp` counts steps of it. NumPy has no bfloat16, which float32 holds."""
    if "torch" in sys.modules and gpu.torch().is_tensor(value):
        tensor = value.detach().cpu()
        return (tensor.float() if tensor.dtype == gpu.torch().bfloat16 else tensor).numpy().copy()
    return plain_value(value)
