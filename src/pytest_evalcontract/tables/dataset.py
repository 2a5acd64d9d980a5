"""The data's rows, read once for all candidates: their ids, and the columns by which they are sliced."""

import math
import re
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.host.errors import EvidenceError, quoted, unpublished
from pytest_evalcontract.text.wording import is_near, join_names, suggest_name

from .columns import (
    Array,
    as_comparable_text,
    canonical_label,
    factorize,
    find_twins,
    flag_spellings,
    infer_type,
    is_blank,
    loose_spelling,
    read_numbers,
    recode,
    refuse_rows,
    respelled,
    sort_labels,
)
from .folders import read_folder_of_samples
from .join import Index, find_id_columns, read_row_ids
from .readers import read_table
from .readers.reader import OwnFormat
from .rows import R, Rows
from .sample_files import SampleFiles
from .tables import KEY, Table, fold_case

EMPTY = "(empty)"  # the name of the slice whose rows have no value
_SAME_MARKS = ({"true", "yes", "y", "on"}, {"false", "no", "n", "off"})
_INPUT = re.compile(r"(?i)(^|[\W_])(prompt|question|query|input|instruction|text|sentence|document|image|audio)s?$")
_LONG_TEXT = 40  # characters; the names of categories are shorter
_FEW_COLUMNS = 30
_LEAST_DISTINCT = 10


def read_data(path: Path, name: str, data: Data, own_format: OwnFormat | None = None) -> Table:
    expected = [column for column in (*data.id_columns, *data.labels, *(data.features or ())) if column]
    samples = None if own_format else read_folder_of_samples(path, name)
    return samples or read_table(path, name, expected, own_format)


