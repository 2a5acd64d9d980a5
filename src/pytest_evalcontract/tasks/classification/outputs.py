"""A score for each class: in one list a row, in one column a class, or as one number for two classes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.columns import (
    Array,
    canonical_label,
    factorize,
    is_integer,
    name_labels,
    read_numbers,
    refuse_rows,
)
from pytest_evalcontract.tables.tables import LOGITS, MARGIN, PROBABILITY, Table, fold_case

_SUM_WITHIN = 0.02  # files round their probabilities
_RANGE_WITHIN = 1e-3  # and arithmetic in half precision leaves them this far outside 0 to 1
_COMPLETE_WITHIN = 1e-6  # probabilities whose sum is this near to 1 leave nothing for another class
_REAL = r"^\s*[-+]?(\d*[.,]\d+([eE][-+]?\d+)?|\d+[eE]-\d+)\s*$"
_IN_USUAL_ORDER = (["0", "1"], ["-1", "1"], ["false", "true"])
_SAME_FLAG = {"true": "1", "false": "0", "1": "true", "0": "false"}
_NEITHER = (
    "it needs probabilities, and the outputs were read as neither those nor logits: all lie between 0 and 1, as after "
    "a sigmoid, but a row does not sum to 1. Return probabilities that sum to 1, or the logits (if these are the "
    "logits, apply a softmax)"
)


@dataclass(frozen=True)
class ClassOutputs:
    classes: list[str]  # the data's labels, then any other class that has a score
    values: Array  # rows x classes
    probabilities: Array | None
    log_odds: Array | None = None
    why_no_probabilities: str | None = None
    doubts: tuple[Doubt, ...] = ()


def outputs_in_lists(table: Table, column: pl.Series, labels: list[str], *, are_declared: bool) -> ClassOutputs:
    lengths = column.list.len().fill_null(0)
    refuse_rows(table, column, (lengths != lengths[0]) | (lengths == 0), "every row needs one score a class")
    scores = column.cast(pl.List(pl.Float64), strict=False).list.to_array(lengths[0]).to_numpy()
    refuse_rows(table, column, ~np.isfinite(scores).all(axis=1), "every score must be a finite number")
    classes, scores = _in_order_of(labels, _classes_of_list(table, scores.shape[1], labels, are_declared), scores)
    if are_probabilities(scores).all():
        return _of_probabilities(classes, scores)
    if table.columns[column.name] != LOGITS and scores.min() >= 0:  # they may be votes, or percentages
        return ClassOutputs(classes, scores, None)
    if scores.min() >= 0 and 0 < scores.max() <= 1:  # a softmax would squash them a second time
        return ClassOutputs(classes, scores, None, why_no_probabilities=_NEITHER)
    return _of_logits(classes, scores)


def outputs_of_two_classes(
    table: Table, column: pl.Series, labels: list[str], *, are_declared: bool
) -> ClassOutputs | None:
    """One real number a row is the score of the second class. None if the column holds something else, as labels."""
    if len(labels) > 2 or not _is_real(column) or pl.Series(labels).str.contains(_REAL).any():
        return None
    score = read_numbers(table, column)
    is_named_logits = table.columns[column.name] == LOGITS
    if not is_named_logits and not (score % 1).any():
        return None
    classes = labels if are_declared else next((pair for pair in _IN_USUAL_ORDER if set(labels) <= set(pair)), None)
    if classes is None:
        raise EvidenceError(
            f"{table.name} has one score a row, and the data's labels are {name_labels(labels)}; list both classes in "
            "`data.classes`, with the one that the score is for second, or set `data.task: regression`"
        )
    may_be_shares = not is_named_logits and score.min() >= -_RANGE_WITHIN
    if may_be_shares and score.max() <= 1 + _RANGE_WITHIN:
        return _of_probabilities(*_in_order_of(labels, classes, np.column_stack([1 - score, score])))
    outputs = _of_logits(*_in_order_of(labels, classes, np.column_stack([np.zeros_like(score), score])))
    message = (
        f"its scores reach {score.max():g}, so they are read as logits, but none is negative, so all rows get one "
        f"class; divide percentages by 100, or call the column `{LOGITS}`"
    )
    return replace(outputs, doubts=(Doubt(Assumption.SAME_SCALE, message),)) if may_be_shares else outputs


def _is_real(column: pl.Series) -> bool:
    """A text file must spell every cell so: a fraction among `0` and `1` is more likely a fault than a score."""
    if column.dtype == pl.String:
        return all(cells.str.contains(_REAL).all() for cells in (column.head(1), column))
    return column.dtype.is_float() and not column.has_nulls() and column.is_finite().all()


def outputs_in_columns(
    table: Table,
    columns: Sequence[tuple[str, pl.Series]],
    labels: list[str],
    predicted: pl.Series | None,
    by_index: Mapping[str, str],
) -> ClassOutputs:
    """`predicted` is the column of labels beside them, if any. `by_index` gives the declared class of each index."""
    written = [canonical_label(name) for name, _ in columns]
    names = _as_the_data_spells(written, labels, by_index)
    scores = np.column_stack([read_numbers(table, column) for _, column in columns])
    lacking = [label for label in labels if label not in names]
    if len(names) == len(lacking) == 1 and len(labels) == 2:
        scores, names = np.column_stack([scores, 1 - scores]), names + lacking
    elif lacking and len(set(names)) == len(names) and _are_all_it_knows(table, written, scores, predicted):
        scores, names = np.column_stack([scores, np.zeros((len(scores), len(lacking)))]), names + lacking
    elif lacking or len(set(names)) < len(names):
        wanted = name_labels(PROBABILITY + label for label in labels)
        raise EvidenceError(f"{table.name}: each class needs one column of probabilities: {wanted}")
    problem = "a row's probabilities must each lie between 0 and 1, and sum to 1"
    refuse_rows(table, columns[0][1], ~are_probabilities(scores), problem)
    return _of_probabilities(*_in_order_of(labels, names, scores))


def margins_beside(
    table: Table, spell: Callable[[str], str], labels: list[str], by_index: Mapping[str, str]
) -> Array | None:
    """An estimator's `decision_function`, if it has a column for each class. It ranks rows, and is no probability."""
    keys = [key for key, name in table.columns.items() if name.startswith(MARGIN)]
    names = _as_the_data_spells([spell(table.columns[key].removeprefix(MARGIN)) for key in keys], labels, by_index)
    if not keys or sorted(names) != sorted(labels):
        return None
    return _in_order_of(labels, names, np.column_stack([read_numbers(table, column) for column in table.read(keys)]))[1]


