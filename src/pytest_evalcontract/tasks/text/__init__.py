"""Free text, and how `init --data` tells it from classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pytest_evalcontract.metrics.definition import declared_in
from pytest_evalcontract.tables.columns import infer_type, is_integer
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.printed_values import python_values
from pytest_evalcontract.tables.tables import VALUE, Table
from pytest_evalcontract.tasks import classification, regression
from pytest_evalcontract.tasks.classification.labels import MANY_CLASSES
from pytest_evalcontract.tasks.task import Recogniser, Task

from . import metrics
from .texts import Text, TextAsLabels, TextRows

_PHRASE_WORDS = 3


def holds_text(dataset: Dataset, predictions: Sequence[Table]) -> bool:
    """Either lists of right answers beside single answers, or strings that seldom repeat and are many or long."""
    column = infer_type(dataset.table, dataset.label_column())
    truth = [value for value in python_values(dataset.table, column) if value]
    if any(isinstance(value, list) and isinstance(value[0], str) for value in truth):
        return not any(map(_holds_lists, predictions))
    distinct = {value for value in truth if isinstance(value, str)}
    if len(distinct) <= dataset.size / 2 or all(map(is_integer, distinct)):
        return False
    are_phrases = sum(len(text.split()) >= _PHRASE_WORDS for text in distinct) >= len(distinct) / 2
    return len(distinct) > MANY_CLASSES or are_phrases


def _holds_lists(table: Table) -> bool:
    keys = [key] if (key := table.find(VALUE)) else list(table.columns)
    return any(isinstance(value, list | dict) for key in keys for value in python_values(table, table.column(key)))


def commonest_answer(rows: TextRows) -> TextRows:
    ((answer, _),) = Counter(text for right in rows.right_answers() for text in right).most_common(1)
    return replace(rows, predicted=np.full(len(rows), answer, object))


_OF_CLASSES = (*classification.TASK.metrics, *classification.TASK.borrowed)
# An answer may also be a class or a number.
_BORROWED = (*(replace(metric, kind=TextAsLabels) for metric in _OF_CLASSES), *regression.TASK.metrics)
TASK = Task(Text, declared_in(metrics), _BORROWED, Recogniser("text", metrics.token_f1, holds_text, commonest_answer))
