"""ROUGE-L, by rouge-score: the mean of each row's F-measure against the best of its right answers."""

import unicodedata
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import numpy as np

from pytest_evalcontract.metrics.definition import SHARE, built_in
from pytest_evalcontract.metrics.metric import Metric
from pytest_evalcontract.metrics.sums import RowSums, mean_of

from .common import TextMetric, doubts_about_words, library, library_version
from .texts import Text, TextRows

RougeTokeniser = Literal["words", "ascii", "intl", "zh", "char"]  # `ascii` is rouge-score's own
_WORD = r"[\p{L}\p{Nd}][\p{L}\p{M}\p{Nd}]*"


@built_in(Text, "higher", SHARE)
def rouge_l(tokenize: RougeTokeniser = "words") -> Metric[TextRows]:
    """Mean F-measure of the longest subsequence of words that an answer shares with its truth."""
    return TextMetric(
        partial(_sums, tokenize), described=lambda _: _settings(tokenize), doubts=partial(_doubts, tokenize)
    )


class _Words:
    """Runs of letters and digits, as rouge-score takes them, but in any script."""

    def tokenize(self, text: str) -> list[str]:
        return list(library("regex").findall(_WORD, unicodedata.normalize("NFC", text).lower()))


class _Sacrebleu:
    """One of sacrebleu's tokenisers, with case and punctuation dropped as rouge-score drops them."""

    def __init__(self, name: str) -> None:
        self._split = library("sacrebleu").BLEU(tokenize=name).tokenizer

    def tokenize(self, text: str) -> list[str]:
        tokens = self._split(text.lower()).split()
        return [token for token in tokens if any(unicodedata.category(sign)[0] in "LMN" for sign in token)]


def _tokeniser(name: RougeTokeniser) -> Any:
    if name == "ascii":
        return library("rouge_score.tokenizers").DefaultTokenizer()
    return _Words() if name == "words" else _Sacrebleu(name)


def _sums(tokenize: RougeTokeniser, rows: TextRows) -> RowSums:
    scorer = library("rouge_score.rouge_scorer").RougeScorer(["rougeL"], tokenizer=_tokeniser(tokenize))
    scores = [
        scorer.score_multi(right_answers, answer)["rougeL"].fmeasure
        for answer, right_answers in zip(rows.predicted, rows.right_answers(), strict=True)
    ]
    return mean_of(np.array(scores, float), span=1)


def _settings(tokenize: RougeTokeniser) -> dict[str, Any]:
    settings = {"library": library_version("rouge-score"), "tokenize": tokenize, "stemmer": False}
    return (
        settings if tokenize in ("words", "ascii") else settings | {"tokenizer_library": library_version("sacrebleu")}
    )


def _doubts(tokenize: RougeTokeniser, rows: TextRows) -> Iterator[str]:
    if tokenize in ("words", "intl"):
        yield from doubts_about_words("rouge_l", "set `tokenize` to `zh` for Chinese, or to `char`", rows)
