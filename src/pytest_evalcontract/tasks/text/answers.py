"""Metrics of short answers, as SQuAD defines them. A row scores against the best of its right answers."""

import re
import string
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from pytest_evalcontract.metrics.definition import SHARE, built_in
from pytest_evalcontract.metrics.metric import Metric
from pytest_evalcontract.metrics.sums import RowSums, mean_of

from .common import TextMetric, doubts_about_words
from .texts import Text, TextRows

_ARTICLE = re.compile(r"\b(a|an|the)\b")
_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)


@built_in(Text, "higher", SHARE)
def exact_match(normalize: Literal["none", "squad"] = "none") -> Metric[TextRows]:
    """The share of answers that equal a right answer, outer whitespace aside."""
    form = _squad_words if normalize == "squad" else str.strip
    sums = partial(_mean_of_best, lambda answer, right: form(answer) == form(right))
    return TextMetric(sums, described=lambda _: {"normalize": normalize})


@built_in(Text, "higher", SHARE)
def token_f1() -> Metric[TextRows]:
    """Mean F1 of the words that an answer shares with its closest right answer, as in SQuAD."""
    return TextMetric(
        partial(_mean_of_best, _shared_words),
        described=lambda _: {"normalize": "squad"},
        doubts=partial(doubts_about_words, "token_f1", "use `chrf`"),
    )


def _mean_of_best(score: Callable[[str, str], float], rows: TextRows) -> RowSums:
    # SQuAD reduces the right answer `A` to nothing, which an empty answer would then match.
    best = [
        max(score(answer, right) if answer.strip() or not right.strip() else 0 for right in right_answers)
        for answer, right_answers in zip(rows.predicted, rows.right_answers(), strict=True)
    ]
    return mean_of(np.array(best, float), span=1)


def _squad_words(text: str) -> list[str]:
    return _ARTICLE.sub(" ", text.lower().translate(_WITHOUT_PUNCTUATION)).split()


def _shared_words(answer: str, right: str) -> float:
    """The F1 of the two bags of words."""
    given, wanted = Counter(_squad_words(answer)), Counter(_squad_words(right))
    size = given.total() + wanted.total()
    return 2 * (given & wanted).total() / size if size else 1.0
