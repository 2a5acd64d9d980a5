"""Metrics of free text. The libraries of the `text` extra are imported only when a value is computed."""

from dataclasses import replace

from pytest_evalcontract.tasks import classification, regression
from pytest_evalcontract.tasks.task import Recogniser, Task

from .answers import exact_match, token_f1
from .error_rates import cer, wer
from .rouge import rouge_l
from .signs import commonest_answer, holds_text
from .texts import Text, TextAsLabels
from .translation import bleu, chrf

TASK = Task(
    Text,
    (exact_match, token_f1, wer, cer, bleu, chrf, rouge_l),
    (
        *(
            replace(metric, kind=TextAsLabels)
            for metric in (*classification.TASK.metrics, *classification.TASK.borrowed)
        ),
        *regression.TASK.metrics,  # for answers that are numbers
    ),
    Recogniser("text", token_f1, holds_text, commonest_answer),
)
