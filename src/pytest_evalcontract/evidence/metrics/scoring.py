"""A declared metric applied to rows: built in or the user's, on all rows or on the worst group."""

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_evalcontract.contract.task.schema import MetricEntry
from pytest_evalcontract.contract.yaml.fields import Direction
from pytest_evalcontract.evidence.data.rows import Rows
from pytest_evalcontract.host.errors import EvidenceError

from .built_in import Score


@dataclass(frozen=True)
class UserMetric:
    function: Callable[..., Any]
    metric: MetricEntry

    def __call__(self, rows: Rows) -> Score:
        truth, predicted = rows.for_user()
        if self.metric.input == "probabilities":
            if rows.probabilities is None:
                raise EvidenceError("it needs probabilities, and the predictions have none; add `proba_CLASS` columns")
            # In sorted order, which scikit-learn's metrics assume without a word.
            predicted = rows.probabilities[:, rows.names[: rows.classes].argsort()]
        value = self.function(truth, predicted, **self.metric.kwargs)
        if math.prod(getattr(value, "shape", (0,))) == 1:
            value = value.item()
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise EvidenceError(f"its function gave {repr(value)[:80]}, which is not one number")
        return float(value)


@dataclass(frozen=True)
class WorstGroup:
    score: Callable[[Rows], Score]
    direction: Direction
    names: Sequence[str]

    def __call__(self, rows: Rows) -> Score:
        return self.worst(rows)[0]

    def worst(self, rows: Rows) -> tuple[Score, int, int]:
        """Its value, its code and its size. A group without a value leaves the metric without one."""
        groups = np.asarray(rows.groups)
        order = groups.argsort(kind="stable")
        results = []
        for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            group = int(groups[members[0]])
            try:
                value = self.score(rows.take(members))
            except EvidenceError as error:
                raise EvidenceError(f"in the group `{self.names[group]}`, {error}") from None
            if not math.isfinite(value):
                raise EvidenceError(f"in the group `{self.names[group]}`, it is {value}")
            results.append((value, group, len(members)))
        return min(results) if self.direction == "higher" else max(results)
