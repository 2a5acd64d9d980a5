"""Word and character error rates, by jiwer: all rows' edits, over the length of all their truths."""

from functools import partial

import numpy as np

from pytest_evalcontract.metrics.definition import NOT_NEGATIVE, built_in
from pytest_evalcontract.metrics.metric import Metric
from pytest_evalcontract.metrics.sums import RowSums

from .common import TextMetric, doubts_about_words, library, library_version, longest_against_mean
from .texts import Text, TextRows


@built_in(Text, "lower", NOT_NEGATIVE, takes_weights=False)
def wer() -> Metric[TextRows]:
    """Word error rate: the edits of all rows, over the words of all their truths."""
    doubts = partial(doubts_about_words, "wer", "use `cer`")
    return TextMetric(partial(_edit_sums, "process_words"), described=_settings, doubts=doubts)


@built_in(Text, "lower", NOT_NEGATIVE, takes_weights=False)
def cer() -> Metric[TextRows]:
    """Character error rate: the edits of all rows, over the characters of all their truths."""
    return TextMetric(partial(_edit_sums, "process_characters"), described=_settings)


def _settings(_: TextRows) -> dict[str, str]:
    return {"library": library_version("jiwer"), "normalize": "none"}


def _edit_sums(aligner: str, rows: TextRows) -> RowSums:
    align = getattr(library("jiwer"), aligner)

    def edits_and_length(right: str, answer: str) -> tuple[int, int]:
        found = align(right, answer)
        missed = found.substitutions + found.deletions
        return missed + found.insertions, missed + found.hits

    # Of several right answers, the one that needs the fewest edits counts, and of those the shortest.
    closest = [
        min(edits_and_length(right, answer) for right in right_answers)
        for answer, right_answers in zip(rows.predicted, rows.right_answers(), strict=True)
    ]
    edits, lengths = np.array(closest, float).T
    return RowSums([edits, lengths], lambda _, edits, length: edits / length, longest_against_mean(lengths))
