"""ROUGE-L, by rouge-score: the mean of each row's F-measure against the best of its right answers."""

import unicodedata
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.metrics.definition import SHARE, built_in
from pytest_evalcontract.metrics.metric import Metric
from pytest_evalcontract.metrics.sums import RowSums, mean_of

from .common import TextMetric, doubts_about_words, library, library_version, truth_column
from .texts import Text, TextRows

# `ascii` is rouge-score's own tokeniser. It is also the default, but is then used only on text that it can read.
RougeTokeniser = Literal["ascii", "intl", "zh", "char"] | None
_MOST_NOT_LATIN = 0.2  # of one text's letters, which leaves room for a Greek symbol in an English sentence
_MOST_ACCENTED = 0.01  # of all the truth's letters, which leaves room for foreign names
_REMEDY = (
    "set `tokenize` in its `kwargs` to `intl` (words in any script), `zh` or `char`, or to `ascii` to accept the loss"
)


@built_in(Text, "higher", SHARE)
def rouge_l(tokenize: RougeTokeniser = None) -> Metric[TextRows]:
    """Mean F-measure of the longest subsequence of words that an answer shares with its truth."""
    return TextMetric(
        partial(_sums, tokenize), described=lambda _: _settings(tokenize), doubts=partial(_doubts, tokenize)
    )


class _AnyScript:
    """One of sacrebleu's tokenisers, with case and punctuation dropped as rouge-score drops them."""

    def __init__(self, name: str) -> None:
        self._split = library("sacrebleu").BLEU(tokenize=name).tokenizer

    def tokenize(self, text: str) -> list[str]:
        tokens = self._split(text.lower()).split()
        return [token for token in tokens if any(unicodedata.category(sign)[0] in "LMN" for sign in token)]


def _tokeniser(name: RougeTokeniser) -> Any:
    return library("rouge_score.tokenizers").DefaultTokenizer() if name in (None, "ascii") else _AnyScript(str(name))


def _sums(tokenize: RougeTokeniser, rows: TextRows) -> RowSums:
    if tokenize is None:
        _refuse_other_scripts(rows)
    scorer = library("rouge_score.rouge_scorer").RougeScorer(["rougeL"], tokenizer=_tokeniser(tokenize))
    scores = [
        scorer.score_multi(right_answers, answer)["rougeL"].fmeasure
        for answer, right_answers in zip(rows.predicted, rows.right_answers(), strict=True)
    ]
    return mean_of(np.array(scores, float), span=1)


def _settings(tokenize: RougeTokeniser) -> dict[str, Any]:
    settings = {"library": library_version("rouge-score"), "tokenize": tokenize or "ascii", "stemmer": False}
    return settings if tokenize in (None, "ascii") else settings | {"tokenizer_library": library_version("sacrebleu")}


def _refuse_other_scripts(rows: TextRows) -> None:
    """Without its letters, a right answer would score 0, and a wrong one with the same digits would score 1."""
    for side, texts in ("truth", truth_column(rows)), ("answer", pl.Series(rows.predicted.tolist(), dtype=pl.String)):
        lost = texts.str.count_matches(r"[\p{L}&&\P{Latin}]")
        if len(unreadable := (lost > _MOST_NOT_LATIN * texts.str.count_matches(r"\p{L}")).arg_true()):
            place = unreadable[0]
            row = place if rows.positions is None else rows.positions[place]
            raise EvidenceError(
                f"rouge-score drops every letter but a to z, and the {side} for row {row + 1:,} of the data is "
                f"`{texts[place][:40]}`; {_REMEDY}"
            )


def _doubts(tokenize: RougeTokeniser, rows: TextRows) -> Iterator[str]:
    if tokenize == "intl":
        yield from doubts_about_words("rouge_l", "set `tokenize` to `zh` for Chinese, or to `char`", rows)
    elif tokenize is None:
        truth = truth_column(rows)
        lost, letters = (int(truth.str.count_matches(kind).sum()) for kind in (r"[\p{L}\p{M}--a-zA-Z]", r"\p{L}"))
        if lost > _MOST_ACCENTED * letters:
            yield f"`rouge_l` drops {lost:,} of the truth's {letters:,} letters, as they are not a to z; {_REMEDY}"
