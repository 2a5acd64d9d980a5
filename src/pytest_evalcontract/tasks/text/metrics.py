"""Metrics of free text. The libraries of the `text` extra are imported only when a value is computed."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.host.errors import require
from pytest_evalcontract.metrics.definition import NOT_NEGATIVE, SHARE, built_in
from pytest_evalcontract.metrics.metric import Metric
from pytest_evalcontract.metrics.sums import FromSums, RowSums, mean_of
from pytest_evalcontract.tables.columns import Array

from .texts import Text, TextRows

# Those of sacrebleu's tokenisers that need no further package and download nothing.
Tokeniser = Literal["13a", "intl", "zh", "char", "none"]
# Longer than nearly any word, so that text which was already divided into words does not match.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{8}"
_LEFT_WHOLE_BY_ZH = r"[\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{3}"
_NOTABLE_SHARE = 0.25
_ARTICLE = re.compile(r"\b(a|an|the)\b")
_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)
_PERCENT = (0.0, 100.0)
_BLEU_ORDER = 4
_CHRF_BETA = 2
_ROWS_AT_ONCE = 100  # sacrebleu keeps every n-gram of the references that it is given
RougeTokeniser = Literal["words", "ascii", "intl", "zh", "char"]  # `ascii` is rouge-score's own
_WORD = r"[\p{L}\p{Nd}][\p{L}\p{M}\p{Nd}]*"


@dataclass(frozen=True)
class TextMetric(FromSums[TextRows]):
    is_costly: bool = True
    described: Callable[[TextRows], Mapping[str, Any]] = lambda _: {}  # gives `settings`
    doubts: Callable[[TextRows], Iterable[str]] = lambda _: ()  # why it does not suit this text

    def settings(self, rows: TextRows) -> Mapping[str, Any]:
        return self.described(rows)

    def remarks(self, rows: TextRows) -> Iterator[Doubt]:
        yield from (Doubt(Assumption.METRIC_SUITS_THE_TEXT, message) for message in self.doubts(rows))


def _library(module: str) -> Any:
    return require(module, "text")


def _library_version(distribution: str) -> str:
    from importlib.metadata import version

    _library(distribution.replace("-", "_"))  # for its message, if the extra is missing
    return f"{distribution} {version(distribution)}"


def _doubts_about_words(name: str, remedy: str, rows: TextRows, unsplit: str = _UNSPACED) -> list[str]:
    """For a metric that counts words, if much of the truth is in a script that puts no spaces between them."""
    texts = pl.Series([" ".join(right) for right in rows.right_answers()], dtype=pl.String)
    if (texts.str.contains(_UNSPACED) & texts.str.contains(unsplit)).sum() <= _NOTABLE_SHARE * len(texts):
        return []
    return [f"the truth has no spaces between its words, so `{name}` takes a whole phrase for one word; {remedy}"]


def _doubts_about_tokeniser(name: str, tokenize: str, rows: TextRows) -> list[str]:
    if tokenize == "zh":
        return _doubts_about_words(
            name, "`zh` splits only Chinese, so set `tokenize` to `char`", rows, _LEFT_WHOLE_BY_ZH
        )
    remedy = "set `tokenize` in its `kwargs` to `zh` for Chinese, or to `char`"
    return [] if tokenize in ("char", "ascii") else _doubts_about_words(name, remedy, rows)


def _longest_against_mean(lengths: Array) -> float:
    """A metric of the whole corpus weighs a row by its length, so the longest row counts as this many."""
    return float(lengths.max() / lengths.mean()) if lengths.any() else 1.0


@built_in(Text, "higher", SHARE, scores_right_or_wrong=True)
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
        doubts=partial(_doubts_about_words, "token_f1", "use `chrf`"),
    )


def _mean_of_best(score: Callable[[str, str], float], rows: TextRows) -> RowSums:
    # SQuAD reduces the right answer `A` to nothing, which an empty answer would then match.
    best = [
        max(score(answer, right) if answer.strip() or not right.strip() else 0 for right in right_answers)
        for answer, right_answers in rows.pairs()
    ]
    return mean_of(np.array(best, float), span=1)


def _squad_words(text: str) -> list[str]:
    return _ARTICLE.sub(" ", text.lower().translate(_WITHOUT_PUNCTUATION)).split()


def _shared_words(answer: str, right: str) -> float:
    """The F1 of the two bags of words."""
    given, wanted = Counter(_squad_words(answer)), Counter(_squad_words(right))
    size = given.total() + wanted.total()
    return 2 * (given & wanted).total() / size if size else 1.0


@built_in(Text, "lower", NOT_NEGATIVE, takes_weights=False, is_quoted_in_percent=True)
def wer() -> Metric[TextRows]:
    """Word error rate: the edits of all rows, over the words of all their truths."""
    doubts = partial(_doubts_about_words, "wer", "use `cer`")
    return TextMetric(partial(_edit_sums, "process_words"), described=_jiwer_settings, doubts=doubts)


@built_in(Text, "lower", NOT_NEGATIVE, takes_weights=False, is_quoted_in_percent=True)
def cer() -> Metric[TextRows]:
    """Character error rate: the edits of all rows, over the characters of all their truths."""
    return TextMetric(partial(_edit_sums, "process_characters"), described=_jiwer_settings)


def _jiwer_settings(_: TextRows) -> dict[str, str]:
    return {"library": _library_version("jiwer"), "normalize": "none"}


def _edit_sums(aligner: str, rows: TextRows) -> RowSums:
    align = getattr(_library("jiwer"), aligner)

    def edits_and_length(right: str, answer: str) -> tuple[int, int]:
        found = align(right, answer)
        missed = found.substitutions + found.deletions
        return missed + found.insertions, missed + found.hits

    # Of several right answers, the one that needs the fewest edits counts, and of those the shortest.
    closest = [min(edits_and_length(right, answer) for right in choices) for answer, choices in rows.pairs()]
    edits, lengths = np.array(closest, float).T
    return RowSums([edits, lengths], lambda _, edits, length: edits / length, _longest_against_mean(lengths))


@built_in(Text, "higher", _PERCENT, takes_weights=False)
def bleu(tokenize: Tokeniser = "13a") -> Metric[TextRows]:
    """sacrebleu's BLEU of the whole corpus."""
    metric = _of_ngrams("BLEU", _bleu_of_totals, tokenize=tokenize, force=True)
    return replace(metric, doubts=partial(_doubts_about_bleu, tokenize))


