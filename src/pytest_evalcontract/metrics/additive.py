"""The user's metric in two parts: statistics that add up over rows, and `finish`, which makes a value of the sums."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pytest_evalcontract.host.errors import LABEL, on_rows
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import Rows

from .functions import UserFunction
from .metric import Statistics
from .scored import or_nan
from .sums import FromSums, RowSums


class _Additive(FromSums[Rows]):
    def has_bounded_rows(self, statistics: Statistics) -> bool:
        """Nothing says how large an unseen row's statistics are, or that `finish` is no plain sum."""
        return False


def additive_metric(function: UserFunction, finish: Callable[[Array], Any]) -> FromSums[Rows]:
    """The function is called once. Slices and intervals take their parts of what it gave."""

    def finished(totals: Array) -> float:
        with on_rows(LABEL, *function.columns), np.errstate(all="ignore"):
            return function.one_number(finish(totals.copy()), "`finish`")

    def formula(_: Array, *totals: Array) -> Array:
        """A part of the rows may leave the metric undefined."""
        return np.apply_along_axis(lambda own: or_nan(partial(finished, own)), -1, np.stack(totals, axis=-1))

    def sums(rows: Rows) -> RowSums:
        statistics = function.row_statistics(rows)
        found = RowSums(list(statistics.T), formula, weights=rows.weights)
        value = finished(statistics.sum(axis=0) if rows.weights is None else rows.weights @ statistics)
        are_counts = math.isfinite(value) and (statistics == np.rint(statistics)).all()
        # Any row's counts could have been as bad as the worst row's. Other numbers have no known scale.
        return replace(found, span=max(1.0, float(np.ptp(found.influence())))) if are_counts else found

    return _Additive(sums, is_costly=True)
