"""Answers that are only judged, or have no label to be compared with."""

from pytest_evalcontract.tables.columns import read_texts, unwrap_single_values
from pytest_evalcontract.tables.kind import Kind, Predicted
from pytest_evalcontract.tables.rows import Rows


class Answers(Kind):
    name = "answers"

    def rows(self, predicted: Predicted) -> Rows:
        return Rows(predicted=read_texts(predicted.table, unwrap_single_values(predicted.need_values())).to_numpy())
