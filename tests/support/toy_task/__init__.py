"""A whole task, as it would stand in a folder of `tasks/`: a span such as `3-8` for each row."""

import numpy as np

from pytest_evalcontract.metrics.definition import SHARE, built_in
from pytest_evalcontract.metrics.sums import mean
from pytest_evalcontract.tables.kind import Kind
from pytest_evalcontract.tables.rows import TruthRows
from pytest_evalcontract.tasks.task import Task


def read_spans(column):
    return np.fromiter((frozenset(range(*map(int, cell.split("-")))) for cell in column), object)


class Spans(Kind):
    name = "spans"

    def rows(self, predicted):
        return TruthRows(truth=read_spans(self.dataset.label_column()), predicted=read_spans(predicted.need_values()))


@built_in(Spans, "higher", SHARE)
def overlap():
    """Mean intersection over union."""

    def scores(rows):
        return np.array([len(one & other) / len(one | other) for one, other in zip(*rows.for_user(), strict=True)])

    return mean(scores, span=1)


TASK = Task(Spans, (overlap,))
