"""The user's own function as a metric."""

import inspect
import math
import numbers
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.contract.task.schema import MetricEntry
from pytest_evalcontract.host.errors import LABEL, EvidenceError, describe_error, on_rows, quoted, unpublished
from pytest_evalcontract.tables.columns import Array, name_labels
from pytest_evalcontract.tables.rows import LabelRows, Rows

from .class_counts import rare_mistake
from .metric import Disagreement, Metric, MetricValue

_TAKES_SCORES = ("y_score", "y_prob", "y_proba", "probas_pred")  # scikit-learn's names for its second argument


@dataclass(frozen=True)
class UserFunction(Metric[Rows]):
    function: Callable[..., Any]
    entry: MetricEntry
    columns: Mapping[str, Array] = field(default_factory=dict)  # of all the data's rows
    may_depend_on_order = True

    def value(self, rows: Rows) -> MetricValue:
        if rows.weights is not None and "sample_weight" not in self._parameters:  # `**kwargs` could drop it unseen
            raise EvidenceError(
                "with `data.weight`, the function must take `sample_weight` by that name, or give one number a row "
                "under `per_row`"
            )
        value = self._call(rows, {} if rows.weights is None else {"sample_weight": rows.weights.copy()})
        is_by_row = getattr(value, "ndim", 1) > 0 and hasattr(value, "__len__") and len(value) == len(rows)
        hint = "; if it gives one for each row, set `per_row: true`, or `finish` for several" if is_by_row else ""
        return self.one_number(value, "function", hint)

    def one_number(self, value: Any, source: str, hint: str = "") -> float:
        if math.prod(getattr(value, "shape", (0,))) == 1:
            value = value.item()
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise EvidenceError(f"its {source} gave {self._shown(value)}, which is not one number{hint}")
        return float(value)

    def row_scores(self, rows: Rows) -> Rows:
        """Under `per_row`. The weights are applied afterwards, so the function is not given them."""
        given = self._call(rows, {})
        scores = np.asarray(given if hasattr(given, "__len__") else [])
        if scores.shape != (len(rows),) or scores.dtype.kind not in "biuf":
            raise EvidenceError(
                f"its function gave {self._shown(given)}; `per_row` needs {len(rows):,} numbers, one a row"
            )
        _require_finite(np.isfinite(scores) & ~np.ma.getmaskarray(given), rows)
        return rows.with_scores(scores.astype(float))

    def row_statistics(self, rows: Rows) -> Array:
        """For `finish`, as rows x statistics. The weights are applied afterwards."""
        given = self._call(rows, {})
        statistics = np.ma.empty(0)
        with suppress(ValueError):  # rows of unequal length
            statistics = np.ma.asarray(given)
        is_table = statistics.ndim in (1, 2) and len(statistics) == len(rows) and statistics.size > 0
        if not is_table or statistics.dtype.kind not in "biuf":
            raise EvidenceError(
                f"its function gave {self._shown(given)}; `finish` needs {len(rows):,} equally long rows of numbers, "
                "such as `np.column_stack([hits, misses])` makes"
            )
        table: Array = np.ma.filled(statistics.astype(float), np.nan).reshape(len(rows), -1)
        _require_finite(np.asarray(np.isfinite(table).all(axis=1)), rows)
        return table

    def disagreement(self, ours: Rows, theirs: Rows, among: Array) -> Disagreement:
        if self.entry.input == "labels" and isinstance(ours, LabelRows) and (mistake := rare_mistake(ours, among)):
            return mistake
        return super().disagreement(ours, theirs, among)

    def remarks(self, rows: Rows) -> Iterator[Doubt]:
        if self.entry.input == "labels" and isinstance(rows, LabelRows) and self._takes_scores():
            wanted = "positive_probability" if rows.classes == 2 else "probabilities"
            message = f"its function takes scores, but is given labels; set `input: {wanted}`"
            yield Doubt(Assumption.FUNCTION_TAKES_LABELS, message)

    def _call(self, rows: Rows, weights: Mapping[str, Array]) -> Any:
        truth, predicted = rows.for_positive_class() if self.entry.input == "positive_probability" else rows.for_user()
        if self.entry.input == "probabilities":
            predicted = rows.probabilities_for_user()
        columns = {name: rows.own_part(column).copy() for name, column in self.columns.items()}
        try:
            with on_rows(LABEL, *columns):
                return self.function(truth, predicted, **self.entry.kwargs, **columns, **weights)
        except (TypeError, ValueError) as error:
            if hint := self._likely_cause(rows, predicted):
                raise EvidenceError(f"{describe_error(error)}; {hint}") from None
            raise

    def _shown(self, result: object) -> str:
        return unpublished(quoted(repr(result)[:80], LABEL, *self.columns))

    def _likely_cause(self, rows: Rows, predicted: Array) -> str | None:
        if not isinstance(rows, LabelRows):
            return None
        if rows.classes == 2 and (self.entry.input == "probabilities" or self._takes_scores()):
            is_set = self.entry.input == "positive_probability"
            return None if is_set else "if it takes one probability a row, write `input: positive_probability`"
        if predicted.dtype == object:
            strays = unpublished(name_labels(rows.labels[rows.classes :]))
            return f"`y_pred` holds {strays}, of another type than the data's labels"
        return None

    def _takes_scores(self) -> bool:
        return any(name in _TAKES_SCORES for name in self._parameters[1:2])

    @cached_property
    def _parameters(self) -> list[str]:
        with suppress(TypeError, ValueError):
            return list(inspect.signature(self.function).parameters)
        return []


def _require_finite(is_finite: Array, rows: Rows) -> None:
    if not is_finite.all():
        place = int(is_finite.argmin())
        row = place if rows.positions is None else rows.positions[place]
        raise EvidenceError(f"its function gave no finite number for row {row + 1:,} of the data")
