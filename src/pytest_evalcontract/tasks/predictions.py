"""A table of predictions: which of its columns hold them, and whether they can be trusted to be predictions."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_evalcontract.host.errors import EvidenceError, unpublished
from pytest_evalcontract.tables.join import find_ids, match_rows
from pytest_evalcontract.tables.kind import Kind, Predicted
from pytest_evalcontract.tables.rows import Rows
from pytest_evalcontract.tables.samples import pooled, split_samples
from pytest_evalcontract.tables.tables import KEY, PROBABILITY, VALUE, Table, fold_case
from pytest_evalcontract.text.wording import join_names

_PREDICTED = re.compile(r"pred(?!\w*(prob|conf|score))|forecast|estimate|(\b|_|y)hat$", re.IGNORECASE)


@dataclass(frozen=True)
class _Columns:
    """The frame's names for the columns that matter."""

    ids: list[str]
    probabilities: list[str]
    value: str | None
    # If `value` was chosen only for having the label's name: the other columns that could hold the predictions.
    rivals: list[str] | None = None


def read_predictions(path: Path, name: str, kind: Kind, column: str | None = None, samples: int = 1) -> Rows:
    """The predictions, checked and lined up with the truth. `column`: the one that holds them, if it is named."""
    table, absent = kind.read_predictions(path, name)
    is_named = column is not None and fold_case(column) != VALUE
    columns = _named_column(table, kind, str(column)) if is_named else _choose_columns(table, kind)
    tables = split_samples(table, columns.ids, samples)
    rows = pooled([_rows_of(each, columns, kind, path) for each in tables])
    return replace(rows, remarks=(*absent, *rows.remarks)) if absent else rows


def _rows_of(table: Table, columns: _Columns, kind: Kind, path: Path) -> Rows:
    frame = table.read([key for key in (*columns.ids, columns.value, *columns.probabilities) if key])
    if not (height := frame.height):
        raise EvidenceError(f"{table.name} has no predictions: a header at most, and no rows")
    order = match_rows(table, kind.dataset, [frame.drop_in_place(key) for key in columns.ids], height, columns.value)
    cleaned = {key: kind.dataset.without_unlabelled(frame[key], order) for key in frame.columns}
    probabilities = [(table.columns[key][len(PROBABILITY) :], cleaned[key]) for key in columns.probabilities]
    rows = kind.rows(Predicted(table, cleaned[columns.value] if columns.value else None, probabilities, order, path))
    if order is not None:
        rows = rows.with_predictions_from(order)
    _refuse_doubtful_column(table, kind, columns, rows, is_the_data=path == kind.dataset.path)
    return kind.dataset.scored(rows)


def _named_column(table: Table, kind: Kind, column: str) -> _Columns:
    """Any probabilities are those of `prediction`."""
    is_label = kind.dataset.spec.is_own_label(column)
    return _Columns(find_ids(table, kind.dataset), [], table.need(column), rivals=[] if is_label else None)


def _choose_columns(table: Table, kind: Kind) -> _Columns:
    dataset = kind.dataset
    ids = find_ids(table, dataset)
    probabilities = [key for key, own in table.columns.items() if own.lower().startswith(PROBABILITY)]
    if key := table.find(VALUE):
        return _Columns(ids, probabilities, key)
    others = [key for key in table.columns if key not in ids and key not in probabilities]
    of_data = {name.casefold() for name in dataset.table.columns.values()}
    own = [key for key in others if table.columns[key].casefold() not in of_data]
    if probabilities:
        own = [key for key in own if any(kind.known_answers(table.column(key)) or [True])]
    if dataset.spec.label and (key := table.find(dataset.spec.label)):
        return _Columns(ids, probabilities, key, rivals=own)
    choices = own if probabilities else others
    if len(choices) == 1:
        return _Columns(ids, probabilities, choices[0])
    if probabilities and not own:
        return _Columns(ids, probabilities, None)
    found = join_names(name for name in table.columns.values() if name != KEY) or "none"
    found = unpublished(found) if table.doubt else found  # the names may be a row of answers
    raise EvidenceError(
        f"{table.name}: cannot tell which column holds the predictions ({found}); call it `{VALUE}`{table.doubt}"
    )


def _refuse_doubtful_column(table: Table, kind: Kind, columns: _Columns, rows: Rows, *, is_the_data: bool) -> None:
    """A column that was chosen by elimination, or for the label's name, may be something else."""
    label = kind.dataset.spec.label
    if columns.rivals is None:
        guessed = columns.value if columns.value != table.find(VALUE) else None
        if guessed and columns.probabilities and rows.contradicts_probabilities():
            raise EvidenceError(
                f"{table.name}: `{table.columns[guessed]}` is not the most probable class in every row; "
                f"call it `{VALUE}` if it holds the predictions, or else remove it"
            )
        return
    if rows.copies_the_truth() and (columns.rivals or is_the_data or rows.contradicts_probabilities()):
        raise EvidenceError(
            f"{table.name}: `{label}` is the truth itself, not a prediction; call the column of predictions `{VALUE}`"
        )
    for key in columns.rivals:
        if _PREDICTED.search(table.columns[key]) or all(kind.known_answers(table.column(key)) or [False]):
            raise EvidenceError(
                f"{table.name}: `{label}` or `{table.columns[key]}` could hold the predictions; "
                f"call the one that does `{VALUE}`"
            )
