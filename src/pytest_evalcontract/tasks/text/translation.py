"""BLEU and chrF of a whole corpus.

sacrebleu tokenises each row and counts its n-grams. Only the last step, from totals to a score, is taken here, because
an interval needs it for thousands of totals at once.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np

from pytest_evalcontract.metrics.definition import built_in
from pytest_evalcontract.metrics.metric import Metric
from pytest_evalcontract.metrics.sums import RowSums
from pytest_evalcontract.tables.columns import Array

from .common import TextMetric, Tokeniser, lacks_spaces, library, longest_against_mean, truth_column
from .texts import Text, TextRows

_PERCENT = (0.0, 100.0)
_BLEU_ORDER = 4
_CHRF_BETA = 2
_ROWS_AT_ONCE = 100  # sacrebleu keeps every n-gram of the references that it is given


@built_in(Text, "higher", _PERCENT, takes_weights=False)
def bleu(tokenize: Tokeniser = "13a") -> Metric[TextRows]:
    """sacrebleu's BLEU of the whole corpus."""

    def scorer() -> Any:
        return library("sacrebleu").BLEU(tokenize=tokenize, force=True)

    return TextMetric(
        partial(_ngram_sums, scorer, _bleu_of_totals),
        described=partial(_signature, scorer),
        doubts=partial(_doubts_about_bleu, tokenize),
    )


@built_in(Text, "higher", _PERCENT, takes_weights=False)
def chrf() -> Metric[TextRows]:
    """sacrebleu's chrF of the whole corpus."""

    def scorer() -> Any:
        return library("sacrebleu").CHRF(beta=_CHRF_BETA)

    return TextMetric(partial(_ngram_sums, scorer, _chrf_of_totals), described=partial(_signature, scorer))


def _ngram_sums(make_scorer: Callable[[], Any], formula: Callable[..., Array], rows: TextRows) -> RowSums:
    scorer, right_answers, parts = make_scorer(), rows.right_answers(), []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        streams = list(zip_longest(*right_answers[part]))
        # No public method gives chrF's counts. This is the one that sacrebleu's own significance tests call.
        parts.append(np.array(scorer._extract_corpus_statistics(rows.predicted[part].tolist(), streams), float))
    columns = list(np.concatenate(parts).T)
    truth_lengths = columns[1]  # for both metrics
    return RowSums(columns, formula, _PERCENT[1] * longest_against_mean(truth_lengths))


def _signature(make_scorer: Callable[[], Any], rows: TextRows) -> dict[str, str]:
    scorer = make_scorer()
    # The signature states how many references there were, which a scorer learns only by scoring.
    counts = set(map(len, rows.right_answers()))
    scorer.corpus_score([""] * len(counts), list(zip_longest(*([""] * count for count in counts))))
    return {"signature": str(scorer.get_signature())}


def _bleu_of_totals(_: Array, answer_length: Array, truth_length: Array, *counts: Array) -> Array:
    matched, given = np.array(counts[:_BLEU_ORDER]), np.array(counts[_BLEU_ORDER:])
    smoothed = np.where(matched > 0, matched, 0.5 ** np.cumsum(matched <= 0, axis=0))  # sacrebleu's `exp`
    brevity = np.exp(np.minimum(1 - truth_length / answer_length, 0))
    score = 100 * brevity * np.exp(np.log(smoothed / given).mean(axis=0))
    return np.where((matched > 0).any(axis=0) & (given > 0).all(axis=0), score, 0.0)


def _chrf_of_totals(_: Array, *counts: Array) -> Array:
    given, wanted, matched = (np.array(counts[start::3]) for start in range(3))
    is_used = (given > 0) & (wanted > 0)
    precision, recall = (np.where(is_used, matched / of, 0).sum(axis=0) / is_used.sum(axis=0) for of in (given, wanted))
    score = 100 * (1 + _CHRF_BETA**2) * precision * recall / (_CHRF_BETA**2 * precision + recall)
    return np.where(precision + recall > 0, score, 0.0)


def _doubts_about_bleu(tokenize: Tokeniser, rows: TextRows) -> Iterator[str]:
    if tokenize not in ("zh", "char") and lacks_spaces(truth_column(rows)):
        yield (
            "the truth has no spaces between its words, so `bleu` takes a whole phrase for one word; "
            "set `tokenize` in its `kwargs` to `zh` for Chinese, or to `char`"
        )
        return
    split = library("sacrebleu").BLEU(tokenize=tokenize).tokenizer
    if all(len(split(text).split()) < _BLEU_ORDER for right in rows.right_answers() for text in right):
        yield f"no truth has {_BLEU_ORDER} words, so `bleu` is 0 even for right answers; use `chrf` or `token_f1`"
