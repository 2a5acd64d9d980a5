"""What the metrics of text share."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.host.errors import require
from pytest_evalcontract.metrics.sums import FromSums
from pytest_evalcontract.tables.columns import Array

from .texts import TextRows

# Those of sacrebleu's tokenisers that need no further package and download nothing.
Tokeniser = Literal["13a", "intl", "zh", "char", "none"]
# Longer than nearly any word, so that text which was already divided into words does not match.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{8}"
_NOTABLE_SHARE = 0.25


@dataclass(frozen=True)
class TextMetric(FromSums[TextRows]):
    is_costly: bool = True
    described: Callable[[TextRows], Mapping[str, Any]] = lambda _: {}  # gives `settings`
    doubts: Callable[[TextRows], Iterable[str]] = lambda _: ()  # why it does not suit this text

    def settings(self, rows: TextRows) -> Mapping[str, Any]:
        return self.described(rows)

    def remarks(self, rows: TextRows) -> Iterator[Doubt]:
        yield from (Doubt(Assumption.METRIC_SUITS_THE_TEXT, message) for message in self.doubts(rows))


def library(module: str) -> Any:
    return require(module, "text")


def library_version(distribution: str) -> str:
    from importlib.metadata import version

    library(distribution.replace("-", "_"))  # for its message, if the extra is missing
    return f"{distribution} {version(distribution)}"


def truth_column(rows: TextRows) -> pl.Series:
    return pl.Series([" ".join(right) for right in rows.right_answers()], dtype=pl.String)


def lacks_spaces(texts: pl.Series) -> bool:
    """Whether much of it is in a script that puts no spaces between its words."""
    return bool(texts.str.contains(_UNSPACED).sum() > _NOTABLE_SHARE * len(texts))


def doubts_about_words(name: str, remedy: str, rows: TextRows) -> Iterator[str]:
    if lacks_spaces(truth_column(rows)):
        yield f"the truth has no spaces between its words, so `{name}` takes a whole phrase for one word; {remedy}"


def longest_against_mean(lengths: Array) -> float:
    """A metric of the whole corpus weighs a row by its length, so the longest row counts as this many."""
    return float(lengths.max() / lengths.mean()) if lengths.any() else 1.0
