"""A table of predictions, checked and lined up with the truth."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import join_names

from .columns import (
    Array,
    canonical_label,
    factorize,
    is_blank,
    is_integer,
    loose_spelling,
    read_ids,
    read_numbers,
    read_texts,
    recode,
    refuse_rows,
    sort_labels,
)
from .join import Index
from .rows import Rows
from .tables import KEY, PROBABILITY, VALUE, Table, fold_case, read_table
from .truth import Truth, id_column

LOGITS = "logits"
_SCORE = re.compile(r"[-+]?(\d*[.,]\d+([eE][-+]?\d+)?|\d+[eE]-\d+)")
_ID = re.compile(r"(\b|_)(?i:(uu)?id)$|[a-z]I[dD]$")
_PREDICTED = re.compile(r"pred(?!\w*(prob|conf|score))|forecast|estimate|(\b|_|y)hat$", re.IGNORECASE)
_ROUNDING = 0.01  # of the truth's standard deviation
_FEW_CLASSES = 100
_SUM_WITHIN = 0.02  # files round their probabilities


def read_predictions(path: Path, name: str, truth: Truth) -> Rows:
    data = truth.data
    table = read_table(path, name, [column for column in (VALUE, data.id, data.label) if column])
    ids = _ids(table, truth)
    shares = {key: own[len(PROBABILITY) :] for key, own in table.columns.items() if own.lower().startswith(PROBABILITY)}
    value, rivals = _value_column(table, truth, ids, shares)
    frame = table.read([key for key in (ids, value, *shares) if key])
    if not frame.height:
        raise EvidenceError(f"{name} has no predictions: a header at most, and no rows")
    order = _order(table, truth, frame[ids] if ids else None, frame.height, value)
    frame = frame.drop(pl.selectors.by_name(ids)) if ids else frame

    if truth.task == "classification":
        rows = _classified(table, truth, frame, value, shares)
    elif value is None:
        raise EvidenceError(f"{name} has only probabilities, but the task is not classification")
    else:
        column = _unnested(frame[value])
        predicted = read_numbers(table, column) if truth.task == "regression" else read_texts(table, column).to_numpy()
        rows = Rows(truth.values, predicted)
    if order is not None:
        probabilities = None if rows.probabilities is None else rows.probabilities[order]
        rows = replace(rows, predicted=rows.predicted[order], probabilities=probabilities)
    if (
        rivals is not None
        and _is_the_truth(rows)
        and (rivals or _contradicts_probabilities(rows) or path == truth.path)
    ):
        raise EvidenceError(
            f"{name}: `{data.label}` is the truth itself, not a prediction; call the column of predictions `{VALUE}`"
        )
    if rival := next((table.columns[key] for key in rivals or () if _looks_predicted(table, key, truth)), None):
        raise EvidenceError(
            f"{name}: `{data.label}` or `{rival}` could hold the predictions; call the one that does `{VALUE}`"
        )
    if shares and value and rivals is None and value != table.find(VALUE) and _contradicts_probabilities(rows):
        raise EvidenceError(
            f"{name}: `{table.columns[value]}` is not the most probable class in every row; "
            f"call it `{VALUE}` if it holds the predictions, or else remove it"
        )
    return rows


def _is_the_truth(rows: Rows) -> bool:
    """A copy of numbers may have been rounded."""
    if rows.predicted.dtype.kind == "f":
        return bool(np.abs(rows.predicted - rows.truth).max() <= _ROUNDING * rows.truth.std())
    return np.array_equal(rows.predicted, rows.truth)


def _looks_predicted(table: Table, key: str, truth: Truth) -> bool:
    if _PREDICTED.search(table.columns[key]):
        return True
    return bool(truth.labels) and all(_are_classes(table.read([key])[key], truth))


def _contradicts_probabilities(rows: Rows) -> bool:
    if rows.probabilities is None:
        return False
    if rows.predicted.max() >= rows.classes:
        return True
    return bool((rows.probabilities[np.arange(len(rows)), rows.predicted] < rows.probabilities.max(axis=1)).any())


def _ids(table: Table, truth: Truth) -> str | None:
    if truth.data.id is None:
        return KEY if KEY in table.columns else None
    if list(table.columns.values()) == [VALUE]:
        raise EvidenceError(
            f"{table.name} has no ids to join by `{truth.data.id}`; add them, or remove `data.id` to match by position"
        )
    return id_column(table, truth.data.id)


def _value_column(
    table: Table, truth: Truth, ids: str | None, shares: dict[str, str]
) -> tuple[str | None, list[str] | None]:
    """The column of predictions; and, if it was chosen for having the label's name, the others that it could be."""
    if key := table.find(VALUE):
        return key, None
    others = [key for key in table.columns if key != ids and key not in shares]
    of_data = {name.casefold() for name in truth.table.columns.values()}
    own = [key for key in others if table.columns[key].casefold() not in of_data]
    if shares and truth.task == "classification":
        own = [key for key in own if any(_are_classes(table.read([key])[key], truth))]
    if truth.data.label and (key := table.find(truth.data.label)):
        return key, own
    if len(choices := own if shares else others) == 1:
        return choices[0], None
    if shares and not own:
        return None, None
    found = join_names(name for name in table.columns.values() if name != KEY) or "none"
    raise EvidenceError(f"{table.name}: cannot tell which column holds the predictions ({found}); call it `{VALUE}`")


