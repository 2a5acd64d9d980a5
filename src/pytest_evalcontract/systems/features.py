"""The data's feature columns, in the form that each kind of model takes."""

import inspect
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from pytest_evalcontract.host import gpu
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import join_names

_EXACT_INTEGERS = 2**53  # from here on, floats skip some
# Where scikit-learn, XGBoost, LightGBM and CatBoost keep the names of the columns that a model was fitted on.
_FITTED_NAMES = ("feature_names_in_", "feature_names", "feature_name", "feature_names_")
_MADE_UP_NAME = re.compile(r"(Column_|f)?\d+")  # what they call the columns of a bare array

_MISSING_TO_PANDAS = {
    *("NA", "N/A", "n/a", "<NA>", "#NA", "#N/A", "#N/A N/A", "None", "NULL", "null"),
    *("NaN", "-NaN", "nan", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
}


@dataclass(frozen=True)
class Features:
    """Some rows of each column, in the type that the file holds. They are arrays, so a worker needs no polars."""

    columns: Mapping[str, Any]
    categories: Mapping[str, list[str]] = field(default_factory=dict)  # of each categorical column, in all rows
    fault: str | None = None  # names a cell that is not a finite number

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def matrix(self, *, allows_gaps: bool = False) -> Any:
        """The columns side by side. Always a copy, since a model may scale its input in place."""
        if self.fault and not allows_gaps:
            raise EvidenceError(self.fault)
        columns = list(self.columns.values())
        try:
            matrix = np.column_stack([column.astype(float) for column in columns])
        except (TypeError, ValueError):
            raise EvidenceError(str(self.fault)) from None
        are_integers = len({column.dtype for column in columns}) == 1 and columns[0].dtype.kind in "iu"
        return np.column_stack(columns) if are_integers and abs(matrix).max() >= _EXACT_INTEGERS else matrix

    def find(self, names: Iterable[str]) -> dict[str, str]:
        """The column for each of these names that has one. LightGBM and skl2onnx write `_` for a space or a sign."""
        loose = {_loosely(name): name for name in self.columns}
        found = {name: name if name in self.columns else loose.get(_loosely(name)) for name in names}
        return {name: column for name, column in found.items() if column is not None}


def _loosely(name: str) -> str:
    return re.sub(r"\W", "_", name)


def for_module(module: Any, features: Features) -> Any:
    torch = gpu.torch()
    real = next((weight.dtype for weight in module.parameters() if weight.is_floating_point()), torch.float32)
    if _go_in_by_name(module, features):
        kinds = {"f": real, "b": torch.bool}
        return {
            name: torch.tensor(column, dtype=kinds.get(column.dtype.kind, torch.int64))
            for name, column in features.columns.items()
        }
    matrix = features.matrix()
    first = next((part for part in module.modules() if list(part.parameters(False))), None)
    # A tabular model may begin with an embedding too, and its fractions must not be cut off.
    are_indexes = isinstance(first, torch.nn.Embedding | torch.nn.EmbeddingBag) and not (matrix % 1).any()
    return torch.tensor(matrix, dtype=torch.int64 if are_indexes else real)


def _go_in_by_name(module: Any, features: Features) -> bool:
    """They do if `forward` has several parameters and a column of lists is named like one, as `input_ids` is."""
    lists = {name for name, column in features.columns.items() if column.ndim > 1}
    if features.fault or not lists or len(features.columns) == 1 or not inspect.ismethod(module.forward):
        return False
    parameters = inspect.signature(module.forward).parameters
    if len(parameters) == 1 or lists.isdisjoint(parameters):
        return False
    if others := [name for name in features.columns if name not in parameters]:
        raise EvidenceError(
            f"the model takes its columns by name, and has no parameter for {join_names(others)}; "
            "list its columns in `data.features`, or use `predict`"
        )
    return True


def for_estimator(model: Any, features: Features) -> Any:
    """A model that knows its columns' names gets those columns, in its own order: some go by position alone."""
    fitted = _fitted_names(model)
    found = features.find(fitted)
    if not found and all(map(_MADE_UP_NAME.fullmatch, fitted)):
        return _without_names(features)
    lacking = [name for name in fitted if name not in found]
    if lacking and not (found and hasattr(model, "steps")):  # a pipeline may drop them, and says so if it does not
        raise EvidenceError(
            f"the model was fitted on {join_names(lacking)}, but the features are {join_names(features.columns)}; "
            "list its columns in `data.features`, or use `predict`"
        )
    if find_spec("pandas") is None:
        polars = import_module("polars")
        return polars.DataFrame({name: features.columns[column].tolist() for name, column in found.items()})
    known = dict(_fitted_categories(model, fitted))
    columns = {name: _for_pandas(features, column, known.get(name)) for name, column in found.items()}
    frame = import_module("pandas").DataFrame(columns)
    if hasattr(getattr(model, "booster_", model), "pandas_categorical"):  # LightGBM takes text only as categories
        return frame.astype({name: "category" for name in frame if frame[name].dtype.kind == "O"})
    return frame


def _fitted_names(model: Any) -> list[str]:
    names: Any = next((found for key in _FITTED_NAMES if (found := getattr(model, key, None)) is not None), ())
    return [str(name) for name in (names() if callable(names) else names)]


def _without_names(features: Features) -> Any:
    """A lone column of text is what a vectoriser takes."""
    first, *others = features.columns.values()
    is_text = features.fault and not others and all(isinstance(cell, str) for cell in first)
    return first.tolist() if is_text else features.matrix(allows_gaps=True)


def _fitted_categories(model: Any, names: list[str]) -> Iterator[tuple[str, Any]]:
    """Each column that one of scikit-learn's encoders takes, and the values that it has met there."""
    names = list(getattr(model, "feature_names_in_", names))
    if len(categories := getattr(model, "categories_", ())) == len(names):
        yield from zip(names, categories, strict=True)
    if hasattr(model, "best_estimator_"):
        yield from _fitted_categories(model.best_estimator_, names)
    for _, part, _ in getattr(model, "transformers_", ()):
        yield from _fitted_categories(part, [])
    for _, step in model.steps if hasattr(model, "named_steps") else ():
        yield from _fitted_categories(step, names)
        if hasattr(step, "transformers_"):  # later steps get other columns
            break


def _as_fitted(cells: Any, categories: Any) -> Any:
    """A text that the encoder has not met may have reached it through `read_csv`: as a number, or as missing."""
    known, are_numbers = set(categories.tolist()), categories.dtype.kind in "iuf"

    def as_fitted(cell: Any) -> Any:
        if cell is None or (cell not in known and cell in _MISSING_TO_PANDAS):
            return np.nan
        return int(cell) if are_numbers and str(cell).isdecimal() else cell

    return list(map(as_fitted, cells)) if are_numbers else np.array(list(map(as_fitted, cells)), object)


def _for_pandas(features: Features, name: str, fitted_categories: Any) -> Any:
    pandas, column = import_module("pandas"), features.columns[name]
    if name in features.categories:
        return pandas.Categorical(column, features.categories[name])
    if fitted_categories is not None and column.dtype == object and column.ndim == 1:
        return _as_fitted(column, fitted_categories)
    if column.dtype == object or column.ndim > 1:
        return [np.nan if cell is None else cell for cell in column]  # NaN is what imputers look for
    return column.copy()