class Dataset:
    def __init__(self, table: Table, spec: Data, path: Path | None = None) -> None:
        self.table, self.spec, self.path = table, spec, path
        self.chosen: Array | None = None  # the rows that are scored for now, if not all are
        keys = find_id_columns(table, spec.id_columns or ([KEY] if KEY in table.columns else []))
        for label in spec.labels:
            table.need(label)
        ids = read_row_ids(table, table.read(keys).get_columns()) if keys else None
        self.size = table.height() if ids is None else len(ids)
        if not self.size:
            raise EvidenceError(f"{table.name} has a header and no rows")
        # Names in `private` that no column has. The keys of a JSON object or of a log's samples stand for the id.
        stand_ins = map(fold_case, spec.id_columns or ["id"]) if KEY in table.columns else ()
        known = {*map(fold_case, table.columns.values()), *stand_ins}
        self.unknown_private = [name for name in spec.private if fold_case(name) not in known]
        self.index = None if ids is None else Index(table, ids)
        self.files = SampleFiles(table, spec, path, self.label_column)

    def is_private(self, column: str) -> bool:
        """A misspelt name could mean any column, so it makes all of them private."""
        return bool(self.unknown_private) or fold_case(column) in map(fold_case, self.spec.private)

    def find_private_in(self, other: Table) -> None:
        """A name is not misspelt if another of the contract's tables has that column."""
        self.unknown_private = [name for name in self.unknown_private if not other.find(name)]

    def privacy_notes(self) -> list[Note]:
        return [
            Note(
                f"`data.private` names `{name}`, which {self.table.name} lacks, so the report shows no column's values"
                f"{suggest_name(name, self.table.columns.values())}"
            )
            for name in self.unknown_private
        ]

    @property
    def has_private_id(self) -> bool:
        return any(map(self.is_private, self.spec.id_columns or ["id"]))

    @property
    def has_private_label(self) -> bool:
        return any(map(self.is_private, self.spec.labels))

    def column(self, name: str) -> pl.Series:
        return self.without_unlabelled(self.table.column(self.table.need(name)))

    def label_column(self) -> pl.Series:
        if self.spec.label is None:
            raise EvidenceError("`data` names no `label` to compare the predictions with")
        return self.column(self.spec.label)

    @cached_property
    def labelled(self) -> Array | None:
        """The rows that are scored, where `data.ignore` leaves some out."""
        if not (self.spec.ignore and self.spec.label):
            return None
        texts = as_comparable_text(self.table.column(self.table.need(self.spec.label))).fill_null("")
        markers = {canonical_label(marker).casefold() for marker in self.spec.ignore}
        labels = {text: canonical_label(text).casefold() for text in texts.unique()}
        flags = flag_spellings(set(labels.values()))
        markers = {flags.get(marker, marker) for marker in markers}
        is_ignored = texts.is_in([text for text, label in labels.items() if flags.get(label, label) in markers])
        if is_ignored.all():
            raise EvidenceError(f"{self.table.name}: `data.ignore` leaves no row to score")
        return (~is_ignored).arg_true().to_numpy() if is_ignored.any() else None

    def without_unlabelled(self, column: pl.Series, order: Array | None = None) -> pl.Series:
        """The column with a neighbour's value in each unlabelled row, so that whatever stood there is never checked.

        Rows keep their places, and so their line numbers. `order`: the column's row for each row of the data.
        """
        if self.labelled is None:
            return column
        places = np.arange(self.size) if order is None else order
        neighbours = self.labelled[np.maximum(self.labelled.searchsorted(np.arange(self.size), "right") - 1, 0)]
        sources = np.empty(self.size, np.int64)
        sources[places] = places[neighbours]
        return column.gather(sources)

    def scored(self, rows: R) -> R:
        """Rows in the data's order, with their weights and without those that are unlabelled."""
        if self.weights is not None:
            rows = replace(rows, weights=self.weights)
        taken = self.labelled if self.chosen is None else self.chosen
        return rows if taken is None else rows.take(taken)

    @property
    def scored_rows(self) -> Array:
        """All that have a label, whether or not they are chosen for now."""
        return np.arange(self.size) if self.labelled is None else self.labelled

    def only(self, rows: Array) -> "Dataset":
        """The same data, with its classes and slices, of which only these rows are scored."""
        part = copy(self)
        part.chosen = rows
        return part

    def with_spec(self, spec: Data) -> "Dataset":
        """The same rows with another label, or with none."""
        other = copy(self)
        other.spec = spec
        for name in ("labelled", "weights", "clusters"):  # they depend on which rows the label leaves out
            vars(other).pop(name, None)
        if self.chosen is not None:
            other.chosen = np.intersect1d(self.chosen, other.scored_rows)
        return other

    def with_chosen_alone(self) -> "Dataset":
        """As if the other rows had no label, so that nothing in them is checked."""
        if self.chosen is None:
            return self
        part = copy(self)
        part.labelled = self.chosen
        return part

    def heaviest_unit(self, seen: Rows) -> float:
        """The weight of the heaviest cluster, or row, over that of the heaviest row that was seen."""
        rows = self.scored_rows
        weights = np.ones(len(rows)) if self.weights is None else self.weights[rows]
        units = weights if self.clusters is None else np.bincount(self.clusters[rows], weights)
        return float(units.max() / (1 if seen.weights is None else seen.weights.max()))

    @cached_property
    def weights(self) -> Array | None:
        if self.spec.weight is None:
            return None
        column = self.column(self.spec.weight)
        weights = read_numbers(self.table, column)
        refuse_rows(self.table, column, weights < 0, "a weight must not be negative")
        if not 0 < weights.sum() < math.inf:
            raise EvidenceError(f"{self.table.name}: the weights in `{self.spec.weight}` add up to {weights.sum():g}")
        return weights

    @cached_property
    def clusters(self) -> Array | None:
        """A number for each row, which rows that belong together share."""
        if self.spec.cluster is None:
            return None
        codes, names = factorize(self.table, self.column(self.spec.cluster))
        return recode(codes, names, sorted(set(names.values())))

    def values_for_user(self, name: str) -> Array:
        """A column as the user's function receives it, with the same type whichever format stored it."""
        column = infer_type(self.table, self.column(name))
        if column.dtype == pl.String:
            words = column.str.strip_chars().str.to_lowercase().replace("", None)
            present = words.replace([word for word in words.drop_nulls().unique() if is_blank(word)], None)
            if present.is_not_null().any() and present.drop_nulls().is_in(["true", "false"]).all():
                column = present == "true"
            elif present.is_not_null().any() and (numbers := infer_type(self.table, present)).dtype.is_numeric():
                column = numbers
        if column.dtype == pl.Boolean:
            refuse_rows(self.table, column, column.is_null(), "every row needs true or false")
        elif column.dtype.is_numeric():
            refuse_rows(self.table, column, column.is_nan().fill_null(value=True), "every row needs a number")
        return column.to_numpy()

    def groups(self, name: str, *, may_be_empty: bool = False) -> tuple[Array, list[str]]:
        """Each row's position among the column's values, and those values. Private ones are only numbered."""
        column = self.column(name)
        if may_be_empty and not column.dtype.is_nested() and (column.has_nulls() or not column.dtype.is_integer()):
            column = column.fill_nan(None) if column.dtype.is_float() else column
            column = column.cast(pl.String).str.strip_chars().replace("", None).fill_null(EMPTY)
        codes, names = factorize(self.table, column)
        names = respelled(names, flag_spellings(set(names.values()) - {EMPTY}))
        labels = sort_labels(set(names.values()))
        self._refuse_twins(name, labels)
        shown = [f"(private value {n})" for n in range(1, len(labels) + 1)] if self.is_private(name) else labels
        return recode(codes, names, labels), shown

    def meets(self, conditions: Mapping[str, str]) -> Array:
        """For each row, whether it has all of these values."""
        chosen = np.ones(self.size, bool)
        for name, wanted in conditions.items():
            column = self.column(name).cast(pl.String)
            values = {text: canonical_label(text) for text in column.drop_nulls().unique()}
            flags = flag_spellings(set(values.values()) - {""})
            value = flags.get(canonical_label(wanted), canonical_label(wanted))
            spellings = [text for text, own in values.items() if flags.get(own, own) == value]
            if not spellings:
                found = unpublished(quoted(join_names(column.drop_nulls().unique().sort()), name))
                raise EvidenceError(f"no row of {self.table.name} has {name} = {wanted}; the column holds {found}")
            self._refuse_twins(
                name, sorted({own for own in values.values() if loose_spelling(own) == loose_spelling(value)})
            )
            self._refuse_missed_marks(name, value, set(values.values()))
            chosen &= column.is_in(spellings).fill_null(value=False).to_numpy()
        if not (chosen if self.labelled is None else chosen[self.labelled]).any():
            raise EvidenceError(f"no row of {self.table.name} meets all of `where`")
        return chosen

    def _refuse_missed_marks(self, name: str, wanted: str, values: set[str]) -> None:
        """A row that is marked in other words, or under a misspelt key, would slip out of the rule."""
        same = next((words for words in _SAME_MARKS if wanted.casefold() in words), set())
        if other := sorted(own for own in values if own != wanted and own.casefold() in same):
            raise EvidenceError(f"{self.table.name} spells {name} both `{wanted}` and `{other[0]}`; keep one spelling")
        key, is_marked = self.table.need(name), self.column(name).is_not_null()
        for other_key, near in () if is_marked.all() else self.table.columns.items():
            if other_key != key and is_near(near, name) and not self.table.column(other_key).filter(is_marked).count():
                raise EvidenceError(f"{self.table.name} has `{name}` in some rows and `{near}` in others; keep one")

    def _refuse_twins(self, column: str, values: list[str]) -> None:
        if twins := find_twins(values):
            one, other = (quoted(twin, column) for twin in twins)
            raise EvidenceError(f"{self.table.name} spells {column} both `{one}` and `{other}`; keep one spelling")


def repeated_input(dataset: Dataset) -> str | None:
    """A column of inputs whose values stand in two rows or more on average."""
    table, spec = dataset.table, dataset.spec
    single_id = spec.id_columns if len(spec.id_columns) == 1 else ()
    others = {name.casefold() for name in (*spec.labels, spec.runtime_kwargs, *single_id)}
    for key, name in table.columns.items():
        is_named_so = _INPUT.search(name) is not None
        if name.casefold() in others or not (is_named_so or len(table.columns) <= _FEW_COLUMNS):
            continue
        texts = table.column(key).drop_nulls()
        if texts.dtype != pl.String:
            continue
        is_input = is_named_so or (texts.str.len_chars() >= _LONG_TEXT).sum() > len(texts) / 2
        if is_input and _LEAST_DISTINCT <= texts.n_unique() <= len(texts) / 2:
            return name
    return None
