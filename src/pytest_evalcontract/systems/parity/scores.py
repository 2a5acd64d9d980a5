"""The scores among a model's outputs or a file's columns, in the order of the rows that were asked about."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.systems.outputs import ordered_by_index
from pytest_evalcontract.systems.results import Output
from pytest_evalcontract.tables.columns import (
    Array,
    as_comparable_text,
    canonical_label,
    infer_type,
    refuse_rows,
    sort_labels,
)
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.frames import series_of
from pytest_evalcontract.tables.join import find_ids, match_rows
from pytest_evalcontract.tables.printed_values import parse_number_lists
from pytest_evalcontract.tables.tables import LOGITS, PROBABILITY, VALUE, Table
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.parity import BY_CLASS, Outputs, RowValues

LABELS_ALONE = (
    "it gives labels alone, and `outputs` compares scores; give logits or probabilities, or limit the metric "
    "`agreement`. If these are measured values, set `data.task: regression`"
)
_ROWS_AT_ONCE = 4096


def scores_of_batch(output: Output, asked: pl.DataFrame, id_names: Sequence[str], dataset: Dataset) -> Outputs:
    """`output` is from `Call.outputs`, and `asked` holds the public rows of its batch."""
    ids = {name.casefold(): name for name in id_names}
    own_ids = {ids[name.casefold()]: values for name, values in output.values.items() if name.casefold() in ids}
    columns = {
        name: _by_row(name, values, asked.height)
        for name, values in output.values.items()
        if name.casefold() not in ids
    }
    if own_ids:
        columns = _taken(columns, _order_by_ids(own_ids, asked))
    elif output.index:
        places = pl.DataFrame({"place": np.arange(asked.height)})
        columns = _taken(columns, ordered_by_index(places, output.index, asked)["place"].to_numpy())
    return _scores(columns, dataset)


def scores_of_table(table: Table, dataset: Dataset, wanted: Array | None) -> Generator[Outputs, None, None]:
    """`wanted` gives the data's rows in the order in which they are to come, unless that is their own."""
    ids, keys = find_ids(table, dataset), _score_columns(table, dataset)
    table = table.without_padding(ids)
    frame = table.read([*ids, *keys])
    order = match_rows(table, dataset, [frame[key] for key in ids], frame.height, keys[0])
    order = np.arange(dataset.size) if order is None else order
    order = order if wanted is None else order[wanted]
    typed = {table.columns[key]: _typed(table, frame[key]) for key in keys}
    for start in range(0, len(order), _ROWS_AT_ONCE):
        rows = order[start : start + _ROWS_AT_ONCE]
        columns = {name: _by_row(name, column.gather(rows).to_list(), len(rows)) for name, column in typed.items()}
        yield _scores(columns, dataset)


def _score_columns(table: Table, dataset: Dataset) -> list[str]:
    """Other columns of numbers, such as the tokens or the time of each row, are no outputs."""
    probabilities = [key for key, name in table.columns.items() if name.lower().startswith(PROBABILITY)]
    named = [key for name in (LOGITS, VALUE) if (key := table.find(name))]
    if probabilities or named:
        return [*named, *probabilities]
    ids = find_ids(table, dataset)
    others = [key for key in table.columns if key not in ids]
    if len(others) == 1:
        return others
    raise EvidenceError(
        f"{table.name}: cannot tell which columns hold the scores ({join_names(table.columns.values())}); "
        f"call them `{LOGITS}`, `{VALUE}` or `{PROBABILITY}CLASS`"
    )


def _typed(table: Table, column: pl.Series) -> pl.Series:
    if (lists := parse_number_lists(column)) is not None:
        is_broken = lists.is_null() | lists.list.eval(pl.element().is_null()).list.any()
        refuse_rows(table, column, is_broken, "every row needs a whole list of numbers")
        return lists
    typed = infer_type(table, column)
    if table.columns[column.name].lower().startswith(PROBABILITY):
        numbers = typed.cast(pl.Float64, strict=False)
        refuse_rows(table, column, numbers.is_null(), "every row needs a number")
        return numbers
    return typed


