"""How the pixels of one true mask and its answer fall into classes."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from pytest_evalcontract.tables.columns import Array

_PIECE = 2**20  # pixels


@dataclass
class Overlap:
    """Pixels by class. Those whose truth is ignored are in none."""

    actual: Counter[int] = field(default_factory=Counter)
    marked: Counter[int] = field(default_factory=Counter)  # by the answer
    hits: Counter[int] = field(default_factory=Counter)
    ignored: int = 0


def overlap_of(truth: Array, answer: Array, ignored: Collection[int]) -> Overlap:
    """Both are flat."""
    overlap = Overlap()
    for true, answered, lengths in _runs(truth, answer):
        is_scored = ~np.isin(true, list(ignored))
        overlap.ignored += int(lengths[~is_scored].sum())
        true, answered, lengths = true[is_scored], answered[is_scored], lengths[is_scored]
        is_hit = true == answered
        overlap.actual.update(_by_class(true, lengths))
        overlap.marked.update(_by_class(answered, lengths))
        overlap.hits.update(_by_class(true[is_hit], lengths[is_hit]))
    return overlap


def _runs(truth: Array, answer: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Stretches in which neither changes. A mask has few, so counting them is many times faster than its pixels."""
    for start in range(0, len(truth), _PIECE):
        true, answered = truth[start : start + _PIECE], answer[start : start + _PIECE]
        ends = np.append(np.flatnonzero((true[1:] != true[:-1]) | (answered[1:] != answered[:-1])), len(true) - 1)
        yield true[ends].astype(np.int64), answered[ends].astype(np.int64), np.diff(ends, prepend=-1)


def _by_class(classes: Array, lengths: Array) -> dict[int, int]:
    """An answer's negative value is one of `data.ignore`, and so of no class."""
    pixels = np.bincount(classes[classes >= 0], lengths[classes >= 0])
    return {int(number): int(pixels[number]) for number in np.flatnonzero(pixels)}
