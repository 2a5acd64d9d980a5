"""The user's own function as a metric."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pytest_evalcontract.contract.task.schema import MetricEntry
from pytest_evalcontract.evidence.data.columns import Array
from pytest_evalcontract.evidence.data.rows import LabelRows, Rows
from pytest_evalcontract.host.errors import EvidenceError

from .class_counts import rare_mistake
from .metric import Disagreement, Metric, Score


@dataclass(frozen=True)
class UserFunction(Metric[Rows]):
    function: Callable[..., Any]
    entry: MetricEntry

    def value(self, rows: Rows) -> Score:
        truth, predicted = rows.for_user()
        if self.entry.input == "probabilities":
            predicted = rows.probabilities_for_user()
        value = self.function(truth, predicted, **self.entry.kwargs)
        if math.prod(getattr(value, "shape", (0,))) == 1:
            value = value.item()
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise EvidenceError(f"its function gave {repr(value)[:80]}, which is not one number")
        return float(value)

    def disagreement(self, ours: Rows, theirs: Rows, among: Array) -> Disagreement:
        if self.entry.input == "labels" and isinstance(ours, LabelRows) and (mistake := rare_mistake(ours, among)):
            return mistake
        return super().disagreement(ours, theirs, among)
