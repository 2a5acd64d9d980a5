"""One class a row, perhaps with a score for each class."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Assumption, Doubt, Note
from pytest_evalcontract.host.errors import LABEL, EvidenceError, quoted, unlogged, unpublished
from pytest_evalcontract.tables.columns import (
    Array,
    as_comparable_text,
    canonical_label,
    factorize,
    find_flag_twins,
    find_twins,
    flag_spellings,
    is_blank,
    is_integer,
    loose_spelling,
    name_labels,
    recode,
    refuse_rows,
    respelled,
    sort_labels,
    unwrap_single_values,
)
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.kind import Kind, Predicted
from pytest_evalcontract.tables.printed_values import parse_number_lists
from pytest_evalcontract.tables.rows import LabelRows
from pytest_evalcontract.tables.tables import PROBABILITY, Table
from pytest_evalcontract.text.wording import join_names

from .outputs import ClassOutputs, margins_beside, outputs_in_columns, outputs_in_lists, outputs_of_two_classes

_SCORE = re.compile(r"[-+]?(\d*[.,]\d+([eE][-+]?\d+)?|\d+[eE]-\d+)")
MANY_CLASSES = 20  # from here on, `init` doubts that values which seldom repeat are classes
_FEW_CLASSES = 100
_FILL_VALUES = {255, 999, 9999, 65535}


class Labels(Kind):
    name = "classification"
    takes_classes = True

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        table, column = dataset.table, dataset.label_column()
        self._is_declared = bool(dataset.spec.classes)
        codes, names = factorize(table, column)
        declared = [canonical_label(name) for name in dataset.spec.classes or ()]
        self._spellings = {} if find_flag_twins(declared) else flag_spellings(declared or set(names.values()))
        names = respelled(names, self._spellings)
        self.labels = [self._spellings.get(name, name) for name in declared] or sort_labels(set(names.values()))
        if len(known := set(self.labels)) < len(self.labels):
            raise EvidenceError(f"`classes` names one class twice: {name_labels(self.labels)}")
        if strays := [code for code, name in names.items() if name not in known]:
            refuse_rows(table, column, np.isin(codes, strays), f"the classes are {name_labels(self.labels)}")
        if not self._is_declared and (doubt := _doubtful(self.labels)):
            suspect, why = doubt
            suspects = [code for code, name in names.items() if name == suspect]
            problem = f"{why}; correct it or, if it is a class of its own, list `data.classes`"
            refuse_rows(table, column, np.isin(codes, suspects), problem)
        self.truth = recode(codes, names, self.labels)

    @cached_property
    def positive(self) -> int | None:
        """The position of the positive class, if it is declared or goes without saying."""
        if self.dataset.spec.positive is not None:
            if (label := self._spelled(self.dataset.spec.positive)) not in self.labels:
                raise EvidenceError(
                    f"`data.positive` is {quoted(label, LABEL)}, but the classes are {name_labels(self.labels)}"
                )
            wider = [other for other in self.labels if other != label and label in re.split(r"\s*[|;,]\s*", other)]
            if wider and not self._is_declared:
                raise EvidenceError(
                    f"`{quoted(wider[0][:80], LABEL)}` would count as another class than `{quoted(label, LABEL)}`; "
                    "set `data.task: sets` if a row can have several labels, or else list `data.classes`"
                )
            return self.labels.index(label)
        usual = next((yes for no, yes in (("0", "1"), ("false", "true")) if set(self.labels) <= {no, yes}), None)
        return self.labels.index(usual) if usual and usual in self.labels else None

    def known_answers(self, column: pl.Series) -> list[bool]:
        classes = {*map(loose_spelling, self.labels), *self._by_index}
        texts = as_comparable_text(column).fill_null("").unique()
        return [loose_spelling(self._spelled(text)) in classes for text in texts]

    def rows(self, predicted: Predicted) -> LabelRows:
        table = predicted.table
        column = None if predicted.values is None else unwrap_single_values(self._with_lists(predicted.values))
        scores: ClassOutputs | None = None
        if column is not None and column.dtype == pl.List:
            scores, column = outputs_in_lists(table, column, self.labels, are_declared=self._is_declared), None
        elif predicted.probabilities:
            columns = [(self._spelled(name), series) for name, series in predicted.probabilities]
            scores = outputs_in_columns(table, columns, self.labels, column, self._by_index)
        elif column is not None:
            scores = outputs_of_two_classes(table, column, self.labels, are_declared=self._is_declared)
            column = None if scores else column
        labels = list(scores.classes if scores else self.labels)
        classes = len(labels)
        named = {self._spelled(name) for name, _ in predicted.probabilities}
        if column is not None:
            codes, found = self._predicted_labels(table, column)
            labels += sort_labels(set(found.values()) - set(labels))
            chosen = recode(codes, found, labels)
            named |= set(found.values())
        else:
            assert scores is not None
            chosen = scores.values.argmax(axis=1)
        return LabelRows(
            truth=self.truth,
            predicted=chosen,
            labels=tuple(labels),
            classes=classes,
            probabilities=scores.probabilities if scores else None,
            log_odds=scores.log_odds if scores else margins_beside(table, self._spelled, self.labels, self._by_index),
            why_no_probabilities=scores.why_no_probabilities if scores else None,
            positive=self.positive,
            of_data=len(self.labels),
            remarks=(
                *(scores.doubts if scores else ()),
                *self._suspected_markers(named),
                *self._strays(labels, classes, chosen),
            ),
        )

    def _with_lists(self, column: pl.Series) -> pl.Series:
        """Printed lists are scores, unless the classes themselves look like that, as intervals do."""
        if (lists := parse_number_lists(column)) is None or any(label.startswith(("[", "(")) for label in self.labels):
            return column
        return lists

    def _spelled(self, text: str) -> str:
        label = canonical_label(text)
        return self._spellings.get(label, label)

    def _strays(self, labels: list[str], classes: int, chosen: Array) -> Iterator[Note]:
        if len(labels) > classes:
            named = unlogged(join_names(labels[classes:]))
            message = f"it predicts labels that the data lacks, which are never right, and never positive: {named}"
            yield Note(message, float(np.mean(chosen >= classes)))

    def _suspected_markers(self, named: set[str]) -> Iterator[Doubt]:
        """Labels that look like the mark of an unlabelled row, unless the predictions name them."""
        if self._is_declared or set(self.labels) == {"-1", "1"}:
            return
        if markers := [label for label in _possible_markers(self.labels) if label not in named]:
            yield Doubt(
                Assumption.LABELS_ARE_CLASSES,
                f"the label {name_labels(markers)} is scored as a class, and takes a place among any scores; if it "
                f"marks unlabelled rows, set `data.ignore: [{name_labels(markers)}]`, or else list `data.classes`",
            )

    @cached_property
    def _by_index(self) -> dict[str, str]:
        """Where the classes are declared, a prediction may be an index into them."""
        return {str(index): label for index, label in enumerate(self.labels)} if self._is_declared else {}

    def _predicted_labels(self, table: Table, column: pl.Series) -> tuple[Array, dict[int, str]]:
        codes, names = factorize(table, column)
        if not (self._is_declared and all(map(is_integer, names.values()))):  # those may be indexes, as below
            names = respelled(names, self._spellings)
        known, written = set(self.labels), set(names.values())
        if (indexes := written & self._by_index.keys()) - known:
            if any(self._by_index[label] != label for label in indexes & known):
                raise EvidenceError(
                    f"{table.name}: {name_labels(sort_labels(indexes))} could be labels or indexes of "
                    f"the classes {name_labels(self.labels)}; write the labels themselves"
                )
            names = {code: name if name in known else self._by_index.get(name, name) for code, name in names.items()}
        if known.isdisjoint(names.values()):
            raise EvidenceError(f"{table.name}: {self._why_nothing_is_shared(sort_labels(written))}")
        self._refuse_near_misses(table, column, codes, names)
        return codes, names

    def _why_nothing_is_shared(self, written: list[str]) -> str:
        classes, answers = name_labels(self.labels), unpublished(name_labels(written))
        if all(map(_SCORE.fullmatch, written)):
            return (
                f"the predictions ({unpublished(name_labels(written, 3))}) are scores, and share nothing with the "
                f"data's labels ({classes}); give classes (for a model, from a `predict` function) or "
                f"`{PROBABILITY}CLASS` columns, or set `data.task: regression`"
            )
        return (
            f"the predicted labels ({answers}) share nothing with the data's ({classes}); "
            "list `data.classes` if they are class indexes, or set `data.task: regression` (`text` for free text)"
        )

    def _refuse_near_misses(self, table: Table, column: pl.Series, codes: Array, names: dict[int, str]) -> None:
        """A label that the data lacks is a wrong answer, unless it looks like a fault of the file."""
        known = set(self.labels)
        # Among very many answers, as in exact match on free text, another spelling is simply a wrong one.
        are_few = self._is_declared or len(known) <= _FEW_CLASSES
        spelled = {loose_spelling(label): label for label in self.labels} if are_few else {}
        are_numbered = all(map(is_integer, known))
        for name, code in sorted((name, code) for code, name in names.items() if name not in known):
            if loose_spelling(name) in spelled:
                problem = f"the data spells that class `{quoted(spelled[loose_spelling(name)], LABEL)}`"
            elif is_blank(name):
                problem = "that is no class, and every row needs a value"
            elif are_numbered and _SCORE.fullmatch(name):
                problem = f"that is a score, not a class; put probabilities in `{PROBABILITY}CLASS` columns"
            else:
                continue
            refuse_rows(table, column, codes == code, problem)


def _doubtful(labels: list[str]) -> tuple[str, str] | None:
    """A label that would quietly count as a class of its own, and why it does not look like one."""
    words = [label for label in labels if not is_integer(label) and label not in ("true", "false")]
    if 0 < len(words) < len(labels) and all(map(is_blank, words)):
        return words[0], "that looks like a missing value"
    twins = find_twins(labels) or find_flag_twins(labels)
    return (twins[0], f"other rows spell it `{quoted(twins[1], LABEL)}`") if twins else None


def _possible_markers(labels: list[str]) -> list[str]:
    """Negative labels, and the usual fill values where they stand far from every other class."""
    numbers = {int(label) for label in labels if is_integer(label)}
    negative = [number for number in numbers if number < 0]
    markers = negative if len(negative) <= 2 and len(negative) < len(labels) else []
    markers += [
        number for number in numbers & _FILL_VALUES if not any(number / 2 < other < number for other in numbers)
    ]
    return [str(number) for number in sorted(markers)]
