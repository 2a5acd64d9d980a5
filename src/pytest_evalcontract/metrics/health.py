"""Health checks: is a result valid at all?"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pytest_evalcontract.host.errors import LABEL, EvidenceError, on_rows, quoted, unlogged, unpublished
from pytest_evalcontract.tables.columns import is_integer, tally
from pytest_evalcontract.tables.printed_values import as_text
from pytest_evalcontract.tables.rows import LabelRows, Rows
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.numbers import as_fraction, format_number

Mark = Callable[[str], str]  # says who may read the predictions that a result names
LabelRule = Callable[[dict[str, int], float, int, Mark], "HealthResult"]  # of how often each label was predicted


class HealthResult(NamedTuple):
    held: bool
    message: str
    details: dict[str, Any]


@dataclass(frozen=True)
class HealthCheck:
    parameter: str
    default: float
    run: Callable[[Rows, float, int | None], HealthResult]  # takes the parameter's value, and the number of classes


def _of_truth(text: str) -> str:
    return quoted(text, LABEL)


def _symbols(rows: Rows) -> dict[str, int]:
    """How often each label was predicted, in class order."""
    if isinstance(rows, LabelRows):
        counts = tally(rows.predicted, len(rows.labels))
        return {label: int(count) for label, count in zip(rows.labels, counts, strict=True) if count}
    if rows.predicted.dtype == object:  # lists and records have no order to be sorted by
        return dict(sorted(Counter(map(as_text, rows.predicted)).items()))
    values, counts = np.unique(rows.predicted, return_counts=True)
    return dict(zip(map(str, values.tolist()), counts.tolist(), strict=True))


def _categorical(rule: LabelRule, rows: Rows, limit: float, cardinality: int | None) -> HealthResult:
    symbols = _symbols(rows)
    if not isinstance(rows, LabelRows):
        return rule(symbols, limit, cardinality or len(symbols), unlogged)
    count = cardinality or rows.classes
    if strays := [label for label in _outside(rows, count) if label in symbols]:
        remedy = "" if cardinality else "; list `data.classes` if the data lacks one"
        named = unlogged(join_names(strays))
        return HealthResult(False, f"predicts labels outside the {count} classes: {named}{remedy}", {})
    are_classes = not rows.is_free_text and symbols.keys() <= set(rows.own_labels)
    return rule(symbols, limit, count, _of_truth if are_classes else unlogged)


def _outside(rows: LabelRows, count: int) -> list[str]:
    """Class indexes lie in [0, count); of other labels, the data's come first."""
    others = [label for label in rows.labels if not (is_integer(label) and 0 <= int(label) < count)]
    return others if set(others).isdisjoint(rows.labels[: rows.classes]) else list(rows.labels[count:])


def _variety(symbols: dict[str, int], least: float, cardinality: int, mark: Mark) -> HealthResult:
    count = len(symbols)
    noun = "prediction" if count == 1 else "predictions"
    message = f"{count} distinct {noun} ({mark(join_names(symbols))}); at least {int(least)} are needed"
    return HealthResult(count >= int(least), message, {"distinct_symbols": count, "occupancy": count / cardinality})


def _dominance(symbols: dict[str, int], most: float, cardinality: int, mark: Mark) -> HealthResult:
    label = max(symbols, key=lambda name: symbols[name])
    fraction = symbols[label] / sum(symbols.values())
    found, allowed = format_number(100 * fraction, 100 * most), format_number(100 * most)
    message = f"`{mark(label[:80])}` is {found}% of the predictions; at most {allowed}% is allowed"
    held = as_fraction(fraction) <= as_fraction(most)
    return HealthResult(held, message, {"dominant_fraction": fraction, "dominant_symbol": mark(label)})


def _dispersion(rows: Rows, least: float, cardinality: int | None) -> HealthResult:
    if rows.predicted.dtype.kind != "f":
        raise EvidenceError("it needs continuous predictions; set `data.task: regression`, or use a categorical check")
    deviation = float(rows.predicted.std())
    found, needed = format_number(deviation, least), format_number(least)
    message = f"the predictions' standard deviation is {found}; at least {needed} is needed"
    return HealthResult(deviation >= least, message, {"dispersion": deviation, "mean": float(rows.predicted.mean())})


HEALTH_CHECKS = {
    "categorical_distinct_symbols": HealthCheck("min_distinct_symbols", 2, partial(_categorical, _variety)),
    "categorical_dominant_fraction": HealthCheck("max_dominant_fraction", 0.95, partial(_categorical, _dominance)),
    "sample_dispersion_floor": HealthCheck("min_dispersion", 0.5, _dispersion),
}


def run_function(function: Callable[..., Any], rows: Rows, parameters: dict[str, Any]) -> HealthResult:
    """The user's check. Only True passes: a function that forgot to return has checked nothing."""
    try:
        with on_rows(LABEL):
            result = function(*rows.for_user(), **parameters)
    except AssertionError as error:
        return HealthResult(False, _said(str(error)) if str(error) else "an assertion failed", {})
    held, message = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
    if not isinstance(held, bool | np.bool_):
        given = _said(repr(result)[:80])
        raise EvidenceError(f"its function gave {given}; it must return True or False, or (flag, message)")
    return HealthResult(bool(held), _said(str(message)) if message else f"its function returned {held}", {})


def _said(text: str) -> str:
    """The user's check has seen the truth and the answers, and may quote them."""
    return unpublished(_of_truth(text))
