"""What a system returned or wrote, as a file of predictions."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import EvidenceError, unpublished
from pytest_evalcontract.tables.columns import as_comparable_text
from pytest_evalcontract.tables.frames import frame_of, series_of
from pytest_evalcontract.tables.kind import Kind
from pytest_evalcontract.tables.printed_values import as_text, for_json
from pytest_evalcontract.tables.public import PublicRows
from pytest_evalcontract.tables.tables import LOGITS, PROBABILITY, VALUE, fold_case
from pytest_evalcontract.text.wording import join_names

from .results import CLASS_SHARES, IndexLevel, Output

_DOCUMENT = "\0document"  # the column of a mapping's values, as JSON, beside that of its keys


def table_of(output: Output, asked: PublicRows) -> pl.DataFrame:
    """One call's answers. Without ids of their own, they are in the order of the rows that were asked about."""
    values, ids = output.values, asked.id_columns
    if isinstance(values, Mapping) and not _is_columns(values):
        keys = pl.Series(ids[0].name if len(ids) == 1 else "key", list(map(str, values)), pl.String)
        texts = [json.dumps(value, default=for_json) for value in values.values()]
        return pl.DataFrame([keys, pl.Series(_DOCUMENT, texts, pl.String)])
    table = _frame(_with_batch_axis(values) if len(asked) == 1 else values, logits=output.logits)
    if _has_ids(table, ids):
        return table
    if table.height != len(asked):
        raise EvidenceError(f"it gave {table.height:,} predictions for {len(asked):,} rows")
    return ordered_by_index(table, output.index, asked.frame) if output.index else table


def is_document(table: pl.DataFrame) -> bool:
    return _DOCUMENT in table


def stacked(tables: Sequence[pl.DataFrame], first_rows: Sequence[int] = ()) -> pl.DataFrame:
    names = tables[0].columns
    for place, table in enumerate(tables):
        if set(table.columns) != set(names):
            other = f"row {first_rows[place] + 1:,}" if first_rows else "another"
            raise EvidenceError(
                f"it gave {join_names(names)} for the first row, but {join_names(table.columns)} for {other}; "
                "every row needs the same keys"
            )
    return pl.concat((table if table.columns == names else table[names] for table in tables), how="vertical_relaxed")


def write_answers(table: pl.DataFrame, public: PublicRows, stem: Path, *, free: bool) -> Path:
    """`free`: an outside evaluator reads the file, so one mapping may be any document."""
    if is_document(table):
        if not table[:, 0].is_unique().all():
            raise EvidenceError("two batches gave the same key" + ("; remove `batch_size`" if free else ""))
        entries = ", ".join(f"{json.dumps(key)}: {value}" for key, value in table.iter_rows())
        (path := stem.with_suffix(".json")).write_text(f"{{{entries}}}")
        return path
    ids = public.id_columns
    frame = _with_classes_named(table if _has_ids(table, ids) else pl.DataFrame([*ids, *table]))
    if free:
        frame.write_ndjson(path := stem.with_suffix(".jsonl"))
    else:
        _with_scores_as_logits(frame, len(ids)).write_parquet(path := stem.with_suffix(".parquet"))
    return path


def _with_classes_named(frame: pl.DataFrame) -> pl.DataFrame:
    """A column of probabilities is that of the class which is predicted where the column leads by most.

    One that never leads cannot be named. The probabilities are then left out, unless there are only two classes.
    """
    if CLASS_SHARES not in frame:
        return frame
    shares, labels = frame[CLASS_SHARES].to_numpy(), frame[VALUE]
    places, leaders = range(shares.shape[1]), shares.argmax(axis=1)
    if len(places) > 2 and labels.dtype.is_integer() and (labels.to_numpy() == leaders).all():
        named = {place: place for place in places}
    else:
        surest = {place: np.where(leaders == place, shares[:, place], -1).argmax() for place in np.unique(leaders)}
        named = {labels[int(row)]: place for place, row in surest.items()}
    is_enough = len(named) == len(places) or (len(places) == 2 and len(set(leaders)) == 1)
    columns = [pl.Series(f"{PROBABILITY}{label}", shares[:, place]) for label, place in named.items()]
    return frame.drop(CLASS_SHARES).with_columns(columns if is_enough else [])


