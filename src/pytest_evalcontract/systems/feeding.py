"""The public rows, cut into the batches that a candidate's model or function is called with."""

from collections.abc import Callable, Iterator

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.tables.public import PublicRows

from .batches import Batch, Feed


def batches_of(public: PublicRows, candidate: Candidate, size: int) -> Iterator[Batch]:
    return map(_cutter(public, candidate, size), range(0, len(public), size))


def feed_of(public: PublicRows, candidate: Candidate, size: int) -> Feed:
    """Full batches only, as a smaller one would be faster: the last overlaps the one before it."""
    cut, last = _cutter(public, candidate, size), len(public) - size
    return Feed(len(range(0, len(public), size)), lambda number: cut(min(number * size, last)))


def _cutter(public: PublicRows, candidate: Candidate, size: int) -> Callable[[int], Batch]:
    """A function that gives the batch which starts at a row."""
    if candidate.predict is None:
        names, matrix = public.features
        return lambda start: Batch(features=matrix[start : start + size], feature_names=names)
    arguments = public.row_kwargs(candidate)

    def cut(start: int) -> Batch:
        own = {name: values[start : start + size] for name, values in arguments.items()}
        return Batch(public.frame.slice(start, size), own)

    return cut
