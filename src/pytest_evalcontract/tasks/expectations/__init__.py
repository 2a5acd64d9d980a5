"""Cases, each with its own expectations of the answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pytest_evalcontract.metrics.definition import SHARE, built_in
from pytest_evalcontract.metrics.metric import Breach, Metric
from pytest_evalcontract.metrics.sums import FromSums, RowSums, mean_of
from pytest_evalcontract.tasks.task import Task

from .cases import CaseRows, Cases, Replies, breaches_of

__all__ = ["TASK", "Replies"]


@dataclass(frozen=True)
class _ShareOfCases(FromSums[CaseRows]):
    is_costly: bool = True

    def breaches(self, rows: CaseRows) -> Sequence[Sequence[Breach]]:
        return breaches_of(rows)


def _sums(rows: CaseRows) -> RowSums:
    return mean_of(np.array([not breaches for breaches in breaches_of(rows)], float), span=1)


@built_in(Cases, "higher", SHARE, scores_right_or_wrong=True)
def expectations() -> Metric[CaseRows]:
    """The share of rows whose expectations all hold."""
    return _ShareOfCases(_sums)


TASK = Task(Cases, (expectations,))