def _are_classes(series: pl.Series, truth: Truth) -> list[bool]:
    """For each distinct value."""
    classes = {*map(loose_spelling, truth.labels), *map(str, range(len(truth.data.classes or ())))}
    return [loose_spelling(canonical_label(text)) in classes for text in _comparable(series).fill_null("").unique()]


def _order(table: Table, truth: Truth, ids: pl.Series | None, height: int, value: str | None) -> Array | None:
    if ids is not None:
        return (truth.index or _numbered(table, truth, ids)).rows_in(table, read_ids(table, ids))
    if height != truth.rows:
        raise EvidenceError(
            f"{table.name} has {height:,} rows under its header and the data has {truth.rows:,}; "
            "without `data.id` they are matched by position"
        )
    _refuse_other_order(table, truth, value)
    return None


def _refuse_other_order(table: Table, truth: Truth, value: str | None) -> None:
    """Where rows are matched by position, any column that both files share may show that they are not in step."""
    problem = "the data's rows are in another order; name a column of ids in `data.id`"

    def column(source: Table, key: str) -> pl.Series:
        return _comparable(source.read([key])[key])

    for key, name in table.columns.items():
        if key == value or name.lower().startswith(PROBABILITY):
            continue
        ours, namesake = column(table, key), truth.table.find(name)
        # Under another name, only text that names each row is evidence: numbers may be ranks.
        names_rows = ours.is_unique().all() and ours.cast(pl.Float64, strict=False).has_nulls()
        for other in [namesake] if namesake else truth.table.columns if names_rows else ():
            theirs = column(truth.table, other)
            if not ours.equals(theirs) and ((namesake and _ID.search(name)) or ours.sort().equals(theirs.sort())):
                refuse_rows(table, ours, ours.ne_missing(theirs), problem)
    if table.index:
        ours, plain = column(table, table.index), pl.int_range(truth.rows, eager=True).cast(pl.String)
        theirs = column(truth.table, truth.table.index) if truth.table.index else plain
        # Plain row numbers say nothing: pandas gives them to every new frame.
        if not (ours.equals(plain) or ours.equals(theirs)) and ours.sort().equals(theirs.sort()):
            raise EvidenceError(f"{table.name}: its index column shows that {problem}")


def _numbered(table: Table, truth: Truth, keys: pl.Series) -> Index:
    """A JSON object's keys as row numbers, since the data has no ids: SIDERIUS's `row000000`, or plain."""
    prefixed = str(keys[0]).startswith("row")
    numbers = pl.Series([f"row{row:06d}" if prefixed else str(row) for row in range(truth.rows)])
    for name in filter(_ID.search, truth.table.columns.values()):
        column = _comparable(truth.column(name))
        if not column.equals(numbers) and column.sort().equals(keys.sort()):
            raise EvidenceError(f"{table.name}: its keys are the data's `{name}`; add `id: {name}` to `data`")
    return Index(truth.table, numbers)


def _comparable(series: pl.Series) -> pl.Series:
    if series.dtype.is_nested() or series.dtype == pl.Binary:
        return pl.repeat("", len(series), eager=True).alias(series.name)
    return series.cast(pl.String).str.strip_chars().str.strip_suffix(".0")


def _unnested(series: pl.Series) -> pl.Series:
    if isinstance(series.dtype, pl.Array):
        series = series.arr.to_list()
    return series.list.first() if series.dtype == pl.List and (series.list.len() == 1).all() else series


def _classified(table: Table, truth: Truth, frame: pl.DataFrame, value: str | None, shares: dict[str, str]) -> Rows:
    labels = list(truth.labels)
    column = None if value is None else _unnested(frame[value])
    scores = None
    if column is not None and column.dtype == pl.List:
        scores, names = _matrix(table, truth, column)
        probabilities = scores if _are_probabilities(scores).all() else None
        if probabilities is None and table.columns[column.name] == LOGITS:
            powers = np.exp(scores - scores.max(axis=1, keepdims=True))
            probabilities = powers / powers.sum(axis=1, keepdims=True)
        column = None
    elif shares:
        scores, names = _share_columns(table, truth, frame, shares)
        probabilities = scores
    if scores is None:
        probabilities = None
    else:
        labels += [name for name in names if name not in truth.labels]
        placed = [names.index(label) for label in labels]
        scores, probabilities = scores[:, placed], None if probabilities is None else probabilities[:, placed]
    classes = len(labels)
    if column is not None:
        codes, found = _predicted_labels(table, truth, column)
        labels += sort_labels(set(found.values()) - set(labels))
        predicted = recode(codes, found, labels)
    else:
        predicted = np.argmax(np.asarray(scores), axis=1)
    return Rows(truth.values, predicted, tuple(labels), classes, probabilities, truth.positive)


