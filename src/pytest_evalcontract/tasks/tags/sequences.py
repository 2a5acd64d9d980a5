"""A tag for each token of a sentence, such as `B-PER`, `I-PER` and `O`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from operator import ne
from pathlib import Path

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.host.errors import LABEL, EvidenceError, quoted_cell, unlogged
from pytest_evalcontract.tables.columns import Array, canonical_label, object_array
from pytest_evalcontract.tables.dataset import Dataset, read_data
from pytest_evalcontract.tables.kind import Kind, Predicted
from pytest_evalcontract.tables.readers import read_table
from pytest_evalcontract.tables.rows import TruthRows
from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.tasks.label_lists import ListColumn
from pytest_evalcontract.text.wording import join_names

from .conll import BETWEEN, SUFFIXES, TAG, TOKENS, read_conll


@dataclass(frozen=True, eq=False, kw_only=True)
class TagRows(TruthRows):
    """Truth and predictions are tuples of tags, equally long in each row, without the ignored tokens."""

    marks_ends: tuple[bool, bool] = (False, False)  # whether the truth's scheme does, and the predictions'

    def for_user(self) -> tuple[Array, Array]:
        return object_array(map(list, self.truth)), object_array(map(list, self.predicted))


class Tags(Kind):
    name = "tags"
    takes_classes = True

    def __init__(self, dataset: Dataset) -> None:
        # A row that a system was not asked about holds its neighbour's answer, which has another length.
        dataset = dataset.with_chosen_alone()
        super().__init__(dataset)
        self._by_index = {str(index): canonical_label(tag) for index, tag in enumerate(dataset.spec.classes or ())}
        self._markers = {canonical_label(marker) for marker in dataset.spec.ignore}
        self._tokens = self._read(dataset.table, dataset.label_column())
        self.truth = object_array(tuple(tag for tag in tags if tag not in self._markers) for tags in self._tokens)
        self._marks_ends = _marks_ends(self.truth)
        self._types = _entity_types(dataset.table, self.truth) | {tag[2:] for tag in self._by_index.values()}

    @classmethod
    def with_defaults(cls, spec: Data) -> Data:
        """CoNLL's files have no header, so the contract need not name their columns."""
        is_conll = str(spec.path).lower().removesuffix(".gz").endswith((*SUFFIXES, ".txt"))
        return spec.model_copy(update={"label": "label"}) if is_conll and not spec.label else spec

    @classmethod
    def read_truth(cls, path: Path, name: str, spec: Data) -> Table:
        return read_data(path, name, spec, partial(read_conll, spec.label) if spec.label else None)

    def read_predictions(self, path: Path, name: str) -> tuple[Table, tuple[Note, ...]]:
        return read_table(path, name, self.expected_columns, partial(read_conll, None)), ()

    def _count_ignored_tokens(self) -> int:
        """In the rows that are scored."""
        rows = range(len(self.truth)) if self.dataset.labelled is None else self.dataset.labelled
        return sum(len(self._tokens[row]) - len(self.truth[row]) for row in rows)

    def rows(self, predicted: Predicted) -> TagRows:
        table = predicted.table
        tagged = self._read(table, predicted.need_values())
        places = np.arange(len(tagged)) if predicted.order is None else predicted.order
        self._refuse_other_tokens(table, places)
        self._refuse_copied_truth(table, tagged, places)
        for tokens, truth, place in zip(self._tokens, self.truth, map(int, places), strict=True):
            tags = tagged[place]
            if len(tags) not in (len(tokens), len(truth)):
                raise EvidenceError(
                    f"{table.at(place)}: it has {len(tags):,} tags, and the data has {len(tokens):,} for that row; "
                    "give one tag for each of the data's tokens, not for each piece of a word"
                )
            if len(tags) != len(truth):
                tagged[place] = tuple(tag for tag, own in zip(tags, tokens, strict=True) if own not in self._markers)
        ignored = {"ignored_tokens": self._count_ignored_tokens()} if self._markers else {}
        remarks, has_ends = list(self._strays(table, tagged)), _marks_ends(tagged)
        if self._marks_ends and not has_ends:
            remarks.append(Note("the data's tags mark where an entity ends, and its tags never do; use one scheme"))
        marks_ends = self._marks_ends, self._marks_ends or has_ends
        return TagRows(
            truth=self.truth, predicted=tagged, marks_ends=marks_ends, remarks=tuple(remarks), ignored=ignored
        )

    def _refuse_other_tokens(self, table: Table, places: Array) -> None:
        """A system may respell some tokens, as `[UNK]` or in lower case, but not most, nor as another sentence's."""
        ours, theirs = _tokens_in(table), _tokens_in(self.dataset.table)
        if ours is None or theirs is None:
            return
        pairs = [(place, ours[place], own) for place, own in zip(places, theirs, strict=True)]
        pairs = [(place, given, own) for place, given, own in pairs if len(given) == len(own)]
        unlike = [(place, given, sum(map(ne, given, own))) for place, given, own in pairs if given != own]
        are_most = 2 * sum(count for *_, count in unlike) > sum(map(len, theirs))
        sentences = set(theirs)
        for place, given, count in unlike:
            if are_most or (given in sentences and 2 * count > len(given) > 1):
                raise EvidenceError(
                    f"{table.at(place)}: its tokens are not those of the data's sentence in that place; "
                    "tag the data's sentences, in their order"
                )

    def _refuse_copied_truth(self, table: Table, tagged: Array, places: Array) -> None:
        """Lines of `token predicted gold` would score the truth against itself."""
        between = [key for key, name in table.columns.items() if name.startswith(BETWEEN)]
        if not between or any(tagged[place] != own for place, own in zip(places, self._tokens, strict=True)):
            return
        for column in table.read(between):
            rows = [tuple(row) for row in column.to_list()] if column.dtype == pl.List(pl.String) else []
            tags = {tag for row in rows for tag in row}
            are_tags = all(tag == "O" or (TAG.fullmatch(tag) and tag[2:] in self._types) for tag in tags)
            if rows and are_tags and rows != list(tagged):
                raise EvidenceError(
                    f"{table.name}: the last field is the truth itself, and {table.columns[column.name]} holds other "
                    "tags; write the predicted tag last"
                )

    def _strays(self, table: Table, tagged: Array) -> Iterator[Note]:
        if strays := sorted(_entity_types(table, tagged) - self._types - {""}):
            endings = tuple(f"-{name}" for name in strays)
            share = sum(any(tag.endswith(endings) for tag in tags) for tags in tagged) / len(tagged)
            named = unlogged(join_names(strays))
            yield Note(f"it predicts types of entity that the data lacks, which are never right: {named}", share)

    def _read(self, table: Table, series: pl.Series) -> Array:
        column = ListColumn.read(table, series)
        column.refuse(lambda cell: cell is None, "every row needs a tag for each token")
        cells = (
            map(canonical_label, re.split(r"[\s,|;]+", cell)) if isinstance(cell, str) else cell or ()
            for cell in column.cells
        )
        named = {index: tag for index, tag in self._by_index.items() if index not in self._markers}
        return column.by_row([tuple(named.get(tag, tag) for tag in cell) for cell in cells])


