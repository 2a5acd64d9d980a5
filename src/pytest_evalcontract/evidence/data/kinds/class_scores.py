"""A score for each class: in one list a row, or in one column a class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from pytest_evalcontract.evidence.data.columns import Array, canonical_label, is_integer, read_numbers, refuse_rows
from pytest_evalcontract.evidence.data.tables import LOGITS, PROBABILITY, Table, fold_case
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import join_names

_SUM_WITHIN = 0.02  # files round their probabilities


@dataclass(frozen=True)
class ClassScores:
    classes: list[str]  # the data's labels, then any other class that has a score
    values: Array  # rows x classes
    probabilities: Array | None


def scores_in_lists(table: Table, column: pl.Series, labels: list[str], *, are_declared: bool) -> ClassScores:
    lengths = column.list.len().fill_null(0)
    refuse_rows(table, column, (lengths != lengths[0]) | (lengths == 0), "every row needs one score a class")
    scores = column.cast(pl.List(pl.Float64), strict=False).list.to_array(lengths[0]).to_numpy()
    refuse_rows(table, column, pl.Series(~np.isfinite(scores).all(axis=1)), "every score must be a finite number")
    classes, scores = _in_order_of(labels, _classes_of_list(table, scores.shape[1], labels, are_declared), scores)
    if _are_probabilities(scores).all():
        return ClassScores(classes, scores, scores)
    return ClassScores(classes, scores, _softmax(scores) if table.columns[column.name] == LOGITS else None)


def scores_in_columns(table: Table, columns: Sequence[tuple[str, pl.Series]], labels: list[str]) -> ClassScores:
    spelled = {fold_case(label): label for label in labels}
    names = [canonical_label(name) for name, _ in columns]
    names = [name if name in labels else spelled.get(fold_case(name), name) for name in names]
    scores = np.column_stack([read_numbers(table, column) for _, column in columns])
    lacking = [label for label in labels if label not in names]
    if len(names) == len(lacking) == 1 and len(labels) == 2:
        scores, names = np.column_stack([scores, 1 - scores]), names + lacking
    elif lacking or len(set(names)) < len(names):
        wanted = join_names(PROBABILITY + label for label in labels)
        raise EvidenceError(f"{table.name}: each class needs one column of probabilities: {wanted}")
    problem = "a row's probabilities must each lie between 0 and 1, and sum to 1"
    refuse_rows(table, columns[0][1], pl.Series(~_are_probabilities(scores)), problem)
    classes, scores = _in_order_of(labels, names, scores)
    return ClassScores(classes, scores, scores)


def _classes_of_list(table: Table, count: int, labels: list[str], are_declared: bool) -> list[str]:
    numbered = [str(index) for index in range(count)]
    if not are_declared and set(labels) <= set(numbered):
        return numbered
    if count == len(labels) and (are_declared or all(map(is_integer, labels))):
        return labels
    raise EvidenceError(
        f"{table.name} has {count} scores a row, and the data's labels are {join_names(labels)}; "
        "`data.classes` must list the class of each score, in order"
    )


def _in_order_of(labels: list[str], names: list[str], scores: Array) -> tuple[list[str], Array]:
    """The columns of the data's labels first, and then any others."""
    places = {name: place for place, name in enumerate(names)}
    classes = list(dict.fromkeys([*labels, *names]))
    return classes, scores[:, [places[label] for label in classes]]


def _are_probabilities(scores: Array) -> Array:
    within = (scores.min(axis=1) >= 0) & (scores.max(axis=1) <= 1)
    return np.asarray(within & (abs(scores.sum(axis=1) - 1) <= _SUM_WITHIN))


def _softmax(scores: Array) -> Array:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))