@built_in(Text, "higher", _PERCENT, takes_weights=False)
def chrf() -> Metric[TextRows]:
    """sacrebleu's chrF of the whole corpus."""
    return _of_ngrams("CHRF", _chrf_of_totals, beta=_CHRF_BETA)


def _of_ngrams(name: str, formula: Callable[..., Array], **options: Any) -> TextMetric:
    """sacrebleu counts each row's n-grams. The formula is ours, since an interval needs it for thousands of totals."""

    def sums(rows: TextRows) -> RowSums:
        scorer, right_answers, parts = getattr(_library("sacrebleu"), name)(**options), rows.right_answers(), []
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            streams = list(zip_longest(*right_answers[part]))
            # No public method gives chrF's counts. This is the one that sacrebleu's own significance tests call.
            parts.append(np.array(scorer._extract_corpus_statistics(rows.predicted[part].tolist(), streams), float))
        columns = list(np.concatenate(parts).T)
        truth_lengths = columns[1]  # for both metrics
        return RowSums(columns, formula, _PERCENT[1] * _longest_against_mean(truth_lengths))

    def signature(rows: TextRows) -> dict[str, str]:
        scorer = getattr(_library("sacrebleu"), name)(**options)
        # The signature states how many references there were, which a scorer learns only by scoring.
        counts = set(map(len, rows.right_answers()))
        scorer.corpus_score([""] * len(counts), list(zip_longest(*([""] * count for count in counts))))
        return {"signature": str(scorer.get_signature())}

    return TextMetric(sums, described=signature)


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


def _doubts_about_bleu(tokenize: Tokeniser, rows: TextRows) -> list[str]:
    if doubts := _doubts_about_tokeniser("bleu", tokenize, rows):
        return doubts
    split = _library("sacrebleu").BLEU(tokenize=tokenize).tokenizer
    if any(len(split(text).split()) >= _BLEU_ORDER for right in rows.right_answers() for text in right):
        return []
    return [f"no truth has {_BLEU_ORDER} words, so `bleu` is 0 even for right answers; use `chrf` or `token_f1`"]


@built_in(Text, "higher", SHARE)
def rouge_l(tokenize: RougeTokeniser = "words") -> Metric[TextRows]:
    """Mean F-measure of the longest subsequence of words that an answer shares with its truth."""

    def sums(rows: TextRows) -> RowSums:
        tokenizer = SimpleNamespace(tokenize=_rouge_words(tokenize))
        scorer = _library("rouge_score.rouge_scorer").RougeScorer(["rougeL"], tokenizer=tokenizer)
        return _mean_of_best(lambda answer, right: scorer.score(right, answer)["rougeL"].fmeasure, rows)

    def settings(_: TextRows) -> dict[str, Any]:
        borrowed = {} if tokenize in ("words", "ascii") else {"tokenizer_library": _library_version("sacrebleu")}
        return {"library": _library_version("rouge-score"), "tokenize": tokenize, "stemmer": False, **borrowed}

    return TextMetric(sums, described=settings, doubts=partial(_doubts_about_tokeniser, "rouge_l", tokenize))


def _rouge_words(tokenize: str) -> Callable[[str], list[str]]:
    """Without case and punctuation, as rouge-score takes words. Only its own tokeniser is limited to a to z."""
    if tokenize == "ascii":
        return partial(_library("rouge_score.tokenize").tokenize, stemmer=None)
    if tokenize == "words":
        return lambda text: _library("regex").findall(_WORD, unicodedata.normalize("NFC", text).lower())
    split = _library("sacrebleu").BLEU(tokenize=tokenize).tokenizer
    return lambda text: [token for token in split(text.lower()).split() if _is_word(token)]


def _is_word(token: str) -> bool:
    return any(unicodedata.category(sign)[0] in "LMN" for sign in token)