def _as_the_data_spells(names: list[str], labels: list[str], by_index: Mapping[str, str]) -> list[str]:
    known = set(labels)
    if known.issuperset(names):
        return names
    if all(name in by_index and (name not in known or by_index[name] == name) for name in names):
        return [by_index[name] for name in names]
    if all(_SAME_FLAG.get(name) in known for name in names):
        return [_SAME_FLAG[name] for name in names]
    spelled = {fold_case(label): label for label in labels}
    return [name if name in known else spelled.get(fold_case(name), name) for name in names]


def _are_all_it_knows(table: Table, names: list[str], scores: Array, predicted: pl.Series | None) -> bool:
    """Whether the system has no other classes, as when its training data lacked one, rather than a lost column."""
    if predicted is None or (abs(scores.sum(axis=1) - 1) > _COMPLETE_WITHIN).any():
        return False
    return set(factorize(table, predicted)[1].values()) <= set(names)


def _classes_of_list(table: Table, count: int, labels: list[str], are_declared: bool) -> list[str]:
    numbered = [str(index) for index in range(count)]
    if not are_declared and set(labels) <= set(numbered):
        return numbered
    if count == len(labels) and (are_declared or all(map(is_integer, labels))):
        return labels
    raise EvidenceError(
        f"{table.name} has {count} scores a row, and the data's labels are {name_labels(labels)}; "
        "`data.classes` must list the class of each score, in order"
    )


def _in_order_of(labels: list[str], names: list[str], scores: Array) -> tuple[list[str], Array]:
    """The columns of the data's labels first, and then any others."""
    places = {name: place for place, name in enumerate(names)}
    classes = list(dict.fromkeys([*labels, *names]))
    return classes, scores[:, [places[label] for label in classes]]


def are_probabilities(scores: Array) -> Array:
    within = (scores.min(axis=1) >= -_RANGE_WITHIN) & (scores.max(axis=1) <= 1 + _RANGE_WITHIN)
    return np.asarray(within & (abs(scores.sum(axis=1) - 1) <= _SUM_WITHIN))


def _of_probabilities(classes: list[str], scores: Array) -> ClassOutputs:
    shares = scores.clip(0, 1)
    return ClassOutputs(classes, shares, shares)


def _of_logits(classes: list[str], logits: Array) -> ClassOutputs:
    shifted = logits - logits.max(axis=1, keepdims=True)
    powers = np.exp(shifted)
    return ClassOutputs(classes, logits, powers / powers.sum(axis=1, keepdims=True), _log_odds(shifted, powers))


def _log_odds(shifted: Array, powers: Array) -> Array:
    """Each class against all the others together, without forming a probability that could round to 0 or 1."""
    if shifted.shape[1] == 2:
        return np.asarray(shifted - shifted[:, ::-1])
    # Sorted, so that rows with the same logits in another order get the same sums, and tie.
    others = np.sort(shifted, axis=1)[:, :-1]
    rest = np.maximum(1 + np.exp(others).sum(axis=1, keepdims=True) - powers, 1)
    # The leading class needs its own sum, since the others' share may be lost beside its 1.
    return np.where(shifted == 0, -np.logaddexp.reduce(others, axis=1, keepdims=True), shifted - np.log(rest))