def _has_ids(frame: pl.DataFrame, ids: Sequence[pl.Series]) -> bool:
    return any(name.casefold() == column.name.casefold() for name in frame.columns for column in ids)


def _is_columns(mapping: Mapping[object, object]) -> bool:
    return any(key == VALUE or str(key).startswith(PROBABILITY) for key in mapping)


def _with_batch_axis(values: Any) -> Any:
    """The answer to a batch of one row, which `squeeze` turns into one value or one flat row of scores."""
    if isinstance(values, Mapping):
        return {name: _with_batch_axis(column) for name, column in values.items()}
    if isinstance(values, np.ndarray):
        is_one_row = values.ndim == 0 or (values.ndim == 1 and len(values) > 1 and values.dtype.kind == "f")
        return values[np.newaxis] if is_one_row else values
    is_scores = isinstance(values, list) and len(values) > 1 and all(isinstance(score, float) for score in values)
    return [values] if is_scores or isinstance(values, int | float | str | None) else values


def _frame(values: Any, *, logits: bool) -> pl.DataFrame:
    if isinstance(values, pl.DataFrame):
        return values
    if isinstance(values, pl.Series):
        return values.alias(VALUE).to_frame()
    if isinstance(values, Mapping):
        return pl.DataFrame([series_of(str(name), column) for name, column in values.items()])
    if isinstance(values, np.ndarray) and values.ndim:
        return series_of(LOGITS if logits and values.shape[1:] > (1,) else VALUE, values).to_frame()
    if isinstance(values, list):
        return frame_of(values)
    given = unpublished(repr(values)[:80])
    raise EvidenceError(f"it gave {given}; return one prediction a row, as a list, an array or a frame")


def _with_scores_as_logits(frame: pl.DataFrame, id_count: int) -> pl.DataFrame:
    """Rows of real numbers are read as a torch module's are, whichever code gave them."""
    kind = frame.schema.get(VALUE)
    are_scores = isinstance(kind, pl.List | pl.Array) and kind.inner.is_float()
    has_other_scores = any(name == LOGITS or name.startswith(PROBABILITY) for name in frame.columns)
    stand_alone = frame.width <= 1 + max(id_count, 1)
    return frame.rename({VALUE: LOGITS}) if are_scores and not has_other_scores and stand_alone else frame


def ordered_by_index(answers: pl.DataFrame, index: Sequence[IndexLevel], rows: pl.DataFrame) -> pl.DataFrame:
    """A pandas result in the order of the rows that were asked about.

    An index that holds a column's distinct values says which row each answer is for. One that shows another order
    without saying that is refused.
    """
    positions = pl.int_range(rows.height, eager=True).cast(pl.String)
    doubtful = None
    for name, values in index:
        level = as_comparable_text(series_of("index", values))
        namesakes = [column for column in rows.columns if name and column.casefold() == name.casefold()]
        if not namesakes and level.sort().equals(positions.sort()):
            # Row numbers may date from before or after a sort, so they do not tell which order is meant.
            doubtful = doubtful if level.equals(positions) else "row numbers"
            continue
        for column in namesakes or rows.columns:
            asked = as_comparable_text(rows[column])
            is_same_set = level.sort().equals(asked.sort())
            if is_same_set and asked.is_unique().all():
                return answers[level.arg_sort().gather(asked.arg_sort().arg_sort())]
            if (is_same_set or (namesakes and level.is_in(asked.implode()).all())) and not level.equals(asked):
                doubtful = f"`{column}`"
    if doubtful:
        raise EvidenceError(
            f"its pandas index ({doubtful}) is in another order than the rows that it was given; index the result "
            "by the column of `data.id`, under that name, or put it in the rows' order and call "
            "`reset_index(drop=True)`"
        )
    return answers


