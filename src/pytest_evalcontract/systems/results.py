"""What one call of a model returned, as plain values that need neither torch nor the candidate's code to read."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from pytest_evalcontract.host import gpu
from pytest_evalcontract.host.errors import EvidenceError, unpublished

_SCALARS = {bool, int, float, str, bytes, type(None)}
CLASS_SHARES = "probabilities by place"  # beside labels, a row of probabilities whose classes are not named
IndexLevel = tuple[str | None, list[Any]]  # its name and its values


@dataclass(frozen=True)
class Output:
    """What a system gave for one batch."""

    values: Any
    logits: bool = False  # whether the system itself says so, by its kind or by that name
    index: tuple[IndexLevel, ...] = ()  # of a pandas object, unless it only counts the rows


def output_of(result: Any, *, forward: bool) -> Output:
    """`forward`: the result is a torch module's own, not that of a `predict` function."""
    if isinstance(result, Mapping) and "logits" in result:
        return Output(plain_value(result["logits"]), logits=True)
    if hasattr(result, "logits") and not _is_from("pandas", result):
        return Output(plain_value(result.logits), logits=True)
    if forward and isinstance(result, Mapping) and "prediction" not in result:
        raise EvidenceError(
            f"the model gave {', '.join(f'`{key}`' for key in result)} but no `logits`; "
            "add a `predict` function that picks out the predictions"
        )
    if forward and isinstance(result, tuple):
        result = result[0]
    values = plain_value(result)
    if isinstance(values, str) and not isinstance(result, str | Enum):
        given = unpublished(repr(result)[:80])
        raise EvidenceError(f"it gave {given}; return one prediction a row, as a list, an array or a frame")
    return Output(values, forward, index_of(result))


def first_output(result: Any) -> Any:
    """An ONNX session gives a list of all the graph's outputs, each for the whole batch."""
    is_list_of_outputs = isinstance(result, list | tuple) and result and getattr(result[0], "ndim", 0) == 2
    return result[0] if is_list_of_outputs and (len(result) == 1 or len(result[0]) > 1) else result


def classifier_output(predictions: Any, classes: Any, probabilities: Any) -> Output:
    """The answers of a model with scikit-learn's `predict`, `classes_` and `predict_proba`."""
    shares = np.array(probabilities, dtype=float)
    if shares.shape[1:] != (len(classes),):
        raise EvidenceError(
            f"`predict_proba` gave the shape {shares.shape}, but `classes_` lists {len(classes)} classes; "
            "it must give a row of probabilities for each row"
        )
    columns = {f"proba_{label}": share for label, share in zip(plain_value(classes), shares.T, strict=True)}
    return Output({"prediction": plain_value(predictions)} | columns, index=index_of(predictions))


def margin_output(predictions: Any, classes: Any, margins: Any) -> Output:
    """The same for one with a `decision_function`. Of two classes, that gives only the second's."""
    scores = np.array(margins, dtype=float)
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    if scores.shape[1:] != (len(classes),):
        return output_of(predictions, forward=False)
    columns = {f"decision_function_{label}": own for label, own in zip(plain_value(classes), scores.T, strict=True)}
    return Output({"prediction": plain_value(predictions)} | columns, index=index_of(predictions))


def index_of(result: Any) -> tuple[IndexLevel, ...]:
    if isinstance(result, Mapping):
        result = result.get("prediction")
    if not (_is_from("pandas", result) and hasattr(result, "index")):
        return ()
    index = result.index
    if list(index.names) == [None] and index.tolist() == list(range(len(index))):
        return ()
    return tuple(
        (None if name is None else str(name), plain_value(index.get_level_values(level)))
        for level, name in enumerate(index.names)
    )


def plain_value(value: Any) -> Any:
    """Always a copy, since a model may write its next answer into the same buffer."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Enum):
        return plain_value(value.value)
    if isinstance(value, Mapping):
        return {_plain_key(key): plain_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | Iterator):
        items = list(value)
        return items if set(map(type, items)) <= _SCALARS else [_plain_item(item) for item in items]
    return _plain_from_library(value)


def _plain_key(key: Any) -> Any:
    return str(key) if isinstance(key, tuple) else _plain_item(key)


def _plain_item(item: Any) -> Any:
    plain = plain_value(item)
    return plain.tolist() if isinstance(plain, np.ndarray) else plain


def _plain_from_library(value: Any) -> Any:
    if "torch" in sys.modules and gpu.torch().is_tensor(value):
        tensor = value.detach().cpu()
        return (tensor.double() if tensor.is_floating_point() else tensor).numpy().copy()
    if _is_from("polars", value):
        return value.collect() if hasattr(value, "collect") else value
    if _is_from("pandas", value) and hasattr(value, "ndim"):
        return plain_value(value.to_dict("records") if value.ndim == 2 else value.tolist())
    if hasattr(value, "to_pylist"):  # Arrow
        return plain_value(value.to_pylist())
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "__array__"):
        return _plain_array(value)
    return _plain_object(value)


def _plain_array(value: Any) -> Any:
    if isinstance(value, np.ma.MaskedArray):
        return value.tolist()  # what is masked becomes a missing value, and not the number under the mask
    array = np.asarray(value)
    return plain_value(array.tolist()) if array.dtype == object else array.copy()


def _plain_object(value: Any) -> Any:
    if type(value).__module__.partition(".")[0] in sys.stdlib_module_names:
        return value
    if _is_from("pandas", value) and str(value) in ("<NA>", "NaT"):
        return None
    if hasattr(value, "model_dump"):  # pydantic, in which the SDKs of language models give their replies
        return plain_value(value.model_dump(mode="json"))
    return next((kind(value) for kind in (int, float) if isinstance(value, kind)), str(value))


def _is_from(library: str, value: Any) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(value).__mro__)