def _are_probabilities(scores: Array) -> Array:
    return np.asarray(
        (scores.min(axis=1) >= 0) & (scores.max(axis=1) <= 1) & (abs(scores.sum(axis=1) - 1) <= _SUM_WITHIN)
    )


def _matrix(table: Table, truth: Truth, column: pl.Series) -> tuple[Array, list[str]]:
    """An n x k array of scores, and the class of each of its columns."""
    lengths = column.list.len().fill_null(0)
    refuse_rows(table, column, (lengths != lengths[0]) | (lengths == 0), "every row needs one score a class")
    scores = column.cast(pl.List(pl.Float64), strict=False).list.to_array(lengths[0]).to_numpy()
    refuse_rows(table, column, pl.Series(~np.isfinite(scores).all(axis=1)), "every score must be a finite number")
    numbered = [str(index) for index in range(scores.shape[1])]
    if not truth.data.classes and set(truth.labels) <= set(numbered):
        return scores, numbered
    if len(numbered) == len(truth.labels) and (truth.data.classes or all(map(is_integer, truth.labels))):
        return scores, truth.labels
    raise EvidenceError(
        f"{table.name} has {len(numbered)} scores a row, and the data's labels are {join_names(truth.labels)}; "
        "`data.classes` must list the class of each score, in order"
    )


def _share_columns(table: Table, truth: Truth, frame: pl.DataFrame, shares: dict[str, str]) -> tuple[Array, list[str]]:
    spelled = {fold_case(label): label for label in truth.labels}
    names = [canonical_label(name) for name in shares.values()]
    names = [name if name in truth.labels else spelled.get(fold_case(name), name) for name in names]
    scores = np.column_stack([read_numbers(table, frame[key]) for key in shares])
    lacking = [label for label in truth.labels if label not in names]
    if len(names) == len(lacking) == 1 and len(truth.labels) == 2:
        scores, names = np.column_stack([scores, 1 - scores]), names + lacking
    elif lacking or len(set(names)) < len(names):
        wanted = join_names(PROBABILITY + label for label in truth.labels)
        raise EvidenceError(f"{table.name}: each class needs one column of probabilities: {wanted}")
    problem = "a row's probabilities must each lie between 0 and 1, and sum to 1"
    refuse_rows(table, frame[next(iter(shares))], pl.Series(~_are_probabilities(scores)), problem)
    return scores, names


def _predicted_labels(table: Table, truth: Truth, column: pl.Series) -> tuple[Array, dict[int, str]]:
    codes, names = factorize(table, column)
    known = set(truth.labels)
    by_index = {str(index): label for index, label in enumerate(truth.labels)} if truth.data.classes else {}
    predicted = set(names.values())
    if (predicted - known) & by_index.keys():
        if any(by_index.get(label) != label for label in predicted & known & by_index.keys()):
            raise EvidenceError(
                f"{table.name}: {join_names(sort_labels(predicted))} could be labels or indexes of the classes "
                f"{join_names(truth.labels)}; write the labels themselves"
            )
        names = {code: name if name in known else by_index.get(name, name) for code, name in names.items()}
    if known.isdisjoint(names.values()) and all(map(_SCORE.fullmatch, predicted)):
        raise EvidenceError(
            f"{table.name}: the predictions ({join_names(sort_labels(predicted), 3)}) are scores, and share nothing with the "
            f"data's labels ({join_names(truth.labels)}); give classes (for a model, from a `predict` function) or "
            f"`{PROBABILITY}CLASS` columns, or set `data.task: regression`"
        )
    if known.isdisjoint(names.values()):
        raise EvidenceError(
            f"{table.name}: the predicted labels ({join_names(sort_labels(predicted))}) share nothing with the data's "
            f"({join_names(truth.labels)}); list `data.classes` if they are class indexes, or set `data.task: regression`"
        )
    # Among very many answers, as in exact match on free text, another spelling is simply a wrong one.
    few = truth.data.classes or len(known) <= _FEW_CLASSES
    spelled = {loose_spelling(label): label for label in truth.labels if few}
    numbered = all(map(is_integer, known))
    for code, name in sorted(names.items(), key=lambda entry: entry[1]):
        problem = None
        if name in known:
            continue
        if loose_spelling(name) in spelled:
            problem = f"the data spells that class `{spelled[loose_spelling(name)]}`"
        elif is_blank(name):
            problem = "that is no class, and every row needs a value"
        elif numbered and _SCORE.fullmatch(name):
            problem = f"that is a score, not a class; put probabilities in `{PROBABILITY}CLASS` columns"
        if problem:
            refuse_rows(table, column, pl.Series(codes == code), problem)
    return codes, names