def _tokens_in(table: Table) -> list[tuple[str, ...]] | None:
    """Each sentence's, without case. None if it has none, or if the first field only numbers them."""
    if (key := table.find(TOKENS)) is None or (column := table.column(key)).dtype != pl.List(pl.String):
        return None
    sentences = [tuple(str(token).casefold() for token in row or ()) for row in column.to_list()]
    return None if all(token.isdecimal() for row in sentences for token in row) else sentences


def _marks_ends(rows: Array) -> bool:
    """Whether the scheme is IOBES or BILOU."""
    marks = {tag[:1] for tags in set(rows) for tag in tags}
    return marks >= {"B", "E"} or not marks.isdisjoint("SLU")


def _entity_types(table: Table, rows: Array) -> set[str]:
    """Raises for anything that is no tag, since seqeval would quietly read it as some other one."""
    written = {tag for tags in rows for tag in tags}
    if wrong := {tag for tag in written if not TAG.fullmatch(tag)}:
        row, tag = next((row, tag) for row, tags in enumerate(rows) for tag in tags if tag in wrong)
        raise EvidenceError(
            f"{table.at(row)}: `{quoted_cell(tag, LABEL)}` is no tag such as `O`, `B-PER` or `I-PER`; list the tags "
            "in `data.classes` if it is an index, or list it in `data.ignore` if it marks the data's unlabelled tokens"
        )
    return {tag[2:] for tag in written}
