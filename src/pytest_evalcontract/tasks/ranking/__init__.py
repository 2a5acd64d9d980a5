"""Ranked ids for each query."""

from pytest_evalcontract.tasks.task import Recogniser, Task

from .metrics import mean_average_precision, mrr, ndcg, precision_at_k, recall_at_k
from .rankings import Rankings
from .signs import holds_rankings, most_often_relevant, read_for_init

TASK = Task(
    Rankings,
    (ndcg, mrr, mean_average_precision, recall_at_k, precision_at_k),
    recogniser=Recogniser("ranking", ndcg, holds_rankings, most_often_relevant, read_for_init),
)
