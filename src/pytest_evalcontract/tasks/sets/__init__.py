"""Any number of labels a row, in no order."""

from dataclasses import replace

from pytest_evalcontract.tasks.classification import OF_POSITIVE_CLASS
from pytest_evalcontract.tasks.task import Recogniser, Task

from .label_sets import LabelSets, OneLabel
from .metrics import accuracy, jaccard, macro_f1, micro_f1
from .signs import commonest_labels, holds_sets

TASK = Task(
    LabelSets,
    (micro_f1, jaccard),
    (macro_f1, accuracy, *(replace(metric, kind=OneLabel) for metric in OF_POSITIVE_CLASS)),
    Recogniser("sets", micro_f1, holds_sets, commonest_labels),
)