def _by_row(name: str, values: Any, rows: int) -> RowValues:
    if isinstance(values, list):
        values = _stacked(values)
    if isinstance(values, np.ndarray) and rows == 1 and values.shape[:1] != (1,):
        return values[np.newaxis]  # `squeeze` took the batch's axis
    if isinstance(values, np.ndarray) and not values.ndim:
        raise EvidenceError(f"`{name}` is one value for {rows:,} rows; return one entry a row, or leave it out")
    if len(values) != rows:
        raise EvidenceError(f"`{name}` has {len(values):,} entries for {rows:,} rows; its first axis must be the rows")
    by_row: RowValues = values
    return by_row


def _stacked(rows: list[Any]) -> RowValues:
    """A missing value becomes NaN."""
    try:
        return _as_array(rows)
    except ValueError:  # the rows differ in shape
        return [_as_array(row) for row in rows]


def _as_array(values: Any) -> Array:
    array = np.asarray(values)
    if array.dtype != object:
        return array
    return array.astype(str if any(isinstance(item, str | Mapping) for item in array.flat) else float)


def _order_by_ids(own_ids: Mapping[str, Any], asked: pl.DataFrame) -> Array:
    """For each row that was asked about, the place of its answer."""
    answered = zip(*(as_comparable_text(series_of(name, ids)) for name, ids in own_ids.items()), strict=True)
    places = {key: place for place, key in enumerate(answered)}
    wanted = list(zip(*(as_comparable_text(asked[name]) for name in own_ids), strict=True))
    if len(places) != asked.height or places.keys() != set(wanted):
        raise EvidenceError(f"the ids that it gave ({join_names(own_ids)}) are not those of the rows that it was given")
    return np.array([places[key] for key in wanted])


def _taken(columns: Mapping[str, RowValues], order: Array) -> dict[str, RowValues]:
    return {
        name: [values[row] for row in order] if isinstance(values, list) else values[order]
        for name, values in columns.items()
    }


def _scores(columns: Mapping[str, RowValues], dataset: Dataset) -> Outputs:
    """Labels beside scores are left out, since the least difference in the scores may change them."""
    by_class = {
        canonical_label(name[len(PROBABILITY) :]): values
        for name, values in columns.items()
        if name.lower().startswith(PROBABILITY)
    }
    if by_class:
        others = {name: values for name, values in columns.items() if not name.lower().startswith(PROBABILITY)}
        columns = {name: values for name, values in others.items() if name != VALUE or not _is_flat(values)}
        columns |= _in_one_array(by_class, dataset)
    numbers = {name: values for name, values in columns.items() if _is_numeric(values)}
    if not numbers:
        raise EvidenceError(LABELS_ALONE)
    scores = {name: values for name, values in numbers.items() if not _is_flat(values) or values[0].dtype.kind in "fc"}
    return scores or numbers


def _in_one_array(by_class: Mapping[str, RowValues], dataset: Dataset) -> dict[str, RowValues]:
    """A row of probabilities, in the order in which a model gives its classes."""
    declared = [canonical_label(name) for name in dataset.spec.classes or ()]
    classes = declared if set(declared) == by_class.keys() else sort_labels(set(by_class))
    listed = join_names(classes)
    if listed != ", ".join(classes):  # a list that is cut short must still differ from any other
        listed += f"; {digest(classes)[:8]}"
    return {f"{BY_CLASS}{listed})": np.column_stack([by_class[name] for name in classes]).astype(float)}


def _is_flat(values: RowValues) -> bool:
    return isinstance(values, np.ndarray) and values.ndim == 1


def _is_numeric(values: RowValues) -> bool:
    return all(part.dtype.kind in "biufc" for part in (values if isinstance(values, list) else [values]))
