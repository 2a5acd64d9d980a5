"""The tasks that `init --data` can tell from the files. To add one, write its template, and list it here."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytest_evalcontract.tables.columns import infer_type, is_integer
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.kind import Kind
from pytest_evalcontract.tables.printed_values import python_values
from pytest_evalcontract.tables.rows import Rows, TruthRows
from pytest_evalcontract.tables.tables import VALUE, Table
from pytest_evalcontract.tasks import infer_kind
from pytest_evalcontract.tasks.classification.labels import Labels
from pytest_evalcontract.tasks.ranking.rankings import Rankings
from pytest_evalcontract.tasks.regression.numbers import Numbers
from pytest_evalcontract.tasks.sets.label_sets import LabelSets
from pytest_evalcontract.tasks.sets.tags import Tags
from pytest_evalcontract.tasks.text.texts import Text, TextRows

from .list_tasks import commonest_labels, holds_sets, holds_tags, no_entities
from .ranking_signs import holds_rankings, most_often_relevant

_MANY_CLASSES = 20
_PHRASE_WORDS = 3


@dataclass(frozen=True)
class Recogniser:
    kind: type[Kind]
    metric: str  # the one that its template gates on
    fits: Callable[[Dataset, Sequence[Table]], bool]  # takes the data, and the tables of predictions
    constant_guess: Callable[[Rows], Rows]  # the same rows, with one answer for all of them


def _holds_amounts(dataset: Dataset, _: Sequence[Table]) -> bool:
    """Prices and counts are whole numbers too, but few of them repeat."""
    if infer_kind(dataset) == Numbers.name:
        return True
    labels = Labels(dataset).labels
    return len(labels) > max(_MANY_CLASSES, dataset.size // 5) and all(map(is_integer, labels))


def _holds_text(dataset: Dataset, predictions: Sequence[Table]) -> bool:
    """Either lists of right answers beside single answers, or strings that seldom repeat and are many or long."""
    column = infer_type(dataset.table, dataset.label_column())
    truth = [value for value in python_values(dataset.table, column) if value]
    if any(isinstance(value, list) and isinstance(value[0], str) for value in truth):
        return not any(map(_holds_lists, predictions))
    distinct = {value for value in truth if isinstance(value, str)}
    if len(distinct) <= dataset.size / 2 or all(map(is_integer, distinct)):
        return False
    are_phrases = sum(len(text.split()) >= _PHRASE_WORDS for text in distinct) >= len(distinct) / 2
    return len(distinct) > _MANY_CLASSES or are_phrases


def _holds_lists(table: Table) -> bool:
    keys = [key] if (key := table.find(VALUE)) else list(table.columns)
    return any(isinstance(value, list | dict) for key in keys for value in python_values(table, table.read([key])[key]))


def _commonest_answer(rows: Rows) -> Rows:
    assert isinstance(rows, TextRows)
    ((answer, _),) = Counter(text for right in rows.right_answers() for text in right).most_common(1)
    return replace(rows, predicted=np.full(len(rows), answer, object))


def _median(rows: Rows) -> Rows:
    assert isinstance(rows, TruthRows)
    return replace(rows, predicted=np.full(len(rows), np.median(rows.truth)))


def _first_class(rows: Rows) -> Rows:
    assert isinstance(rows, TruthRows)
    return replace(rows, predicted=np.full(len(rows), rows.truth[0]))


# By the name of the template. The first that fits is taken, so the more particular ones come first.
RECOGNISERS = {
    "entities": Recogniser(Tags, "entity_f1", holds_tags, no_entities),
    "sets": Recogniser(LabelSets, "micro_f1", holds_sets, commonest_labels),
    "ranking": Recogniser(Rankings, "ndcg", holds_rankings, most_often_relevant),
    "text": Recogniser(Text, "token_f1", _holds_text, _commonest_answer),
    "regression": Recogniser(Numbers, "mae", _holds_amounts, _median),
    "classification": Recogniser(Labels, "balanced_accuracy", lambda *_: True, _first_class),
}