def kept_whole(output: Output, public: PublicRows, kind: type[Kind]) -> Output:
    """Rankings, and lists and records under `task: raw`, as JSON text.

    A frame would make a column of each key of a record, and give all items of a list one type.
    """
    is_ordered, output = kind.is_ordered, replace(output, values=kind.answers_to_keep(output.values))
    values = [output.values] if len(public) == 1 and _is_one_record(output.values, public) else output.values
    if isinstance(values, Mapping) and VALUE not in values:  # from each id to its prediction
        return replace(output, values={key: _cell(value, is_ordered=is_ordered) for key, value in values.items()})
    if isinstance(values, Mapping) and isinstance(values[VALUE], list):
        return replace(
            output, values={**values, VALUE: [_cell(value, is_ordered=is_ordered) for value in values[VALUE]]}
        )
    if isinstance(values, list):
        ids = {column.name.casefold() for column in public.id_columns}
        if kind.answers_have_ids and not _names_any_row(values, ids, public):
            ids = set()
        return replace(output, values=[_row(value, ids, is_ordered=is_ordered) for value in values])
    return output


def in_columns(output: Output, asked: PublicRows, kinds: Mapping[str, type[Kind]]) -> Output:
    """Where metrics name the columns that they read, each key of a record is one. `kinds`: by their folded names."""

    def cell(name: object, value: Any) -> Any:
        kind = kinds.get(fold_case(str(name)))
        return (
            value if kind and not kind.keeps_outputs_whole else _cell(value, is_ordered=bool(kind and kind.is_ordered))
        )

    def row(record: Any) -> dict[Any, Any]:
        is_columns = isinstance(record, Mapping) and any(fold_case(str(name)) in kinds for name in record)
        return {name: cell(name, value) for name, value in (record if is_columns else {VALUE: record}).items()}

    values = [output.values] if len(asked) == 1 and _is_one_record(output.values, asked) else output.values
    if isinstance(values, Mapping) and any(fold_case(str(name)) in kinds for name in values):
        try:
            values = [
                dict(zip(values, own, strict=True)) for own in zip(*map(_column_of, values.values()), strict=True)
            ]
        except ValueError:
            raise EvidenceError(f"it gave {join_names(values)}, but not one of each for every row") from None
    elif isinstance(values, Mapping) and len(ids := asked.id_columns) == 1:  # from each id to its record
        return replace(output, values=[{ids[0].name: key} | row(record) for key, record in values.items()])
    return replace(output, values=list(map(row, values))) if isinstance(values, list) else output


def _column_of(values: Any) -> Sequence[Any]:
    if not isinstance(values, list | np.ndarray | pl.Series):
        raise ValueError
    return (
        values if isinstance(values, list) else values.to_list() if isinstance(values, pl.Series) else values.tolist()
    )


def _is_one_record(values: Any, asked: PublicRows) -> bool:
    """Whether the answer to one row is a bare record: neither columns of one value, nor answers by id."""
    if not isinstance(values, Mapping):
        return False
    if asked.ids is not None and str(asked.ids[0]) in map(str, values):
        return False
    return not all(isinstance(own, list | np.ndarray | pl.Series) and len(own) == 1 for own in values.values())


def _names_any_row(records: Sequence[Any], ids: set[str], asked: PublicRows) -> bool:
    wanted = {text for column in asked.id_columns for text in column.cast(pl.String)}
    items = (item for record in records if isinstance(record, Mapping) for item in record.items())
    return any(str(value) in wanted for key, value in items if str(key).casefold() in ids)


def _row(value: Any, ids: set[str], *, is_ordered: bool) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        return {VALUE: _cell(value, is_ordered=is_ordered)}
    if VALUE in value:
        return {**value, VALUE: _cell(value[VALUE], is_ordered=is_ordered)}
    own_ids = {key: item for key, item in value.items() if str(key).casefold() in ids}
    if is_ordered and own_ids:  # a query's id, and its ranking under some other name
        return {key: _cell(item, is_ordered=is_ordered) for key, item in value.items()}
    return own_ids | {VALUE: _cell(value, is_ordered=is_ordered)}


def _cell(value: Any, *, is_ordered: bool) -> Any:
    if is_ordered and isinstance(value, set | frozenset) and len(value) > 1:
        raise EvidenceError("it gave a set as a ranking, but a set has no order; return a list")
    return as_text(value) if isinstance(value, list | Mapping | set | frozenset) else value
