"""The tasks that `init --data` can tell from the files. To add one, write its template, and list it here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytest_evalcontract.evidence.data.columns import is_integer
from pytest_evalcontract.evidence.data.dataset import Dataset
from pytest_evalcontract.evidence.data.kinds import infer_kind
from pytest_evalcontract.evidence.data.kinds.kind import Kind
from pytest_evalcontract.evidence.data.kinds.labels import Labels
from pytest_evalcontract.evidence.data.kinds.numbers import Numbers
from pytest_evalcontract.evidence.data.kinds.rankings import Rankings
from pytest_evalcontract.evidence.data.rows import Rows, TruthRows
from pytest_evalcontract.evidence.data.tables import Table

from .ranking_signs import holds_rankings, most_often_relevant

_MANY_CLASSES = 20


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


def _median(rows: Rows) -> Rows:
    assert isinstance(rows, TruthRows)
    return replace(rows, predicted=np.full(len(rows), np.median(rows.truth)))


def _first_class(rows: Rows) -> Rows:
    assert isinstance(rows, TruthRows)
    return replace(rows, predicted=np.full(len(rows), rows.truth[0]))


# By the name of the template. The first that fits is taken, so the more particular ones come first.
RECOGNISERS = {
    "ranking": Recogniser(Rankings, "ndcg", holds_rankings, most_often_relevant),
    "regression": Recogniser(Numbers, "mae", _holds_amounts, _median),
    "classification": Recogniser(Labels, "balanced_accuracy", lambda *_: True, _first_class),
}
