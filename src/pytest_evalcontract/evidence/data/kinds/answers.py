"""Answers that are only judged, or have no label to be compared with."""

from pytest_evalcontract.evidence.data.columns import read_texts, unwrap_single_values
from pytest_evalcontract.evidence.data.rows import Rows

from .kind import Kind, Predicted


class Answers(Kind):
    name = "answers"

    def rows(self, predicted: Predicted) -> Rows:
        return Rows(predicted=read_texts(predicted.table, unwrap_single_values(predicted.need_values())).to_numpy())
